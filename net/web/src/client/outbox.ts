import { rename } from "./aliases.js";
import { Allowance } from "./allowance.js";
import type { CommandBase } from "./commands.js";
import { TickhallError } from "./errors.js";
import { after, host, now } from "./host.js";
import { type Course, type Layout, sameValue, type Value } from "./layout.js";
import { type Link, Op } from "./link.js";
import { encode } from "./msgpack.js";
import { Signal } from "./signal.js";
import type { Refusal } from "./types.js";

const THROTTLE_MS = 50;
/** While the link is down, this many commands wait for it. More would be long out of date when they arrived. */
const MAX_OFFLINE = 32;
/** The least that may be unacknowledged: of commands that are not held, and of each held one's values. */
const MAX_UNACKED = 256;
/** How many values of a held command may wait, a tick each. More would only make the input lag. */
const MAX_TAPS = 4;

export interface Sent {
  readonly seq: number;
  layout: Layout;
  values: readonly Value[];
  /** The values of the held command that this one follows. */
  before: readonly Value[] | undefined;
  /** The tick that it is meant for, or 0 for the next. */
  tick: number;
  readonly seen: number;
  /** The bytes in its message when it was made. */
  size: number;
  /** When it was written to the link, if it has been. */
  at: number | undefined;
}

interface Route {
  link(): Link | undefined;
  /** The tick for a command that will be written after so many milliseconds. */
  stamp(wait: number): number;
  seen(): number;
  /** The server's ID for an entity of the room or its scene. */
  serverId(id: number): number;
  refuse(refusal: Refusal): void;
}

/** Numbers a seat's commands, merges and paces them, and keeps them until the room has applied them. */
export class Outbox {
  /** Tells of each command, and again under the same number when a later value has been merged into it. */
  readonly sent = new Signal<[Sent]>();
  /** The latest of each held command, by name. */
  readonly held = new Map<string, Sent>();
  private layouts: readonly Layout[] = [];
  private allowance = new Allowance();
  private unacked: Sent[] = [];
  /** These come after the unacknowledged ones, and have not been written to this link. */
  private waiting: Sent[] = [];
  /** By name, when a held command may next be written. */
  private readonly due = new Map<string, number>();
  private readonly throttles = new Map<string, { waiting?: readonly Value[]; cancel(): void }>();
  private seq = 0;
  /** Commands up to this one wait for no tick. */
  private urgent = 0;
  private sentOffline = 0;
  private warned = false;
  private cancelPump = () => {};

  constructor(private readonly route: Route) {}

  /** The commands that the room has yet to apply, in order. */
  get pending(): Sent[] {
    return [...this.unacked, ...this.waiting];
  }

  send(name: string, value: unknown): number {
    const layout = this.layout(name);
    const values = rename(layout, layout.quantise(value), this.route.serverId);
    const throttle = this.throttles.get(name);
    if (throttle) throttle.waiting = undefined;
    return this.post(layout, values);
  }

  throttle(name: string, value: unknown): void {
    const layout = this.layout(name);
    const values = rename(layout, layout.quantise(value), this.route.serverId);
    const throttle = this.throttles.get(name);
    if (hidden()) {
      this.send(name, value);
    } else if (throttle) {
      // A timer could not throw to the caller, so this allows for the largest numbers that the message may get.
      const most = Number.MAX_SAFE_INTEGER;
      this.measure({ seq: most, tick: most, seen: most, layout, values });
      throttle.waiting = values;
    } else {
      this.postAndRest(layout, values);
    }
  }

  /** Drops what the room has applied, and returns the last of it. */
  acknowledge(seq: number): Sent | undefined {
    let last: Sent | undefined;
    while (this.unacked[0] && this.unacked[0].seq <= seq) last = this.unacked.shift();
    return last?.seq === seq ? last : undefined;
  }

