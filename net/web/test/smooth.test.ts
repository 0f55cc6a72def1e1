import assert from "node:assert/strict";
import { type TestContext, test } from "node:test";
import { Client, type EntityOf, type Vec } from "../src/client/index.js";
import { ModelRoom, SPEED, TICK_MS, velocity, type Walk } from "./support/model.js";
import { type Peer, virtualSockets } from "./support/peer.js";
import { seeded, VirtualTime } from "./support/virtual.js";

const FRAME_MS = 16.4; // not a tick's length, so that frames fall at every offset
const FRAME_STEP = (SPEED * FRAME_MS) / 1000;

/** Each message takes `oneWay` milliseconds, give or take `jitter`. */
async function setUp(t: TestContext, oneWay: number, jitter: number, seed = 1) {
  const time = new VirtualTime(t);
  const random = seeded(seed);
  const link = { oneWay, jitter };
  let server!: ModelRoom;
  let peer!: Peer;
  const accept = (accepted: Peer) => {
    peer = accepted;
    server = new ModelRoom(time, accepted);
  };
  const WebSocket = virtualSockets(time, accept, () => link.oneWay + link.jitter * (2 * random() - 1));
  const room = await time.wait(new Client("ws://model/ws", { WebSocket }).joinOrCreate<Walk>("walk"));
  const scene = room.smooth();
  const [own, other] = scene.all("Walker") as [EntityOf<Walk>, EntityOf<Walk>];
  const frames = async (count: number, each: () => void = () => {}) => {
    for (let i = 0; i < count; i++) {
      await time.advance(FRAME_MS);
      scene.update();
      each();
    }
  };
  const predict = () =>
    scene.predict({
      entity: "Walker",
      command: "steer",
      step({ motion }, input, dt) {
        const vel = velocity(input?.move ?? { x: 0, y: 0 });
        motion.pos.x += vel.x * dt;
        motion.pos.y += vel.y * dt;
      },
    });
  return { time, random, link, server, peer, room, scene, own, other, frames, predict };
}

/** Returns a function that tells how far the entity has moved since it was last called. */
function stride(entity: EntityOf<Walk>): () => Vec {
  let last = { ...entity.motion.pos };
  return () => {
    const { x, y } = entity.motion.pos;
    const step = { x: x - last.x, y: y - last.y };
    last = { x, y };
    return step;
  };
}

// A round trip of 200 ms, with 50 ms of jitter in the round trip and then in each way.
for (const jitter of [25, 50]) {
  for (const seed of [1, 2, 3, 4, 5]) {
    test(`on a link of 100 ± ${jitter} ms each way (seed ${seed}), play is immediate, right and smooth`, async (t) => {
      const { random, server, room, own, other, frames, predict } = await setUp(t, 100, jitter, seed);
      const prediction = predict();
      server.other.vel = velocity({ x: 3, y: 1.7 });
      await frames(90);

      const [ownStride, otherStride] = [stride(own), stride(other)];
      let worst = 0;
      const watch = () => {
        worst = Math.max(worst, prediction.error);
        const { x, y } = otherStride();
        const forward = (x * server.other.vel.x + y * server.other.vel.y) / SPEED;
        assert.ok(forward > 0.7 * FRAME_STEP && Math.hypot(x, y) < 1.3 * FRAME_STEP, `the other moved by ${x}, ${y}`);
      };
      for (let turn = 0; turn < 60; turn++) {
        room.send("steer", { move: { x: 0, y: 0 } });
        await frames(3, watch);
        const angle = random() * 2 * Math.PI;
        const move = { x: Math.cos(angle), y: Math.sin(angle) };
        ownStride();
        room.send("steer", { move });
        await frames(1, watch);
        const { x, y } = ownStride();
        assert.ok(x * move.x + y * move.y > 0.5 * FRAME_STEP, `on the next frame it moved by ${x}, ${y}`);
        await frames(Math.floor(random() * 40), watch);
      }
      room.send("steer", { move: { x: 0, y: 0 } });
      await frames(60, watch);
      t.diagnostic(`worst prediction error ${worst.toFixed(3)}`);
      assert.ok(worst > 0 && worst < 1, `the prediction was out by ${worst}`);
      assert.ok(Math.hypot(own.motion.pos.x - server.own.pos.x, own.motion.pos.y - server.own.pos.y) < 0.15);
    });
  }
}

test("the buffer grows with jitter and shrinks without it", async (t) => {
  const { link, scene, frames } = await setUp(t, 40, 0);
  await frames(120);
  assert.ok(scene.delay < 65, `${scene.delay}`);
  link.jitter = 35;
  await frames(600);
  assert.ok(scene.delay > 110 && scene.delay < 170, `${scene.delay}`);
  link.jitter = 0;
  await frames(700);
  assert.ok(scene.delay < 65, `${scene.delay}`);
});

test("one hiccup does not grow the buffer much", async (t) => {
  const { link, scene, server, frames } = await setUp(t, 20, 0);
  server.other.vel = { x: 1, y: 0 };
  await frames(60, () => server.ring());
  link.oneWay = 400;
  await frames(3, () => server.ring());
  link.oneWay = 20;
  await frames(60, () => server.ring());
  assert.ok(scene.delay < 130, `${scene.delay}`);
});

