import assert from "node:assert/strict";
import { test } from "node:test";
import type { Page } from "playwright-core";
import type { Vec } from "../src/client/index.js";
import type { Tanks } from "../src/render/games/tanks.js";
import { choose, logIn, onScreen, openPage, press, shot, shows } from "./support/browser.js";
import { MARKUP, Server, until } from "./support/server.js";

const [BRICK, RUBBLE] = [2, 4];

async function ownTank(page: Page): Promise<Tanks["entities"]["Tank"]> {
  const found = await until("a tank", () => page.evaluate(() => tickhall.room?.mine("Tank")));
  return found as unknown as Tanks["entities"]["Tank"];
}

const tileAt = (page: Page, cell: Vec) => page.evaluate((at) => tickhall.stage.scene.grid?.at(at), cell);

test("tanks: a wall breaks for those who see it, and bots play a round to its end", async (t) => {
  const server = await Server.start(t, "[games.tanks]\ngoal = 1\nshellDamage = 100\nreload = 15\n");
  const ada = await openPage(t, server.play);
  await logIn(ada, "Ada");
  await choose(ada, "tanks", { room: "Front" });
  const start = (await ownTank(ada)).motion.pos;
  const eve = await server.client(MARKUP).joinOrCreate<Tanks>("tanks", { name: "Front" });
  await shows(ada, ".board li", MARKUP);

  // This brick is in plain view from each of the red spawn points.
  const brick = { x: 9, y: 15 };
  const target = await onScreen(ada, { x: 9, y: 15.5 });
  await ada.mouse.move(target.x, target.y);
  await ada.mouse.down();
  await until("the brick to break", async () => (await tileAt(ada, brick)) === RUBBLE);
  await ada.mouse.up();
  assert.equal(eve.grid?.at(brick), BRICK);
  assert.equal(eve.all("Tank").length, 1);

  await ada.keyboard.down("a");
  await until("the tank to reach the steel behind it", async () => (await ownTank(ada)).motion.pos.x < 1.75);
  await ada.keyboard.up("a");
  assert.ok(Math.abs((await ownTank(ada)).motion.pos.y - start.y) < 0.1);

  await press(ada, "Add bots");
  await shot(ada, "tanks");
  await shows(ada, ".result h2", /^(Red|Blue) wins|^A draw/);
  await shot(ada, "tanks-over");
  await press(ada, "Play again");
  await eve.rematch();
  await until("the wall to be whole again", async () => (await tileAt(ada, brick)) === BRICK);
});

test("tanks: the queue makes two teams of four, and keeps a party on one", async (t) => {
  const server = await Server.start(t);
  const ada = await openPage(t, server.play);
  await logIn(ada, "Ada");
  await press(ada, "Start a party");
  const friend = server.client("Friend");
  await friend.joinParty((await ada.locator(".party code").textContent()) ?? "");
  await shows(ada, ".party li", "Friend");
  const others = Array.from({ length: 6 }, (_, i) => server.client(`Other ${i}`).queue<Tanks>("4v4"));
  const [room] = await Promise.all([friend.awaitMatch<Tanks>(), ...others, press(ada, "Queue for 4v4")]);
  await until("all eight to be on the board", () => room.all("Score").length === 8);
  await shows(ada, ".board li", "Friend");
  const team = room.mine("Tank")?.team;
  const side = room.all("Score").filter((score) => score.team === team);
  assert.equal(side.length, 4);
  assert.ok(side.some(({ name }) => name === "Ada"));
  assert.equal(room.all("Tank").length, 4);
});
