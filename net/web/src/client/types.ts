export interface Vec {
  x: number;
  y: number;
}

/** A position, and a velocity per second. */
export interface Motion {
  pos: Vec;
  vel: Vec;
}

/** What every entity has beside its game's fields. */
export interface Entity {
  readonly $type: string;
  readonly id: number;
  /** The player who owns it, or 0. */
  readonly player: number;
  readonly team: number;
}

/** A game's entities, commands and events by name. `tickhall types` prints one for each game. */
export interface GameTypes {
  entities: object;
  commands: object;
  events: object;
}

/** The types of a game that is known only by its schema. */
export interface AnyGame {
  entities: Record<string, Record<string, unknown>>;
  commands: Record<string, Record<string, unknown>>;
  events: Record<string, Record<string, unknown>>;
}

export type EntityName<G extends GameTypes> = keyof G["entities"] & string;
export type CommandName<G extends GameTypes> = keyof G["commands"] & string;
export type EventName<G extends GameTypes> = keyof G["events"] & string;
export type EntityOf<G extends GameTypes, K extends EntityName<G> = EntityName<G>> = G["entities"][K] & Entity;

export interface Removal {
  tick: number;
  /** False if the entity only left this client's view. */
  destroyed: boolean;
}

export interface Addition {
  tick: number;
  /** False if the entity was there before and has only come into view, or came in a snapshot. */
  spawned: boolean;
}

export interface Schema {
  name: string;
  version: number;
  entities: SchemaType[];
  commands: SchemaType[];
  events: SchemaType[];
  options: SchemaField[];
  params: SchemaField[];
}

export interface SchemaType {
  name: string;
  fields: SchemaField[];
  /** A command that states an input's position, so that only the latest matters. */
  held?: boolean;
  /** A command that no client may send. */
  server?: boolean;
  /** An entity that declares a collider. */
  collider?: boolean;
}

export interface SchemaField {
  name: string;
  kind:
    | "bool"
    | `${"int" | "uint"}${8 | 16 | 32 | 64}`
    | "tick"
    | "ref"
    | "num"
    | "angle"
    | "vec"
    | "motion"
    | "string"
    | "array"
    | "struct";
  /** Wire steps in a unit, or in a turn for an angle. */
  scale?: number;
  threshold?: number;
  audience?: "everyone" | "team" | "owner";
  min?: number;
  max?: number;
  /** An option that a client may set. */
  client?: boolean;
  /** An array's length, or the most characters in a string. */
  len?: number;
  /** An array whose length varies. */
  list?: boolean;
  /** A list whose elements are structs of `key` and `value`. Entities, events and commands hold it as a `Map`. */
  map?: boolean;
  elem?: Omit<SchemaField, "name">;
  fields?: SchemaField[];
}

/** Who the client is and what it can play. */
export interface Welcome {
  account: string;
  name: string;
  /** Give it to a later client to be the same account. */
  token?: string;
  games: GameInfo[];
  limits?: Limits;
  /** Whether the server takes commands in their short form, which the client then uses by itself. */
  shortCommands?: boolean;
}

/** What a server takes from one client. The client keeps to these by itself. */
export interface Limits {
  /** Bytes in one message. */
  message?: number;
  /** Characters in a chat line. */
  chat?: number;
  /** Messages a second, and at once. */
  rate?: number;
  burst?: number;
}

export interface GameInfo {
  name: string;
  version: number;
  presets: string[];
  spectators: boolean;
  /** Each has its teams' sizes. */
  queues?: { name: string; teams: number[] }[];
}

/** Players who queue together and land on one team. */
export interface Party {
  /** Invites others, for `Client.joinParty`. */
  code: string;
  /** An account. */
  leader: string;
  members: { account: string; name: string; connected: boolean }[];
}

/** A place in a queue. */
export interface Search {
  game: string;
  queue: string;
  /** In milliseconds. */
  waited: number;
  /** The players in the queue. */
  waiting: number;
  /** Set once a match is found, and until it starts. */
  room?: string;
}

export type Phase = "waiting" | "playing" | "over";

/** What the lobby shows of a room. */
export interface RoomListing {
  id: string;
  game: string;
  version: number;
  preset?: string;
  name?: string;
  phase: Phase;
  players: number;
  /** How many of `players` are built-in bots, which give their seats to people. */
  bots?: number;
  seats: number;
  spectators: number;
  locked: boolean;
  /** Its waiting room is over, so nobody new gets a seat. */
  started?: boolean;
  options?: Record<string, unknown>;
}

export interface OnlinePlayer {
  account: string;
  name: string;
  room?: string;
}

export interface Seat {
  player: number;
  account?: string;
  name: string;
  team?: number;
  ready?: boolean;
  connected: boolean;
  bot?: boolean;
}

/** What a room knows beside its game's entities. */
export interface RoomStatus {
  phase: Phase;
  /** False where players drop in at any time. */
  waitingRoom: boolean;
  /** 0 in a room that has none. */
  host: number;
  seats: number;
  minPlayers: number;
  private: boolean;
  locked: boolean;
  degraded?: boolean;
  /** Reserved seats whose players have yet to come. */
  expected?: number;
  /** While a waiting room counts down, the tick on which it starts. */
  startsAt?: number;
  /** Whether any player may call `rematch`, which is their vote and marks their seat as ready. */
  rematchVote?: boolean;
  spectators: number;
  /** Set only in a room of more than 100 seats, whose roster has just the host and this client: see `Room.seats`. */
  players?: number;
  roster: Seat[];
  /** The game's own value, once the phase is "over". */
  result?: unknown;
}

export interface ChatLine {
  player: number;
  name: string;
  text: string;
}

/** Why a command had no effect. */
export interface Refusal {
  seq: number;
  code: string;
  message: string;
}

/** Why a client is no longer in its room. */
export interface Departure {
  /** "left" after `leave`; "kicked", "closed" or "failed" from the room; else the code of the error that ended it. */
  reason: string;
  message?: string;
}

/** What a join says about its room. */
export interface RoomInfo {
  room: string;
  game: string;
  version: number;
  preset?: string;
  name?: string;
  schema: Schema;
  tickRate: number;
  patchEvery: number;
  options?: Record<string, unknown>;
  /** The hashes of the public assets, by name. */
  assets?: Record<string, string>;
  /** Whether the game has rules that its module runs in clients. */
  predicts?: boolean;
  /** Whether a client that runs the module gets inputs in place of patches. */
  lockstep?: boolean;
  /** 0 for a spectator. */
  player: number;
  resumeToken?: string;
}

export interface Joined extends RoomInfo {
  lastSeq: number;
  state: RoomStatus;
  chat?: ChatLine[];
}
