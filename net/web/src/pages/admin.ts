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
  spectators: number;
  entities: number;
  private: boolean;
  locked: boolean;
  degraded: boolean;
  /** "running", or what keeps the room from that, such as "paused" or "stuck". */
  state: string;
  created: string;
}

export interface RoomDetail extends Omit<RoomSummary, "state"> {
  host: number;
  roster: Seat[] | null;
  options: unknown;
  state: unknown;
}

export interface Stats {
  node: string;
  version: string;
  ready: boolean;
  time_ms: number;
  rooms: number;
  clients: number;
  players: number;
  ticks_late_total: number;
  desyncs_total: number;
  sent_bytes_total: number;
  received_bytes_total: number;
  tick_seconds_sum: number;
  tick_seconds_count: number;
}

export class ApiError extends Error {
  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message);
  }
}

/** A GET, or with a body a POST. */
export async function api<T>(path: string, body?: object): Promise<T> {
  const post = body && { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(`api/${path}`, { ...post, signal: AbortSignal.timeout(15_000) }).catch(() => {
    throw new ApiError(0, "the server is not answering");
  });
  if (response.ok) return response.json();
  const refusal = await response.json().catch(() => undefined);
  throw new ApiError(response.status, refusal?.error?.message ?? `the server answered ${response.status}`);
}

export function roomPath(id: string): string {
  return `rooms/${encodeURIComponent(id)}`;
}
