import assert from "node:assert/strict";
import { once } from "node:events";
import { type AddressInfo, connect, createServer } from "node:net";
import { type TestContext, test } from "node:test";
import type { Page } from "playwright-core";
import type { Motion, Vec } from "../src/client/index.js";
import type { Blobs } from "../src/render/games/blobs.js";
import type { Brawl } from "../src/render/games/brawl.js";
import type { Yard } from "../src/render/games/yard.js";
import { choose, logIn, onScreen, openPage, press, shot, shows } from "./support/browser.js";
import { defer, MARKUP, Server, until } from "./support/server.js";

type Entities = Blobs["entities"] & Brawl["entities"] & Yard["entities"];

/** The page's own entity, as the server last told it. */
async function mine<K extends keyof Entities>(page: Page, type: K) {
  const found = await until(`a ${type}`, () => page.evaluate((name) => tickhall.room?.mine(name), type as string));
  return found as unknown as Entities[K] & { id: number };
}

async function nearest(page: Page, type: "Food" | "Coin", to: Vec): Promise<Vec> {
  const places = await page.evaluate((name) => tickhall.room.all(name).map(({ pos }) => pos as Vec), type);
  const far = ({ x, y }: Vec) => Math.hypot(x - to.x, y - to.y);
  return places.reduce((a, b) => (far(b) < far(a) ? b : a));
}

async function enter(t: TestContext, url: URL, name: string, device?: "desktop" | "phone"): Promise<Page> {
  const page = await openPage(t, url, device);
  await logIn(page, name);
  return page;
}

/** Holds a finger right of the middle of a touch control until `done`. */
async function slideThumb(page: Page, selector: string, done: () => Promise<boolean>): Promise<void> {
  const box = await page.locator(selector).boundingBox();
  assert.ok(box);
  const session = await page.context().newCDPSession(page);
  const touchPoints = [{ x: box.x + box.width * 0.9, y: box.y + box.height / 2 }];
  await session.send("Input.dispatchTouchEvent", { type: "touchStart", touchPoints });
  await until(`the effect of ${selector}`, done);
  await session.send("Input.dispatchTouchEvent", { type: "touchEnd", touchPoints: [] });
}

/** A way to the server that holds all bytes back, in each direction. */
async function distant(t: TestContext, target: URL, delayMs: number): Promise<URL> {
  const relay = createServer({ noDelay: true }, (near) => {
    const far = connect({ host: target.hostname, port: Number(target.port), noDelay: true });
    for (const [from, to] of [
      [near, far],
      [far, near],
    ] as const) {
      from.on("data", (bytes) => setTimeout(() => to.write(bytes), delayMs));
      from.on("close", () => setTimeout(() => to.destroy(), delayMs));
      from.on("error", () => {});
    }
  });
  defer(t, () => relay.close());
  await once(relay.listen(0, "127.0.0.1"), "listening");
  return new URL(`http://127.0.0.1:${(relay.address() as AddressInfo).port}/`);
}

test("blobs: players meet by a room's name, and eat", async (t) => {
  const server = await Server.start(t);
  const ada = await enter(t, server.play, "Ada", "desktop");
  await shot(ada, "games-lobby");
  await choose(ada, "blobs", { room: "pond" });
  const eve = await enter(t, server.play, MARKUP, "phone");
  await choose(eve, "blobs", { room: "pond" });
  await shows(ada, ".board li", MARKUP);
  await slideThumb(eve, ".stick", async () => (await mine(eve, "Blob")).motion.vel.x > 0);

  const key = (await mine(ada, "Blob")).motion.pos.y > 0 ? "ArrowUp" : "ArrowDown";
  await ada.keyboard.down(key);
  await until("the blob to move", async () => (await mine(ada, "Blob")).motion.vel.y !== 0);
  await ada.keyboard.up(key);
  const { weight } = await mine(ada, "Blob");
  await ada.mouse.move(640, 360);
  await ada.mouse.down();
  await until("the blob to eat", async () => {
    const { motion, weight: now } = await mine(ada, "Blob");
    const { x, y } = await onScreen(ada, await nearest(ada, "Food", motion.pos));
    await ada.mouse.move(x, y);
    return now > weight;
  });
  await ada.mouse.up();
  await press(ada, "Add bots");
  await until("a full board", async () => (await ada.locator(".board li").count()) >= 8);
  await shot(ada, "blobs");
  await shot(eve, "blobs");
  await press(ada, "Leave");
  await until("the room to go on without its creator", () =>
    eve.evaluate(() => tickhall.room.all("Blob").every(({ name }) => name !== "Ada")),
  );
});

