// What a real server cannot be made to do on cue: redirects, silence, damage, a tick that goes back.
import assert from "node:assert/strict";
import { test } from "node:test";
import { Client } from "../src/client/index.js";
import { cluster, every, hold, SCHEMA } from "./support/cluster.js";
import { joined } from "./support/peer.js";

test("a join passes over dead seeds and follows redirects with its token and ticket", async (t) => {
  const { answers, seat, requests, peers, join } = cluster(t, ["ws://down", "ws://a"]);
  answers.join = (peer, id) =>
    peer.url === "ws://a" ? peer.send([17, id, "redirect", "", { url: "ws://b", ticket: "T" }]) : seat(peer, id);
  const { room } = await join();
  assert.deepEqual(requests, ["a hello", "a join", "b hello guest", "b join T"]);
  assert.notEqual(peers[0]?.closedWith, undefined);
  assert.equal(room.get("Counter", 1)?.n, 5);
});

test("a join that is sent to a dead node waits for the cluster to notice", async (t) => {
  const { answers, seat, client, time, requests, down } = cluster(t, ["ws://a"]);
  down.add("ws://b");
  let noticedAt = Infinity;
  answers.join = (peer, id) =>
    time.now > noticedAt ? seat(peer, id) : peer.send([17, id, "redirect", "", { url: "ws://b", ticket: "T" }]);
  await assert.rejects(time.wait(client.join("test")), { code: "unavailable", message: /ws:\/\/b/ });
  noticedAt = time.now + 4000;
  await time.wait(client.join("test"));
  assert.deepEqual(new Set(requests), new Set(["a hello", "a join"]));
});

test("endless redirects, no answer and no server each give a typed error", async (t) => {
  const { answers, client, time, peer, down } = cluster(t, ["ws://a"]);
  answers.join = (peer, id) => peer.send([17, id, "redirect", "elsewhere", { url: "ws://a" }]);
  await assert.rejects(time.wait(client.join("test")), { code: "redirect" });
  answers.join = () => {};
  await assert.rejects(time.wait(client.join("test")), { code: "timeout", message: /"join" timed out/ });
  assert.equal(peer().closedWith, 4000, "a seat given later would stay taken");
  down.add("ws://a");
  await assert.rejects(time.wait(client.join("test")), {
    code: "disconnected",
    message: /ws:\/\/a.*check that the server runs/,
  });
  assert.throws(() => new Client("localhost:7360"), /such as ws:/);
});

test("a join that is answered but gets no snapshot times out", async (t) => {
  const { answers, client, time } = cluster(t, ["ws://a"]);
  answers.join = (peer, id) => peer.send([16, id, joined(SCHEMA)]);
  await assert.rejects(time.wait(client.join("test")), { code: "timeout" });
});

test("a moved room is resumed at once, and gets each command once", async (t) => {
  const { answers, seat, requests, hot, time, join, peer } = cluster(t, ["ws://a"]);
  const { room, told } = await join();
  room.send("hold", { n: 1 });
  room.send("tap");
  room.send("tap");
  await time.advance(5);
  answers.resume = (peer, id) => seat(peer, id, { lastSeq: 2 }, 40);
  peer().send([18, "redirect", { url: "ws://b" }]);
  peer().close(4010);
  hot.length = 0;
  await time.advance(10);
  assert.deepEqual(requests.slice(2), ["b hello guest", "b resume seat"]);
  assert.deepEqual(hot, [
    [2, 3, 0, 0, 1],
    [2, 4, 0, 0, 0, 1],
  ]);
  assert.deepEqual([told, room.tick], [["drop", "reconnect"], 40]);
});

test("input during an outage is bounded, and only the last held command is kept", async (t) => {
  const { hot, time, join, peer, down } = cluster(t, ["ws://a", "ws://b"]);
  const { room, told } = await join();
  down.add("ws://a").add("ws://b");
  peer().close(1006);
  for (let n = 1; n <= 500; n++) {
    await time.advance(20);
    room.send("hold", { n });
    room.send("tap");
  }
  await assert.rejects(room.chat("hello?"), { code: "disconnected" });
  down.delete("ws://b");
  await time.advance(1100);
  assert.deepEqual(told, ["drop", "reconnect"]);
  assert.equal(hot.length, 33);
  assert.deepEqual(
    hot.filter((message) => message[4] === 0).map((message) => message[5]),
    [500],
  );
  const seqs = hot.map((message) => message[1] as number);
  assert.deepEqual(
    seqs,
    [...seqs].sort((a, b) => a - b),
  );
});

