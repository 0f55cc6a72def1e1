import { malformed } from "./errors.js";
import { applyGrid, type Grid, readGrid } from "./grid.js";
import { type Course, Layout, type Node, sameValue, type Value } from "./layout.js";
import { highHalf, lowHalf, type Reader } from "./msgpack.js";
import type { RoomInfo, SchemaType, Vec } from "./types.js";
import type { Happening, Known, Update } from "./update.js";
import { encodeUtf8 } from "./utf8.js";

const LEVELS = { everyone: 0, team: 1, owner: 2 };

function allowed(field: Node, level: number): boolean {
  return LEVELS[field.shape.audience ?? "everyone"] <= level;
}

/** What the server believes that this client holds, in the wire's own integers. */
export class Mirror {
  tick = 0;
  ack = 0;
  /** The highest ID added since the last snapshot. */
  top = 0;
  held = new Map<number, Known>();
  grid: Grid | undefined;
  entities: readonly Layout[] = [];
  commands: readonly Layout[] = [];
  events: readonly Layout[] = [];
  private schema = "";

  /** Takes a join's schema. Under a new one, the next snapshot replaces every entity. */
  learn({ schema, tickRate }: Pick<RoomInfo, "schema" | "tickRate">): void {
    const text = JSON.stringify(schema);
    if (text === this.schema) return;
    this.schema = text;
    const lay = (types: SchemaType[] | null) => (types ?? []).map((type, index) => new Layout(type, index, tickRate));
    this.entities = lay(schema.entities);
    this.commands = lay(schema.commands);
    this.events = lay(schema.events);
  }

  /** Applies a snapshot, whose opcode has been read. If it throws, nothing has changed. */
  snapshot(reader: Reader, length = 6): Update {
    const [tick, ack, early, lost] = [reader.int(), reader.int(), reader.int(), reader.any() === true];
    const draft = new Draft(this, reader, tick, 0);
    draft.added();
    for (const id of this.held.keys()) if (!draft.written.has(id)) draft.remove(id, tick, false);
    draft.events();
    if (length > 6) draft.happenings.push({ kind: "grid", tick, ...readGrid(reader, undefined) });
    else if (this.grid) draft.happenings.push({ kind: "grid", tick, whole: undefined });
    return this.commit(draft, { tick, ack, early, lost, snapshot: true });
  }

  /** Applies a patch that has `length` elements after its opcode. If it throws, nothing has changed. */
  patch(reader: Reader, length: number): Update {
    const [tick, ack, early] = [this.tick + reader.int(), this.ack + reader.int(), reader.int()];
    const draft = new Draft(this, reader, tick, this.top);
    if (length > 3) draft.added();
    if (length > 4) draft.changed();
    if (length > 5) draft.removed();
    if (length > 6) draft.events();
    if (length > 7) draft.happenings.push({ kind: "grid", tick, ...readGrid(reader, this.grid) });
    return this.commit(draft, { tick, ack, early, lost: false, snapshot: false });
  }

  /** The way from what was held at some earlier time to the present, as a snapshot after missed events would tell it. */
  difference(earlier: ReadonlyMap<number, Known>): Update {
    const { tick, ack } = this;
    const happenings: Happening[] = [];
    for (const [id, { layout }] of earlier) {
      if (this.held.get(id)?.layout !== layout) happenings.push({ kind: "remove", id, tick, destroyed: false });
    }
    for (const [id, known] of this.held) {
      const old = earlier.get(id);
      if (old?.layout !== known.layout) happenings.push({ kind: "add", tick, spawned: false, known });
      else if (!same(old, known)) happenings.push({ kind: "change", tick, known });
    }
    happenings.push({ kind: "grid", tick, whole: this.grid?.copy() });
    return { tick, ack, early: 0, lost: true, snapshot: true, happenings };
  }

  checksum(): number {
    let sum = 0;
    for (const known of this.held.values()) sum = (sum + digest(known)) >>> 0;
    return sum;
  }

