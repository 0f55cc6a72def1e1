import type { Motion, Vec } from "../../src/client/index.js";
import { joined, type Peer, WELCOME } from "./peer.js";
import type { VirtualTime } from "./virtual.js";

export interface Walk {
  entities: { Walker: { motion: Motion; aim: number } };
  commands: { steer: { move: Vec }; dash: { move: Vec } };
  events: { Bell: Record<string, never> };
}

export const SPEED = 200;
export const TICK_MS = 1000 / 60;
const SCALE = 16;
const TURN = 1024;

const SCHEMA = {
  entities: [
    {
      name: "Walker",
      fields: [
        { name: "motion", kind: "motion", scale: SCALE },
        { name: "aim", kind: "angle", scale: TURN },
      ],
    },
  ],
  commands: [
    { name: "steer", held: true, fields: [{ name: "move", kind: "vec", scale: 1000 }] },
    { name: "dash", fields: [{ name: "move", kind: "vec", scale: 1000 }] },
  ],
  events: [{ name: "Bell", fields: [] }],
};

export function velocity({ x, y }: Vec): Vec {
  const length = Math.hypot(x, y) || 1;
  return { x: (x / length) * SPEED, y: (y / length) * SPEED };
}

class Body {
  pos = { x: 0, y: 0 };
  vel = { x: 0, y: 0 };
  /** In wire steps. */
  aim = 0;
  teleported = false;
  private believed = { x: 0, y: 0, vx: 0, vy: 0, since: 0, aim: 0 };

  /** The mask and fields of a change, if what the client believes is too far out. */
  diff(tick: number): unknown[] {
    const old = this.believed;
    const [x, y] = [old.x + (old.vx * (tick - old.since)) / 120, old.y + (old.vy * (tick - old.since)) / 120];
    const moved = this.teleported || Math.hypot(x / SCALE - this.pos.x, y / SCALE - this.pos.y) > 0.1;
    const fields: unknown[] = [];
    if (moved) {
      const at = { x: Math.round(this.pos.x * SCALE), y: Math.round(this.pos.y * SCALE) };
      const [vx, vy] = [Math.round(this.vel.x * 2 * SCALE), Math.round(this.vel.y * 2 * SCALE)];
      if (this.teleported) fields.push(true);
      fields.push(at.x - Math.floor(x + 0.5), at.y - Math.floor(y + 0.5), vx, vy);
      this.believed = { ...old, ...at, vx, vy, since: tick };
    }
    if (this.aim !== old.aim) fields.push(this.aim - old.aim);
    const mask = Number(moved) + 2 * Number(this.aim !== old.aim);
    this.believed.aim = this.aim;
    this.teleported = false;
    return mask === 0 ? [] : [mask, ...fields];
  }
}

/** A room in virtual time, written from the protocol's page: entity 1 is the player's, and entity 2 another's. */
export class ModelRoom {
  tick = 6000;
  readonly own = new Body();
  readonly other = new Body();
  /** The ticks by which each command was early. */
  readonly earliness: number[] = [];
  /** By sequence number, the tick on which each command was applied. */
  readonly appliedAt = new Map<number, number>();
  /** Time that the next tick will lose, as after a stall. */
  stall = 0;
  private inbox: unknown[][] = [];
  private waiting: { seq: number; tick: number; early: number; move: Vec }[] = [];
  private bells: number[] = [];
  private applied = { seq: 0, early: 0 };
  private told = { tick: 6000, seq: 0 };

  constructor(
    private readonly time: VirtualTime,
    private readonly peer: Peer,
  ) {
    peer.open();
    peer.onMessage = ([, id, method]) => {
      peer.send([16, id, method === "hello" ? WELCOME : joined(SCHEMA)]);
      if (method === "hello") return;
      peer.send([19, this.tick, 0, 0, false, [1, 1, 1, 0, 0, 0, 0, 0, 1, 1, 2, 0, 0, 0, 0, 0], []]);
      peer.onMessage = (message) => this.inbox.push(message);
      this.schedule(time.now + TICK_MS);
    };
  }

  ring(): number {
    this.bells.push(this.tick + 1);
    return this.tick + 1;
  }

  private schedule(due: number): void {
    this.time.at(due + this.stall, () => {
      this.read();
      this.step();
      if (this.tick % 3 === 0) this.patch();
      this.schedule(this.time.now + TICK_MS);
    });
    this.stall = 0;
  }

  private read(): void {
    for (const [op, ...rest] of this.inbox.splice(0) as [number, ...number[]][]) {
      if (op === 5) this.peer.send([22, rest[0], this.tick, 999]);
      if (op !== 2) continue;
      const [seq = 0, tick = 0, , , x = 0, y = 0] = rest;
      const early = tick === 0 ? 0 : tick - (this.tick + 1);
      this.earliness.push(early);
      this.waiting.push({ seq, tick, early, move: { x, y } });
    }
  }

  private step(): void {
    this.tick++;
    for (let next = this.waiting[0]; next && next.tick <= this.tick; next = this.waiting[0]) {
      this.own.vel = velocity(next.move);
      this.applied = next;
      this.appliedAt.set(next.seq, this.tick);
      this.waiting.shift();
    }
    for (const body of [this.own, this.other]) {
      body.pos = { x: body.pos.x + body.vel.x / 60, y: body.pos.y + body.vel.y / 60 };
    }
  }

  private patch(): void {
    const [own, other] = [this.own.diff(this.tick), this.other.diff(this.tick)];
    const changed = [
      ...(own.length > 0 ? [1, ...own] : []),
      ...(other.length > 0 ? [own.length > 0 ? 1 : 2, ...other] : []),
    ];
    const events = this.bells.splice(0).map((tick) => this.tick - tick);
    const [ticks, acks] = [this.tick - this.told.tick, this.applied.seq - this.told.seq];
    if (changed.length + events.length + acks === 0 && ticks < 60) return;
    this.peer.send([20, ticks, acks, this.applied.early, [], changed, [], events]);
    this.told = { tick: this.tick, seq: this.applied.seq };
  }
}
