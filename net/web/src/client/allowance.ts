import { TickhallError } from "./errors.js";
import { now } from "./host.js";
import type { Limits } from "./types.js";

/** These are assumed of a server that does not state its own. */
const USUAL_RATE = 120;
const USUAL_BURST = 240;
/** The messages a second that are set aside for pings and checks, which never wait. */
const BEAT_RATE = 3;

/** What the server at the other end of a link lets a client send. */
export class Allowance {
  readonly burst: number;
  private readonly maxSize: number;
  private readonly costMs: number;
  /** When the messages so far would have ended, had they gone at exactly the rate. */
  private paidUntil = -Infinity;

  /** `tooBig` is the size of a message for which a link was closed. */
  constructor(
    private readonly limits: Limits = {},
    tooBig = Infinity,
  ) {
    const rate = limits.rate || USUAL_RATE;
    this.burst = limits.burst || USUAL_BURST;
    this.maxSize = Math.min(limits.message || Infinity, tooBig - 1);
    this.costMs = 1000 / Math.max(0.95 * rate - BEAT_RATE, rate / 4);
  }

  /** Milliseconds until a message may go. Only half of the server's burst is used, since a network bunches messages. */
  get delay(): number {
    return Math.max(this.paidUntil - now() - this.costMs * Math.max(this.burst / 2 - 1, 0), 0);
  }

  /** Pays for a message, and returns how long it must wait. */
  reserve(): number {
    const { delay } = this;
    this.paidUntil = Math.max(this.paidUntil, now()) + this.costMs;
    return delay;
  }

  checkSize(what: string, size: number): void {
    if (size <= this.maxSize) return;
    throw new TickhallError(
      "too_large",
      `${what} has ${size} bytes, and the most that the server takes is ${this.maxSize}`,
    );
  }

  /** Refuses a long line as the server would, had it been able to read it. */
  checkChat(text: string): void {
    const [count, most] = [[...text].length, this.limits.chat || Infinity];
    if (count > most) {
      throw new TickhallError("bad_chat", `the line has ${count} characters, and the most allowed is ${most}`);
    }
  }
}
