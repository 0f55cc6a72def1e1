// Queues and parties against scripted nodes, for the faults that a real server does not have on cue.
import assert from "node:assert/strict";
import { type TestContext, test } from "node:test";
import type { ClientOptions } from "../src/client/index.js";
import { cluster } from "./support/cluster.js";
import type { Peer } from "./support/peer.js";

const PARTY = { code: "ABCD", leader: "a1", members: [] };
const search = (token: string, room?: string) => ({ game: "test", queue: "duel", waited: 0, waiting: 1, token, room });

function queues(t: TestContext, seeds = ["ws://a"], options: ClientOptions = {}) {
  const nodes = cluster(t, seeds, options);
  const { answers, seat, peer } = nodes;
  const rejoins: string[] = [];
  const tell = (standing: object, to = peer()) => to.send([18, "matchmaking", JSON.parse(JSON.stringify(standing))]);
  const reply = (peer: Peer, id: unknown, standing: object) => {
    tell(standing, peer);
    peer.send([16, id, null]);
  };
  answers.queue = (peer, id) => reply(peer, id, { search: search("first") });
  answers.createParty = (peer, id) => reply(peer, id, { party: { ...PARTY, token: "P" } });
  answers.cancelQueue = (peer, id) => reply(peer, id, { ended: "cancelled" });
  answers.rejoin = (peer, id, tokens) => {
    rejoins.push([peer.url, tokens.party, tokens.search].filter(Boolean).join(" "));
    const party = tokens.party && { ...PARTY, token: tokens.party };
    reply(peer, id, { party, search: tokens.search && search("again") });
  };
  answers.joinById = (peer, id, { room }) => seat(peer, id, { room, state: { phase: "waiting", roster: [] } });
  const start = () => peer().send([18, "room", { phase: "playing" }]);
  return { ...nodes, rejoins, tell, start };
}

test("a search outlasts a killed node, a frozen one, a failed join and a match that is called off", async (t) => {
  const { answers, client, time, peer, tell, start, rejoins, down, frozen } = queues(t, ["ws://a", "ws://b", "ws://c"]);
  let seated = false;
  const match = client.queue("duel").finally(() => {
    seated = true;
  });
  await time.advance(100);
  down.add("ws://a");
  peer().close(1006);
  await time.advance(500);
  frozen.add("ws://b");
  await time.advance(3000);
  assert.deepEqual(rejoins.splice(0), ["ws://b first", "ws://c again"]);

  const { joinById } = answers;
  answers.joinById = (peer, id) => peer.send([17, id, "not_found", "gone"]);
  tell({ search: search("found 1", "r1") });
  await time.advance(500);
  Object.assign(answers, { joinById });
  tell({ search: search("found 2", "r2") });
  await time.advance(100);
  assert.equal(client.search?.room, "r2");
  peer().send([18, "left", { reason: "no_show" }]);
  await time.advance(500);
  assert.deepEqual(
    [rejoins.splice(0), seated, client.search?.room],
    [["ws://c found 1", "ws://c found 2"], false, undefined],
  );

  tell({ search: search("found 3", "r3") });
  await time.advance(100);
  start();
  peer().send([20, 3, 0, 0, [], [], [], [0]]);
  const heard = match.then((room) => new Promise((resolve) => room.onEvent("Bell", () => resolve(room.id))));
  assert.equal(await time.wait(heard), "r3", "the match's first event waits for the caller");
  peer().close(1006);
  await time.advance(5000);
  assert.deepEqual([client.search, rejoins], [undefined, []]);
});

test("a search is not given up for a notice that says nothing of it, or for a join that had no answer", async (t) => {
  const { answers, client, time, peer, tell, start, rejoins } = queues(t);
  const match = client.queue("duel");
  await time.advance(100);
  tell({});
  await time.advance(100);
  assert.equal(client.search?.queue, "duel");

  const { joinById } = answers;
  answers.joinById = (peer) => {
    Object.assign(answers, { joinById });
    peer.close(1006);
  };
  tell({ search: search("found", "r1") }, peer());
  await time.advance(1000);
  start();
  assert.deepEqual([(await time.wait(match)).id, rejoins], ["r1", []]);
});

