import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import type { RoomSummary } from "../src/pages/admin.js";
import type { Arena } from "../src/render/games/arena.js";
import { openPage, press, shot, shows } from "./support/browser.js";
import { natsServer } from "./support/nats.js";
import { proxy } from "./support/proxy.js";
import { MARKUP, Server, until } from "./support/server.js";

const QUICK_ROUND = "[games.arena.presets.classic]\nhp = 20\n";

/** Two clients in a classic room that has begun. */
async function duel(server: Server) {
  const eve = await server.client(MARKUP).create<Arena>("arena", { preset: "classic", name: MARKUP });
  const ada = await server.client("Ada").joinById<Arena>(eve.id);
  await ada.ready();
  await eve.start();
  await until("the fighters", () => eve.all("Fighter").length === 2);
  const win = () =>
    until("the round's end", () => {
      const [from, to] = [eve.mine("Fighter")?.motion.pos, ada.mine("Fighter")?.motion.pos];
      if (from && to) eve.send("fire", { aim: Math.atan2(to.y - from.y, to.x - from.x) });
      return eve.status.phase === "over";
    });
  return { eve, ada, win };
}

test("the monitor asks for its token, and tells of a damaged room, a sleeping one and an outage", async (t) => {
  const server = await Server.start(t, '[limits]\nempty_room = "100ms"\n');
  const status = async (id: string) =>
    ((await (await server.admin("rooms?all")).json()) as RoomSummary[]).find((room) => room.id === id)?.status;
  const damaged = await server.client("Bob").create("arena", { name: "Broken" });
  server.signal("SIGSTOP");
  const log = join(server.folder, "data", "logs", `${damaged.id}.thlog`);
  writeFileSync(log, readFileSync(log).fill(0x55, 0, 64));
  void damaged.leave();
  await server.restart();

  const { url } = await proxy(t, server.monitor, "/admin/");
  const page = await openPage(t, new URL(url.pathname, url), "desktop");
  await shot(page, "monitor-token");
  await page.getByLabel("Admin token").fill(url.searchParams.get("token") ?? "");
  await press(page, "Open the monitor");
  await shows(page, ".problems li", `Broken (${damaged.id}) is set aside`);
  await press(page, "Open");
  await page.getByRole("button", { name: "Retry" }).waitFor();
  await shot(page, "monitor-aside");
  await press(page, "Close room");
  await press(page, "Close for good");
  await until("the damaged room to go", async () => !(await status(damaged.id)));

  const yard = await server.client("Ada").joinOrCreate("yard");
  await page.getByLabel("Find a room or a player").fill("false");
  await shows(page, "[aria-label=Rooms] li", "Nothing matches");
  await page.getByLabel("Find a room or a player").fill("ada");
  await press(page, "Go to room");
  await shows(page, ".detail .sought", "Ada");
  await page.locator(".detail h2").selectText();
  await shows(page, ".detail .notice", "Held still");
  await page.evaluate(() => getSelection()?.empty());

  server.signal("SIGSTOP");
  await shows(page, ".alarm", /not answering.* \d+ s ago/);
  await shows(page, ".detail .notice", "Not live");
  assert.equal(await page.title(), "(no contact) Tickhall monitor");
  await shot(page, "monitor-outage");
  server.signal("SIGCONT");
  await page.locator(".alarm").waitFor({ state: "hidden" });

  await until("the player to be back", () => yard.connected);
  await yard.leave();
  await page.getByLabel("Find a room or a player").fill("");
  await shows(page, "[aria-label=Rooms] li", "asleep");
  await shows(page, ".detail .notice", "asleep");
  assert.equal((await server.admin(`rooms/${yard.id}?peek`)).status, 409);
  await press(page, "Close room");
  await shows(page, "dialog", "its world is lost for good");
  await shot(page, "monitor-close");
  await press(page, "Cancel");
  assert.equal(await status(yard.id), "asleep");
});

test("on a cluster, the monitor shows each node and queue, and reaches a room on another node", async (t) => {
  const nats = await natsServer(t);
  const [near, far] = [await Server.node(t, nats), await Server.node(t, nats)];
  const page = await openPage(t, (await proxy(t, near.monitor, "/ops/monitor/")).url, "desktop");
  const node = (server: Server, state: string) =>
    shows(page, "[aria-label=Nodes] li", new RegExp(`^${server.play.host}.*${state}$`));
  for (const server of [near, far]) await node(server, "(?<!not )ready");

  const eve = await far.client("Eve").create("arena", { private: true });
  const ada = await far.client("Ada").joinById(eve.id);
  assert.equal((await (await far.admin("rooms")).json())[0]?.id, eve.id);
  const left: string[] = [];
  for (const room of [ada, eve]) room.onLeave(({ reason }) => left.push(reason));
  const searcher = far.client("Bob");
  searcher.queue("4v4").catch(() => {});
  await shows(page, "[aria-label=Queues] li", "4v41 waiting");
  await searcher.cancelQueue();

  await page.getByLabel("Find a room or a player").fill("Ada");
  await press(page, "Go to room");
  await shows(page, ".state", '"Eve"');
  await shot(page, "monitor-cluster");
  await page.locator(".sought").getByRole("button", { name: "Kick" }).click();
  await press(page, "Kick the player");
  await until("the kick", () => left.length === 1);
  assert.equal((await near.admin(`rooms/${eve.id}/close`, {})).status, 200);
  await until("the close", () => left.length === 2);
  assert.deepEqual(left, ["kicked", "closed"]);
  await shows(page, ".detail .notice", "This room has ended");

  far.signal("SIGSTOP");
  await shows(page, ".problems li", `Node ${far.play.host}`);
  await node(far, "gone");
  await shot(page, "monitor-node-gone");
});

test("the monitor shows rooms and players as text, spectates, kicks, closes, and opens a replay", async (t) => {
  const server = await Server.start(t, QUICK_ROUND);
  const { eve, ada, win } = await duel(server);
  const left: string[] = [];
  for (const room of [ada, eve]) room.onLeave(({ reason }) => left.push(reason));
  const page = await openPage(t, (await proxy(t, server.monitor, "/admin/")).url, "phone");

  await shows(page, ".rooms li", MARKUP);
  await shows(page, "[aria-label=Players] li", MARKUP);
  await shows(page, ".legend", /mean [1-9][\d.]* [µm]s/);
  await shows(page, ".legend", /out [1-9]/);
  await press(page, "Inspect");
  await shows(page, ".detail h2", MARKUP);
  await shows(page, ".detail li", MARKUP);
  await shows(page, ".state", MARKUP);
  await shot(page, "monitor");

  await press(page, "Spectate");
  await shows(page, ".board li", MARKUP);
  await eve.chat(MARKUP);
  await shows(page, ".lines p:not(.old)", MARKUP);
  await win();
  await shows(page, ".result h2", `${MARKUP} wins`);
  await shot(page, "result");
  await page.goBack();

  await page.locator(".detail li", { hasText: "Ada" }).getByRole("button", { name: "Kick" }).dblclick();
  await shows(page, "dialog h2", `Kick Ada from ${MARKUP} (${eve.id})?`);
  assert.deepEqual(left, []);
  await shot(page, "monitor-kick");
  await press(page, "Kick the player");
  await until("the kick", () => left.length === 1);
  await press(page, "Close room");
  await press(page, "Close for good");
  await until("the close", () => left.length === 2);
  assert.deepEqual(left, ["kicked", "closed"]);

  await page.getByRole("link", { name: "Watch" }).click();
  await page.getByLabel("Speed").selectOption("16");
  await shows(page, ".round-end h2", `${MARKUP} wins`);
});
