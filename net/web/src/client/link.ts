import { Allowance } from "./allowance.js";
import type { CommandBase } from "./commands.js";
import { malformed, TickhallError } from "./errors.js";
import { after, now, type Socket, type SocketConstructor } from "./host.js";
import { encode, Reader } from "./msgpack.js";

export const PROTOCOL = 1;

export const Op = {
  request: 1,
  command: 2,
  check: 3,
  resync: 4,
  ping: 5,
  shortCommand: 6,
  result: 16,
  error: 17,
  notice: 18,
  snapshot: 19,
  patch: 20,
  checksum: 21,
  pong: 22,
  refusal: 23,
  /** This and those above it are for the game's module alone. */
  exact: 25,
} as const;

export const Close = {
  left: 4000,
  shutdown: 4001,
  error: 4002,
  refused: 4003,
  retry: 4010,
  lost: 1006,
  tooBig: 1009,
} as const;

const CLOSING = 2;

/** The reason with which the client ends a link that has gone quiet. */
export const SILENT = "the server has stopped answering";

/** Delay added to a client's link, to see how a game feels from far away. In milliseconds. */
export interface Lag {
  roundTrip: number;
  /** Each round trip is up to this much shorter or longer. */
  jitter: number;
}

/** Payload bytes since the client was made. */
export interface Traffic {
  sent: number;
  received: number;
  /** The part of `received` that is play: all but answers to requests, and notices. */
  played: number;
}

export interface LinkOwner {
  readonly lag: Lag;
  readonly traffic: Traffic;
  notice(name: string, value: unknown): void;
  /** A message of the hot path, with `length` elements after its opcode. */
  message(op: number, reader: Reader, length: number): void;
  closed(link: Link, code: number, reason: string): void;
}

interface Pending {
  resolve(value: unknown): void;
  reject(error: unknown): void;
  /** Whether the answer may be large. */
  bulky: boolean;
}

/** One WebSocket, and the requests that are open on it. */
export class Link {
  readonly opened: Promise<void>;
  ended = false;
  /** The answer to the hello replaces it. A hello has a larger limit of its own. */
  allowance = new Allowance();
  /** Every command on this link goes through it, if the server takes short ones. */
  base: CommandBase | undefined;
  /** The size of the largest message since then. */
  largest = 0;
  /** Whoever watches for silence counts here, and each message sets it back to 0. */
  quiet = 0;
  private readonly socket: Socket;
  private readonly pending = new Map<number, Pending>();
  private readonly paced = new DelayLine(() => this.allowance.reserve());
  private readonly up = new DelayLine(() => this.lag());
  private readonly down = new DelayLine(() => this.lag());
  private lastId = 0;

  constructor(
    readonly url: string,
    WebSocket: SocketConstructor,
    private readonly owner: LinkOwner,
    timeout: number,
  ) {
    this.socket = new WebSocket(url);
    this.socket.binaryType = "arraybuffer";
    this.opened = this.expect(0, `connecting to ${url}`, timeout, () => undefined);
    this.socket.onopen = () => this.pending.get(0)?.resolve(undefined);
    this.socket.onmessage = ({ data }: { data: ArrayBuffer }) => this.down.pass(() => this.receive(data));
    this.socket.onclose = ({ code, reason }: { code: number; reason: string }) =>
      this.down.pass(() => this.end(code, reason));
    // A close follows an error, except when Node's own WebSocket fails to open.
    this.socket.onerror = () => {
      if (this.pending.has(0)) this.end(1006, "");
    };
  }

  /** Whether a large answer may be on its way. On a slow link that sounds like silence. */
  get downloading(): boolean {
    return [...this.pending.values()].some(({ bulky }) => bulky);
  }

  /** `accept` runs before any later message is read, which a promise's callback may not. */
  async request<T>(
    method: string,
    params: unknown,
    timeout: number,
    accept = (value: unknown) => value as T,
  ): Promise<T> {
    if (this.ended) throw new TickhallError("disconnected", `the connection to ${this.url} is closed`);
    const [id, what] = [++this.lastId, `the request "${method}"`];
    const bytes = encode([Op.request, id, method, params]);
    this.allowance.checkSize(what, bytes.length);
    const bulky = method === "asset" || method === "call";
    const answer = this.expect(id, what, timeout + Math.round(this.allowance.delay), accept, bulky);
    this.post(bytes);
    return answer;
  }

