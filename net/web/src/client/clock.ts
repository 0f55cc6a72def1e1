const WINDOW_MS = 10_000;
const MAX_SAMPLES = 120;
const STALE_MS = 1000;
const BUNCH_MS = 4;
/** A wait is an estimate, and may be longer than the whole of a short trip. */
const LEAST_ROUND_TRIP_MS = 1;
/** The most that jitter may add to a delay. Beyond it, a hitch is better than a sluggish game. */
const MAX_JITTER_MS = 300;

/** Recent one-way delays in milliseconds, each plus the same unknown difference between two clocks. */
class Delays {
  private samples: { at: number; delay: number }[] = [];
  best = Infinity;
  /** How much longer than the best a message should be expected to take, at worst. */
  jitter = 0;

  add(at: number, delay: number): void {
    this.samples = this.samples.filter((sample) => sample.at > at - WINDOW_MS).slice(1 - MAX_SAMPLES);
    // So late a message waited out a frozen page or a dead link, and says nothing about the next one.
    if (this.samples.length > 0 && delay > this.best + STALE_MS) return;
    // Messages that come in a bunch were held up by one hiccup, which should count once.
    if (at - (this.samples[this.samples.length - 2]?.at ?? -Infinity) < BUNCH_MS) this.samples.pop();
    this.samples.push({ at, delay });
    const sorted = this.samples.map((sample) => sample.delay).sort((a, b) => a - b);
    this.best = sorted[0] as number;
    // A lone hiccup is ignored, and the margin covers the delays that so few samples have not yet shown.
    const spread = (sorted[Math.ceil((sorted.length - 1) * 0.92)] as number) - this.best;
    this.jitter = Math.min(spread * (1.2 + 2 / sorted.length), MAX_JITTER_MS);
  }
}

/**
 * Relates local time to the room's ticks. It never guesses how a round trip splits into its two ways:
 * drawing needs only to know what has arrived by now, and commands only when they will arrive.
 */
export class Clock {
  private up = new Delays();
  private down = new Delays();
  private readonly tickMs: number;
  /** The smoothed round trip in milliseconds, or 0 before the first pong. */
  roundTrip = 0;

  constructor(tickRate: number) {
    this.tickMs = 1000 / tickRate;
  }

  /** How much later than the quickest a patch is expected to come, in milliseconds. */
  get jitter(): number {
    return this.down.jitter;
  }

  /** Records that a message which left the room at `tick` came at local time `at`. */
  received(tick: number, at: number): void {
    const delay = at - tick * this.tickMs;
    if (this.slipped(delay + this.up.best)) this.reset();
    this.down.add(at, delay);
  }

  /** Records that a message sent at local time `at` reached the room at `tick`. */
  delivered(tick: number, at: number): void {
    const delay = tick * this.tickMs - at;
    if (this.slipped(delay + this.down.best)) this.reset();
    this.up.add(at, delay);
  }

  /** Records a pong that left at `tick`, after its ping had lain unread for `waited` ticks. */
  pong(tick: number, sentAt: number, at: number, waited: number): void {
    this.delivered(tick - waited, sentAt);
    this.received(tick, at);
    const roundTrip = Math.max(at - sentAt - waited * this.tickMs, LEAST_ROUND_TRIP_MS);
    this.roundTrip += (roundTrip - this.roundTrip) * (this.roundTrip === 0 ? 1 : 0.2);
  }

  /** The tick up to which everything that the room sent should have come by local time `at`. */
  heardBy(at: number): number | undefined {
    return this.down.best === Infinity ? undefined : (at - this.down.best - this.down.jitter) / this.tickMs;
  }

  /** The tick by which a message sent at local time `at` should be in the room. */
  arrival(at: number): number | undefined {
    return this.up.best === Infinity ? undefined : (at + this.up.best + this.up.jitter) / this.tickMs;
  }

  /** Forgets the samples, as when the room is on another machine. */
  reset(): void {
    this.up = new Delays();
    this.down = new Delays();
  }

  // No round trip is negative. If one seems so, the room dropped time in a stall or this device slept.
  private slipped(roundTrip: number): boolean {
    return roundTrip < -2 * this.tickMs;
  }
}

/** A time in ticks that follows a target by running a little fast or slow, so that what it drives does not jerk. */
export class Follower {
  private at: number | undefined;
  private tick = 0;

  constructor(private readonly tickRate: number) {}

  advance(at: number, target: number): number {
    const elapsed = (Math.max(at - (this.at ?? at), 0) * this.tickRate) / 1000;
    const error = target - (this.tick + elapsed);
    if (this.at === undefined || Math.abs(error) > this.tickRate / 2) {
      this.tick = target;
    } else {
      const pace = Math.max(-0.25, Math.min(0.25, (error / this.tickRate) * 3));
      this.tick += elapsed + Math.sign(error) * Math.min(Math.abs(pace * elapsed), Math.abs(error));
    }
    this.at = Math.max(at, this.at ?? at);
    return this.tick;
  }

  reset(): void {
    this.at = undefined;
  }
}
