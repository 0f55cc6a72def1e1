// Plays arena among 15 bots over 150 ± 30 ms, and prints what the module costs as a line of JSON.
import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { Core } from "../src/client/core.js";
import type { Arena } from "../src/render/games/arena.js";
import { Server, until } from "./support/server.js";

const FRAMES = 900;

test("a frame of arena", async (t) => {
  const server = await Server.start(t);
  const client = server.client("Ada");
  Object.assign(client.lag, { roundTrip: 150, jitter: 30 });
  const room = await client.create<Arena>("arena");
  await client.call("bots", { count: 15 });
  await until("the bots", () => room.all("Fighter").length === 16);

  // Every call into the module counts: a frame's own, and those for the patches and commands since the last.
  let spent = 0;
  for (const name of ["frame", "receive", "command"] as const) {
    const call = Core.prototype[name] as (argument: unknown) => never;
    Core.prototype[name] = function (argument: unknown) {
      const start = performance.now();
      const answer = call.call(this, argument);
      spent += performance.now() - start;
      return answer;
    };
  }
  const began = performance.now();
  const scene = room.smooth();
  await until("the module", () => {
    scene.update();
    return scene.prediction;
  });
  const load = performance.now() - began;

  const times: number[] = [];
  for (let frame = 0; frame < FRAMES; frame++) {
    const aim = frame / 40;
    room.sendThrottled("steer", { move: { x: Math.cos(aim), y: Math.sin(aim) }, aim });
    if (frame % 16 === 0) room.send("fire", { aim });
    await sleep(16);
    scene.update();
    times.push(spent);
    spent = 0;
  }
  assert.equal(scene.prediction?.source, "module");
  times.sort((a, b) => a - b);
  const mean = times.reduce((sum, time) => sum + time) / FRAMES;
  const figures = { "ms/frame": mean, "p99-ms/frame": times[Math.floor(FRAMES * 0.99)], "load-ms": load };
  console.log(`figures ${JSON.stringify(figures)}`);
});
