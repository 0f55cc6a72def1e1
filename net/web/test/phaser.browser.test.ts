import { execFileSync } from "node:child_process";
import { copyFileSync, existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import WebSocket from "ws";
import { Client } from "../src/client/index.js";
import type { Arena } from "../src/render/games/arena.js";
import { openPage } from "./support/browser.js";
import { example } from "./support/manual.js";
import { command, defer, tempFolder, until } from "./support/server.js";

declare const game: { scene: { scenes: { children?: { list: { x: number; y: number }[] } }[] } };

const PHASER = "test/phaser/node_modules/phaser/dist/phaser.min.js";

test("the manual's Phaser scene has a shape for each fighter, and steers its own", async (t) => {
  if (!existsSync(PHASER)) {
    execFileSync("npm", ["ci", "--no-audit", "--no-fund"], { cwd: "test/phaser", shell: process.platform === "win32" });
  }
  const site = tempFolder(t);
  copyFileSync(PHASER, join(site, "phaser.min.js"));
  writeFileSync(join(site, "index.html"), example("cocos.md", "html"));
  const flags = ["--addr", "127.0.0.1:0", "--admin-addr", "off", "--data", tempFolder(t), "--static", site];
  const address = (await command(t, ["serve", ...flags], 1)).links[0] as URL;
  const client = new Client(new URL("ws", address), { name: "Watcher", WebSocket });
  defer(t, () => client.close());
  const room = await client.joinOrCreate<Arena>("arena");

  const page = await openPage(t, address);
  const shapes = () => page.evaluate(() => game.scene.scenes[0]?.children?.list.map(({ x, y }) => ({ x, y })) ?? []);
  const ada = await until("the page's fighter", () => room.ownedBy("Fighter", 2));
  await until("two shapes", async () => (await shapes()).length === 2);
  const start = ada.motion.pos.x;
  const key = start < 1000 ? "ArrowRight" : "ArrowLeft";
  await page.keyboard.down(key);
  await until("the fighter to walk", () => ada.motion.vel.x !== 0 || ada.motion.pos.x !== start);
  await page.keyboard.up(key);
  await until("its shape to stand where it stopped", async () => {
    const { pos, vel } = ada.motion;
    return vel.x === 0 && (await shapes()).some(({ x, y }) => Math.hypot(x - pos.x, y - pos.y) < 0.5);
  });
  await room.leave();
  await until("the watcher's shape to go", async () => (await shapes()).length === 1);
});
