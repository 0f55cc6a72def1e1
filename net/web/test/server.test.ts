import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { readdirSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import type { Arena } from "../src/render/games/arena.js";
import { binary, Server, tempFolder, until } from "./support/server.js";

const run = promisify(execFile);

test("clients find rooms in the lobby, get typed errors, and take a seat back by its token", async (t) => {
  const server = await Server.start(t);
  const [ada, bob] = [server.client("Ada"), server.client("Bob")];
  const lobby = await bob.lobby({ players: true });
  await assert.rejects(ada.join("arena"), { code: "not_found" });
  await assert.rejects(ada.create("chess"), { code: "not_found", message: /chess/ });

  const room = await ada.create<Arena>("arena", { name: "Den" });
  await until("the listing", () => lobby.rooms[0]?.name === "Den" && lobby.players.some(({ name }) => name === "Ada"));
  await room.lock();
  await assert.rejects(bob.joinById(room.id), { code: "locked" });
  await room.lock(false);
  const watcher = await bob.joinById<Arena>(room.id, { spectate: true });
  assert.deepEqual([watcher.player, watcher.all("Fighter")[0]?.name], [0, "Ada"]);
  assert.equal((await room.seats()).seats[0]?.name, "Ada");

  const refusals: unknown[] = [];
  room.onRefusal(({ seq, code }) => refusals.push([seq, code]));
  const seq = room.send("steer", { move: { x: 5, y: 0 }, aim: 0 });
  await until("a refusal", () => refusals.length > 0);
  assert.deepEqual(refusals, [[seq, "bad_command"]]);
  await until("a checksum", () => room.checks.done > 0);
  assert.equal(room.checks.failed, 0);

  const displaced = new Promise((resolve) => room.onLeave(({ reason }) => resolve(reason)));
  const again = await server.client("Ada", { token: ada.welcome?.token }).reconnect<Arena>(room.resumeToken ?? "");
  assert.deepEqual([await displaced, again.mine("Fighter")?.id], ["resume_refused", room.mine("Fighter")?.id]);
  again.send("steer", { move: { x: 0, y: 0 }, aim: Math.PI });
  await until("the resumed seat to turn", () => watcher.all("Fighter")[0]?.aim === Math.PI);
  await again.leave();
  await until("the fighter to go", () => watcher.size === 0 || !watcher.connected);
});

test("a step for arena agrees with the real server, over 200 ms of round trip and 50 ms of jitter", async (t) => {
  const server = await Server.start(t);
  const client = server.client("Ada");
  Object.assign(client.lag, { roundTrip: 200, jitter: 50 });
  const room = await client.create<Arena>("arena");
  const scene = room.smooth({ module: false });
  const prediction = scene.predict({
    entity: "Fighter",
    command: "steer",
    step({ motion }, steer, dt) {
      if (!steer) return;
      const speed = 200 / (Math.hypot(steer.move.x, steer.move.y) || 1);
      motion.pos.x += steer.move.x * speed * dt;
      motion.pos.y += steer.move.y * speed * dt;
    },
  });
  const place = () => scene.mine("Fighter")?.motion.pos ?? assert.fail("there is no fighter");
  const play = async (ms: number) => {
    let worst = 0;
    for (const end = performance.now() + ms; performance.now() < end; await sleep(8)) {
      scene.update();
      worst = Math.max(worst, prediction.error);
    }
    return worst;
  };
  await play(1200);

  // On a loaded machine either process can stall, which makes a command late. A wrong step or stamp spoils every turn.
  let worst = 0;
  let [turns, streak] = [0, 0];
  await until("eight turns in a row that are predicted within 1 unit", async () => {
    const angle = Math.atan2(1000 - place().y, 1000 - place().x) + (++turns % 2 ? 1 : -1);
    room.send("steer", { move: { x: Math.cos(angle), y: Math.sin(angle) }, aim: 0 });
    const error = await play(350);
    [streak, worst] = error < 1 ? [streak + 1, Math.max(worst, error)] : [0, 0];
    return streak === 8;
  });
  t.diagnostic(
    `worst error ${worst.toFixed(3)} in the last 8 of ${turns} turns; round trip ${room.roundTrip.toFixed(0)} ms`,
  );
  assert.ok(worst > 0 && room.roundTrip > 170);
});

test("the packed package, with generated types, joins a room from a project of its own", async (t) => {
  const server = await Server.start(t);
  const project = tempFolder(t);
  const npm = (args: string[], cwd = project) => run("npm", args, { cwd, shell: process.platform === "win32" });
  await npm(["pack", "--pack-destination", project], ".");
  writeFileSync(join(project, "package.json"), '{"private": true, "type": "module"}');
  const packed = readdirSync(project).find((name) => name.endsWith(".tgz"));
  await npm(["install", "--offline", "--no-audit", "--no-fund", `./${packed}`, resolve("node_modules/ws")]);

  writeFileSync(join(project, "arena.ts"), (await run(binary(), ["types", "--game", "arena"])).stdout);
  writeFileSync(join(project, "ws.d.ts"), 'declare module "ws";');
  writeFileSync(
    join(project, "main.ts"),
    `import { Client } from "tickhall";
    import WebSocket from "ws";
    import type { Arena } from "./arena.js";

    const client = new Client("${server.socket}", { name: "Ada", WebSocket });
    const room = await client.joinOrCreate<Arena>("arena");
    room.listen("Fighter", "hp", (hp, _, fighter) => console.log(fighter.name, hp.toFixed(), fighter.motion.vel.x));
    export function mistakes() {
      // @ts-expect-error: no such entity
      room.all("Fightr");
      // @ts-expect-error: aim is a number
      room.send("fire", { aim: "up" });
    }
    await room.leave();
    client.close();`,
  );
  const flags = "--strict --module nodenext --target es2022 main.ts ws.d.ts".split(" ");
  await run(process.execPath, [resolve("node_modules/typescript/bin/tsc"), ...flags], { cwd: project });
  // That the process ends by itself shows that a closed client leaves no timer or socket behind.
  assert.equal((await run(process.execPath, ["main.js"], { cwd: project })).stdout, "Ada 100 0\n");
});