  /** Sends again what the room has not taken, and the held commands, which it let go of when the link dropped. */
  resume(link: Link, layouts: readonly Layout[], lastSeq: number): void {
    const missed = this.pending.filter((sent) => sent.seq > lastSeq);
    this.layouts = layouts;
    this.allowance = link.allowance;
    this.urgent = this.seq = Math.max(this.seq, lastSeq);
    this.sentOffline = 0;
    this.unacked = [];
    this.waiting = [];
    this.due.clear();
    const refusals: Refusal[] = [];
    for (const sent of missed) {
      const fault = this.refit(sent);
      if (fault) {
        refusals.push({ seq: sent.seq, code: fault.code, message: fault.message });
        continue;
      }
      const older = this.superseded(sent.layout);
      if (older && !isTap(older, sent.values)) {
        sent.before = older.before;
        this.waiting.splice(this.waiting.lastIndexOf(older), 1);
      }
      this.waiting.push(Object.assign(sent, { tick: 0, at: undefined }));
    }
    for (const [name, sent] of this.held) if (this.refit(sent)) this.held.delete(name);
    this.repeat();
    this.pump();
    for (const refusal of refusals) this.route.refuse(refusal);
  }

  /** Sends the latest of each held command again, for a game that has lost it. */
  repeat(): void {
    for (const sent of [...this.held.values()].filter((latest) => !this.waiting.includes(latest))) {
      this.queue(sent.layout, sent.values, sent.size);
    }
  }

  /** Hands the link all that waits, so that a request does not overtake it. */
  flush(): void {
    const link = this.route.link();
    while (link && this.waiting.length > 0) this.write(link);
  }

  /** Forgets held and throttled input, which meant something only to a round that is over. */
  release(): void {
    this.held.clear();
    for (const throttle of this.throttles.values()) throttle.cancel();
    this.throttles.clear();
  }

  close(): void {
    this.release();
    this.cancelPump();
  }

  private layout(name: string): Layout {
    const allowed = this.layouts.filter(({ type }) => !type.server);
    const layout = allowed.find((other) => other.name === name);
    if (layout) return layout;
    const names = allowed.map((other) => other.name).join(", ") || "none";
    throw new TickhallError("invalid", `the game takes no command "${name}" from clients: it takes ${names}`);
  }

  /** Returns the size of a command's message, or throws if the server would not take it. */
  private measure(command: Pick<Sent, "seq" | "tick" | "seen" | "layout" | "values">): number {
    const size = message(command).length;
    this.allowance.checkSize(`the command "${command.layout.name}"`, size);
    return size;
  }

  /** Finds a command's type in the current schema, or says why it cannot go on this link. */
  private refit(sent: Sent): TickhallError | undefined {
    const { name, type } = sent.layout;
    const layout = this.layouts.find((other) => JSON.stringify(other.type) === JSON.stringify(type));
    if (!layout) return new TickhallError("bad_command", `an upgrade of the game has changed the command "${name}"`);
    sent.layout = layout;
    try {
      this.allowance.checkSize(`the command "${name}"`, sent.size);
      return undefined;
    } catch (error) {
      return error as TickhallError;
    }
  }

  private postAndRest(layout: Layout, values: readonly Value[]): void {
    if (this.post(layout, values) === 0) return;
    const cancel = after(THROTTLE_MS, () => {
      const waiting = this.throttles.get(layout.name)?.waiting;
      this.throttles.delete(layout.name);
      if (waiting && this.layouts.includes(layout)) this.postAndRest(layout, waiting);
    });
    this.throttles.set(layout.name, { cancel });
  }

  private post(layout: Layout, values: readonly Value[]): number {
    if (this.held.get(layout.name)?.values.every((value, i) => sameValue(value, values[i]))) return 0;
    return this.queue(layout, values);
  }

  /** `size` is given for values that have been measured before. */
  private queue(layout: Layout, values: readonly Value[], size?: number): number {
    const { name, type, tickRate } = layout;
    const online = this.route.link() !== undefined;
    if (!type.held && !this.hasRoom(online)) return 0;
    const ahead = type.held ? this.waiting.filter((other) => other.layout.name === name) : [];
    const wait = type.held ? Math.max((this.due.get(name) ?? 0) - now(), 0) + (ahead.length * 1000) / tickRate : 0;
    const older = online ? this.superseded(layout) : undefined;
    const merged = older && (ahead.length >= MAX_TAPS || !isTap(older, values)) ? older : undefined;
    const head = merged ?? {
      seq: this.seq + 1,
      tick: this.route.stamp(wait),
      seen: type.held ? 0 : this.route.seen(),
      before: this.held.get(name)?.values,
    };
    const measured = size ?? this.measure({ ...head, layout, values });
    const sent: Sent = Object.assign(head, { layout, values, size: measured, at: undefined });
    if (!merged) {
      this.seq = sent.seq;
      if (type.held) this.trim(name, online);
      this.waiting.push(sent);
    }
    // A hidden tab's timers may not fire for a minute.
    if (wait === 0 || hidden()) this.urgent = this.seq;
    if (type.held) this.held.set(name, sent);
    this.pump();
    this.sent.emit(sent);
    return sent.seq;
  }

