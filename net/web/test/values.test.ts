// No value changes in silence, on its way out or on its way to a callback.
import assert from "node:assert/strict";
import { test } from "node:test";
import { cluster } from "./support/cluster.js";

/** Wraps objects as Vue's `reactive` does: deeply, on reading, and only those with a tag that it knows. */
function reactive<T>(value: T, proxies = new WeakMap<object, object>()): T {
  if (!/^\[object (Object|Array)\]$/.test(Object.prototype.toString.call(value))) return value;
  const get = (target: object, key: PropertyKey, self: object) => reactive(Reflect.get(target, key, self), proxies);
  if (!proxies.has(value as object)) proxies.set(value as object, new Proxy(value as object, { get }));
  return proxies.get(value as object) as T;
}

test("dates, collections and bytes in a call go whole, and what has no such form is refused", async (t) => {
  const { answers, client, time } = cluster(t, ["ws://a"]);
  let got: unknown;
  answers.call = (peer, id, { params }) => {
    got = params;
    peer.send([16, id, null]);
  };
  const bytes = Uint8Array.of(1, 2, 3);
  for (const [value, expected] of [
    [new Date(0), "1970-01-01T00:00:00.000Z"],
    [new Set([1, new Set(["a"])]), [1, ["a"]]],
    [
      new Map<unknown, number>([
        ["a", 1],
        [2, 3],
      ]),
      { a: 1, 2: 3 },
    ],
    [bytes.buffer, bytes],
    [new DataView(bytes.buffer, 1), bytes.slice(1)],
    [Float32Array.of(0.5, -1), [0.5, -1]],
    [new URL("https://example.com/"), "https://example.com/"],
    [
      { empty: {}, bare: Object.create(null) },
      { empty: {}, bare: {} },
    ],
  ]) {
    await time.wait(client.call("echo", { value }));
    assert.deepEqual(got, { value: expected });
  }
  class Purse {
    readonly #coins = 3;
    get coins(): number {
      return this.#coins;
    }
  }
  for (const [value, message] of [
    [new Date(Number.NaN), /invalid Date/],
    [Number.NaN, /NaN/],
    [/a/, /RegExp/],
    [new Error("a"), /Error/],
    [Promise.resolve(), /Promise/],
    [new Purse(), /Purse/],
    [new Map([[{}, 1]]), /Map/],
    [
      new Map<unknown, number>([
        [1, 1],
        ["1", 2],
      ]),
      /Map/,
    ],
  ] as const) {
    await assert.rejects(time.wait(client.call("echo", { value })), { code: "invalid", message });
  }
});

test("a command that would go as something else is refused", async (t) => {
  const { room } = await cluster(t, ["ws://a"]).join();
  assert.throws(() => room.send("hold", new Map([["n", 1]]) as never), { message: /a plain object, not a Map/ });
  assert.throws(() => room.send("every", { at: { x: 1e18, y: 0 } }), { message: /every.at.x is out of range/ });
});

for (const world of ["room", "scene"]) {
  test(`callbacks that are set inside another of the ${world} hear of each entity once`, async (t) => {
    const { time, join, peer } = cluster(t, ["ws://a"]);
    const { room } = await join();
    const scene = room.smooth();
    const source = world === "room" ? room : scene;
    const heard = { typed: [] as unknown[], all: [] as unknown[], values: [] as unknown[] };
    source.onAdd("Counter", ({ id }) => {
      if (id !== 2) return;
      source.onAdd("Counter", ({ id }, { spawned }) => heard.typed.push([id, spawned]));
      source.onAdd("*", ({ id }) => heard.all.push(id));
      source.listen("Counter", "n", (n) => heard.values.push(n));
    });
    peer().send([20, 3, 0, 0, [1, 8, 20, 1, 8, 30], [1, 1, 5]]);
    await time.advance(5);
    scene.show(103);
    assert.deepEqual(heard, {
      typed: [
        [1, false],
        [2, false],
        [3, true],
      ],
      all: [1, 2, 3],
      values: [10, 20, 30],
    });
  });

  test(`onRemove of the ${world} sees the values of the last step`, async (t) => {
    const { time, join, peer } = cluster(t, ["ws://a"]);
    const { room } = await join();
    const scene = room.smooth();
    const last: unknown[] = [];
    (world === "room" ? room : scene).onRemove("Counter", ({ n }, { tick }) => last.push([n, tick]));
    peer().send([20, 3, 0, 0, [], [1, 1, -5], [0, 3]]);
    await time.advance(5);
    scene.show(101);
    assert.deepEqual(last, [[0, 101]]);
  });
}

test("a client, its lobby, its room and its scene work from inside a reactive store", async (t) => {
  const { answers, requests, client, time, join, peer } = cluster(t, ["ws://a"]);
  answers.subscribe = answers.rooms = (peer, id) => peer.send([16, id, {}]);
  const { room } = await join();
  const store = reactive({ client, room, scene: room.smooth() });
  store.scene.predict({ entity: "Counter", command: "hold", step() {} }).stop();
  assert.equal(store.scene.prediction, undefined);

  store.room.onChat(() => requests.push("a callback that was taken off"))();
  peer().send([18, "chat", { player: 1, name: "Ada", text: "hi" }]);
  reactive(await time.wait(store.client.lobby())).close();
  await time.advance(5);
  assert.deepEqual(requests.slice(2), ["a subscribe", "a rooms", "a unsubscribe"]);
  store.scene.close();
  assert.ok(store.room.smooth() !== store.scene);
});

test("a long pause holds back only so much, and then skips to the present", async (t) => {
  const { time, join, peer } = cluster(t, ["ws://a"]);
  const { room, told } = await join();
  const scene = room.smooth();
  const counts = { changes: 0, lines: 0, gaps: 0 };
  room.onChange("Counter", () => counts.changes++);
  room.onChat(() => counts.lines++);
  room.onGap(() => counts.gaps++);
  room.onAdd("Counter", ({ id }) => told.push(`add ${id}`));
  room.onRemove("Counter", ({ id }) => told.push(`remove ${id}`));
  peer().send([20, 3, 0, 0, [1, 8, 0]]);
  await time.advance(5);
  room.pause();
  peer().send([20, 3, 0, 0, [1, 8, 0], [], [1, 1]]);
  peer().send([18, "roster", { seats: [{ player: 9 }] }]);
  const patches = 12_000;
  for (let i = 0; i < patches; i++) {
    peer().send([20, 3, 0, 0, [], [1, 1, 1]]);
    peer().send([18, "chat", { player: 1, name: "Ada", text: String(i) }]);
    if (i % 20 === 0) await time.advance(1000);
  }
  await time.advance(5);
  assert.deepEqual([room.get("Counter", 1)?.n, counts], [5, { changes: 0, lines: 0, gaps: 0 }]);
  room.resume();
  scene.show(room.tick);
  assert.ok(counts.changes < 5000 && counts.lines < 5000 && counts.gaps === 1, JSON.stringify(counts));
  assert.deepEqual(told, ["add 1", "add 2", "remove 2", "add 3"]);
  for (const world of [room, scene])
    assert.deepEqual(
      world.all("Counter").map(({ n }) => n),
      [5 + patches, 0],
    );
  assert.deepEqual([room.messages.at(-1)?.text, room.status.roster], [String(patches - 1), [{ player: 9 }]]);
});
