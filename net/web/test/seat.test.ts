// An honest player keeps the seat, however fast their screen and however bad their link.
import assert from "node:assert/strict";
import { type TestContext, test } from "node:test";
import { Client, type ClientOptions, type Limits } from "../src/client/index.js";
import { cluster, hold, SCHEMA } from "./support/cluster.js";
import { joined, WELCOME } from "./support/peer.js";

const TICK_MS = 1000 / 60;

function limited(t: TestContext, limits: Limits) {
  const nodes = cluster(t, ["ws://a"]);
  nodes.answers.hello = (peer, id) => peer.send([16, id, { ...WELCOME, limits }]);
  return nodes;
}

/** Fails unless messages at these times would pass a server's token bucket. */
function assertWithin(times: number[], rate: number, burst: number): void {
  let paidUntil = 0;
  for (const [i, at] of times.entries()) {
    paidUntil = Math.max(paidUntil, at) + 1000 / rate;
    assert.ok(paidUntil - at <= (burst * 1000) / rate, `message ${i} is past the limit`);
  }
}

/** Gives the test a browser's globals. */
function inTab(t: TestContext) {
  const stored = new Map<string, string>();
  const sessionStorage = { getItem: (key: string) => stored.get(key) ?? null, setItem: stored.set.bind(stored) };
  const document = { hidden: false };
  for (const [name, value] of Object.entries({ document, sessionStorage })) {
    Object.defineProperty(globalThis, name, { value, configurable: true });
    t.after(() => Reflect.deleteProperty(globalThis, name));
  }
  return document;
}

for (const hz of [60, 144, 240]) {
  test(`a held command that changes at ${hz} Hz goes once a tick, the first at once and the last for sure`, async (t) => {
    const { hot, time, join, peer } = cluster(t, ["ws://a"]);
    const { room } = await join();
    for (let n = 1; n <= 10 * hz; n++) {
      room.send("hold", { n });
      await time.advance(1000 / hz);
      if (n === 1) assert.equal(hot.length, 1);
      peer().send([20, 0, 0, 0]);
    }
    await time.advance(TICK_MS + 2);
    assert.ok(hot.length >= 595 && hot.length <= 602, `${hot.length} commands`);
    assert.equal(hot.at(-1)?.at(-1), 10 * hz);
  });
}

test("merging loses no tap, and a command that is not held follows the input before it", async (t) => {
  const { hot, time, join } = cluster(t, ["ws://a"]);
  const { room } = await join();
  const sent = () => hot.splice(0).map((message) => message[5] ?? "tap");
  for (const n of [5, 0]) room.send("hold", { n });
  await time.advance(TICK_MS + 2);
  sent();
  for (const n of [1, 0]) room.send("hold", { n });
  await time.advance(TICK_MS);
  assert.deepEqual(sent(), [1], "the press has a tick of its own");
  await time.advance(100);
  assert.deepEqual(sent(), [0]);

  for (const n of [1, 2, 3]) room.send("hold", { n });
  room.send("tap");
  for (const n of [4, 5]) room.send("hold", { n });
  await time.advance(2);
  assert.deepEqual(sent(), [1, 3, "tap"]);
  await time.advance(100);
  assert.deepEqual(sent(), [5]);

  for (let i = 0; i <= 1000; i++) room.send("hold", { n: i % 2 });
  await time.advance(100);
  assert.deepEqual([hot.length <= 5, hot.at(-1)?.at(-1)], [true, 0], "a flutter must not make the input lag");

  for (const n of [6, 7]) room.send("hold", { n });
  await time.wait(room.leave());
  assert.deepEqual(sent().slice(-2), [6, 7]);
});

