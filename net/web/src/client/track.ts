import type { Course, Layout, Node, Value } from "./layout.js";
import type { Vec } from "./types.js";
import type { Known } from "./update.js";

/** How long it takes a correction to shrink to a third, in seconds. */
export const CORRECTION_TIME = 0.1;

/**
 * One entity's way through the changes that have come but are not yet due.
 *
 * The server compares at every patch interval and is silent while clients are right. So a change at tick T
 * began no earlier than one interval before T, and is spread over that interval.
 */
export class Track {
  readonly ahead: { tick: number; known: Known }[] = [];
  /** What is left of the jumps that late changes would have caused, in wire steps, by leaf. */
  private readonly errors = new Map<Node, Vec>();
  /** The count of teleports in the last pose. */
  private jumps: number | undefined;

  constructor(
    public known: Known,
    private readonly interval: number,
  ) {}

  /** Whether the entity will look the same from now on. */
  get still(): boolean {
    return this.ahead.length === 0 && this.errors.size === 0 && !this.known.layout.moves(this.known.values);
  }

  /** Adds a change. If drawing, which has reached `shown`, has passed its start, the difference is eased out. */
  push(tick: number, known: Known, shown: number): void {
    const before = shown > tick - this.interval ? this.exact(shown) : undefined;
    this.ahead.push({ tick, known });
    if (!before) return;
    const after = this.exact(shown);
    if (known.layout.jumps(before) !== known.layout.jumps(after)) return;
    for (const leaf of known.layout.smooth) {
      const [was, is] = [before[leaf.first] as Value, after[leaf.first] as Value];
      const step = difference(leaf, is, was);
      const error = this.errors.get(leaf) ?? { x: 0, y: 0 };
      this.errors.set(leaf, { x: error.x + step.x, y: error.y + step.y });
    }
  }

  /** The leaves to draw at `tick`, which is `elapsed` ticks after the last call. */
  pose(tick: number, elapsed: number): Value[] {
    const values = this.exact(tick);
    const jumps = this.known.layout.jumps(values);
    // What was left to ease out belongs to the place before the jump.
    if (jumps !== (this.jumps ?? jumps)) this.errors.clear();
    this.jumps = jumps;
    const kept = Math.exp(-elapsed / this.known.layout.tickRate / CORRECTION_TIME);
    for (const [leaf, error] of this.errors) {
      error.x *= kept;
      error.y *= kept;
      if (Math.hypot(error.x, error.y) < 0.05) this.errors.delete(leaf);
      else values[leaf.first] = moved(values[leaf.first] as Value, error, 1);
    }
    return values;
  }

  private exact(tick: number): Value[] {
    let from = this.known;
    let next: Track["ahead"][number] | undefined;
    for (const change of this.ahead) {
      if (change.tick <= tick) from = change.known;
      else next ??= change;
    }
    const { layout } = from;
    const values = from.values.slice();
    // The vectors and angles beside a teleported motion jump with it.
    if (next && layout.jumps(next.known.values) !== layout.jumps(values)) next = undefined;
    for (const leaf of layout.smooth) {
      const value = values[leaf.first] as Value;
      const target = next?.known.values[leaf.first] ?? value;
      const part = next ? 1 - (next.tick - tick) / this.interval : 0;
      if (!next || part <= 0 || target === value) {
        values[leaf.first] = carried(layout, value, tick);
        continue;
      }
      const start = carried(layout, value, next.tick - this.interval);
      const between = moved(start, difference(leaf, start, carried(layout, target, next.tick)), part);
      values[leaf.first] = isCourse(between) ? { ...between, tick } : between;
    }
    return values;
  }
}

function isCourse(value: Value): value is Course {
  return typeof value === "object" && "vx" in value;
}

/** A motion, dead-reckoned to `tick`. Other values stay as they are. */
function carried(layout: Layout, value: Value, tick: number): Value {
  return isCourse(value) ? { ...value, ...layout.position(value, tick), tick } : value;
}

/** The step from one value to another. For an angle it is in x, and goes the short way round. */
function difference(leaf: Node, from: Value, to: Value): Vec {
  if (typeof from === "object" && typeof to === "object") return { x: to.x - from.x, y: to.y - from.y };
  const steps = (to as number) - (from as number);
  return { x: steps - Math.round(steps / leaf.scale) * leaf.scale, y: 0 };
}

function moved(value: Value, step: Vec, part: number): Value {
  if (typeof value === "object") return { ...value, x: value.x + step.x * part, y: value.y + step.y * part };
  return (value as number) + step.x * part;
}
