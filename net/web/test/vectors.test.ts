import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { test } from "node:test";
import { decode } from "@msgpack/msgpack";
import { Client, type Entity, type Schema, type SchemaField } from "../src/client/index.js";
import { type Course, Layout, type Node, type Value } from "../src/client/layout.js";
import { Mirror } from "../src/client/mirror.js";
import { Reader } from "../src/client/msgpack.js";
import type { Update } from "../src/client/update.js";
import { joined, type Peer, virtualSockets, WELCOME } from "./support/peer.js";
import { seeded, VirtualTime } from "./support/virtual.js";

type Leaves = Record<string, unknown>;

interface Step {
  message: string;
  tick: number;
  ack: number;
  early: number;
  checksum: number;
  lost: boolean;
  added: { id: number; spawned: boolean; tick: number }[];
  removed: { id: number; destroyed: boolean; tick: number }[];
  events: { type: string; tick: number; leaves: Leaves }[];
  entities?: { id: number; type: string; player: number; team: number; level: number; leaves: Leaves }[];
}

const FOLDER = "../../testdata/vectors";
const vectors = readdirSync(FOLDER)
  .filter((name) => name.endsWith(".json"))
  .map((name) => {
    const vector: { schema: Schema; player: number; steps: Step[] } = JSON.parse(
      readFileSync(`${FOLDER}/${name}`, "utf8"),
    );
    return { name, ...vector };
  });
assert.ok(vectors.length > 0);

const bytesOf = (step: Step) => Uint8Array.from(Buffer.from(step.message, "hex"));
const byId = <T extends { id: number }>(list: T[]) => list.sort((a, b) => a.id - b.id);

function apply(mirror: Mirror, bytes: Uint8Array): Update {
  const reader = new Reader(bytes);
  const length = reader.array() - 1;
  return reader.int() === 19 ? mirror.snapshot(reader) : mirror.patch(reader, length);
}

function mirrorOf(schema: Schema): Mirror {
  const mirror = new Mirror();
  mirror.learn({ schema, tickRate: 60 });
  return mirror;
}

/** Leaves as the vectors write them. */
function leaves(layout: Layout, values: readonly Value[], level: number): Leaves {
  const out: Leaves = {};
  const visit = (node: Node, path: string) => {
    const value = values[node.first];
    const { x, y, vx, vy, tick } = Object(value) as Course;
    if (node.shape.list) out[`${path}.length`] = value;
    for (const child of node.children)
      visit(child, node.shape.kind === "array" ? `${path}[${child.name}]` : `${path}.${child.name}`);
    if (node.children.length > 0) return;
    const special: Leaves = { vec: [x, y], motion: [x, y, vx, vy, tick] };
    out[path] = special[node.shape.kind] ?? (typeof value === "bigint" ? String(value) : value);
  };
  for (const field of layout.fields) {
    if (["everyone", "team", "owner"].indexOf(field.shape.audience ?? "everyone") <= level) visit(field, field.name);
  }
  return out;
}

/** What a game's code should see of a field, worked out from a vector's leaves by the protocol's formulas. */
function expected(field: Omit<SchemaField, "name">, path: string, all: Leaves, tick: number): unknown {
  const scale = field.scale ?? 1;
  const leaf = all[path];
  const [x = 0, y = 0, vx = 0, vy = 0, since = 0] = Array.isArray(leaf) ? (leaf as number[]) : [];
  const at = (from: number, speed: number) => (120 * from + speed * (tick - since)) / (120 * scale);
  switch (field.kind) {
    case "struct":
      return Object.fromEntries((field.fields ?? []).map((f) => [f.name, expected(f, `${path}.${f.name}`, all, tick)]));
    case "array": {
      const length = (field.list ? (all[`${path}.length`] ?? 0) : field.len) as number;
      const items = Array.from({ length }, (_, i) => expected(field.elem as SchemaField, `${path}[${i}]`, all, tick));
      return field.map ? new Map((items as Leaves[]).map(({ key, value }) => [key, value])) : items;
    }
    case "motion":
      return { pos: { x: at(x, vx), y: at(y, vy) }, vel: { x: vx / 2 / scale, y: vy / 2 / scale } };
    case "vec":
      return { x: x / scale, y: y / scale };
    case "angle":
      return (Number(leaf ?? 0) / scale) * 2 * Math.PI;
    case "int64":
    case "uint64":
      return BigInt((leaf ?? 0) as string);
    case "bool":
      return leaf ?? false;
    case "string":
      return leaf ?? "";
    default:
      return Number(leaf ?? 0) / scale;
  }
}

function assertClose(actual: unknown, wanted: unknown, path: string): void {
  if (typeof wanted === "number" && typeof actual === "number") {
    assert.ok(Math.abs(actual - wanted) < 1e-7, `${path}: ${actual} is not ${wanted}`);
  } else if (wanted instanceof Map) {
    assert.ok(actual instanceof Map, path);
    assertClose([...actual], [...wanted], path);
  } else if (typeof wanted === "object") {
    assert.deepEqual(Object.keys(actual as object).sort(), Object.keys(wanted as object).sort(), path);
    for (const [key, value] of Object.entries(wanted as object))
      assertClose((actual as Leaves)[key], value, `${path}.${key}`);
  } else {
    assert.equal(actual, wanted, path);
  }
}

