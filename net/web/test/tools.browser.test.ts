import assert from "node:assert/strict";
import { test } from "node:test";
import type { Arena } from "../src/render/games/arena.js";
import { openPage, press, shot, shows } from "./support/browser.js";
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

test("the monitor shows rooms and players as text, spectates, kicks, closes, and opens a replay", async (t) => {
  const server = await Server.start(t, QUICK_ROUND);
  const { eve, ada, win } = await duel(server);
  const left: string[] = [];
  for (const room of [ada, eve]) room.onLeave(({ reason }) => left.push(reason));
  const page = await openPage(t, (await proxy(t, server.monitor, "/admin/")).url, "phone");

  await shows(page, ".rooms li", MARKUP);
  await shows(page, ".online li", MARKUP);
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
  await press(page, "Back to the lobby");

  await page.locator(".detail li", { hasText: "Ada" }).getByRole("button", { name: "Kick" }).click();
  await until("the kick", () => left.length === 1);
  await press(page, "Close room");
  await until("the close", () => left.length === 2);
  assert.deepEqual(left, ["kicked", "closed"]);

  await page.getByRole("link", { name: "Watch" }).click();
  await page.getByLabel("Speed").selectOption("16");
  await shows(page, ".verdict h2", `${MARKUP} wins`);
});
