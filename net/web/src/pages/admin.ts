// The admin listener's API. The page came with a cookie, which authorises these requests too.
import type { Phase, Seat } from "../client/index.js";

export interface RoomSummary {
  id: string;
  game: string;
  version: number;
  preset?: string;
  name?: string;
  phase: Phase;
  tick: number;
  players: number;
  seats: number;
  entities: number;
  private: boolean;
  persistent: boolean;
  degraded: boolean;
  status: "running" | "loading" | "paused" | "stuck" | "asleep" | "set aside" | "ended";
  /** Why it is set aside. */
  reason?: string;
  node?: string;
  outputs: number;
  created: string;
}

export interface RoomDetail extends RoomSummary {
  host: number;
  roster: Seat[] | null;
  options: unknown;
  /** Null if it is too large to come from another node. */
  state: unknown;
}

/** What a node has counted since it started. */
export interface Counters {
  ticksLate: number;
  desyncs: number;
  panics: number;
  bytesIn: number;
  bytesOut: number;
  ticksTimed: number;
  tickSeconds: number;
}

export interface NodeInfo extends Counters {
  id: string;
  url?: string;
  version?: string;
  answered: boolean;
  draining: boolean;
  problem?: string;
  timeMs: number;
  rooms: number;
  players: number;
  clients: number;
  outputs: number;
  queues: { game: string; name: string; teams: number[]; waiting: number }[];
  troubled: RoomSummary[];
}

/** Longer than the server's own bound on a request, so that its account of a time-out is the one shown. */
const ACTION_MS = 15_000;
const READ_MS = 5000;
/** How far an answer may be overdue before what is on screen counts as stale. */
const GRACE_MS = 2500;

/** A GET, or with a body a POST. */
export async function api<T>(path: string, body?: object): Promise<T> {
  const post = body && { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const silence = () => {
    throw new Error(`the server is not answering${body ? ", so this may or may not have taken effect" : ""}`);
  };
  const signal = AbortSignal.timeout(body ? ACTION_MS : READ_MS);
  const response = await fetch(`api/${path}`, { ...post, signal }).catch(silence);
  if (response.ok) return response.json().catch(silence);
  if (response.status === 401) throw new Error("the server no longer takes this browser's token: reload the page");
  const refusal = await response.json().catch(() => undefined);
  throw new Error(refusal?.error?.message ?? `the server answered ${response.status}`);
}

export function roomPath(id: string): string {
  return `rooms/${encodeURIComponent(id)}`;
}

/** Asks for one path again and again, and knows how old its last answer is. Each feed waits for no other. */
export class Feed<T> {
  value: T | undefined;
  /** When the last answer came, by the wall clock, which goes on while a laptop sleeps. */
  private at = Date.now();
  private error = "";
  private timer = 0;
  private turn = 0;

  constructor(
    private readonly path: string,
    private readonly everyMs: number,
    private readonly onNews: (value: T | undefined) => void,
  ) {
    void this.poll();
  }

  /** Why the value cannot be trusted, or "" if it is fresh. */
  get stale(): string {
    return this.error || (Date.now() - this.at > this.everyMs + GRACE_MS ? "the server is not answering" : "");
  }

  /** Says how old the value is. */
  get age(): string {
    if (this.value === undefined) return "Nothing has been heard yet.";
    const seconds = Math.round((Date.now() - this.at) / 1000);
    return `What is shown is from ${new Date(this.at).toLocaleTimeString()}, ${seconds} s ago.`;
  }

  /** Asks at once. */
  async poll(): Promise<void> {
    this.stop();
    const { turn } = this;
    const answer = await api<T>(this.path).catch((error: Error) => error);
    if (turn !== this.turn) return;
    this.timer = window.setTimeout(() => this.poll(), this.everyMs);
    if (answer instanceof Error) this.error = answer.message;
    else [this.value, this.at, this.error] = [answer, Date.now(), ""];
    this.onNews(answer instanceof Error ? undefined : answer);
  }

  stop(): void {
    clearTimeout(this.timer);
    this.turn++;
  }
}
