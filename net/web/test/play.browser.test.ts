import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import type { Page } from "playwright-core";
import type { EntityOf } from "../src/client/index.js";
import type { Arena } from "../src/render/games/arena.js";
import { choose, logIn, onScreen, openPage, press, shot, shows } from "./support/browser.js";
import { proxy } from "./support/proxy.js";
import { MARKUP, Server, tempFolder, until } from "./support/server.js";

type Fighter = EntityOf<Arena, "Fighter">;

/** The page's own fighter, as the server last told it. */
function fighter(page: Page): Promise<Fighter> {
  return until(
    "a fighter",
    async () => (await page.evaluate(() => tickhall.room?.mine("Fighter"))) as unknown as Fighter,
  );
}

const moving = (page: Page) => fighter(page).then(({ motion }) => motion.vel.x !== 0 || motion.vel.y !== 0);

/** Holds the key that leads towards the middle of the map, and returns it. */
async function setOff(page: Page, middle: number): Promise<string> {
  const key = (await fighter(page)).motion.pos.x > middle ? "a" : "d";
  await page.keyboard.down(key);
  await until("the fighter to set off", () => moving(page));
  return key;
}

async function stroll(page: Page, middle = 0): Promise<void> {
  await page.keyboard.up(await setOff(page, middle));
  await until("the fighter to stop", async () => !(await moving(page)));
}

const board = (page: Page) => page.locator(".board li").allTextContents();

test("two pages meet in a classic room and play it to its end, one through a reload and a cut link", async (t) => {
  const server = await Server.start(t);
  const front = await proxy(t, server.play, "/games/tickhall/");
  const ada = await openPage(t, server.play);
  const eve = await openPage(t, front.url);

  await logIn(ada, "\u200b");
  await shows(ada, ".problem", /blank/);
  await logIn(ada, "Ada");
  await logIn(eve, MARKUP);
  await shows(ada, ".online li", MARKUP);
  await choose(ada, "arena", { preset: "classic", room: MARKUP });
  await shows(eve, ".rooms li", MARKUP);
  await press(eve, "Join");
  await shows(ada, ".seats li", MARKUP);

  await eve.getByLabel("Chat").fill(MARKUP);
  await eve.keyboard.press("Enter");
  await ada.getByLabel("Chat").fill("你好 👋");
  await press(ada, "Send");
  for (const page of [ada, eve]) {
    await shows(page, ".lines p", `${MARKUP} ${MARKUP}`);
    await shows(page, ".lines p", "Ada 你好 👋");
  }
  assert.ok(await ada.getByRole("button", { name: "Start" }).isDisabled());
  await shot(ada, "waiting");
  await press(eve, "Ready");
  await press(ada, "Start");

  const start = await fighter(eve);
  await stroll(eve);
  const walked = await fighter(eve);
  assert.notEqual(walked.motion.pos.x, start.motion.pos.x);
  const drawnByAda = () => ada.evaluate((id) => tickhall.stage.scene.get("Fighter", id), walked.id) as Promise<unknown>;
  await until("the other page to draw the move", async () => {
    const { pos } = ((await drawnByAda()) as Fighter).motion;
    return Math.abs(pos.x - walked.motion.pos.x) < 0.2;
  });

  const aim = async () => {
    const { x, y } = await onScreen(ada, (await fighter(eve)).motion.pos);
    await ada.mouse.move(x, y);
  };
  await aim();
  await ada.mouse.down();
  await ada.mouse.up();
  await until("a hit", async () => (await fighter(eve)).hp < 100);
  await until("both pages to show the same health", async () => {
    const rows = [await board(ada), await board(eve)];
    return rows.every((row) => row.join() === rows[0]?.join() && /^1Ada100,2<img.*>\d\d$/.test(row.join()));
  });

  await eve.reload();
  assert.equal((await fighter(eve)).id, start.id);
  await press(eve, "Chat");
  await shows(eve, ".lines p", "你好");
  await eve.keyboard.press("Escape");
  front.cut();
  await eve.getByText("Reconnecting").waitFor();
  await ada.waitForFunction(() => tickhall.room.status.roster.some((seat) => !seat.connected));
  front.mend();
  await eve.getByText("Reconnecting").waitFor({ state: "hidden" });
  assert.equal((await fighter(eve)).id, start.id);
  await stroll(eve);

  await aim();
  await ada.mouse.down();
  for (const page of [ada, eve]) await shows(page, ".result h2", "Ada wins");
  await ada.mouse.up();
  assert.deepEqual(await eve.locator(".result li").allTextContents(), ["1Ada100 hp left", `2${MARKUP}out`]);
  assert.deepEqual(
    await ada.locator(".result li").allTextContents(),
    await eve.locator(".result li").allTextContents(),
  );
  for (const page of [ada, eve]) assert.equal(await page.evaluate(() => tickhall.room.checks.failed), 0);

  await press(ada, "Play again");
  await press(ada, `Kick ${MARKUP}`);
  await shows(eve, ".toasts p", "You were removed from the room");
  await shows(eve, ".rooms li", "1/8");
});

