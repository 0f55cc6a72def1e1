import { malformed } from "./errors.js";
import type { Reader } from "./msgpack.js";
import type { Vec } from "./types.js";

const MAX_CELLS = 2 ** 20;
const MAX_TILE = 0xffff;

/** A room's tile grid, with each cell as this client last saw it. A cell is `{ x, y }`: its column and row, from 0. */
export class Grid {
  /** @internal */
  constructor(
    readonly width: number,
    readonly height: number,
    /** The corner of cell (0, 0) with the least x and y. */
    readonly origin: Readonly<Vec>,
    readonly cellSize: Readonly<Vec>,
    /** Row by row. Do not change them. */
    readonly tiles: Uint16Array = new Uint16Array(width * height),
  ) {}

  /** A cell's tile, or 0 outside the grid. */
  at({ x, y }: Vec): number {
    return x >= 0 && x < this.width ? (this.tiles[y * this.width + x] ?? 0) : 0;
  }

  /** The cell that holds a point of the world. It may be outside the grid. */
  cellAt({ x, y }: Vec): Vec {
    const { origin, cellSize } = this;
    return { x: Math.floor((x - origin.x) / cellSize.x), y: Math.floor((y - origin.y) / cellSize.y) };
  }

  /** The middle of a cell, in the world. */
  center({ x, y }: Vec): Vec {
    const { origin, cellSize } = this;
    return { x: origin.x + (x + 0.5) * cellSize.x, y: origin.y + (y + 0.5) * cellSize.y };
  }

  /** @internal */
  copy(): Grid {
    return new Grid(this.width, this.height, this.origin, this.cellSize, this.tiles.slice());
  }
}

/** What a message says of the grid: all of it, which nobody may change, or else some cells. */
export type GridNews = { whole: Grid | undefined } | { runs: readonly Run[] };

interface Run {
  readonly start: number;
  readonly end: number;
  readonly tile: number;
}

/** Reads a message's list of cells. It changes nothing, so a bad message leaves `held` as it was. */
export function readGrid(reader: Reader, held: Grid | undefined): GridNews {
  const codes = reader.any();
  if (!Array.isArray(codes)) throw malformed("expected a list of cells");
  const whole = Array.isArray(codes[0]) ? blank(codes.shift()) : undefined;
  const size = (whole ?? held)?.tiles.length ?? 0;
  const runs: Run[] = [];
  let [start, tile] = [0, 0];
  for (const code of codes) {
    if (!Number.isInteger(code) || code > MAX_TILE) throw malformed("expected a tile");
    const end = start + (code < 0 ? Math.ceil(-code / 2) : 1);
    if (end > size) throw malformed("a list of cells runs past the end of the grid");
    if (code >= 0) tile = code;
    if (code >= 0 || code % 2 !== 0) {
      if (whole) whole.tiles.fill(tile, start, end);
      else runs.push({ start, end, tile });
    }
    start = end;
  }
  return whole ? { whole } : { runs };
}

function blank(layout: unknown[]): Grid {
  const [width = 0, height = 0, x = 0, y = 0, cellWidth = 0, cellHeight = 0] = layout.map(Number);
  const counted = Number.isInteger(width) && Number.isInteger(height) && width * height <= MAX_CELLS;
  if (!counted || !(Math.min(width, height, cellWidth, cellHeight) > 0)) throw malformed("a grid's layout is wrong");
  const vec = (rawX: number, rawY: number) => ({ x: rawX / 2 ** 32, y: rawY / 2 ** 32 });
  return new Grid(width, height, vec(x, y), vec(cellWidth, cellHeight));
}

/** How much a message's news adds to a backlog, where an entity's change counts as one. */
export function weightOf(news: GridNews): number {
  return "whole" in news ? Math.ceil((news.whole?.tiles.length ?? 0) / 64) : news.runs.length;
}

/** Returns what `held` becomes. `changed` hears of each cell that changes in place. */
export function applyGrid(
  held: Grid | undefined,
  news: GridNews,
  changed?: (cell: Vec, tile: number, previous: number) => void,
): Grid | undefined {
  if ("whole" in news) return news.whole?.copy();
  for (const { start, end, tile } of news.runs) {
    for (let i = start; held && i < end; i++) {
      changed?.({ x: i % held.width, y: Math.floor(i / held.width) }, tile, held.tiles[i] as number);
      held.tiles[i] = tile;
    }
  }
  return held;
}
