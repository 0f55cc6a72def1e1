import { TickhallError } from "./errors.js";
import { kindOf } from "./msgpack.js";
import type { SchemaField, SchemaType, Vec } from "./types.js";

type Shape = Omit<SchemaField, "name">;

/** A motion in wire steps, as it was at `tick`. `jumps` counts its teleports. */
export interface Course {
  readonly x: number;
  readonly y: number;
  readonly vx: number;
  readonly vy: number;
  readonly tick: number;
  readonly jumps: number;
}

/** One leaf in wire steps. Values are never changed, so the past can share them with the present. */
export type Value = number | bigint | boolean | string | Readonly<Vec> | Course;

/** A field, placed among its type's leaves. */
export interface Node {
  readonly name: string;
  readonly shape: Shape;
  readonly scale: number;
  /** Its leaves are those from `first` up to `end`. A list's first leaf is its count. */
  readonly first: number;
  readonly end: number;
  readonly children: readonly Node[];
}

interface Entry {
  readonly key: unknown;
  readonly value: unknown;
}

const COUNT: Shape = { kind: "uint32" };
const TURN = 2 * Math.PI;

/** Converts between a type's leaves, which the wire carries, and the objects that a game's code sees. */
export class Layout {
  readonly name: string;
  readonly fields: readonly Node[];
  readonly leaves: Node[] = [];
  /** The leaves that are interpolated. */
  readonly smooth: readonly Node[];
  /** The top-level fields that hold such leaves. */
  readonly smoothFields: readonly Node[];
  readonly refs: readonly Node[];

  constructor(
    readonly type: SchemaType,
    readonly index: number,
    readonly tickRate: number,
  ) {
    this.name = type.name;
    this.fields = (type.fields ?? []).map((field) => this.place(field.name, field));
    this.smooth = this.leaves.filter(({ shape }) => ["motion", "vec", "angle"].includes(shape.kind));
    this.refs = this.leaves.filter(({ shape }) => shape.kind === "ref");
    this.smoothFields = this.fields.filter((field) =>
      this.smooth.some(({ first }) => first >= field.first && first < field.end),
    );
  }

  zeros(): Value[] {
    return this.leaves.map(({ shape }) => zero(shape));
  }

  /** Where a course has led by `tick`, in wire steps. Velocities are in half steps a second. */
  position(course: Course, tick: number): Vec {
    const time = (tick - course.tick) / (2 * this.tickRate);
    return { x: course.x + course.vx * time, y: course.y + course.vy * time };
  }

  moves(values: readonly Value[]): boolean {
    return this.smooth.some(({ shape, first }) => {
      const course = values[first] as Course;
      return shape.kind === "motion" && (course.vx !== 0 || course.vy !== 0);
    });
  }

  /** Counts an entity's teleports. When it changes, the whole entity has jumped. */
  jumps(values: readonly Value[]): number {
    return this.smooth.reduce((sum, { first }) => sum + ((values[first] as Partial<Course>).jumps ?? 0), 0);
  }

  /** Sets these fields of `target` to what they are at `tick`. */
  assign<T extends object>(target: T, values: readonly Value[], tick: number, fields = this.fields): T {
    for (const field of fields) (target as Record<string, unknown>)[field.name] = this.read(field, values, tick);
    return target;
  }

  /** Rounds an object to leaves. What it leaves out is zero. */
  quantise(source: unknown): Value[] {
    const values = this.zeros();
    writeFields(this.fields, source, values, this.name);
    return values;
  }

  private read(node: Node, values: readonly Value[], tick: number): unknown {
    const value = values[node.first];
    const scaled = ({ x, y }: Vec, scale: number) => ({ x: x / scale, y: y / scale });
    switch (node.shape.kind) {
      case "num":
        return (value as number) / node.scale;
      case "angle": {
        const turns = (value as number) / node.scale;
        return (turns - Math.floor(turns)) * TURN;
      }
      case "vec":
        return scaled(value as Vec, node.scale);
      case "motion": {
        const course = value as Course;
        return {
          pos: scaled(this.position(course, tick), node.scale),
          vel: scaled({ x: course.vx, y: course.vy }, 2 * node.scale),
        };
      }
      case "struct":
        return this.assign({}, values, tick, node.children);
      case "array": {
        const items = node.children
          .slice(0, node.shape.list ? (value as number) : undefined)
          .map((child) => this.read(child, values, tick));
        return node.shape.map ? new Map((items as Entry[]).map((entry) => [entry.key, entry.value])) : items;
      }
      default:
        return value;
    }
  }

