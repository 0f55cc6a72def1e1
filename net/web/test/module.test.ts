import assert from "node:assert/strict";
import { type TestContext, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import type { EntityOf, Motion, Vec } from "../src/client/index.js";
import { moduleUrl } from "../src/client/wasm.js";
import { PATIENCE_MS, Server } from "./support/server.js";

/** The game in testdata/gallery. */
interface Gallery {
  entities: { Thrower: { motion: Motion; last: number; throws: bigint }; Ball: { motion: Motion } };
  commands: { steer: { move: Vec }; throw: { life: number; foul?: boolean }; pop: { ball: number }; peek: object };
  events: { Thrown: { ball: number } };
}

process.env.TICKHALL_TEST_GALLERY = "1";
const fetchAsGiven = fetch;

/** Joins over 150 ± 30 ms. `log` gets what the scene's callbacks hear, and `warnings` what the console does. */
async function join(t: TestContext, server: Server, options = {}) {
  const client = server.client("Ada");
  Object.assign(client.lag, { roundTrip: 150, jitter: 30 });
  const room = await client.joinOrCreate<Gallery>("gallery");
  const scene = room.smooth(options);
  const [log, warnings]: [string[], string[]] = [[], []];
  t.mock.method(console, "warn", (text: string) => warnings.push(text));
  t.mock.method(console, "error", (error: unknown) => log.push(`error ${error}`));
  scene.onAdd("Ball", (_, { spawned }) => log.push(spawned ? "spawn" : "appear"));
  scene.onRemove("*", ({ $type }, { destroyed }) => log.push(`${destroyed ? "destroy" : "remove"} ${$type}`));
  scene.onEvent("Thrown", ({ ball }) => log.push(scene.get("Ball", ball) ? "thrown" : "thrown nothing"));
  scene.onRestart(() => log.push("restart"));
  const frame = async () => {
    await sleep(17);
    scene.update();
  };
  const play = async (what: string, done: () => unknown) => {
    for (const deadline = Date.now() + PATIENCE_MS; !done(); await frame()) {
      assert.ok(Date.now() < deadline, `gave up waiting for ${what}: ${[...log, ...warnings]}`);
    }
  };
  /** Plays until the scene has drawn all that the server makes of the commands sent so far. */
  const settle = async () => {
    await play("the commands to be applied", () => room.outbox.pending.length === 0);
    const { tick } = room;
    await play("the scene to catch up", () => scene.tick > tick + 6);
  };
  const predicting = () => play("the module", () => scene.prediction?.source === "module");
  await play("a thrower", () => scene.mine("Thrower"));
  const me = scene.mine("Thrower") as EntityOf<Gallery, "Thrower">;
  return { client, room, scene, me, log, warnings, frame, play, settle, predicting };
}

test("a module is beside the socket", () => {
  assert.equal(moduleUrl("ws://h:1/ws", "a", 2), "http://h:1/modules/a/2.wasm");
  assert.equal(moduleUrl("wss://h/game/ws?token=a/b", "a", 2), "https://h/game/modules/a/2.wasm");
});

test("a predicted spawn becomes the server's entity, and its event fires once", async (t) => {
  const server = await Server.start(t);
  const { room, scene, me, log, frame, play, settle, predicting } = await join(t, server);
  const other = await server.client("Bob").joinById<Gallery>(room.id);
  await predicting();

  room.send("throw", { life: 3000 });
  await frame();
  const [ball = assert.fail("there is no ball on the next frame")] = scene.all("Ball");
  assert.deepEqual([me.last, me.throws, room.all("Ball").length], [ball.id, 1n, 0]);
  let [x, tick] = [ball.motion.pos.x, scene.tickOf(ball)];
  await play("the scene to pass the server's spawn", () => {
    assert.deepEqual(scene.all("Ball"), [ball]);
    // A command that a busy machine has made late is corrected gradually, and a jump would be some 70 units.
    const off = ball.motion.pos.x - x - 5 * (scene.tickOf(ball) - tick);
    assert.ok(Math.abs(off) < 25, `the ball has jumped by ${off}`);
    [x, tick] = [ball.motion.pos.x, scene.tickOf(ball)];
    return room.all("Ball").length > 0 && x > 300;
  });
  await settle();
  const { id } = room.all("Ball")[0] ?? assert.fail("the server has no ball");
  assert.equal(scene.get("Ball", id), ball);
  assert.deepEqual([me.last, room.mine("Thrower")?.last], [ball.id, id]);
  assert.ok(scene.tickOf(ball) > scene.tick + 9);

  // Only the server runs this command, so it has to get its own ID for the ball.
  room.send("pop", { ball: ball.id });
  await settle();
  assert.deepEqual(log.splice(0), ["spawn", "thrown", "destroy Ball"]);

  // This one is gone before the server has heard of it.
  room.send("throw", { life: 6 });
  await settle();
  await settle();
  assert.deepEqual(log.splice(0), ["spawn", "thrown", "destroy Ball"]);

  other.send("throw", { life: 3000 });
  await play("another player's ball", () => log.length > 1);
  assert.deepEqual(log, ["spawn", "thrown"]);
  assert.equal(scene.tickOf(scene.all("Ball")[0] as typeof ball), scene.tick);
});

test("a spawn that the server refuses goes away", async (t) => {
  const { room, scene, me, log, frame, settle, predicting } = await join(t, await Server.start(t));
  await predicting();
  room.send("throw", { life: 3000, foul: true });
  await frame();
  assert.deepEqual([scene.all("Ball").length, me.throws], [1, 1n]);
  await settle();
  assert.deepEqual([scene.all("Ball").length, me.throws, me.last], [0, 0n, 0]);
  assert.deepEqual(log, ["spawn", "thrown", "remove Ball"]);
});

test("a step predicts while the module loads, and again when the rules have panicked", async (t) => {
  let release = () => {};
  const released = new Promise<void>((resolve) => (release = resolve));
  t.mock.method(globalThis, "fetch", (url: string) => released.then(() => fetchAsGiven(url)));
  const { room, scene, me, log, warnings, frame, play, settle, predicting } = await join(t, await Server.start(t));
  let steps = 0;
  scene.predict({
    entity: "Thrower",
    command: "steer",
    step({ motion }, steer, dt) {
      motion.pos.x += (steer?.move.x ?? 0) * 100 * dt;
      steps++;
    },
  });
  room.send("steer", { move: { x: 1, y: 0 } });
  await play("the step to lead the server", () => me.motion.pos.x > (room.mine("Thrower")?.motion.pos.x ?? 0) + 5);
  assert.equal(scene.prediction?.source, "step");

  release();
  await predicting();
  steps = 0;
  room.send("throw", { life: 3000 });
  await settle();
  const [ball] = scene.all("Ball");
  assert.equal(steps, 0);

  room.send("peek", {});
  await settle();
  assert.match(warnings.join(), /gallery is played without its module: .*answers/s);
  assert.deepEqual([scene.prediction?.source, scene.all("Ball"), scene.mine("Thrower")], ["step", [ball], me]);
  const x = ball?.motion.pos.x ?? 0;
  await frame();
  assert.ok(steps > 0 && (ball?.motion.pos.x ?? 0) > x);
  room.send("pop", { ball: ball?.id ?? 0 });
  await settle();
  assert.deepEqual(log, ["spawn", "thrown", "destroy Ball"]);
});

test("the game plays if the module is missing, damaged, another game's or not wanted", async (t) => {
  const server = await Server.start(t);
  const wasm = { headers: { "Content-Type": "application/wasm" } };
  const cases: [RegExp, (url: string) => Promise<Response>, object?][] = [
    [/gives 404: gone/, async () => new Response("gone", { status: 404 })],
    [/magic word/, async () => new Response("not a module", wasm)],
    [/arena/, (url) => fetchAsGiven(url.replace("gallery", "arena"))],
    [/^$/, () => assert.fail("the module was fetched"), { module: false }],
  ];
  for (const [warning, answer, options] of cases) {
    // The warning must wait for the mock that catches it.
    const fetched = t.mock.method(globalThis, "fetch", (url: string) => sleep(0).then(() => answer(url)));
    const { client, room, scene, me, warnings, play } = await join(t, server, options);
    room.send("steer", { move: { x: 1, y: 0 } });
    await play("the thrower to walk, and the warning", () => me.motion.pos.x > 10 && warning.test(warnings.join()));
    assert.deepEqual([scene.prediction, fetched.mock.callCount()], [undefined, options ? 0 : 1]);
    client.close();
    t.mock.restoreAll();
  }
});

test("after a restart of the server, the module is checked and predicts again", async (t) => {
  const server = await Server.start(t);
  const fetched = t.mock.method(globalThis, "fetch");
  const compiled = t.mock.method(WebAssembly, "compileStreaming");
  const { room, scene, me, log, frame, play, settle, predicting } = await join(t, server);
  const throwOne = async () => {
    await predicting();
    const before = scene.all("Ball");
    room.send("throw", { life: 60000 });
    await frame();
    assert.equal(scene.all("Ball").length, before.length + 1);
    await settle();
  };
  const restart = async () => {
    await server.restart();
    await play("the snapshot", () => log.includes("restart"));
    log.splice(log.indexOf("restart"), 1);
    await frame();
  };
  await throwOne();
  await restart();
  await throwOne();
  assert.equal(compiled.mock.callCount(), 1);

  // Another ETag stands for another build.
  fetched.mock.mockImplementation(async (url) => {
    const { body } = await fetchAsGiven(url);
    return new Response(body, { headers: { "Content-Type": "application/wasm", ETag: '"other"' } });
  });
  await restart();
  await throwOne();
  assert.equal(compiled.mock.callCount(), 2);
  assert.deepEqual([scene.mine("Thrower"), scene.all("Ball").length, room.all("Ball").length], [me, 3, 3]);
  assert.deepEqual(log, ["spawn", "thrown", "spawn", "thrown", "spawn", "thrown"]);
});
