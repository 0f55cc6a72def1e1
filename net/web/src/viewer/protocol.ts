// What the viewer's server says. docs/protocol.md describes each request.

export interface Replay {
  tick: number;
  first: number;
  last: number;
  paused: boolean;
  speed: number;
  player: number;
  players: { player: number; name: string }[];
  gaps?: [number, number][];
  problem?: string;
  extent?: string;
  absent?: "before" | "after";
  page?: string;
  framed?: boolean;
}

export interface Control {
  paused?: boolean;
  speed?: number;
  player?: number;
  seek?: number;
  step?: number;
}

export interface Line {
  tick: number;
  kind: string;
  name?: string;
  who?: { player: number; as?: string }[];
  value?: string;
}

export interface Marks {
  types: { name: string; count: number; full?: number }[];
  total: number;
  ticks: number[];
  near: Line[];
  skipped: number;
  scanned: number;
  done: boolean;
}

export interface EntityName {
  id: number;
  type: string;
  player?: number;
}

export interface Inspection {
  name: EntityName;
  fields: { path: string; value: string; believed?: string }[];
  seen: boolean;
  patch: number;
}

export interface Moment {
  tick: number;
  lines: Line[];
  earlier: Line[];
  removed: { entity: EntityName; spawned?: number; commands?: Line[] }[];
  entities: EntityName[];
  count: number;
  entity?: Inspection;
}