  /** Sends a command or a request in its turn, within the server's rate. */
  post(bytes: Uint8Array<ArrayBuffer>): void {
    this.paced.pass(() => this.write(bytes));
  }

  /** Sends a ping or the like at once. */
  send(message: unknown[]): void {
    this.write(encode(message));
  }

  /** Ends the link at once, without waiting for a server that may never answer. Only `Close.left` gives up a seat. */
  close(code: number, reason: string): void {
    if (this.ended) return;
    this.end(code, reason);
    this.socket.close(code === Close.left ? code : Close.retry);
  }

  private write(bytes: Uint8Array<ArrayBuffer>): void {
    this.owner.traffic.sent += bytes.length;
    this.largest = Math.max(this.largest, bytes.length);
    // A socket is closing for a while before it says so, and a browser logs an error for each message meanwhile.
    this.up.pass(() => this.ended || (this.socket.readyState ?? 0) >= CLOSING || this.socket.send(bytes));
  }

  private lag(): number {
    const { roundTrip, jitter } = this.owner.lag;
    return (roundTrip + jitter * (2 * Math.random() - 1)) / 2;
  }

  private expect<T>(
    id: number,
    what: string,
    timeout: number,
    accept: (value: unknown) => T,
    bulky = false,
  ): Promise<T> {
    return new Promise((resolve, reject) => {
      const cancel = after(timeout, () => fail(new TickhallError("timeout", `${what} timed out after ${timeout} ms`)));
      const finish = () => {
        cancel();
        this.pending.delete(id);
      };
      const fail = (error: unknown) => {
        finish();
        reject(error);
      };
      const succeed = (value: unknown) => {
        resolve(accept(value));
        finish();
      };
      this.pending.set(id, { resolve: succeed, reject: fail, bulky });
    });
  }

  private receive(data: ArrayBuffer): void {
    if (this.ended) return;
    this.quiet = 0;
    try {
      if (typeof data === "string") throw malformed("text in place of bytes");
      this.owner.traffic.received += data.byteLength;
      const reader = new Reader(new Uint8Array(data));
      const length = reader.array() - 1;
      const op = reader.int();
      if (op === Op.result) {
        this.pending.get(reader.int())?.resolve(reader.any());
      } else if (op === Op.error) {
        const pending = this.pending.get(reader.int());
        const [code, message] = [String(reader.any()), String(reader.any())];
        pending?.reject(new TickhallError(code, message, length > 3 ? reader.any() : undefined));
      } else if (op === Op.notice) {
        this.owner.notice(String(reader.any()), reader.any());
      } else {
        this.owner.traffic.played += data.byteLength;
        this.owner.message(op, reader, length);
      }
    } catch (error) {
      this.close(Close.error, `protocol: ${error instanceof Error ? error.message : error}`);
    }
  }

  private end(code: number, reason: string): void {
    if (this.ended) return;
    this.ended = true;
    this.paced.clear();
    const error = closeError(this.url, code, reason);
    // It never opened, and a browser does not tell a page why.
    if (!reason && this.pending.has(0)) {
      error.message += ": check that the server runs, that this is its /ws, and that it allows this page's origin";
    }
    for (const pending of this.pending.values()) pending.reject(error);
    this.owner.closed(this, code, reason);
  }
}

/** A close reason starts with an error code and a colon, where one applies. */
export function closeError(url: string, code: number, reason: string): TickhallError {
  const [, named, message] = /^([a-z_]+): ([\s\S]*)$/.exec(reason) ?? [];
  if (named && message && code !== Close.shutdown && code !== Close.retry) return new TickhallError(named, message);
  return new TickhallError("disconnected", `no connection to ${url} (${reason || `close code ${code}`})`);
}

/** Holds messages back, for a simulated link or for a rate. Like TCP, it delays but never reorders. */
class DelayLine {
  private readonly queue: { due: number; run: () => void }[] = [];
  private cancel = () => {};

  constructor(private readonly delay: () => number) {}

  pass(run: () => void): void {
    const delay = this.delay();
    if (delay < 1 && this.queue.length === 0) run();
    else if (this.queue.push({ due: now() + delay, run }) === 1) this.cancel = after(delay, () => this.drain());
  }

  clear(): void {
    this.cancel();
    this.queue.length = 0;
  }

  private drain(): void {
    for (let next = this.queue[0]; next; next = this.queue[0]) {
      if (next.due > now() + 1) {
        this.cancel = after(next.due - now(), () => this.drain());
        return;
      }
      next.run();
      this.queue.shift();
    }
  }
}