test("a lone visitor gets opponents, and the address, Back and a new tab all lead where they say", async (t) => {
  const server = await Server.start(t, "[games.arena.presets.classic]\nhp = 10\n");
  const front = await proxy(t, server.play, "/");
  let page = await openPage(t, front.url, "phone");
  const seatIs = (id: string, player: number) =>
    page.waitForFunction((want) => `${tickhall.room?.id} ${tickhall.room?.player}` === want, `${id} ${player}`);
  await logIn(page, "Ada");
  await shows(page, ".pitch", "kill the server");
  await choose(page, "arena", { preset: "classic" });
  await page.waitForFunction(() => tickhall.room.status.roster.length === 6);
  await shot(page, "waiting");
  await press(page, "Start");
  await page.waitForFunction(() => tickhall.stage);
  await shot(page, "classic");
  await shows(page, ".result h2", /wins|Nobody/);
  const places = await page.locator(".result .rank").allTextContents();
  assert.ok(new Set(places).size > 2, `the places are ${places}`);
  await shot(page, "classic-over");
  await page.goBack();

  const den = await server.client("Bob").create("arena", { name: "Den" });
  const duel = await server.client("Eve").create("arena", { name: "Duel", preset: "classic" });
  await shows(page, ".rooms li", "DuelArena · Classic");
  await choose(page, "arena", { room: "dEN", preset: "classic" });
  await seatIs(den.id, 2);
  await shows(page, ".toasts p", "Its mode is Free for all");
  await den.leave();
  await server.client("Cy").joinById(den.id);
  await press(page, "Players");
  await press(page, "Lock");
  await page.getByRole("button", { name: "Unlock" }).waitFor();
  await shot(page, "players");
  await press(page, "Kick Cy");
  await page.waitForFunction(() => tickhall.room.status.roster.length === 1);

  const [closed, link] = [page, page.url()];
  page = await closed.context().newPage();
  await closed.close();
  await page.goto(link);
  await press(page, "Enter");
  await seatIs(den.id, 2);

  await page.goto(new URL(`#room=${duel.id}&watch`, front.url).href);
  await seatIs(duel.id, 0);
  await page.reload();
  await seatIs(duel.id, 0);
  await page.getByLabel("Chat").fill("hello");
  await page.keyboard.press("Enter");
  await shows(page, ".lines p", "Ada (watching) hello");
  await page.goto(new URL(`#room=${duel.id}`, front.url).href);
  await seatIs(duel.id, 2);
  await page.getByRole("button", { name: "Ready" }).press("Enter");
  await shows(page, ":focus", "Not ready");

  const away = await proxy(t, server.play, "/");
  await (await server.client("Dee", {}, `ws://${away.url.host}/ws`).joinById(duel.id)).ready();
  away.cut();
  await shows(page, ".hint", /Waiting for .Dee. to come back/);
  await duel.kick(3);
  await duel.start();
  await fighter(page);
  front.cut();
  await page.getByText("Reconnecting").waitFor();
  await press(page, "Leave");
  await shows(page, ".rooms li", "Waiting for the server");
  front.mend();
  assert.ok(await page.locator(".rooms li", { hasText: "Duel" }).getByRole("button", { name: "Join" }).isDisabled());
});

