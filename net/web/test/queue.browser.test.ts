import assert from "node:assert/strict";
import { test } from "node:test";
import { encode } from "@msgpack/msgpack";
import type { WebSocketRoute } from "playwright-core";
import { logIn, openPage, press, shot, shows } from "./support/browser.js";
import { MARKUP, Server } from "./support/server.js";

test("a page makes a party, keeps it through a reload, and queues through a restart into a duel", async (t) => {
  // On a loaded machine, a bot could otherwise take the second seat.
  const server = await Server.start(t, '[queues.duel]\ngame = "arena"\nbots_after = "never"\n');
  const page = await openPage(t, server.play, "phone");
  await logIn(page, "Ada");
  let socket: WebSocketRoute | undefined;
  await page.routeWebSocket(/\/ws$/, (route) => {
    socket = route;
    route.connectToServer();
  });
  await press(page, "Start a party");
  const code = (await page.locator(".party code").textContent()) ?? "";
  const eve = server.client(MARKUP);
  await eve.joinParty(code.toLowerCase());
  await page.reload();
  await shows(page, ".party li", MARKUP);
  await press(page, "Queue for duel");
  await shows(page, ".toasts p", "The party has 2 members");
  await shot(page, "party");
  await press(page, `Kick ${MARKUP}`);
  await page.waitForFunction(() => tickhall.client.party?.members.length === 1);

  await press(page, "Queue for duel");
  await shows(page, ".search", /duel: \d+ s, 1 in the queue/);
  await shot(page, "search");
  await press(page, "Cancel");
  await page.locator(".search").waitFor({ state: "hidden" });

  await press(page, "Queue for duel");
  await page.waitForFunction(() => tickhall.client.search);
  await server.restart();
  const room = await eve.queue("duel");
  await page.waitForFunction(() => tickhall.stage?.scene.all("Fighter").length === 2);
  const [id, host, party] = await page.evaluate(() => [
    tickhall.room.id,
    tickhall.room.status.host,
    tickhall.client.party?.code,
  ]);
  assert.deepEqual([id, host, party], [room.id, 0, code]);

  // No built-in game counts down or votes, so the page is told of these in the server's name.
  const [status, tick] = await page.evaluate(() => [tickhall.room.status, tickhall.room.tick] as const);
  const tell = (more: object) => socket?.send(Buffer.from(encode([18, "room", { ...status, ...more }])));
  tell({ phase: "waiting", startsAt: tick + 60 * 600 });
  await shows(page, ".hint", /Starting in [56]\d\d s/);
  const roster = status.roster.map((seat) => ({ ...seat, ready: seat.name !== "Ada" }));
  tell({ phase: "over", rematchVote: true, roster });
  await shows(page, ".result .hint", "1 of 2 want to play again");
  await page.getByRole("button", { name: "Play again" }).waitFor();
});