  /** Whether another command that is not held may be queued. */
  private hasRoom(online: boolean): boolean {
    if (!online) return ++this.sentOffline <= MAX_OFFLINE;
    const count = this.pending.filter(({ layout }) => !layout.type.held).length;
    if (count < Math.max(MAX_UNACKED, this.allowance.burst)) return true;
    if (!this.warned) host.console?.warn(`tickhall: the room has yet to take ${count} commands, so more are not sent`);
    this.warned = true;
    return false;
  }

  /** Bounds the old values of a held command. A new one is never turned away, or a player could be left walking. */
  private trim(name: string, online: boolean): void {
    const same = (sent: Sent) => sent.layout.name === name;
    if (!online) this.waiting = this.waiting.filter((sent) => !same(sent));
    if (this.unacked.filter(same).length >= MAX_UNACKED) this.unacked.splice(this.unacked.findIndex(same), 1);
  }

  /**
   * The waiting command that a held one may replace. One that is not held stands in the way, since it may depend on
   * the input before it, as a shot does on the aim.
   */
  private superseded(layout: Layout): Sent | undefined {
    for (let i = this.waiting.length - 1; this.waiting[i]?.layout.type.held; i--) {
      if (this.waiting[i]?.layout.name === layout.name) return this.waiting[i];
    }
    return undefined;
  }

  /** Writes the commands that may go, in order, and sets a timer for the next. */
  private pump(): void {
    this.cancelPump();
    const link = this.route.link();
    for (let next = this.waiting[0]; link && next; next = this.waiting[0]) {
      const rest = next.seq > this.urgent ? (this.due.get(next.layout.name) ?? 0) - now() : 0;
      const wait = Math.max(this.allowance.delay, rest);
      // Timers count whole milliseconds, and may be a fraction of one early.
      if (wait >= 1) {
        this.cancelPump = after(Math.ceil(wait), () => this.pump());
        return;
      }
      this.write(link);
    }
  }

  private write(link: Link): void {
    const sent = this.waiting.shift() as Sent;
    const { name, type, tickRate } = sent.layout;
    sent.at = now();
    if (type.held) {
      // A timer that fires a little late must not slow a steady stream below one a tick.
      const [tickMs, due] = [1000 / tickRate, this.due.get(name) ?? -Infinity];
      this.due.set(name, (Math.abs(sent.at - due) < tickMs / 4 ? due : sent.at) + tickMs);
    }
    this.unacked.push(sent);
    link.post(message(sent, link.base));
  }
}

function hidden(): boolean {
  return host.document?.hidden === true;
}

/** Whether some part of a held command changed, and with the next values changes back. A merge would hide that. */
function isTap({ before, values }: Sent, next: readonly Value[]): boolean {
  const [is, will] = [values.flatMap(components), next.flatMap(components)];
  return before?.flatMap(components).some((was, i) => was !== is[i] && was === will[i]) ?? false;
}

function message(
  { seq, tick, seen, layout, values }: Pick<Sent, "seq" | "tick" | "seen" | "layout" | "values">,
  base?: CommandBase,
) {
  const leaves = values.flatMap(components);
  const short = base?.shorten(seq, tick, seen, layout.index, leaves);
  return encode(short ? [Op.shortCommand, ...short] : [Op.command, seq, tick, seen, layout.index, ...leaves]);
}

export function components(value: Value): unknown[] {
  if (typeof value !== "object") return [value];
  return "vx" in value ? [value.x, value.y, (value as Course).vx, (value as Course).vy] : [value.x, value.y];
}