test("what is sent again after a silent drop is merged, and everything keeps to the stated rate", async (t) => {
  const { hot, times, frozen, time, join, answers } = limited(t, { rate: 20, burst: 30 });
  answers.ready = (peer, id) => peer.send([16, id, null]);
  const { room, told } = await join();
  frozen.add("ws://a");
  let taps = 0;
  for (let n = 1; n <= 480; n++) {
    room.send("hold", { n });
    if (n % 5 === 0 && room.send("tap") > 0) taps++;
    await time.advance(TICK_MS);
  }
  frozen.clear();
  await time.advance(3000);
  await time.wait(Promise.all(Array.from({ length: 50 }, () => room.ready())));
  assertWithin(times, 20, 30);
  assert.deepEqual(told, ["drop", "reconnect"]);
  assert.ok(taps > 50 && hot.length < 2 * taps, `${hot.length} commands with ${taps} taps`);
  assert.equal(hot.filter((message) => message[4] === 1).length, taps);
  assert.equal(hot.filter((message) => message[4] === 0).at(-1)?.[5], 480);
});

test("a flood of commands is paced, and bounded with a warning", async (t) => {
  const warn = t.mock.method(console, "warn", () => {});
  const { hot, times, time, join } = cluster(t, ["ws://a"]);
  const { room } = await join();
  const taken = Array.from({ length: 1000 }, () => room.send("tap")).filter(Boolean).length;
  await time.advance(2000);
  assertWithin(times, 120, 240);
  assert.deepEqual([taken, hot.length, warn.mock.callCount()], [256, 256, 1]);
});

for (const [code, reason] of [
  [4004, "rate_limit: too many messages"],
  [1008, ""],
  [1009, "too_large: 5 KiB"],
  [4002, "timeout: no hello"],
] as const) {
  test(`close code ${code} for a limit is a drop`, async (t) => {
    const { time, join, peer } = cluster(t, ["ws://a"]);
    const { told } = await join();
    peer().close(code, reason);
    await time.advance(100);
    assert.deepEqual(told, ["drop", "reconnect"]);
  });
}

test("what is too large is refused, and not sent", async (t) => {
  const { hot, requests, time, join, client } = limited(t, { message: 4096, chat: 500 });
  const long = "語".repeat(1400);
  await assert.rejects(time.wait(client.join("test", { name: long })), { code: "too_large", message: /4096/ });
  const { room } = await join();
  await assert.rejects(time.wait(room.chat(long)), { code: "bad_chat", message: /1400 characters.* 500/ });
  await assert.rejects(time.wait(room.kick(2, long)), { code: "too_large" });
  await assert.rejects(time.wait(client.call("save", long)), { code: "too_large" });
  assert.throws(() => room.send("every", { words: [long] }), { code: "too_large" });
  room.sendThrottled("every", {});
  assert.throws(() => room.sendThrottled("every", { words: [long] }), { code: "too_large" });
  room.chat("😀".repeat(500)).catch(() => {});
  await time.advance(100);
  assert.deepEqual([requests, hot.length], [["a hello", "a join", "a chat"], 1]);
});

test("a command that closed the link by its size is not sent again", async (t) => {
  const { hot, time, join, peer } = cluster(t, ["ws://a"]);
  const { room, told } = await join();
  room.onRefusal(({ seq, code }) => told.push(`${seq} ${code}`));
  room.send("every", { words: ["x".repeat(2000)] });
  room.send("every", { words: ["x".repeat(900)] });
  await time.advance(5);
  hot.length = 0;
  peer().close(1009);
  await time.advance(100);
  assert.deepEqual([told, hot.map((message) => message[1])], [["drop", "1 too_large", "reconnect"], [2]]);
});

for (const [fault, fail] of Object.entries<() => Promise<string>>({
  throws: () => assert.fail("offline"),
  rejects: () => Promise.reject(new TypeError("Failed to fetch")),
  hangs: () => new Promise(() => {}),
})) {
  test(`a jwt function that ${fault} costs one attempt`, async (t) => {
    let asked = 0;
    const { time, join, peer, client } = cluster(t, ["ws://a"], { jwt: () => (++asked % 2 ? fail() : "good") });
    await assert.rejects(time.wait(client.connect()), { code: "disconnected", message: /the jwt function failed/ });
    const { told } = await join();
    peer().close(1006);
    await time.advance(11_000);
    assert.deepEqual([told, asked], [["drop", "reconnect"], 4]);
  });
}

