import { malformed, TickhallError } from "./errors.js";
import { decodeUtf8, encodeUtf8 } from "./utf8.js";

const MAX_DEPTH = 64;

/** Reads MessagePack value by value, so that a patch goes straight into the mirror. */
export class Reader {
  private at = 0;
  private readonly view: DataView;

  constructor(readonly bytes: Uint8Array) {
    this.view = new DataView(bytes.buffer, bytes.byteOffset, bytes.byteLength);
  }

  /** An integer that a number holds exactly. */
  int(): number {
    const head = this.bytes[this.at] ?? 0xc1;
    if (head < 0x80 || head >= 0xe0) {
      this.at++;
      return (head << 24) >> 24;
    }
    const value = this.any();
    if (!Number.isSafeInteger(value)) throw malformed("expected an integer");
    return value as number;
  }

  /** The length of the array that starts here. */
  array(): number {
    const head = this.unsigned(1);
    if (head >> 4 === 9) return this.count(head & 15);
    if (head === 0xdc || head === 0xdd) return this.count(this.unsigned(head === 0xdc ? 2 : 4));
    throw malformed("expected an array");
  }

  /** The next value. An integer is a bigint only if a number cannot hold it. */
  any(depth = 0): unknown {
    if (depth > MAX_DEPTH) throw malformed("nested too deeply");
    const head = this.unsigned(1);
    if (head < 0x80 || head >= 0xe0) return (head << 24) >> 24;
    if (head < 0x90) return this.map(head & 15, depth);
    if (head < 0xa0) return this.list(head & 15, depth);
    if (head < 0xc0) return decodeUtf8(this.take(head & 31));
    if (head === 0xc0) return null;
    if (head === 0xc2 || head === 0xc3) return head === 0xc3;
    if (head >= 0xc4 && head <= 0xc6) return this.take(this.unsigned(1 << (head - 0xc4))).slice();
    if (head === 0xca) return this.view.getFloat32(this.skip(4));
    if (head === 0xcb) return this.view.getFloat64(this.skip(8));
    if (head >= 0xcc && head <= 0xce) return this.unsigned(1 << (head - 0xcc));
    if (head === 0xcf) return long(this.unsigned(4), this.unsigned(4));
    if (head === 0xd0) return this.view.getInt8(this.skip(1));
    if (head === 0xd1) return this.view.getInt16(this.skip(2));
    if (head === 0xd2) return this.view.getInt32(this.skip(4));
    if (head === 0xd3) return long(this.unsigned(4) | 0, this.unsigned(4));
    if (head >= 0xd9 && head <= 0xdb) return decodeUtf8(this.take(this.unsigned(1 << (head - 0xd9))));
    if (head === 0xdc || head === 0xdd) return this.list(this.unsigned(2 << (head - 0xdc)), depth);
    if (head === 0xde || head === 0xdf) return this.map(this.unsigned(2 << (head - 0xde)), depth);
    throw malformed(`unknown type byte ${head}`);
  }

  private list(length: number, depth: number): unknown[] {
    // A module's frames are read here, and Array.from takes several times as long as this loop.
    const items: unknown[] = [];
    for (let left = this.count(length); left > 0; left--) items.push(this.any(depth + 1));
    return items;
  }

  private map(length: number, depth: number): Record<string, unknown> {
    // fromEntries defines keys, so "__proto__" stays data.
    return Object.fromEntries(
      Array.from({ length: this.count(length) }, () => [String(this.any(depth + 1)), this.any(depth + 1)]),
    );
  }

  private count(length: number): number {
    if (length > this.bytes.length - this.at) throw malformed("it ends too soon");
    return length;
  }

  private skip(length: number): number {
    const start = this.at;
    this.at += this.count(length);
    return start;
  }

  private take(length: number): Uint8Array {
    return this.bytes.subarray(this.skip(length), this.at);
  }

  private unsigned(size: number): number {
    let value = 0;
    for (let at = this.skip(size); at < this.at; at++) value = value * 256 + (this.bytes[at] as number);
    return value;
  }
}

/** Joins two halves. Mini-game runtimes may have no BigInt, and there a value past 2^53 is rounded. */
function long(high: number, low: number): number | bigint {
  const value = high * 2 ** 32 + low;
  if (Number.isSafeInteger(value) || typeof BigInt === "undefined") return value;
  return (BigInt(high) << BigInt(32)) + BigInt(low);
}

export function lowHalf(n: number | bigint): number {
  return typeof n === "bigint" ? Number(BigInt.asUintN(32, n)) : n >>> 0;
}

export function highHalf(n: number | bigint): number {
  return lowHalf(typeof n === "bigint" ? n >> BigInt(32) : Math.floor(n / 2 ** 32));
}

/**
 * Encodes JSON-like values, bigints and bytes in their shortest form. Keys whose value is undefined are left out.
 * Dates and collections go as their nearest JSON, and what has none is refused.
 */
