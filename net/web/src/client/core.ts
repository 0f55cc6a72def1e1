// The calls into a game's module. Their other half is the Go package net/module/internal/host.
import type { Layout, Value } from "./layout.js";
import { Op } from "./link.js";
import { encode, Reader } from "./msgpack.js";
import { components, type Sent } from "./outbox.js";
import type { RoomInfo } from "./types.js";
import type { Exports } from "./wasm.js";

const INTERFACE = 1;
const Method = { start: 0, receive: 1, command: 2, frame: 3 } as const;

/** What one of the room's messages means for the prediction. Bytes are empty where there are none. */
export type News = [keysAndIds: number[], echoedEvents: number[], reply: Uint8Array, instead: Uint8Array];

export type CoreFrame = [
  tick: number,
  entities: [key: number, type: number, player: number, team: number, teleported: boolean, leaves: unknown[]][],
  hidden: number[],
  events: [type: number, tick: number, leaves: unknown[]][],
  mistaken: number[],
  error: number | null,
];

/** The game's own rules, run for one seat. Any method throws if they have failed. */
export class Core {
  constructor(private readonly exports: Exports) {}

  /** Returns the build to name to the server, or the assets to fetch before the next try. */
  start(info: RoomInfo, fetched: Map<string, Uint8Array>): number | string[] {
    const { game, version, preset = "", player, options = {}, assets = {} } = info;
    const argument = [INTERFACE, game, version, preset, player, options ?? {}, assets ?? {}, fetched];
    return this.call(Method.start, encode(argument)) as number | string[];
  }

  receive(message: Uint8Array): News {
    return this.call(Method.receive, message) as News;
  }

  command({ seq, tick, seen, layout, values }: Sent): void {
    this.call(Method.command, encode([Op.command, seq, tick, seen, layout.index, ...values.flatMap(components)]));
  }

  frame(tick: number): CoreFrame | null {
    return this.call(Method.frame, encode(tick)) as CoreFrame | null;
  }

  // Any call may grow the memory, which replaces its buffer.
  private call(method: number, argument: Uint8Array): unknown {
    const { exports } = this;
    const input = exports.input(argument.length) >>> 0;
    new Uint8Array(exports.memory.buffer, input).set(argument);
    const output = exports.call(method) >>> 0;
    const { buffer } = exports.memory;
    const answer = new Reader(new Uint8Array(buffer, output + 4, new DataView(buffer).getUint32(output, true))).any();
    if (typeof answer === "string") throw new Error(answer);
    return answer;
  }
}

/** Groups the components that the module gives into leaves. `rename` is applied to references. */
export function toValues(layout: Layout, flat: unknown[], tick: number, rename: (id: number) => number): Value[] {
  let at = 0;
  const next = () => flat[at++] as number;
  return layout.leaves.map(({ shape: { kind } }) => {
    if (kind === "vec") return { x: next(), y: next() };
    if (kind === "motion") return { x: next(), y: next(), vx: next(), vy: next(), tick, jumps: 0 };
    if (kind === "ref") return rename(next());
    return kind.endsWith("64") ? BigInt(next()) : next();
  });
}
