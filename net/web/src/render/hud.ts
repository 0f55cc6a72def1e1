import { type Child, h, refresh } from "./dom.js";
import { playerColour } from "./paint.js";
import type { Standing } from "./renderer.js";

const BOARD_ROWS = 8;
const FEED_LINES = 4;

/** The text over a match. All but `feed` may be called on every frame: the page changes only when the values do. */
export class Hud {
  private readonly board = h("div.board.glass", { hidden: true });
  private readonly lines = h("div.feed");
  private readonly figures = h("div.figures");
  private readonly notice = h("div.banner");
  readonly element = h("div.hud", null, h("div.corner", null, this.board, this.lines), this.figures, this.notice);

  constructor(private readonly me: () => number) {}

  /** Shows the first rows, and the player's own wherever it ranks. */
  scoreboard(title: string, rows: readonly Standing[]): void {
    const me = this.me();
    const ranked = rows
      .map((row, index) => ({ ...row, place: index + 1 }))
      .filter((row) => row.place <= BOARD_ROWS || row.player === me);
    this.board.hidden = rows.length === 0;
    refresh(this.board, [title, ranked, me], () => [
      h("h3", null, title),
      h("ol.standings", null, ...ranked.map((row) => standingRow(row, row.place, me))),
    ]);
  }

  /** The player's own numbers, at the bottom of the screen: `{ Health: 80 }`. */
  stats(values: Readonly<Record<string, string | number>>): void {
    refresh(this.figures, values, () =>
      Object.entries(values).map(([name, value]) => h("div.glass", null, h("b", null, value), h("span", null, name))),
    );
  }

  /** Large text across the screen, until it is called with "". */
  banner(headline: string, detail = ""): void {
    refresh(this.notice, [headline, detail], () => [
      headline !== "" && h("strong", null, headline),
      detail !== "" && h("span", null, detail),
    ]);
  }

  /** Adds a line that fades after a few seconds. */
  feed(...parts: Child[]): void {
    const line = h("p.glass", { onanimationend: () => line.remove() }, ...parts);
    this.lines.append(line);
    if (this.lines.childElementCount > FEED_LINES) this.lines.firstElementChild?.remove();
  }

  clearFeed(): void {
    this.lines.replaceChildren();
  }
}

/** A player's name in their colour. */
export function playerName(player: number, name: string, colour = playerColour(player, 70)): HTMLElement {
  const element = h("bdi.name", null, name);
  element.style.color = colour;
  return element;
}

export function standingRow(row: Standing, place: number, me: number): HTMLElement {
  return h(
    row.player === me ? "li.me" : "li",
    null,
    h("span.rank", null, row.rank ?? place),
    playerName(row.player, row.name, row.colour),
    h("b", null, row.value),
  );
}