for (const { name, schema, player, steps } of vectors) {
  test(`${name}: a stock decoder reads each message as the client does`, () => {
    const narrow = (value: unknown): unknown => {
      if (Array.isArray(value)) return value.map(narrow);
      return typeof value === "bigint" && Number.isSafeInteger(Number(value)) ? Number(value) : value;
    };
    for (const step of steps) {
      assert.deepEqual(new Reader(bytesOf(step)).any(), narrow(decode(bytesOf(step), { useBigInt64: true })));
    }
  });

  test(`${name}: the mirror holds exactly what the Go mirror does`, () => {
    const mirror = mirrorOf(schema);
    for (const step of steps) {
      const { tick, ack, lost, happenings } = apply(mirror, bytesOf(step));
      assert.deepEqual([tick, ack, lost, mirror.checksum()], [step.tick, step.ack, step.lost, step.checksum]);
      const added = happenings.flatMap((h) =>
        h.kind === "add" ? [{ id: h.known.id, spawned: h.spawned, tick: h.tick }] : [],
      );
      const removed = happenings.flatMap((h) =>
        h.kind === "remove" ? [{ id: h.id, destroyed: h.destroyed, tick: h.tick }] : [],
      );
      const events = happenings.flatMap((h) =>
        h.kind === "event" ? [{ type: h.layout.name, tick: h.tick, leaves: leaves(h.layout, h.values, 2) }] : [],
      );
      assert.deepEqual([byId(added), byId(removed), events], [step.added, step.removed, step.events]);
      if (!step.entities) continue;
      const held = [...mirror.held.values()].map(({ id, layout, player, team, level, values }) => {
        return {
          id,
          type: layout.name,
          player,
          team,
          level,
          leaves: leaves(layout, values, level),
        };
      });
      assert.deepEqual(byId(held), step.entities);
    }
  });

  test(`${name}: a room and its scene show those values, and call back for each`, async (t) => {
    const time = new VirtualTime(t);
    const errors = t.mock.method(console, "error");
    let server!: Peer;
    const WebSocket = virtualSockets(time, (peer) => {
      server = peer;
      peer.open();
      peer.onMessage = ([op, id, method]) => {
        if (op !== 1) return;
        peer.send([16, id, method === "hello" ? WELCOME : joined(schema, { player })]);
        if (method !== "hello") peer.send(bytesOf(steps[0] as Step));
      };
    });
    const entering = new Client("ws://vectors/ws", { WebSocket }).join("zoo");
    void entering.then((room) => room.pause());
    const room = await time.wait(entering);
    const scene = room.smooth();
    const worlds = [room, scene].map((world) => {
      const told = { ids: new Set<number>(), names: new Map<number, unknown>(), events: 0 };
      world.onAdd("*", ({ id }) => told.ids.add(id));
      world.onRemove("*", ({ id }) => assert.ok(told.ids.delete(id), `${id} was never added`));
      world.listen("Beast", "prey", (prey, _, { id }) => told.names.set(id, prey));
      world.onEvent("*", () => told.events++);
      return { world, told };
    });
    room.resume();
    for (const [i, step] of steps.entries()) {
      if (i > 0) server.send(bytesOf(step));
      await time.advance(2);
      scene.show(step.tick - 1.5);
      scene.show(step.tick);
      for (const { world, told } of step.entities ? worlds : []) {
        const wanted = (step.entities ?? []).map(({ id, type, player, team, leaves }) => {
          const fields = schema.entities.find((other) => other.name === type)?.fields ?? [];
          const values = fields.map((field) => [field.name, expected(field, field.name, leaves, step.tick)]);
          if (type === "Beast") assert.equal(told.names.get(id), leaves.prey);
          return { $type: type, id, player, team, ...Object.fromEntries(values) } as Entity;
        });
        assert.deepEqual([...told.ids].sort(), wanted.map(({ id }) => id).sort());
        // The scene is still easing out changes that came after this test had drawn their start.
        if (world === room) assertClose(byId(world.all("*")), wanted, `tick ${step.tick}`);
      }
    }
    for (const { told } of worlds) assert.equal(told.events, steps.flatMap((step) => step.events).length);
    assert.equal(errors.mock.callCount(), 0);
  });
}

test("a command takes a Map for a map, and nothing else", () => {
  const entry: SchemaField[] = [
    { name: "key", kind: "string", len: 255 },
    { name: "value", kind: "uint8" },
  ];
  const buy: SchemaField = {
    name: "buy",
    kind: "array",
    list: true,
    map: true,
    len: 2,
    elem: { kind: "struct", fields: entry },
  };
  const layout = new Layout({ name: "order", fields: [buy] }, 0, 60);
  assert.deepEqual(layout.quantise({ buy: new Map([["mine", 3]]) }), [1, "mine", 3, "", 0]);
  assert.throws(() => layout.quantise({ buy: { mine: 3 } }), /order.buy must be a Map of at most 2/);
});

test("a damaged message is applied whole or not at all, and never hangs the mirror", () => {
  const random = seeded(7);
  let refused = 0;
  for (const { schema, steps } of vectors) {
    const mirror = mirrorOf(schema);
    for (const step of steps) {
      for (let attempt = 0; attempt < 8; attempt++) {
        const copy = Object.assign(new Mirror(), mirror, { held: new Map(mirror.held) });
        const bytes = bytesOf(step);
        bytes[Math.floor(random() * bytes.length)] = Math.floor(random() * 256);
        try {
          apply(copy, attempt === 0 ? bytes.subarray(0, -1) : bytes);
        } catch (error) {
          refused++;
          assert.match(String(error), /malformed message/);
          assert.deepEqual([copy.tick, copy.checksum()], [mirror.tick, mirror.checksum()]);
        }
      }
      apply(mirror, bytesOf(step));
    }
  }
  assert.ok(refused > 100);
});