  private commit(draft: Draft, head: Omit<Update, "happenings">): Update {
    for (const [id, known] of draft.written) {
      if (known) this.held.set(id, known);
      else this.held.delete(id);
    }
    const last = draft.happenings[draft.happenings.length - 1];
    if (last?.kind === "grid") this.grid = applyGrid(this.grid, last);
    this.tick = head.tick;
    this.ack = head.ack;
    this.top = draft.top;
    // The sort is stable, so on one tick additions stay first.
    return { ...head, happenings: draft.happenings.sort((a, b) => a.tick - b.tick) };
  }
}

/** One message, read but not yet applied. */
class Draft {
  /** By ID: the new state, or undefined for an entity that is removed. */
  readonly written = new Map<number, Known | undefined>();
  readonly happenings: Happening[] = [];
  private readonly latest = new Map<number, Happening>();
  private left = 0;

  constructor(
    private readonly mirror: Mirror,
    private readonly reader: Reader,
    private readonly now: number,
    public top: number,
  ) {}

  added(): void {
    let id = this.top;
    this.list(() => {
      id += this.int();
      const [layout, code] = this.typed(this.mirror.entities);
      const when = Math.floor(code / 8);
      const player = code & 1 ? this.int() : 0;
      const side = code & 2 ? this.int() : 0;
      let old = this.find(id);
      if (old && old.layout !== layout) {
        this.remove(id, this.now, false);
        old = undefined;
      }
      const values = layout.zeros();
      for (const { shape, first } of layout.smooth) {
        const jumps = (old?.values[first] as Course | undefined)?.jumps;
        if (shape.kind === "motion" && jumps) values[first] = { ...(values[first] as Course), jumps };
      }
      for (const field of layout.fields)
        if (allowed(field, side & 3)) this.field(layout, field, values, (code & 4) !== 0);
      const known = { id, layout, player, team: side >> 2, level: side & 3, values };
      // An ID that changes type is removed first, and must stay so in the order of ticks.
      const tick = when === 0 || this.written.has(id) ? this.now : this.now - (when - 1);
      this.top = Math.max(this.top, id);
      if (!old) this.record({ kind: "add", tick, spawned: when > 0, known }, id, known);
      else if (same(old, known)) this.written.set(id, known);
      else this.record({ kind: "change", tick: this.now, known }, id, known);
    });
  }

  changed(): void {
    let id = 0;
    this.list(() => {
      id += this.int();
      const old = this.require(id);
      const mask = this.int();
      const { layout } = old;
      if (mask < 0 || mask >= 2 ** layout.fields.length) throw malformed(`${layout.name} has no fields ${mask}`);
      const values = old.values.slice();
      for (const [i, field] of layout.fields.entries()) if ((mask >> i) & 1) this.field(layout, field, values, false);
      const known = { ...old, values };
      this.record({ kind: "change", tick: this.now, known }, id, known);
    });
  }

  removed(): void {
    let id = this.top;
    this.list(() => {
      id -= this.int();
      this.require(id);
      const code = this.int();
      this.remove(id, this.now - Math.max(code - 1, 0), code > 0);
    });
  }

  events(): void {
    this.list(() => {
      const [layout, ago] = this.typed(this.mirror.events);
      const values = layout.zeros();
      for (const field of layout.fields) this.field(layout, field, values, false);
      this.happenings.push({ kind: "event", tick: this.now - ago, layout, values });
    });
  }

  remove(id: number, tick: number, destroyed: boolean): void {
    const before = this.latest.get(id);
    if (before) before.tick = Math.min(before.tick, tick);
    this.record({ kind: "remove", id, tick, destroyed }, id, undefined);
  }

  private record(happening: Happening, id: number, known: Known | undefined): void {
    this.happenings.push(happening);
    this.latest.set(id, happening);
    this.written.set(id, known);
  }

  private find(id: number): Known | undefined {
    return this.written.has(id) ? this.written.get(id) : this.mirror.held.get(id);
  }

