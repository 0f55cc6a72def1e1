import assert from "node:assert/strict";
import { test } from "node:test";
import type { Room, Scene } from "../src/client/index.js";
import type { Arena } from "../src/render/games/arena.js";
import { choose, logIn, openPage } from "./support/browser.js";
import { PATIENCE_MS, Server, until } from "./support/server.js";

const [RESYNC, ASK_KEYFRAME, MISMATCH, PATCH, KEYFRAME, INPUTS] = [4, 8, 9, 20, 28, 29];

/** A message's opcode follows its array's header, which is of one byte or of three. */
const opOf = (message: Buffer | string) => Buffer.from(message).readUInt8(message[0] === 0xdc ? 3 : 1);

/** Runs in the page. It walks away from the nearer side of the map, fires, and says what the next frame has. */
async function walkAndFire(patience: number) {
  const room = tickhall.room as unknown as Room<Arena>;
  const scene = tickhall.stage.scene as unknown as Scene<Arena>;
  const frame = () => new Promise(requestAnimationFrame);
  const me = scene.mine("Fighter") as NonNullable<ReturnType<typeof scene.mine<"Fighter">>>;
  const way = Math.sign(1000 - me.motion.pos.x);
  const code = way > 0 ? "KeyD" : "KeyA";
  let [added, confirmed] = [0, 0];
  await frame();
  const offs = [scene.onAdd("Bullet", () => added++)];
  dispatchEvent(new KeyboardEvent("keydown", { code }));
  room.send("fire", { aim: way > 0 ? 0 : Math.PI });
  await frame();
  const [bullet] = scene.all("Bullet");
  const next = { walks: me.motion.vel.x * way > 0, bullets: added, known: room.all("Bullet").length };
  offs.push(room.onAdd("Bullet", ({ id }) => (confirmed += Number(scene.get("Bullet", id) === bullet))));
  for (const deadline = performance.now() + patience; scene.all("Bullet").length > 0; await frame()) {
    if (performance.now() > deadline) throw new Error("the bullet is still there");
  }
  dispatchEvent(new KeyboardEvent("keyup", { code }));
  for (const off of offs) off();
  return { ...next, added, confirmed };
}

test("arena in lockstep at 150 ± 30 ms: inputs in place of patches, a rollback, a repair and a crash", async (t) => {
  const server = await Server.start(t, "[games.arena]\nbulletSpeed = 200\nbulletLife = 90\ndamage = 0\n");
  const page = await openPage(t, server.play);
  const ops: number[] = [];
  const count = (op: number) => ops.filter((other) => other === op).length;
  page.on("websocket", (socket) => {
    socket.on("framereceived", ({ payload }) => ops.push(opOf(payload)));
    socket.on("framesent", ({ payload }) => ops.push(opOf(payload)));
  });
  const running = async (keyframes: number) => {
    await until(`keyframe ${keyframes}`, () => count(KEYFRAME) === keyframes);
    const before = count(INPUTS);
    await until("inputs", () => count(INPUTS) > before + 10);
    await page.waitForFunction(() => tickhall.stage.scene.prediction?.source === "module");
  };
  await logIn(page, "Ada");
  await page.evaluate(() => Object.assign(tickhall.client.lag, { roundTrip: 150, jitter: 30 }));
  await choose(page, "arena", { preset: "lockstep", room: "Den" });
  await page.setViewportSize({ width: 320, height: 240 });
  await running(1);
  assert.ok((await page.evaluate(() => tickhall.room.roundTrip)) > 120);
  const patches = count(PATCH);

  const shot = await page.evaluate(walkAndFire, PATIENCE_MS);
  assert.deepEqual(shot, { walks: true, bullets: 1, known: 0, added: 1, confirmed: 1 });

  // Bob takes patches. The page runs his fighter on past where he stops, and must come back to it.
  const bob = await server.client("Bob").joinById<Arena>(await page.evaluate(() => tickhall.room.id));
  const fighter = await until("Bob's fighter", () => bob.mine("Fighter"));
  const drawn = () =>
    page.evaluate((player) => {
      const scene = tickhall.stage.scene as unknown as Scene<Arena>;
      const his = scene.all("Fighter").find((other) => other.player === player);
      return his && { x: his.motion.pos.x, speed: his.motion.vel.x, ahead: scene.tickOf(his) - tickhall.room.tick };
    }, bob.player);
  const walkAndStop = async () => {
    bob.send("steer", { move: { x: Math.sign(1000 - fighter.motion.pos.x), y: 0 }, aim: 0 });
    await until("Bob to walk ahead of the server", async () => {
      const { speed = 0, ahead = 0 } = (await drawn()) ?? {};
      return speed !== 0 && ahead > 6;
    });
    bob.send("steer", { move: { x: 0, y: 0 }, aim: 0 });
    await until("the page to agree with the patches", async () => {
      const { x = Infinity, speed } = (await drawn()) ?? {};
      return speed === 0 && fighter.motion.vel.x === 0 && Math.abs(x - fighter.motion.pos.x) < 0.1;
    });
  };
  await walkAndStop();
  assert.deepEqual([count(PATCH), count(ASK_KEYFRAME)], [patches, 0]);

  // A message without inputs ends in a hash. One wrong bit there is all that the module can see of a mismatch.
  await page.evaluate((inputs) => {
    const module = tickhall.stage.scene.module as NonNullable<typeof tickhall.stage.scene.module>;
    const hear = module.hear.bind(module);
    module.hear = (message) => {
      if (message[0] !== 0x95 || message[1] !== inputs) return hear(message);
      module.hear = hear;
      return hear(message.map((byte, i) => (i === message.length - 1 ? byte ^ 1 : byte)));
    };
  }, INPUTS);
  await running(2);
  await until("the report", () => count(MISMATCH) === 1);

  await server.restart();
  await running(3);
  await until("Bob to come back", () => bob.connected);
  await walkAndStop();
  assert.deepEqual([count(ASK_KEYFRAME), count(RESYNC)], [1, 0]);
});