test("blobs: a huge map shows only what is near, and a round ends with a result", async (t) => {
  const server = await Server.start(t, "[games.blobs.presets.quick]\nround = 120\n");
  const ada = await enter(t, server.play, "Ada");
  await choose(ada, "blobs", { preset: "huge", room: "sea" });
  await shows(ada, ".board li", "Ada");
  const held = await ada.evaluate(() => tickhall.room.all("Food").length);
  assert.ok(held < 100, `the page holds ${held} of 10,000 pieces of food`);
  await shot(ada, "blobs-huge");
  const leader = await server.client("Bob").joinOrCreate<Blobs>("blobs", { name: "sea" });
  await press(ada, "Leave");
  await press(ada, "Watch");
  await until("the camera to find the leader", async () => {
    const camera = await ada.evaluate(() => [tickhall.stage?.camera.x, tickhall.stage?.camera.y]);
    const { x, y } = leader.mine("Blob")?.motion.pos ?? { x: NaN, y: NaN };
    return Math.hypot(Number(camera[0]) - x, Number(camera[1]) - y) < 5;
  });
  await press(ada, "Leave");
  await choose(ada, "blobs", { preset: "quick", room: "pool" });
  await shows(ada, ".result h2", "Ada is the heaviest");
});

test("brawl: at 150 ms round trip a shot just inside the trailing edge, as drawn, hits", async (t) => {
  const server = await Server.start(t, "[games.brawl]\nspawn = 0\nattackTime = 20\n");
  const ada = await enter(t, await distant(t, server.play, 75), "Ada");
  await choose(ada, "brawl", { room: "ours" });
  const target = await server.client("Target").joinOrCreate<Brawl>("brawl", { name: "ours" });
  await shows(ada, ".board li", "Target");
  const { x, y } = await onScreen(ada, { x: 0, y: 2.5 });
  await ada.mouse.click(x, y);
  await until("the walk to end", async () => {
    const { motion, walking } = await mine(ada, "Fighter");
    return !walking && motion.pos.y > 2.3;
  });

  // A stall of over 400 ms spoils a shot, so there may be several. Without compensation none would hit.
  let way = 1;
  const hp = () => target.mine("Fighter")?.hp;
  await until("a hit", async () => {
    way = (target.mine("Fighter")?.motion.pos.x ?? 0) > 0 ? -1 : 1;
    target.send("walk", { to: { x: 10 * way, y: 0 } });
    const before = (await mine(ada, "Fighter")).attack.at;
    await ada.waitForFunction((way) => {
      const { scene, camera } = tickhall.stage;
      const motions = scene.all("Fighter").map(({ motion }) => motion);
      const [{ pos: from }, { pos, vel }] = motions as [Motion, Motion];
      if (vel.x * way < 1.1 || pos.x * way < 0) return false;
      const range = Math.hypot(pos.x - from.x, pos.y - from.y);
      const angle = Math.atan2(pos.y - from.y, pos.x - from.x) - way * Math.asin(0.4 / range);
      const at = camera.toScreen({ x: from.x + Math.cos(angle) * range, y: from.y + Math.sin(angle) * range });
      // From within the page, or the target would be drawn elsewhere by the time of the click.
      const click = { clientX: at.x, clientY: at.y, button: 2 };
      return document.querySelector(".stage canvas")?.dispatchEvent(new MouseEvent("mousedown", click));
    }, way);
    await until("the attack to end", async () => {
      const { at } = (await mine(ada, "Fighter")).attack;
      return at > before && (await ada.evaluate(() => tickhall.stage.scene.tick)) > at;
    });
    return hp() === 75;
  });
  assert.ok((await ada.evaluate(() => tickhall.room.roundTrip)) >= 145);
});