test("a page whose timers are frozen keeps its seat, stays small, and sends no burst when it thaws", async (t) => {
  // The freeze outlasts both the silence that drops a link and the time for which a dropped seat is kept.
  const server = await Server.start(t, '[limits]\nping = "300ms"\nsilence = "3s"\nseat_kept = "1s"\n');
  const page = await openPage(t, server.play);
  await logIn(page, "Ada");
  await choose(page, "arena", { bots: true });
  const { id } = await fighter(page);
  const cdp = await page.context().newCDPSession(page);
  const sent: Buffer[] = [];
  await cdp.send("Network.enable");
  cdp.on("Network.webSocketFrameSent", ({ response }) => sent.push(Buffer.from(response.payloadData, "base64")));
  const commands = () => sent.filter((bytes) => bytes[1] === 2 || bytes[1] === 6).length;

  await page.keyboard.down("Space");
  await setOff(page, 1000);
  await until("some shots", () => commands() > 3);

  // As in a background tab: messages still come, but no frame or timer runs.
  await page.evaluate(() => {
    const real = { setTimeout, requestAnimationFrame };
    const held: (() => void)[] = [];
    const hold = (run: (time: number) => void) => -held.push(() => run(performance.now()));
    const thaw = () => {
      Object.assign(window, real);
      for (const run of held) run();
    };
    Object.assign(window, { setTimeout: hold, requestAnimationFrame: hold, thaw });
    document.dispatchEvent(new Event("visibilitychange"));
  });
  await until("the fighter to stop when its page is hidden", async () => !(await moving(page)));
  const frozenAt = await page.evaluate(() => tickhall.room.tick);
  const tick = () => page.evaluate(() => tickhall.room.tick);
  await until("six seconds of play", async () => (await tick()) > frozenAt + 360);
  const backlog = await page.evaluate(() => tickhall.room.tick - tickhall.stage.scene.tick);
  assert.ok(backlog <= 120, `the scene keeps ${backlog} ticks`);

  // And as on a phone: no script runs at all.
  await cdp.send("Debugger.enable");
  await cdp.send("Debugger.pause");
  await sleep(5000);
  sent.length = 0;
  await cdp.send("Debugger.disable");
  await page.evaluate("thaw()");
  const thawedAt = await tick();
  await page.waitForFunction((at) => tickhall.stage.scene.tick > at + 30, thawedAt);
  assert.ok(commands() <= 2, `${commands()} commands followed the thaw`);
  assert.equal((await fighter(page)).id, id);
  const stats = await (await server.admin("stats")).json();
  assert.deepEqual([stats.drops_total, stats.desyncs_total], [0, 0]);
});

test("a phone plays with bots by stick and button, and rides out a restart of the server", async (t) => {
  const server = await Server.start(t);
  const page = await openPage(t, server.play, "phone");
  await shot(page, "login");
  await logIn(page, "A name of thirty-two characters.");
  await shows(page, ".rooms li", "No rooms");
  await shot(page, "lobby");
  await choose(page, "arena", { bots: true });
  await page.waitForFunction(() => tickhall.stage.scene.all("Fighter").length === 16);

  const cdp = await page.context().newCDPSession(page);
  const thumb = async (label: string, id: number, dx: number, dy: number) => {
    const box = await page.getByLabel(label, { exact: true }).boundingBox();
    assert.ok(box, `there is no ${label} control`);
    return { id, x: box.x + box.width / 2 + dx, y: box.y + box.height / 2 + dy };
  };
  const way = (await fighter(page)).motion.pos.y > 1000 ? -1 : 1;
  const touchPoints = [await thumb("Move", 1, 0, 50 * way), await thumb("Fire", 2, -40, 0)];
  await cdp.send("Input.dispatchTouchEvent", { type: "touchStart", touchPoints });
  await until("the stick to move the fighter", async () => (await fighter(page)).motion.vel.y * way > 199);
  await page.waitForFunction(() => {
    const { room } = tickhall;
    const own = room.all("Bullet").filter(({ owner }) => owner === room.mine("Fighter")?.id);
    return own.some(({ motion }) => (motion as { vel: { x: number } }).vel.x < -599);
  });
  await shot(page, "match");
  await cdp.send("Input.dispatchTouchEvent", { type: "touchEnd", touchPoints: [] });
  await until("the fighter to stop", async () => !(await moving(page)));

  await press(page, "Debug");
  await shows(page, ".debug dd", /\d+ ms/);
  await page.getByLabel("Add lag").fill("300");
  await page.waitForFunction(() => tickhall.room.roundTrip > 150);
  await shot(page, "debug");
  await page.getByLabel("Add lag").fill("0");

  const { id } = await fighter(page);
  const back = await page.evaluateHandle(() => ({
    done: new Promise((resolve) => tickhall.room.onReconnect(() => resolve(true))),
  }));
  await server.restart();
  await back.evaluate(({ done }) => done);
  assert.equal((await fighter(page)).id, id);
  await stroll(page, 1000);
});