test("a correction is blended out, and a teleport is not", async (t) => {
  const { server, own, frames, predict } = await setUp(t, 50, 0);
  const prediction = predict();
  await frames(60);
  const step = stride(own);
  const steps: number[] = [];
  let reported = 0;
  server.own.pos.x += 40;
  await frames(60, () => {
    steps.push(step().x);
    reported = Math.max(reported, prediction.error);
  });
  assert.equal(reported, 40);
  assert.ok(Math.max(...steps) < 10 && Math.min(...steps) >= 0, `${steps}`);
  assert.ok(Math.abs(own.motion.pos.x - 40) < 0.1);

  server.own.pos.x = 500;
  server.own.teleported = true;
  await frames(20, () => assert.ok(own.motion.pos.x < 41 || own.motion.pos.x > 499, `${own.motion.pos.x}`));
  assert.ok(own.motion.pos.x > 499);
});

test("an angle turns the short way, but jumps with a teleport, which is not interpolated", async (t) => {
  const { server, other, frames } = await setUp(t, 20, 0);
  server.other.aim = 1000;
  await frames(60);
  server.other.aim = 24;
  const aims = new Set<number>();
  await frames(20, () => {
    aims.add(other.aim);
    assert.ok(Math.cos(other.aim) > 0.98, `${other.aim}`);
  });
  assert.ok(aims.size > 3, "the turn had no steps between its ends");

  Object.assign(server.other, { aim: 256, pos: { x: 900, y: 0 }, teleported: true });
  const drawn = new Set<string>();
  await frames(20, () => drawn.add(`${other.motion.pos.x} ${Math.round((other.aim / Math.PI) * 512)}`));
  assert.deepEqual([...drawn], ["0 24", "900 256"]);
});

test("an event fires on the frame that reaches its tick", async (t) => {
  const { server, room, scene, frames } = await setUp(t, 30, 10);
  await frames(60);
  const heard: string[] = [];
  room.onEvent("Bell", (_, tick) => heard.push(`came ${tick} ${scene.tick < tick}`));
  scene.onEvent("Bell", (_, tick) => heard.push(`drawn ${tick} ${scene.tick >= tick && scene.tick < tick + 1.3}`));
  const tick = server.ring();
  await frames(30);
  assert.deepEqual(heard, [`came ${tick} true`, `drawn ${tick} true`]);
});

test("on a silent link things glide for a second at most", async (t) => {
  const { server, peer, other, frames } = await setUp(t, 20, 0);
  server.other.vel = { x: SPEED, y: 0 };
  await frames(90);
  peer.silent = true;
  const cutAt = server.other.pos.x;
  // This is twice as long as things may glide, and the link is not yet given up.
  await frames(120);
  assert.ok(other.motion.pos.x > cutAt && other.motion.pos.x <= cutAt + SPEED, `${other.motion.pos.x - cutAt}`);
});

test("a change that comes too late is eased in", async (t) => {
  const { server, link, other, frames } = await setUp(t, 20, 0);
  server.other.vel = { x: SPEED, y: 0 };
  await frames(90);
  link.oneWay = 220;
  server.other.vel = { x: 0, y: SPEED };
  const step = stride(other);
  await frames(90, () => {
    const { x, y } = step();
    assert.ok(Math.hypot(x, y) < 4 * FRAME_STEP, `it jumped by ${x}, ${y}`);
  });
  assert.ok(Math.abs(other.motion.pos.x - server.other.pos.x) < 0.2);
});

test("after the room loses time in a stall, commands are stamped for its new clock", async (t) => {
  const { server, room, frames, predict } = await setUp(t, 20, 0);
  predict();
  await frames(60);
  server.stall = 2000;
  await frames(240);
  room.send("steer", { move: { x: 1, y: 0 } });
  await frames(10);
  const early = server.earliness.at(-1) as number;
  assert.ok(early >= 0 && early < 22, `${early} ticks early`);
  await frames(700);
  room.send("steer", { move: { x: 0, y: 1 } });
  await frames(10);
  assert.ok((server.earliness.at(-1) as number) <= 3);
});

test("a scene that is not drawn keeps only two seconds of patches, and loses no event", async (t) => {
  const { time, server, scene } = await setUp(t, 20, 0);
  let bells = 0;
  scene.onEvent("Bell", () => bells++);
  for (let i = 0; i < 1200; i++) {
    server.ring();
    await time.advance(3 * TICK_MS);
  }
  assert.ok(bells > 1200 - 45 && bells < 1200, `${bells}`);
  await time.advance(200);
  scene.update();
  assert.equal(bells, 1200);
});

test("a step gets each tick, and every pending command on the tick on which the server applies it", async (t) => {
  const { server, room, scene, frames } = await setUp(t, 75, 15);
  await frames(90);
  room.send("steer", { move: { x: 1, y: 0 } });
  const landings = new Map<string, Set<number>>();
  scene.predict({
    entity: "Walker",
    command: "steer",
    step(_walker, _input, _dt, tick, commands) {
      for (const command of commands) {
        const text = JSON.stringify(command);
        landings.set(text, (landings.get(text) ?? new Set<number>()).add(tick));
      }
    },
  });
  await frames(30);
  const first = room.send("dash", { move: { x: 0, y: 1 } });
  await frames(2);
  room.send("steer", { move: { x: -1, y: 0 } });
  await frames(30);
  const [before, ...after] = [...landings].map(([text, ticks]) => [JSON.parse(text), [...ticks]]);
  assert.deepEqual(before?.[0], { name: "steer", value: { move: { x: 1, y: 0 } } });
  assert.deepEqual(after, [
    [{ name: "dash", value: { move: { x: 0, y: 1 } } }, [server.appliedAt.get(first)]],
    [{ name: "steer", value: { move: { x: -1, y: 0 } } }, [server.appliedAt.get(first + 1)]],
  ]);
});