for (const reason of ["unavailable", "disconnected"]) {
  test(`resuming goes on for as long as it was told to, and then ends as ${reason}`, async (t) => {
    const { answers, time, join, peer, down } = cluster(t, ["ws://a"], { reconnectFor: 2000 });
    const { told } = await join();
    answers.resume = (peer, id) => peer.send([17, id, "unavailable", "later"]);
    if (reason === "disconnected") down.add("ws://a");
    peer().close(4001);
    await time.advance(1900);
    assert.deepEqual(told, ["drop"]);
    await time.advance(600);
    assert.deepEqual(told, ["drop", `leave ${reason}`]);
  });
}

for (const [code, reason, outcome] of [
  [4003, "", "resume_refused"],
  [4002, "malformed: no such opcode", "malformed"],
] as const) {
  test(`close code ${code} is final`, async (t) => {
    const { time, join, peer, peers } = cluster(t, ["ws://a"]);
    const { told } = await join();
    peer().close(code, reason);
    await time.advance(3000);
    assert.deepEqual([told, peers.length], [[`leave ${outcome}`], 1]);
  });
}

test("a link that goes silent is replaced without giving up the seat", async (t) => {
  const { time, join, peer } = cluster(t, ["ws://a"]);
  const { told } = await join();
  const first = peer();
  first.silent = true;
  await time.advance(7000);
  assert.deepEqual(told, ["drop", "reconnect"]);
  assert.ok(first.closedWith !== undefined && first.closedWith !== 4000);
});

test("leaving during a resume gives the seat up, and the client can join again", async (t) => {
  const { answers, seat, time, join, peer, peers } = cluster(t, ["ws://a"]);
  const { room, told } = await join();
  answers.resume = (peer, id) => time.at(time.now + 50, () => seat(peer, id));
  peer().close(1006);
  await time.advance(20);
  await room.leave();
  const again = await join();
  assert.deepEqual([told, peers[1]?.closedWith, again.room.connected], [["drop", "leave left"], 4000, true]);
});

test("two joins at once leave the client in one room", async (t) => {
  const { client, time } = cluster(t, ["ws://a"]);
  const [first, second] = await time.wait(Promise.allSettled([client.join("test"), client.join("test")]));
  assert.deepEqual([first.status, second.status === "rejected" && second.reason.code], ["fulfilled", "in_room"]);
});

test("under a new schema entities are replaced and commands are found by name", async (t) => {
  const { hot, time, join, peer } = cluster(t, ["ws://a"]);
  const { room } = await join();
  const seen: string[] = [];
  room.smooth().onRemove("*", (entity) => seen.push(`gone ${entity.n}`));
  room.send("hold", { n: 9 });
  await time.advance(5);
  const renamed = { name: "Counter", fields: [{ name: "total", kind: "int32" }] };
  const schema = { entities: [renamed], commands: [every, hold], events: [] };
  peer().send([18, "joined", joined(schema, { version: 2, lastSeq: 1 })]);
  peer().send([19, 120, 1, 0, false, [1, 0, 6], []]);
  await time.advance(5);
  assert.deepEqual([seen, room.smooth().get("Counter", 1)?.total, hot.at(-1)], [["gone 5"], 6, [2, 2, 0, 0, 1, 9]]);
});

test("a patch that does not fit, or a wrong checksum, is repaired by a snapshot", async (t) => {
  const { hot, time, join, peer } = cluster(t, ["ws://a"]);
  const { room } = await join();
  let gaps = 0;
  room.onGap(() => gaps++);
  for (const [i, fault] of [
    [20, 3, 0, 0, [], [1, 1, 1, 77, 1, 1]],
    [21, 200, 1],
  ].entries()) {
    peer().send(fault);
    peer().send([20, 3, 0, 0, [], [1, 1, 1000]]);
    await time.advance(5);
    assert.deepEqual([hot.at(-1), room.checks.failed, room.get("Counter", 1)?.n], [[4], i + 1, 5 + i]);
    peer().send([19, 200, 0, 0, true, [1, 0, 6 + i], []]);
    await time.advance(5);
  }
  assert.deepEqual([room.get("Counter", 1)?.n, gaps], [7, 2]);
});

test("nothing is lost while delivery is paused, the join's own events included", async (t) => {
  const { client, time, peer } = cluster(t, ["ws://a"]);
  const entering = client.join("test").then((room) => {
    room.pause();
    return room;
  });
  const room = await time.wait(entering);
  peer().send([20, 3, 0, 0, [1, 8, 1], [1, 1, 1], [0, 1], [0]]);
  peer().send([18, "chat", { player: 1, name: "Ada", text: "hi" }]);
  peer().send([18, "left", { reason: "closed" }]);
  await time.advance(1000);
  const told: string[] = [];
  room.listen("Counter", "n", (n, previous, { id }) => told.push(`#${id} ${previous} to ${n}`));
  room.onRemove("Counter", ({ id }, { destroyed }) => told.push(`#${id} destroyed ${destroyed}`));
  room.onEvent("Bell", (_, tick) => told.push(`bell ${tick}`));
  room.onChat(({ text }) => told.push(text));
  room.onLeave(({ reason }) => told.push(reason));
  assert.deepEqual(told.splice(0), ["#1 undefined to 5"]);
  room.resume();
  assert.deepEqual(told, [
    "bell 100",
    "#2 undefined to 1",
    "#1 5 to 6",
    "#2 destroyed true",
    "bell 103",
    "hi",
    "closed",
  ]);
});