test("a game without a renderer is drawn and played from its schema", async (t) => {
  const server = await Server.start(t);
  const page = await openPage(t, new URL("?generic", server.play));
  await logIn(page, MARKUP);
  await choose(page, "arena", { room: "Alone" });
  await shows(page, ".schema p", MARKUP);
  await stroll(page, 1000);
  const shots = await page.evaluateHandle(() => {
    const seen: unknown[] = [];
    tickhall.room.onAdd("Bullet", (bullet) => seen.push(bullet));
    return seen;
  });
  await page.getByRole("button", { name: "fire" }).click();
  await until("a bullet", () => shots.evaluate((seen) => seen.length > 0));
  await shot(page, "generic");
});

test("with 200 ms of round trip, a key moves the player's fighter on the next frame", async (t) => {
  const server = await Server.start(t);
  const page = await openPage(t, server.play);
  await logIn(page, "Ada");
  await page.waitForFunction(() => tickhall.client?.welcome);
  await page.evaluate(() => Object.assign(tickhall.client.lag, { roundTrip: 200, jitter: 50 }));
  await choose(page, "arena", { room: "Alone" });
  await page.waitForFunction(() => tickhall.room.checks.done > 0 && tickhall.stage.scene.prediction);
  const forward = await page.evaluate(async () => {
    const x = () => (tickhall.stage.scene.mine("Fighter") as unknown as Fighter).motion.pos.x;
    await new Promise(requestAnimationFrame);
    const [before, way] = [x(), x() > 1000 ? -1 : 1];
    dispatchEvent(new KeyboardEvent("keydown", { code: way < 0 ? "KeyA" : "KeyD" }));
    await new Promise(requestAnimationFrame);
    return (x() - before) * way;
  });
  assert.ok(forward > 0, `it moved by ${forward}`);
});

test("the manual's page runs as it is written, in place of the built-in ones", async (t) => {
  const folder = tempFolder(t);
  const html = /```html\n(.*?)```/s.exec(readFileSync("../../docs/clients.md", "utf8"))?.[1];
  writeFileSync(join(folder, "index.html"), html ?? "");
  const server = await Server.start(t, `static = ${JSON.stringify(folder)}\n`);
  const watcher = await server.client("Bob").create<Arena>("arena");
  const page = await openPage(t, server.play);
  const ada = await until("the page to join", () => watcher.all("Fighter").find(({ name }) => name === "Ada"));
  const way = ada.motion.pos.x > 1000 ? -1 : 1;
  await until("the fighter to set off", async () => {
    await page.keyboard.down(way < 0 ? "a" : "d");
    return ada.motion.vel.x * way > 0;
  });
  await page.waitForFunction(() => {
    const canvas = document.querySelector("canvas") as HTMLCanvasElement;
    return canvas.getContext("2d")?.getImageData(0, 0, canvas.width, canvas.height).data.some(Boolean);
  });
});
