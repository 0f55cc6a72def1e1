import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { join } from "node:path";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import { encode } from "@msgpack/msgpack";
import type { WebSocketRoute } from "playwright-core";
import { choose, logIn, openPage, press, shows } from "./support/browser.js";
import { proxy } from "./support/proxy.js";
import { binary, Server, until } from "./support/server.js";

/** With TICKHALL_TEST_LONG set, the stall outlasts several attempts to resume, and the wait any dropped seat. */
const [STALL_MS, AFTERWARDS_MS] = process.env.TICKHALL_TEST_LONG ? [8000, 60_000] : [3000, 1000];

test("a page that aims at 240 Hz keeps its seat through a stall and a silent cut", async (t) => {
  const server = await Server.start(t);
  const front = await proxy(t, server.play, "/");
  const page = await openPage(t, front.url);
  await page.evaluate(`(async () => {
    const { Client } = await import("./tickhall.js");
    const room = await new Client("ws://" + location.host + "/ws", { name: "Ada" }).joinOrCreate("arena");
    const start = performance.now();
    const run = { sent: 0, returns: 0, left: "" };
    room.onReconnect(() => run.returns++);
    room.onLeave(({ reason }) => (run.left = reason));
    // A timer that is late makes up for what it missed.
    setInterval(() => {
      while (run.sent < (performance.now() - start) * 0.24) room.send("steer", { aim: ++run.sent / 50 });
    }, 4);
    Object.assign(tickhall, { room, run });
  })()`);
  const run = async () => {
    const now = (await page.evaluate("tickhall.run")) as { sent: number; returns: number; left: string };
    assert.equal(now.left, "");
    return now;
  };
  const fighter = () => page.evaluate(() => ({ ...tickhall.room.mine("Fighter") }));
  const turns = async () => {
    const { aim } = await fighter();
    await until("the fighter to turn", async () => (await run()) && (await fighter()).aim !== aim);
  };
  await turns();
  const { id } = await fighter();

  await front.stall(STALL_MS);
  await until("a link", () => page.evaluate(() => tickhall.room.connected));
  await turns();
  const { returns } = await run();
  front.silence();
  await until("a new link", async () => (await run()).returns > returns);
  await sleep(AFTERWARDS_MS);
  await turns();

  const stats = await (await server.admin("stats")).json();
  t.diagnostic(
    JSON.stringify({ ...(await run()), commands: stats.commands_total, ejected: stats.clients_ejected_total }),
  );
  assert.deepEqual([(await fighter()).id, stats.joins_total, stats.clients_ejected_total], [id, 1, 0]);
});

test("a match goes on, bots and all, after the server is killed and started again, and its log verifies", async (t) => {
  const server = await Server.start(t);
  const page = await openPage(t, server.play);
  await logIn(page, "Ada");
  await choose(page, "arena", { bots: true });
  await page.waitForFunction(() => tickhall.room.all("Fighter").length === 16);
  const players = () => page.evaluate(() => tickhall.room.status.roster.map(({ player, name }) => `${player} ${name}`));
  const [room, before] = [await page.evaluate(() => tickhall.room.id), await players()];

  // Only a command turns a fighter, whereas one may walk on by itself.
  const turned = await page.evaluateHandle(() => {
    const { room } = tickhall;
    const bots = new Set<number>();
    room.onReconnect(() =>
      room.onChange("Fighter", ({ player }, old) => "aim" in old && player !== room.player && bots.add(player)),
    );
    return bots;
  });
  // The wall clock jumps while the server is down, as in an outage of ten minutes.
  server.signal("SIGKILL");
  await page.getByText("Reconnecting").waitFor();
  await page.evaluate(() => {
    const { now } = Date;
    Date.now = () => now() + 600_000;
  });
  await sleep(1000);
  await server.restart();
  await until("every bot to play on", () => turned.evaluate((bots) => bots.size === 15));
  assert.deepEqual(await players(), before);
  assert.ok(await page.evaluate(() => tickhall.room.status.roster.every(({ connected }) => connected)));
  assert.equal(await page.evaluate(() => tickhall.room.checks.failed), 0);

  await page.evaluate(() => tickhall.room.leave());
  await until("the room to end", async () => (await server.admin(`rooms/${room}`)).status === 404);
  await promisify(execFile)(binary(), ["replay", "verify", join(server.folder, "data", "logs", `${room}.thlog`)]);
});

test("a second tab with the same name takes a bot's seat, and a pause of the server is shown", async (t) => {
  const server = await Server.start(t);
  const first = await openPage(t, server.play);
  await logIn(first, "Ada");
  await choose(first, "arena", { room: "Den", bots: true });
  await first.waitForFunction(() => tickhall.room.status.roster.length === 16);
  const second = await first.context().newPage();
  let socket: WebSocketRoute | undefined;
  await second.routeWebSocket(/\/ws$/, (route) => {
    socket = route;
    route.connectToServer();
  });
  await second.goto(server.play.href);
  await logIn(second, "Ada");
  await shows(second, ".rooms li", "16/16");
  await press(second, "Join");
  await second.waitForFunction(() => tickhall.room);
  const player = await second.evaluate(() => tickhall.room.player);
  for (let reloads = 0; reloads < 3; reloads++) {
    await second.reload();
    await second.waitForFunction((same) => tickhall.room?.player === same, player);
  }
  const people = await first.evaluate(() => tickhall.room.status.roster.filter(({ bot }) => !bot));
  assert.deepEqual(
    people.map((seat) => seat.player),
    [1, player],
  );

  for (const paused of [true, false]) {
    socket?.send(Buffer.from(encode([18, "paused", { paused }])));
    await second.getByText("The server has paused the match").waitFor({ state: paused ? "visible" : "hidden" });
  }
});
