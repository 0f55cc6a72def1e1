import { type GridNews, weightOf } from "./grid.js";
import type { Layout, Value } from "./layout.js";
import type { Addition, Removal } from "./types.js";

/** An entity as the wire has it at one moment. A change makes a new one. */
export interface Known {
  readonly id: number;
  readonly layout: Layout;
  readonly player: number;
  readonly team: number;
  /** The widest audience that this client is in: 0 for everyone, 1 for the team, 2 for the owner. */
  readonly level: number;
  readonly values: readonly Value[];
}

/** One thing that a snapshot or a patch reports. */
export type Happening =
  | ({ kind: "add"; known: Known } & Addition)
  | { kind: "change"; tick: number; known: Known }
  | ({ kind: "remove"; id: number } & Removal)
  | ({ kind: "grid"; tick: number } & GridNews)
  | { kind: "event"; tick: number; layout: Layout; values: readonly Value[] };

/** What a snapshot or a patch did to the mirror. A snapshot is told as its difference from what was there. */
export interface Update {
  readonly tick: number;
  readonly snapshot: boolean;
  /** Whether events were missed before this snapshot. */
  readonly lost: boolean;
  /** The last command applied, and how many ticks it waited for its turn. */
  readonly ack: number;
  readonly early: number;
  /** In the order of their ticks. */
  readonly happenings: readonly Happening[];
}

/** About how many changes and events an update holds. */
export function weigh({ happenings }: Update): number {
  return happenings.reduce((sum, happening) => sum + (happening.kind === "grid" ? weightOf(happening) : 1), 0);
}
