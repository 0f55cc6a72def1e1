/** How far a tick may go back in a short command. One byte holds that, so the short form is never the longer. */
const MAX_BACK = 32;

/** What a short command is relative to: the commands before it on its link, in whichever room they were sent. */
export class CommandBase {
  private seq = 0;
  /** These two are the last that were not 0. */
  private tick = 0;
  private seen = 0;
  private values: readonly unknown[] = [];

  /** Takes the link's next command. Returns its short form without the opcode, or undefined if it must go in full. */
  shorten(seq: number, tick: number, seen: number, type: number, values: readonly unknown[]): unknown[] | undefined {
    const ticks = [tick === 0 ? null : tick - this.tick, seen === 0 ? null : seen - this.seen];
    const follows = seq === this.seq + 1 && ticks.every((difference) => (difference ?? 0) >= -MAX_BACK);
    const changed = values.map((value, i) => (isInteger(value) && value === this.values[i] ? null : value));
    this.seq = seq;
    this.tick = tick || this.tick;
    this.seen = seen || this.seen;
    this.values = values;
    return follows ? [...ticks, type, ...changed] : undefined;
  }
}

function isInteger(value: unknown): boolean {
  return typeof value === "number" || typeof value === "bigint";
}
