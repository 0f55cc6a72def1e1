import { button, form, sentence, toast } from "../pages/shell.js";
import { clockTime, fill, h, refresh } from "../render/dom.js";
import { typing } from "../render/input.js";
import { menu, playerOptions, setOptions } from "./parts.js";
import { type Session, SPEEDS } from "./session.js";
import type { Timeline } from "./timeline.js";

const JUMP_SECONDS = 5;

/** The slider, the buttons and the keys, with what the viewer has to say of the log above them. */
export class Controls {
  readonly element: HTMLElement;
  private readonly notes = h("div.notes", { role: "status" });
  private readonly scrub = h("input", { type: "range", ariaLabel: "Position" });
  private readonly gaps = h("div.gaps");
  private readonly time = h("output.count");
  private readonly tick = h("input", { inputMode: "numeric", maxLength: 20, ariaLabel: "Go to tick" });
  private readonly speed = menu("Speed", (speed) => this.session.control({ speed: Number(speed) }));
  private readonly view = menu("Whose view", (player) => this.session.control({ player: Number(player) }));
  private readonly play = button(".primary", "Play", () => this.toggle());
  private readonly help = h("dialog.card", { ariaLabel: "Keys" });
  private link = "";

  /** `framing` says whether the game's own page is on show. */
  constructor(
    private readonly session: Session,
    timeline: Timeline,
    private readonly framing: () => boolean,
  ) {
    const step = (ticks: number) => () => session.control({ step: ticks });
    const jump = (way: number) => () =>
      session.control({ seek: Math.max(session.replay.tick + way * JUMP_SECONDS * session.room.info.tickRate, 0) });
    const keys: [key: string, shown: string, does: string, run: () => unknown][] = [
      [" ", "Space", "Play or pause", () => this.toggle()],
      [",", ",", "Back one tick", step(-1)],
      [".", ".", "On one tick", step(1)],
      ["ArrowLeft", "←", `Back ${JUMP_SECONDS} seconds`, jump(-1)],
      ["ArrowRight", "→", `On ${JUMP_SECONDS} seconds`, jump(1)],
      ["p", "P", "Previous mark", () => timeline.jump(-1)],
      ["n", "N", "Next mark", () => timeline.jump(1)],
      ["g", "G", "Go to a tick", () => this.tick.focus()],
      ["?", "?", "This list", () => this.help.showModal()],
    ];
    addEventListener("keydown", (event) => {
      if (typing(event) || event.ctrlKey || event.metaKey || event.altKey || this.help.open) return;
      if (event.key === " " && event.target instanceof HTMLButtonElement) return;
      const run = keys.find(([key]) => key.toLowerCase() === event.key.toLowerCase())?.[3];
      if (run) event.preventDefault();
      Promise.resolve(run?.()).catch(toast);
    });
    const legend = keys.flatMap(([, shown, does]) => [h("dt", null, h("kbd", null, shown)), h("dd", null, does)]);
    const close = button("", "Close", () => this.help.close());
    fill(this.help, h("h2", null, "Keys"), h("dl", null, ...legend), close);

    this.scrub.oninput = () => session.control({ seek: this.scrub.valueAsNumber }).catch(toast);
    this.tick.onfocus = () => this.tick.select();
    const labelled = (caption: string, label: string, run: () => unknown) =>
      Object.assign(button("", caption, run), { ariaLabel: label, title: label });
    this.element = h(
      "footer",
      null,
      this.notes,
      h("div.scrub", null, timeline.bar, this.gaps, this.scrub),
      h(
        "div.row",
        null,
        this.play,
        labelled("‹", "Back one tick", step(-1)),
        labelled("›", "On one tick", step(1)),
        form(".go", () => this.goToTyped(), h("label.row", null, "Tick", this.tick)),
        this.time,
        this.speed,
        this.view,
        button("", "Copy link", () => this.copyLink()),
        button(".keys", "Keys", () => this.help.showModal()),
      ),
      this.help,
    );
    session.onChange(() => this.update());
    session.room.onDrop(() => this.tell("The viewer's server is not answering."));
    session.room.onReconnect(() => this.tell(""));
    session.room.onLeave(() => this.tell("The viewer's server has gone. Reload the page when it is back."));
  }

  private tell(link: string): void {
    this.link = link;
    this.update();
  }

  private toggle(): Promise<void> {
    const { paused, tick, first, last } = this.session.replay;
    return this.session.control({ paused: !paused, ...(paused && tick >= last && { seek: first }) });
  }

  private async goToTyped(): Promise<void> {
    const { first, last } = this.session.replay;
    const typed = this.tick.value.trim();
    const tick = /^(\d+|\d{1,3}([, ]\d{3})+)$/.test(typed) ? Number(typed.replace(/\D/g, "")) : -1;
    if (tick < first || tick > last) throw new Error(`Give a tick from ${first} to ${last}.`);
    this.tick.blur();
    await this.session.goTo(tick);
    if (this.session.replay.tick !== tick) toast(`Tick ${tick} cannot be shown.`);
  }

  private async copyLink(): Promise<void> {
    // A page that came over plain HTTP has no clipboard.
    if (!navigator.clipboard) return toast("Copy the address bar: it holds this moment.");
    await navigator.clipboard.writeText(this.session.address().href);
    toast("The link to this moment is copied.");
  }

  private update(): void {
    const { session } = this;
    const { tick, first, last, paused, player, speed, absent, problem, extent, framed, gaps = [] } = session.replay;
    const { tickRate } = session.room.info;
    Object.assign(this.scrub, { min: first, max: last });
    if (!session.busy) this.scrub.valueAsNumber = tick;
    if (document.activeElement !== this.tick) this.tick.value = `${tick}`;
    refresh(this.play, paused, () => [paused ? "Play" : "Pause"]);
    fill(this.time, `${clockTime((tick - first) / tickRate)} / ${clockTime((last - first) / tickRate)}`);
    setOptions(this.view, playerOptions(session, "Everything"), player);
    const speeds = SPEEDS.map((n): [number, string] => [n, `${n}×`]);
    setOptions(this.speed, speeds, speed);

    const faults = [this.link, problem && sentence(problem)];
    const notes = [
      extent,
      absent && `${session.nameOf(player)} ${absent === "before" ? "has not joined yet" : "has left the room"}.`,
      this.framing() && !framed && "The game's page has not joined the replay. If it does not, use the built-in view.",
    ];
    refresh(this.notes, [faults, notes], () => [
      ...faults.filter(Boolean).map((text) => h("p.problem", { role: "alert" }, text)),
      ...notes.filter(Boolean).map((text) => h("p", null, text)),
    ]);
    refresh(this.gaps, [gaps, first, last], () =>
      gaps.map(([from, to]) => {
        const mark = h("i", { title: `Ticks ${from} to ${to} were not recorded` });
        const percent = (ticks: number) => `${(100 * ticks) / (last - first)}%`;
        Object.assign(mark.style, { left: percent(from - first), width: percent(to - from) });
        return mark;
      }),
    );
  }
}