for (const [seeds, takeOver, most] of [
  [["ws://entry"], 1500, 2600],
  [["ws://node", "ws://entry"], 1500, 2600],
  [["ws://entry"], 3000, 4000],
] as const) {
  test(`from ${seeds.join(" and ")}, a frozen node that is replaced after ${takeOver} ms is left in time`, async (t) => {
    const { answers, seat, frozen, time, join } = cluster(t, [...seeds]);
    let owner = "ws://node";
    answers.join = answers.resume = (peer, id) =>
      peer.url === owner ? seat(peer, id) : peer.send([17, id, "redirect", "", { url: owner }]);
    const { told } = await join();
    await time.advance(3000);
    frozen.add(owner);
    time.at(time.now + takeOver, () => {
      owner = "ws://entry";
    });
    await time.advance(most);
    assert.deepEqual(told, ["drop", "reconnect"]);
  });
}

test("a killed node's players are back within 250 ms of the take-over", async (t) => {
  const { answers, seat, down, time, join, peer } = cluster(t, ["ws://node", "ws://entry"]);
  const { told } = await join();
  const takenAt = time.now + 1800;
  answers.resume = (peer, id) =>
    time.now > takenAt ? seat(peer, id) : peer.send([17, id, "redirect", "", { url: "ws://node" }]);
  down.add("ws://node");
  peer().close(1006);
  await time.advance(2050);
  assert.deepEqual(told, ["drop", "reconnect"]);
});

test("a network that has become slow is waited for, and so is a download", async (t) => {
  const { answers, time, join, peer, frozen } = cluster(t, ["ws://a"]);
  const { room, told } = await join();
  answers.hello = (peer, id) => time.at(time.now + 4000, () => peer.send([16, id, WELCOME]));
  peer().close(1006);
  await time.advance(20_000);
  assert.deepEqual(told.splice(0), ["drop", "reconnect"]);
  room.request("asset").catch(() => {});
  frozen.add("ws://a");
  await time.advance(8000);
  assert.deepEqual(told, []);
});

test("the server's pause is told, is no drop, and ends with its link", async (t) => {
  const { time, join, peer } = cluster(t, ["ws://a"]);
  const { room, told } = await join();
  room.onServerPause((paused) => told.push(`paused ${paused}`));
  for (const paused of [true, false, true]) peer().send([18, "paused", { paused }]);
  await time.advance(60_000);
  assert.deepEqual([told.splice(0), room.serverPaused], [["paused true", "paused false", "paused true"], true]);
  peer().close(4010);
  await time.advance(100);
  assert.deepEqual([told, room.serverPaused], [["paused false", "drop", "reconnect"], false]);
});

test("held input is sent again when the player gets an entity, or theirs is teleported", async (t) => {
  const { answers, hot, time, join, peer } = cluster(t, ["ws://a"]);
  const entities = [{ name: "Hero", fields: [{ name: "motion", kind: "motion", scale: 1 }] }];
  answers.join = (peer, id) => {
    peer.send([16, id, joined({ entities, commands: [hold], events: [] }, { lastSeq: 40 })]);
    peer.send([19, 100, 40, 0, false, [1, 1, 1, 0, 0, 0, 0], []]);
  };
  const { room } = await join();
  room.send("hold", { n: 7 });
  for (const [what, again, lists] of [
    ["another's spawn", false, [[1, 9, 2, 0, 0, 0, 0]]],
    ["a move", false, [[], [1, 1, 5, 0, 0, 0]]],
    ["a respawn", true, [[1, 9, 1, 0, 0, 0, 0], [], [2, 1]]],
    ["a teleport", true, [[], [3, 1, true, 5, 0, 0, 0]]],
    ["a handover", true, [[-1, 1, 1, 0, 0, 0, 0]]],
  ] as const) {
    await time.advance(50);
    const before = hot.length;
    peer().send([20, 3, 0, 0, ...lists]);
    await time.advance(50);
    assert.equal(hot.length - before, Number(again), what);
  }
  assert.deepEqual(
    hot,
    [41, 42, 43, 44].map((seq) => [2, seq, 0, 0, 0, 7]),
  );
});