test("a callback that throws is reported and disturbs nothing", async (t) => {
  const { time, join, peer } = cluster(t, ["ws://a"]);
  const { room } = await join();
  const reported = t.mock.method(console, "error", () => {});
  let changes = 0;
  room.onChange("Counter", () => assert.fail("a game's own mistake"));
  room.onChange("Counter", () => changes++);
  peer().send([20, 3, 0, 0, [], [1, 1, 1]]);
  await time.advance(5);
  assert.deepEqual([changes, reported.mock.callCount(), room.connected], [1, 1, true]);
});

test("held input goes on change, and a pointer's at most 20 times a second", async (t) => {
  const { hot, time, join } = cluster(t, ["ws://a"]);
  const { room } = await join();
  assert.deepEqual(
    [1, 1, 2, 1].map((n) => room.send("hold", { n })),
    [1, 0, 2, 3],
  );
  await time.advance(100);
  for (let n = 100; n < 1100; n++) {
    room.sendThrottled("hold", { n });
    await time.advance(1);
  }
  await time.advance(100);
  assert.deepEqual([hot.length, hot.at(-1)?.at(-1)], [3 + 21, 1099]);

  room.sendThrottled("hold", { n: 1 });
  room.sendThrottled("hold", { n: 2 });
  room.send("hold", { n: 3 });
  await time.advance(100);
  assert.equal(hot.at(-1)?.at(-1), 3, "an older throttled value overtook a newer one");
});

test("commands are rounded to their leaves, and a mistake in one is named", async (t) => {
  const { hot, time, join } = cluster(t, ["ws://a"]);
  const { room } = await join();
  room.send("every", { at: { x: 1.26, y: -3 }, aim: -Math.PI / 2, big: 2n ** 63n, words: ["a"] });
  await time.advance(5);
  assert.deepEqual(hot, [[2, 1, 0, 0, 2, 13, -30, 270, 2n ** 63n, 1, "a", "", false]]);
  for (const [name, value, message] of [
    ["grant", {}, /no command "grant" from clients: it takes hold, tap, every/],
    ["every", { ami: 1 }, /every has no field "ami": it has at, aim/],
    ["every", { at: { x: Number.NaN, y: 0 } }, /every.at.x must be a finite number/],
    ["every", { aim: "1" }, /every.aim must be a number, not a string/],
    ["every", { words: ["a", "b", "c"] }, /every.words must be an array of at most 2/],
    ["hold", { n: 1.5 }, /hold.n must be a whole number/],
  ] as const) {
    assert.throws(() => room.send(name, value), { code: "invalid", message });
  }
});

test("a name that the game lacks is warned of once, and a stray key fails a join", async (t) => {
  const warn = t.mock.method(console, "warn", () => {});
  const { client, join } = cluster(t, ["ws://a"]);
  await assert.rejects(client.join("test", { goal: 1 } as object), {
    code: "invalid",
    message: /"goal" is not one of/,
  });
  const { room } = await join();
  for (const world of [room, room.smooth()]) {
    for (const type of ["Counter", "counter", "*"]) world.all(type);
    for (const field of ["n", "N", "team"]) world.listen("Counter", field, () => {});
    for (const event of ["Bell", "bell", "*"]) world.onEvent(event, () => {});
  }
  assert.deepEqual(
    warn.mock.calls.map((call) => call.arguments[0]),
    [
      'tickhall: the game has no entity type "counter": it has Counter',
      'tickhall: Counter sends no field "N": it has n',
      'tickhall: the game has no event "bell": it has Bell',
    ],
  );
});

test("the lobby reads every page, keeps changes that come meanwhile, and outlives its link", async (t) => {
  const { answers, client, time, peer } = cluster(t, ["ws://a"]);
  answers.subscribe = (peer, id) => peer.send([16, id, null]);
  answers.rooms = (peer, id, { after }) => {
    if (after) peer.send([18, "lobby", { rooms: [{ id: "c" }], roomsGone: ["a"] }]);
    peer.send([16, id, after ? { rooms: [{ id: "b" }] } : { rooms: [{ id: "a" }], next: "a" }]);
  };
  const lobby = await time.wait(client.lobby());
  assert.deepEqual(lobby.rooms, [{ id: "b" }, { id: "c" }]);
  answers.rooms = (peer, id) => peer.send([16, id, { rooms: [{ id: "d" }] }]);
  peer().close(4001);
  await time.advance(2100);
  assert.deepEqual(lobby.rooms, [{ id: "d" }]);
});
