import assert from "node:assert/strict";
import { test } from "node:test";
import { logIn, openPage, press, shot, shows } from "./support/browser.js";
import { MARKUP, Server } from "./support/server.js";

test("a page makes a party, keeps it through a reload, and queues through a restart into a duel", async (t) => {
  const server = await Server.start(t);
  const page = await openPage(t, server.play, "phone");
  await logIn(page, "Ada");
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
});