export function encode(value: unknown): Uint8Array<ArrayBuffer> {
  const out: number[] = [];
  append(out, value, 0);
  return Uint8Array.from(out);
}

function append(out: number[], value: unknown, depth: number): void {
  if (depth > MAX_DEPTH) throw new TickhallError("invalid", "cannot send a value that contains itself");
  if (value === null || value === undefined) {
    out.push(0xc0);
  } else if (typeof value === "boolean") {
    out.push(value ? 0xc3 : 0xc2);
  } else if (typeof value === "bigint" || Number.isSafeInteger(value)) {
    appendInt(out, value as number | bigint);
  } else if (typeof value === "number") {
    if (!Number.isFinite(value))
      throw new TickhallError("invalid", `cannot send ${value}, which is not a finite number`);
    const bytes = new Uint8Array(8);
    new DataView(bytes.buffer).setFloat64(0, value);
    out.push(0xcb, ...bytes);
  } else if (typeof value === "string" || value instanceof Uint8Array) {
    const text = typeof value === "string";
    const bytes = text ? encodeUtf8(value) : value;
    if (text && bytes.length < 32) out.push(0xa0 | bytes.length);
    else appendSized(out, text ? 0xd9 : 0xc4, bytes.length, [1, 2, 4]);
    for (const byte of bytes) out.push(byte);
  } else if (Array.isArray(value)) {
    if (value.length < 16) out.push(0x90 | value.length);
    else appendSized(out, 0xdc, value.length, [2, 4]);
    for (const item of value) append(out, item, depth + 1);
  } else if (typeof value === "object") {
    const plain = simplify(value);
    if (plain === value) appendMap(out, value, depth);
    else append(out, plain, depth + 1);
  } else {
    throw new TickhallError("invalid", `cannot send a ${typeof value}`);
  }
}

function appendMap(out: number[], value: object, depth: number): void {
  const entries = Object.entries(value).filter(([, item]) => item !== undefined);
  if (entries.length < 16) out.push(0x80 | entries.length);
  else appendSized(out, 0xde, entries.length, [2, 4]);
  for (const item of entries.flat()) append(out, item, depth + 1);
}

/** The name of an object's built-in type, such as "Date", or "Object" for one that is its own keys. */
export function kindOf(value: object): string {
  return Object.prototype.toString.call(value).slice("[object ".length, -1);
}

/** What to send for an object that is more than its own keys. */
function simplify(value: object): unknown {
  const kind = kindOf(value);
  if (kind === "Date" && Number.isNaN(Number(value))) throw new TickhallError("invalid", "cannot send an invalid Date");
  if ("toJSON" in value && typeof value.toJSON === "function") return value.toJSON();
  if (kind === "Set") return [...(value as Set<unknown>)];
  if (kind === "ArrayBuffer" || kind === "SharedArrayBuffer") return new Uint8Array(value as ArrayBuffer);
  if (ArrayBuffer.isView(value)) {
    const bytes = ["DataView", "Uint8Array", "Uint8ClampedArray"].includes(kind);
    return bytes ? new Uint8Array(value.buffer, value.byteOffset, value.byteLength) : [...(value as Int32Array)];
  }
  if (kind === "Map") {
    const map = value as Map<string, unknown>;
    const keyed = [...map.keys()].every((key) => ["string", "number", "bigint"].includes(typeof key));
    const object = keyed ? Object.fromEntries(map) : {};
    if (Object.keys(object).length === map.size) return object;
    throw new TickhallError("invalid", "cannot send a Map unless its keys are strings or numbers that differ as text");
  }
  // An instance with no keys of its own keeps its state out of reach, in private fields or behind getters.
  const prototype = Object.getPrototypeOf(value);
  const plain = prototype === null || Object.getPrototypeOf(prototype) === null;
  if (kind === "Object" && (plain || Object.keys(value).length > 0)) return value;
  const name = kind === "Object" ? value.constructor.name : kind;
  throw new TickhallError("invalid", `cannot send a ${name}: give its contents as a plain object`);
}

function appendInt(out: number[], value: number | bigint): void {
  if (value >= -32 && value < 128) out.push(Number(value) & 0xff);
  else appendSized(out, value < 0 ? 0xd0 : 0xcc, value, [1, 2, 4, 8]);
}

/** Writes the first of a family of heads whose size fits the value, then the value. */
function appendSized(out: number[], head: number, value: number | bigint, sizes: number[]): void {
  const index = sizes.findIndex((size) => (value < 0 ? value >= -(256 ** size / 2) : value < 256 ** size));
  const size = sizes[index];
  if (size === undefined) throw new TickhallError("invalid", `${value} does not fit in 64 bits`);
  out.push(head + index);
  for (let i = size - 1; i >= 0; i--) out.push(((i < 4 ? lowHalf(value) : highHalf(value)) >> (8 * (i % 4))) & 0xff);
}