test("a party follows the client to its match's node, and a room that it was in is left", async (t) => {
  const { answers, client, time, tell, start, rejoins, join } = queues(t);
  assert.deepEqual(await time.wait(client.createParty()), PARTY);
  const { told } = await join();
  const match = client.awaitMatch();
  const { joinById } = answers;
  answers.joinById = (peer, id, params) =>
    peer.url === "ws://b" ? joinById?.(peer, id, params) : peer.send([17, id, "redirect", "", { url: "ws://b" }]);
  tell({ party: { ...PARTY, token: "Q" }, search: search("found", "r2") });
  await time.advance(100);
  start();
  assert.deepEqual(
    [(await time.wait(match)).id, told, rejoins, client.party],
    ["r2", ["leave left"], ["ws://b Q"], PARTY],
  );
});

test("a node that cannot reach the queues is left for another, for a minute", async (t) => {
  const { answers, client, time, peer } = queues(t, ["ws://a", "ws://b"]);
  await time.wait(client.createParty());
  const { rejoin } = answers;
  answers.rejoin = (peer, id, params) =>
    peer.url === "ws://a" ? peer.send([17, id, "unavailable", "cut off"]) : rejoin?.(peer, id, params);
  peer().close(1006);
  await time.advance(4000);
  assert.deepEqual([peer().url, client.party], ["ws://b", PARTY]);

  answers.rejoin = (peer, id) => peer.send([17, id, "unavailable", "cut off"]);
  const failed = assert.rejects(client.awaitMatch(), { code: "unavailable" });
  peer().close(1006);
  await time.advance(59_000);
  assert.deepEqual(client.party, PARTY);
  await time.wait(failed);
  assert.equal(client.party, undefined);
});

test("a search that ends without a match says why", async (t) => {
  const { answers, client, time, peer, tell, down, requests } = queues(t, ["ws://a"], { reconnectFor: 2000 });
  const found = async () => {
    tell({ search: search("found", "r1") });
    await time.advance(100);
  };
  for (const [code, end] of [
    ["cancelled", () => client.cancelQueue()],
    ["party_changed", () => tell({ ended: "party_changed" })],
    ["cancelled", () => found().then(() => client.cancelQueue())],
    ["closed", () => found().then(() => peer().send([18, "left", { reason: "closed" }]))],
    ["disconnected", () => down.add("ws://a") && peer().close(1006)],
  ] as const) {
    const failed = assert.rejects(client.queue("duel"), { code });
    await time.advance(100);
    await assert.rejects(client.queue("duel"), { code: "in_room" });
    void end();
    await time.wait(failed);
    await time.advance(100);
    assert.equal(client.search, undefined);
  }
  assert.equal(requests.filter((request) => request === "a leave").length, 1);
  down.clear();
  answers.queue = (peer, id) => peer.send([17, id, "not_leader", "no"]);
  await assert.rejects(time.wait(client.queue("duel")), { code: "not_leader" });
  await assert.rejects(time.wait(client.awaitMatch()), { message: /no party and no queue/ });
});

test("a search can be swapped for another without waiting for the cancellation", async (t) => {
  const { answers, client, time, tell, requests } = queues(t);
  const cancelled = () => assert.rejects(client.queue("duel"), { code: "cancelled" });
  const first = cancelled();
  await time.advance(100);
  void client.cancelQueue();
  const second = cancelled();
  void client.cancelQueue();
  const third = cancelled();
  await time.advance(100);
  await Promise.all([first, second]);
  assert.deepEqual([client.search?.queue, requests.at(-1)], ["duel", "a queue"]);
  await time.wait(Promise.all([client.cancelQueue(), third]));

  const fourth = cancelled();
  await time.advance(100);
  answers.cancelQueue = (peer, id) => {
    tell({ search: search("found", "r1") });
    peer.send([16, id, null]);
  };
  await time.wait(Promise.all([client.cancelQueue(), fourth]));
  assert.equal(client.search, undefined, "a match that crossed the cancellation");
});

test("the back end's messages are heard by name", async (t) => {
  const { client, time, peer } = queues(t);
  const heard: unknown[] = [];
  client.onMessage<{ coins: number }>("reward", ({ coins }) => heard.push(coins));
  client.onMessage("*", (_, name) => heard.push(name));
  await time.wait(client.connect());
  for (const name of ["reward", "news"]) peer().send([18, "message", { name, value: { coins: 3 } }]);
  await time.advance(5);
  assert.deepEqual(heard, [3, "reward", "news"]);
});
