import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { join } from "node:path";
import { type TestContext, test } from "node:test";
import { promisify } from "node:util";
import type { Page } from "playwright-core";
import WebSocket from "ws";
import { Client, type Motion } from "../src/client/index.js";
import { Op } from "../src/client/link.js";
import { openPage, shot, shows } from "./support/browser.js";
import { proxy } from "./support/proxy.js";
import { command, defer, tempFolder, until } from "./support/server.js";

interface Label {
  text: string;
  x: number;
  y: number;
}

/** Builds the game in a folder of the checkout, serves it, and returns its page's address. */
async function serve(t: TestContext, source: string): Promise<URL> {
  const folder = tempFolder(t);
  const program = join(folder, "game.exe");
  await promisify(execFile)("go", ["build", "-o", program, source], { cwd: "../.." });
  const args = ["serve", "--addr", "127.0.0.1:0", "--admin-addr", "off", "--data", join(folder, "data")];
  return (await command(t, args, 1, program)).links[0] as URL;
}

/** The texts that the page draws in its next frame. These pages show nothing of themselves but their canvas. */
function labels(page: Page): Promise<Label[]> {
  return page.evaluate(async () => {
    const pen = document.querySelector("canvas")?.getContext("2d") as CanvasRenderingContext2D;
    const drawn: Label[] = [];
    await new Promise(requestAnimationFrame);
    pen.fillText = (text, x, y) => {
      drawn.push({ text, x, y });
      CanvasRenderingContext2D.prototype.fillText.call(pen, text, x, y);
    };
    await new Promise(requestAnimationFrame);
    Reflect.deleteProperty(pen, "fillText");
    return drawn;
  });
}

function label(page: Page, pattern: RegExp, where: (label: Label) => boolean = () => true): Promise<Label> {
  return until(`a label ${pattern}`, async () => (await labels(page)).find((l) => pattern.test(l.text) && where(l)));
}

/** Reloads a page, and waits for the exact values that only a client which runs the game's module is sent. */
async function reloadUntilPredicting(page: Page): Promise<void> {
  let exact = false;
  page.on("websocket", (socket) => socket.on("framereceived", ({ payload }) => (exact ||= payload[1] === Op.exact)));
  await page.reload();
  await until("the page to predict", () => exact);
}

/** Does what a browser does to a tab in the background. Under automation, every tab is in front. */
function hide(page: Page): Promise<void> {
  return page.evaluate(() => {
    Object.assign(window, { requestAnimationFrame: () => 0 });
    Object.defineProperty(document, "hidden", { value: true });
    document.dispatchEvent(new Event("visibilitychange", { bubbles: true }));
  });
}

test("the page of a new game draws one runner through three reloads, and stops it when hidden or cut off", async (t) => {
  const address = await serve(t, "./cmd/cli/internal/scaffold/coins");
  const client = new Client(new URL("ws", address), { name: "Watcher", WebSocket });
  defer(t, () => client.close());
  const room = await client.joinOrCreate<{
    entities: { Runner: { motion: Motion } };
    commands: object;
    events: object;
  }>("coins");
  const front = await proxy(t, address, "/");
  const page = await openPage(t, front.url);
  await reloadUntilPredicting(page);
  const runner = /^Guest \d+: \d+$/;
  const { x } = await label(page, runner);
  await shot(page, "coins");
  await page.keyboard.down(x < 400 ? "ArrowRight" : "ArrowLeft");
  await label(page, runner, (now) => Math.abs(now.x - x) > 100);

  for (let reloads = 0; reloads < 3; reloads++) {
    await page.reload();
    await label(page, runner);
  }
  assert.equal(room.all("Runner").length, 2, "the watcher's and the page's");

  const motion = () => (room.ownedBy("Runner", 2) ?? assert.fail("the page has no runner")).motion;
  // A runner that nothing stops always reaches the edge. On a loaded machine, one that is stopped late may too.
  for (const interrupt of [() => hide(page), front.cut]) {
    await until("the runner to stop short of the edge", async () => {
      front.mend();
      await page.reload();
      await label(page, runner);
      const way = motion().pos.x < 400 ? 1 : -1;
      await page.keyboard.down(way > 0 ? "ArrowRight" : "ArrowLeft");
      await until("the runner to set off", () => motion().vel.x * way > 0);
      await interrupt();
      await until("the runner to stop", () => motion().vel.x === 0);
      return motion().pos.x > 0 && motion().pos.x < 800;
    });
  }
});

test("two pages play the tutorial's game, and each sees the other only when near", async (t) => {
  const address = await serve(t, "./docs/tutorial");
  const red = await openPage(t, address);
  await shows(red, "p", "You play for Red.");
  const blue = await openPage(t, address);
  await shows(blue, "p", "You play for Blue.");
  for (const page of [red, blue]) {
    await label(page, /^You »»»$/);
    const texts = (await labels(page)).map(({ text }) => text);
    assert.deepEqual(texts, ["You »»»", "Red 0", "Blue 0"]);
  }
  await reloadUntilPredicting(red);
  await red.keyboard.press("Space");
  await label(red, /^You »»$/);
  // A new runner would have all its dashes.
  for (let reloads = 0; reloads < 3; reloads++) {
    await red.reload();
    await label(red, /^You/);
  }
  assert.deepEqual(
    (await labels(red)).map(({ text }) => text),
    ["You »»", "Red 0", "Blue 0"],
  );

  // Blue waits at the top edge. Red runs along it, and after each tag comes again.
  await blue.keyboard.down("ArrowUp");
  await label(blue, /^You/, ({ y }) => y < -184);
  await red.keyboard.down("ArrowUp");
  await red.keyboard.down("ArrowRight");
  assert.doesNotMatch((await label(blue, /^Guest/)).text, /»/);
  await shot(blue, "flags");
  await shows(red, "p", "was caught.");
});
