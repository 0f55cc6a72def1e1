import { button, sentence, toast } from "../pages/shell.js";
import { fill, h, refresh } from "../render/dom.js";
import { describe, menu, playerOptions, setOptions, tickRow } from "./parts.js";
import type { Marks } from "./protocol.js";
import { Latest, type Session } from "./session.js";

/** How often the marks are fetched while the server is still looking for them. */
const SCANNING_MS = 500;
/** The list moves on when the replay comes within this many rows of its end. */
const MARGIN = 8;

/** What happened in the match: as marks over the slider, and as a list that can be filtered. */
export class Timeline {
  readonly bar = h("div.tick-marks", { ariaHidden: "true" });
  readonly element: HTMLElement;
  private readonly type = menu("Type of mark", (type) => this.session.choose({ type }));
  private readonly player = menu("Marks of", (player) => this.session.choose({ player: Number(player) }));
  private readonly list = h("ol.happenings");
  private readonly count = h("small");
  private readonly latest: Latest<object, Marks>;
  private marks: Marks | undefined;
  private around = 0;
  private polls = 0;
  private timer = 0;
  private now: Element | undefined;

  constructor(private readonly session: Session) {
    this.latest = new Latest(session.room, "marks", (marks) => this.show(marks));
    const step = (caption: string, label: string, way: 1 | -1) =>
      Object.assign(
        button("", caption, () => this.jump(way)),
        { ariaLabel: label, title: label },
      );
    this.element = h(
      "section.timeline",
      { ariaLabel: "Timeline" },
      h("header", null, h("h2", null, "Timeline"), this.count),
      h("div.row", null, this.type, this.player, step("↑", "Previous mark", -1), step("↓", "Next mark", 1)),
      this.list,
    );
    session.onChange(() => this.update());
  }

  /** Whether the server has replayed all that it can of the log. */
  get done(): boolean {
    return this.marks?.done ?? false;
  }

  async jump(way: 1 | -1): Promise<void> {
    const { room, replay, choices } = this.session;
    const { type, player } = choices;
    const { near } = await room.request<Marks>("marks", { type, player, around: replay.tick });
    const beyond = near.filter(({ tick }) => (tick - replay.tick) * way > 0).at(way > 0 ? 0 : -1);
    if (beyond) await this.session.goTo(beyond.tick);
    else toast(`There is no ${way > 0 ? "later" : "earlier"} mark.`);
  }

  private update(): void {
    const { choices, replay } = this.session;
    const { near = [], skipped = 0, total = 0, types = [] } = this.marks ?? {};
    const passed = near.filter(({ tick }) => tick <= replay.tick).length;
    const nearEdge =
      (skipped > 0 && passed < MARGIN) || (skipped + near.length < total && near.length - passed < MARGIN);
    if (nearEdge) this.around = replay.tick;
    this.latest.ask({ type: choices.type, player: choices.player, around: this.around }, this.polls);

    const names = new Set(["", choices.type, ...types.map(({ name }) => name)]);
    const options = [...names].sort().map((name): [string, string] => [name, name || "All types"]);
    setOptions(this.type, options, choices.type);
    setOptions(this.player, playerOptions(this.session, "All players"), choices.player);
    for (const [i, row] of [...this.list.children].entries()) {
      row.classList.toggle("now", near[i]?.tick === replay.tick);
      row.classList.toggle("ahead", i >= passed);
    }
    const now = this.list.children[Math.max(passed - 1, 0)] as HTMLElement | undefined;
    if (now && now !== this.now && !this.list.matches(":hover")) {
      this.list.scrollTop = now.offsetTop - this.list.clientHeight / 2;
    }
    this.now = now;
  }

  private show(marks: Marks | Error): void {
    if (marks instanceof Error) return void fill(this.count, sentence(marks));
    const { session } = this;
    const { first, last } = session.replay;
    const share = (tick: number) => (100 * (tick - first)) / (last - first || 1);
    const wasDone = this.done;
    this.marks = marks;
    refresh(this.bar, marks.ticks, () =>
      marks.ticks.map((tick) => {
        const mark = h("i");
        mark.style.left = `${share(tick)}%`;
        return mark;
      }),
    );
    refresh(this.list, [marks.near, marks.done], () => [
      ...marks.near.map((line) => tickRow(session, line.tick, ...describe(session, line))),
      marks.total === 0 && marks.done && h("li.empty", null, "Nothing of that kind happened."),
    ]);
    const full = marks.types.filter(({ name, full }) => full && ["", name].includes(session.choices.type));
    fill(
      this.count,
      `${marks.total.toLocaleString()} ${marks.total === 1 ? "mark" : "marks"}`,
      marks.done
        ? marks.scanned < last && ` up to tick ${marks.scanned}`
        : ` in the first ${share(marks.scanned) | 0}%`,
      ...full.map(({ name, full }) => ` · ${name} only up to tick ${full}`),
    );
    clearTimeout(this.timer);
    if (!marks.done) {
      this.timer = window.setTimeout(() => {
        this.polls++;
        this.update();
      }, SCANNING_MS);
    }
    // The other panels know more once the scan is done.
    if (marks.done && !wasDone) session.choose({});
    else this.update();
  }
}