test("brawl: taps walk and strike, and the dead see game over and play again", async (t) => {
  const server = await Server.start(t, "[games.brawl]\nspawn = 2\ndamage = 100\nmourning = 30\n");
  const ada = await enter(t, server.play, "Ada", "desktop");
  await choose(ada, "brawl", { room: "ours" });
  const eve = await enter(t, server.play, MARKUP, "phone");
  await choose(eve, "brawl", { room: "ours" });
  await shows(eve, ".board li", "Ada");
  const tap = (at: Vec) => onScreen(eve, at).then(({ x, y }) => eve.touchscreen.tap(x, y));

  await tap((await mine(ada, "Fighter")).motion.pos);
  await shows(ada, ".banner", "Game over");
  await shows(ada, ".board li", `1${MARKUP}1`);
  await shows(ada, ".banner", "Click to play again");
  await shot(ada, "brawl-over");
  await tap({ x: 0, y: 6 });
  await until("the walk", async () => (await mine(eve, "Fighter")).walking);
  await ada.mouse.click(640, 200);
  await shows(ada, ".figures", "100");
  await press(ada, "Add bots");
  await until("a grave", () => ada.evaluate(() => tickhall.stage.scene.all("Grave").length > 1));
  await shot(ada, "brawl");
  await shot(eve, "brawl");
});

test("yard: a player gathers a coin, throws a crate, chats, leaves, and comes back to their purse", async (t) => {
  const server = await Server.start(t, "[games.yard]\nreach = 10\n");
  const ada = await enter(t, server.play, "Ada", "desktop");
  await choose(ada, "yard", { room: "ours" });
  await shows(ada, ".feed p", "Welcome to the yard, Ada");

  // From each spawn point, the nearest coin lies along one axis.
  const start = (await mine(ada, "Walker")).motion.pos;
  const { x, y } = await nearest(ada, "Coin", start);
  const key = x < start.x ? "a" : x > start.x ? "d" : y < start.y ? "w" : "s";
  await ada.keyboard.down(key);
  await shows(ada, ".figures div", /^[1-9]Purse$/);
  await ada.keyboard.up(key);
  await ada.keyboard.press("e");
  await until("a crate to be lifted", async () => (await mine(ada, "Walker")).load);

  const eve = await enter(t, server.play, MARKUP, "phone");
  await choose(eve, "yard", { room: "ours" });
  await shows(eve, ".feed p", MARKUP);
  await ada.keyboard.press("Enter");
  await ada.keyboard.type("catch");
  await ada.keyboard.press("Enter");
  await shows(eve, ".lines p", "catch");
  assert.ok(!(await eve.evaluate(() => tickhall.room.all("Walker").find(({ name }) => name === "Ada")?.purse)));
  await shot(ada, "yard-carrying");
  let turn = 0;
  await until("a throw that no wall is in the way of", async () => {
    turn += 2;
    await ada.mouse.click(640 + 150 * Math.cos(turn), 360 + 150 * Math.sin(turn));
    return (await mine(ada, "Walker")).cooldown.at > 0;
  });
  await slideThumb(eve, ".stick", async () => (await mine(eve, "Walker")).action === 1);

  const before = await mine(ada, "Walker");
  await press(ada, "Leave");
  await choose(ada, "yard", { room: "ours" });
  await shows(ada, ".feed p", "Welcome back, Ada");
  const after = await mine(ada, "Walker");
  assert.ok(after.purse >= before.purse && after.id !== before.id);
  await press(eve, "Players");
  await press(eve, "Add bots");
  await press(eve, "Hide");
  await until("a bot to throw", () =>
    ada.evaluate(() => tickhall.stage.scene.all("Walker").some(({ hp }) => hp !== 100)),
  );
  await shot(ada, "yard");
  await shot(eve, "yard");

  await eve.setViewportSize({ width: 320, height: 568 });
  await press(eve, "Help");
  await shows(eve, ".controls", "Lift a crate");
  await shot(eve, "yard");
  const overlaps = await eve.evaluate(() => {
    const parts = [...document.querySelectorAll(".stick, .pad, .figures, .controls, .board, nav button")];
    const meet = (a: DOMRect, b: DOMRect) =>
      a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
    return parts.flatMap((a, i) =>
      parts
        .slice(0, i)
        .filter((b) => meet(a.getBoundingClientRect(), b.getBoundingClientRect()))
        .map((b) => `${a.className} on ${b.className}`),
    );
  });
  assert.deepEqual(overlaps, []);
});