test("a key that is pressed between rounds holds in the next, and one from the last round does not", async (t) => {
  const { hot, time, join, peer } = cluster(t, ["ws://a"]);
  const { room } = await join();
  const phase = async (phase: string) => {
    peer().send([18, "room", { phase }]);
    await time.advance(50);
  };
  room.send("hold", { n: 1 });
  await phase("over");
  await phase("playing");
  await phase("waiting");
  room.send("hold", { n: 2 });
  await phase("playing");
  assert.deepEqual(
    hot.map((message) => message[5]),
    [1, 2, 2],
  );
});

test("a hidden tab lets go at once, since its timers may not run", async (t) => {
  const document = inTab(t);
  const { hot, time, join } = cluster(t, ["ws://a"]);
  const { room } = await join();
  for (const n of [1, 2]) room.sendThrottled("hold", { n });
  document.hidden = true;
  room.sendThrottled("hold", { n: 0 });
  await time.advance(2);
  assert.deepEqual(
    hot.map((message) => message[5]),
    [1, 0],
  );
});

test("a tab keeps each of its guests, unless the page keeps the token or the server refuses it", async (t) => {
  inTab(t);
  const { answers, time, WebSocket } = cluster(t, ["ws://other"]);
  const known = new Set<unknown>();
  let guests = 0;
  answers.hello = (peer, id, { token = `guest ${++guests}` }) => {
    if (token === `guest ${guests}`) known.add(token);
    peer.send(known.has(token) ? [16, id, { ...WELCOME, token }] : [17, id, "unauthorized", "who?"]);
  };
  const load = async (...options: ClientOptions[]) => {
    const clients = options.map((more) => new Client("ws://a", { WebSocket, ...more }));
    const tokens: unknown[] = [];
    for (const client of clients) tokens.push((await time.wait(client.connect())).token);
    for (const client of clients) client.close();
    return tokens;
  };
  assert.deepEqual(await load({}, {}), ["guest 1", "guest 2"]);
  assert.deepEqual(await load({}, {}), ["guest 1", "guest 2"]);
  assert.deepEqual(await load({ token: undefined }), ["guest 3"]);
  known.clear();
  assert.deepEqual([await load({}), await load({})], [["guest 4"], ["guest 4"]]);
});

test("an address may be a URL, and may be the page's own kind", async (t) => {
  const { time, WebSocket, peer } = cluster(t, ["ws://other"]);
  for (const [given, url] of [
    [new URL("ws://a/ws"), "ws://a/ws"],
    [[new URL("ws", "https://b/game/")], "wss://b/game/ws"],
    ["http://c/ws", "ws://c/ws"],
  ] as const) {
    await time.wait(new Client(given, { WebSocket }).connect());
    assert.equal(peer().url, url);
  }
  for (const given of [new URL("file:///ws"), [], undefined, 7360]) {
    assert.throws(() => new Client(given as never), { code: "invalid" });
  }
});

test("a command that an upgrade has changed is refused, not dropped in silence", async (t) => {
  const { time, join, peer } = cluster(t, ["ws://a"]);
  const { room, told } = await join();
  room.onRefusal(({ seq, code }) => told.push(`${seq} ${code}`));
  room.send("tap");
  peer().send([18, "joined", joined({ ...SCHEMA, commands: [hold] })]);
  await time.advance(5);
  assert.deepEqual(told, ["1 bad_command"]);
});
