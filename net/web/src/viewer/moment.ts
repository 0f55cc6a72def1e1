import { button, sentence, toast } from "../pages/shell.js";
import { type Child, fill, h, refresh } from "../render/dom.js";
import { describe, menu, setOptions, tickRow, who } from "./parts.js";
import type { EntityName, Inspection, Line, Moment } from "./protocol.js";
import { Latest, type Session } from "./session.js";

const SHOWN_DECIMALS = 4;

/** One tick in detail: what happened on it and why, and an entity's fields after it. */
export class MomentPanel {
  readonly element: HTMLElement;
  private readonly title = h("h2");
  private readonly happened = h("div");
  private readonly entity = menu("Entity", (id) => this.session.choose({ entity: Number(id) }));
  private readonly fields = h("div");
  private readonly latest: Latest<object, Moment>;

  /** `scanned` says whether the server knows yet when each entity was spawned. */
  constructor(
    private readonly session: Session,
    scanned: () => boolean,
  ) {
    this.latest = new Latest(session.room, "moment", (moment) => this.show(moment));
    this.element = h(
      "div.detail-panels",
      null,
      h("section.moment", { ariaLabel: "This tick" }, this.title, this.happened),
      h(
        "section.inspector",
        { ariaLabel: "Inspector" },
        h("header", null, h("h2", null, "Inspect"), this.entity),
        this.fields,
      ),
    );
    session.onChange(() => {
      const { tick, player, paused } = session.replay;
      // Asking replays the log a second time, which fast play has no time to spare for.
      const following = paused || session.replay.speed <= 2;
      this.element.classList.toggle("outdated", !following);
      if (following) this.latest.ask({ tick, entity: session.choices.entity }, [player, scanned()]);
    });
  }

  private show(moment: Moment | Error): void {
    const { session } = this;
    if (moment instanceof Error) {
      fill(this.title, `Tick ${session.replay.tick}`);
      refresh(this.happened, moment.message, () => [h("p.problem", null, sentence(moment))]);
      refresh(this.fields, "", () => []);
      return;
    }
    const { tick, lines, earlier, removed, entities, entity } = moment;
    const chosen = session.choices.entity;
    fill(this.title, `Tick ${tick}`);
    refresh(this.happened, [tick, lines, earlier, removed], () => this.explain(moment));

    const options = entities.map((name): [number, string] => [name.id, this.label(name)]);
    if (chosen && !entities.some(({ id }) => id === chosen)) {
      options.unshift([chosen, entity ? this.label(entity.name) : `Entity ${chosen}`]);
    }
    // A menu that is open would close if its options changed.
    if (session.replay.paused || document.activeElement !== this.entity) {
      setOptions(this.entity, [[0, `One of ${moment.count.toLocaleString()} entities`], ...options], chosen);
    }
    refresh(this.fields, [chosen, entity, session.replay.player], () => {
      if (entity) return this.table(entity);
      const hint = chosen ? "It does not exist on this tick." : "Choose an entity, or click one in the picture.";
      return [h("p.hint", null, hint)];
    });
  }

  private label({ id, type, player }: EntityName): string {
    return `${type} ${id}${player ? ` · ${this.session.nameOf(player)}` : ""}`;
  }

  private explain({ tick, lines, earlier, removed }: Moment): Child[] {
    const { session } = this;
    const row = (line: Line) => tickRow(session, line.tick, ...describe(session, line));
    const list = (title: string, rows: HTMLElement[]) =>
      rows.length > 0 && h("div", null, h("h3", null, title), h("ol.happenings", { ariaLabel: title }, ...rows));
    const here = (line: Line) =>
      line.tick === tick ? h("li", null, h("p", null, ...describe(session, line))) : row(line);
    const origins = removed.flatMap(({ entity: { id, type, player }, spawned, commands = [] }) => [
      h(
        "li",
        null,
        h(
          "p",
          null,
          h("b", null, `${type} ${id}`),
          ...(player ? [" of ", who(session, player)] : []),
          spawned && `, spawned on tick ${spawned}${commands.length > 0 ? " with" : ""}`,
        ),
      ),
      ...commands.map(row),
    ]);
    return [
      lines.length + removed.length === 0 && h("p.hint", null, "No command or event."),
      list("Commands", lines.filter(({ kind }) => kind === "command").map(here)),
      list("What happened", lines.filter(({ kind }) => kind !== "command").map(here)),
      list("Removed", origins),
      list("Latest commands before", earlier.map(row)),
    ];
  }

  private table({ name, fields, seen, patch }: Inspection): Child[] {
    const { player } = this.session.replay;
    const cell = (text: string) => h("td", { title: text }, rounded(text));
    const rows = fields.map(({ path, value, believed }) => {
      const label = `Next change of ${path}`;
      const next = button(".quiet", "»", () => this.nextChange(name.id, path));
      return h(
        believed !== undefined && believed !== value ? "tr.differs" : "tr",
        null,
        h("th", { scope: "row" }, path),
        cell(value),
        seen && (believed === undefined ? h("td.hint", null, "not sent") : cell(believed)),
        h("td", null, Object.assign(next, { ariaLabel: label, title: label })),
      );
    });
    const heads = ["Field", "Recorded", seen && "Client", ""].filter((head) => head !== false);
    const client = [who(this.session, player), "'s client"];
    let note: Child[] = ["Take a player's view to see what their client believed."];
    if (seen) note = [...client, ` is shown as of the patch of tick ${patch}.`];
    else if (player) note = [...client, " did not have this entity."];
    return [
      h("p.hint", null, ...note),
      h("table", null, h("tr", null, ...heads.map((head) => h("th", { scope: "col" }, head))), ...rows),
    ];
  }

  private async nextChange(entity: number, path: string): Promise<void> {
    const { session } = this;
    await session.control({ paused: true });
    const from = session.replay.tick;
    // Going elsewhere meanwhile calls the search off.
    for (let after = from; session.replay.tick === from; ) {
      const change = await session.room.request<{ tick: number; found: boolean }>("change", { entity, path, after });
      if (change.found) return session.goTo(change.tick);
      if (change.tick >= session.replay.last) return toast(`The field ${path} does not change again.`);
      after = change.tick;
    }
  }
}

/** A fraction's exact value has up to 32 decimals. The cell's tooltip has them all. */
function rounded(text: string): string {
  return /^-?\d+\.\d+$/.test(text) ? `${Number(Number(text).toFixed(SHOWN_DECIMALS))}` : text;
}