  private require(id: number): Known {
    const known = this.find(id);
    if (!known) throw malformed(`there is no entity ${id}`);
    return known;
  }

  private list(entry: () => void): void {
    for (this.left = this.reader.array(); this.left > 0; ) entry();
  }

  private any(): unknown {
    if (this.left-- === 0) throw malformed("a list ends inside an entry");
    return this.reader.any();
  }

  private int(value = this.any()): number {
    if (!Number.isSafeInteger(value)) throw malformed("expected an integer");
    return value as number;
  }

  /** Splits a code into a type and the rest. */
  private typed(layouts: readonly Layout[]): [Layout, number] {
    const code = this.int();
    const layout = layouts[code % layouts.length];
    if (!layout || code < 0) throw malformed(`the code ${code} names no type`);
    return [layout, Math.floor(code / layouts.length)];
  }

  private field(layout: Layout, field: Node, values: Value[], aged: boolean): void {
    const nested = field.children.length > 0;
    let at = field.first - 1;
    for (let count = nested ? this.int() : 1; count > 0; count--) {
      at += 1 + (nested ? this.int() : 0);
      if (at < field.first || at >= field.end) throw malformed(`${layout.name}.${field.name} has no such element`);
      values[at] = this.leaf(layout, layout.leaves[at] as Node, values[at] as Value, aged);
    }
  }

  private leaf(layout: Layout, { shape, scale }: Node, old: Value, aged: boolean): Value {
    switch (shape.kind) {
      case "bool":
      case "string": {
        const value = this.any();
        if (typeof value !== typeof old) throw malformed(`expected a ${shape.kind}`);
        return value as Value;
      }
      case "ref":
        return this.int();
      case "int64":
      case "uint64": {
        const value = this.any();
        return typeof value === "bigint" ? value : BigInt(this.int(value));
      }
      case "angle":
        return ((((old as number) + this.int()) % scale) + scale) % scale;
      case "vec":
        return { x: (old as Vec).x + this.int(), y: (old as Vec).y + this.int() };
      case "motion":
        return this.course(old as Course, aged, 2 * layout.tickRate);
      default:
        return (old as number) + this.int();
    }
  }

  private course(old: Course, aged: boolean, divisor: number): Course {
    const head = this.any();
    const [dx, dy] = [head === true ? this.int() : this.int(head), this.int()];
    const [vx, vy] = [this.int(), this.int()];
    const travelled = (velocity: number) => Math.floor((velocity * (this.now - old.tick) + divisor / 2) / divisor);
    return {
      x: old.x + travelled(old.vx) + dx,
      y: old.y + travelled(old.vy) + dy,
      vx,
      vy,
      tick: vx === 0 && vy === 0 ? 0 : this.now - (aged ? this.int() : 0),
      jumps: old.jumps + Number(head === true),
    };
  }
}

function same(a: Known, b: Known): boolean {
  return a.player === b.player && a.team === b.team && a.values.every((value, i) => sameValue(value, b.values[i]));
}

function digest({ id, layout, player, team, level, values }: Known): number {
  let h = 0x811c9dc5;
  const word = (w: number) => {
    h = Math.imul(h ^ w, 0x9e3779b1);
    h ^= h >>> 15;
  };
  const int = (n: number | bigint) => {
    word(lowHalf(n));
    word(highHalf(n));
  };
  int(id);
  for (const w of [layout.index, player, team]) word(w);
  for (const field of layout.fields.filter((other) => allowed(other, level))) {
    for (const value of values.slice(field.first, field.end)) {
      if (typeof value === "string") {
        const bytes = encodeUtf8(value);
        for (const w of [bytes.length, ...bytes]) word(w);
      } else if (typeof value === "object") {
        const { x, y, vx, vy, tick } = value as Course;
        for (const n of vx === undefined ? [x, y] : [x, y, vx, vy, tick]) int(n);
      } else {
        int(typeof value === "boolean" ? Number(value) : value);
      }
    }
  }
  return h >>> 0;
}
