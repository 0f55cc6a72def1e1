/** A paused room holds back at most this many changes and events. A message counts as ten. */
const MAX_WEIGHT = 100_000;
const MESSAGE_WEIGHT = 10;
/** How many of each kind but updates outlast an overflow. */
const KEPT = 100;

type Kind = "update" | "status" | "chat" | "refusal" | "link" | "pause" | "leave";

type Reason = "pause" | "join" | "start";

interface Item {
  readonly kind: Kind;
  readonly weight: number;
  run(): void;
}

/** What a room has yet to show to its callbacks, in order. */
export class Backlog {
  private items: Item[] = [];
  private weight = 0;
  private readonly holds = new Set<Reason>();
  private flushing = false;

  /** `summarise` gives one update that stands for all that are waiting. */
  constructor(private readonly summarise: () => () => void) {}

  /** Runs a function after those before it, once nothing holds them back. `size` counts its changes and events. */
  add(kind: Kind, run: () => void, size = 0): void {
    this.items.push({ kind, run, weight: MESSAGE_WEIGHT + size });
    this.weight += MESSAGE_WEIGHT + size;
    this.flush();
    if (this.weight > MAX_WEIGHT && this.holds.has("pause")) this.shrink();
  }

  get held(): boolean {
    return this.holds.size > 0;
  }

  hold(reason: Reason): void {
    this.holds.add(reason);
  }

  release(reason: Reason): void {
    this.holds.delete(reason);
    this.flush();
  }

  private flush(): void {
    if (this.flushing) return;
    this.flushing = true;
    try {
      while (this.holds.size === 0 && this.items.length > 0) {
        const { run, weight } = this.items.shift() as Item;
        this.weight -= weight;
        run();
      }
    } finally {
      this.flushing = false;
    }
  }

  private shrink(): void {
    const counts = new Map<Kind, number>();
    const kept: Item[] = [];
    for (const { kind, run } of this.items.reverse()) {
      const later = counts.get(kind) ?? 0;
      counts.set(kind, later + 1);
      if (later < (kind === "update" ? 1 : KEPT)) {
        kept.push({ kind, run: kind === "update" ? this.summarise() : run, weight: 0 });
      }
    }
    this.items = kept.reverse();
    this.weight = 0;
  }
}