  private place(name: string, shape: Shape): Node {
    const first = this.leaves.length;
    const scale = shape.scale ?? 1;
    let children: Node[];
    if (shape.kind === "struct") {
      children = (shape.fields ?? []).map((field) => this.place(field.name, field));
    } else if (shape.kind === "array") {
      if (shape.list) this.place("length", COUNT);
      children = Array.from({ length: shape.len ?? 0 }, (_, i) => this.place(String(i), shape.elem as Shape));
    } else if (shape.kind.endsWith("64") && typeof BigInt === "undefined") {
      throw invalid(`${this.name}.${name}`, "has 64 bits, and this runtime has no BigInt to hold them");
    } else {
      const leaf = { name, shape, scale, first, end: first + 1, children: [] };
      this.leaves.push(leaf);
      return leaf;
    }
    return { name, shape, scale, first, end: this.leaves.length, children };
  }
}

export function sameValue(a: Value | undefined, b: Value | undefined): boolean {
  if (a === b) return true;
  return typeof a === "object" && typeof b === "object" && Object.entries(a).every(([key, n]) => b[key as "x"] === n);
}

function zero({ kind }: Shape): Value {
  if (kind === "bool") return false;
  if (kind === "string") return "";
  if (kind === "vec") return { x: 0, y: 0 };
  if (kind === "motion") return { x: 0, y: 0, vx: 0, vy: 0, tick: 0, jumps: 0 };
  return kind === "int64" || kind === "uint64" ? BigInt(0) : 0;
}

function invalid(path: string, problem: string): TickhallError {
  return new TickhallError("invalid", `${path} ${problem}`);
}

function writeFields(fields: readonly Node[], source: unknown, values: Value[], path: string): void {
  if (typeof source !== "object" || source === null) throw invalid(path, "must be an object");
  // A Map or a Date has no entries, and would go as zeros.
  if (kindOf(source) !== "Object") throw invalid(path, `must be a plain object, not a ${kindOf(source)}`);
  for (const [name, value] of Object.entries(source)) {
    const field = fields.find((node) => node.name === name);
    if (!field) throw invalid(path, `has no field "${name}": it has ${fields.map((f) => f.name).join(", ") || "none"}`);
    if (value !== undefined) write(field, value, values, `${path}.${name}`);
  }
}

function write(node: Node, source: unknown, values: Value[], path: string): void {
  const { kind, list, map } = node.shape;
  if (kind === "struct") {
    writeFields(node.children, source, values, path);
  } else if (kind === "array") {
    const items = map ? source instanceof Map && Array.from(source, ([key, value]): Entry => ({ key, value })) : source;
    if (!Array.isArray(items) || items.length > node.children.length) {
      throw invalid(path, `must be ${map ? "a Map" : "an array"} of at most ${node.children.length}`);
    }
    if (list) values[node.first] = items.length;
    for (const [i, item] of items.entries()) write(node.children[i] as Node, item, values, `${path}[${i}]`);
  } else {
    values[node.first] = quantiseLeaf(node, source, path);
  }
}

// Ranges are the server's to check. Types are checked here, where the stack still shows the mistake.
function quantiseLeaf({ shape, scale }: Node, source: unknown, path: string): Value {
  const steps = (value: unknown, by: number, where: string) => {
    const rounded = typeof value === "number" ? Math.round(value * by) : Number.NaN;
    if (typeof value === "string") throw invalid(where, "must be a number, not a string");
    if (Number.isFinite(value) && !Number.isSafeInteger(rounded)) throw invalid(where, `is out of range at ${value}`);
    if (!Number.isSafeInteger(rounded)) throw invalid(where, `must be a finite number, not ${String(value)}`);
    return rounded + 0; // -0 would differ from 0
  };
  const part = (value: unknown, name: string) => (value as Record<string, unknown> | null | undefined)?.[name];
  const vec = (value: unknown, by: number, where: string) => ({
    x: steps(part(value, "x"), by, `${where}.x`),
    y: steps(part(value, "y"), by, `${where}.y`),
  });
  switch (shape.kind) {
    case "bool":
      if (typeof source !== "boolean") throw invalid(path, "must be true or false");
      return source;
    case "string":
      if (typeof source !== "string") throw invalid(path, "must be a string");
      return source;
    case "num":
      return steps(source, scale, path);
    case "angle":
      return ((steps(source, scale / TURN, path) % scale) + scale) % scale;
    case "vec":
      return vec(source, scale, path);
    case "motion": {
      const vel = vec(part(source, "vel"), 2 * scale, `${path}.vel`);
      return { ...vec(part(source, "pos"), scale, `${path}.pos`), vx: vel.x, vy: vel.y, tick: 0, jumps: 0 };
    }
    default:
      if (typeof source !== "bigint" && !Number.isSafeInteger(source)) {
        throw invalid(path, `must be a whole number, not ${String(source)}`);
      }
      return shape.kind.endsWith("64") ? BigInt(source as number) : Number(source);
  }
}
