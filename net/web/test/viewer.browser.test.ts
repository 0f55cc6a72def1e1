import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { copyFileSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { type TestContext, test } from "node:test";
import { promisify } from "node:util";
import type { Page } from "playwright-core";
import type { Arena } from "../src/render/games/arena.js";
import { openPage, press, shot, shows } from "./support/browser.js";
import { natsServer } from "./support/nats.js";
import { proxy } from "./support/proxy.js";
import { command, MARKUP, Server, tempFolder, until } from "./support/server.js";

const QUICK_ROUND = "[games.arena.presets.classic]\nhp = 20\n";

async function close(server: Server, room: string): Promise<void> {
  await server.admin(`rooms/${room}/close`, {});
  await until("the log to be finished", async () => (await (await server.admin("logs")).text()).includes(room));
}

/** Has Eve shoot Ada in a classic room, and closes it. */
async function duel(server: Server) {
  const eve = await server.client(MARKUP).create<Arena>("arena", { preset: "classic", name: "Grudge match" });
  const ada = await server.client("Ada").joinById<Arena>(eve.id);
  await ada.ready();
  await eve.start();
  await until("the fighters", () => eve.all("Fighter").length === 2);
  const [began, fighter] = [eve.tick, eve.ownedBy("Fighter", ada.player)?.id ?? 0];
  const hit = new Promise<[number, number]>((resolve) =>
    eve.onEvent("Hit", ({ damage }, tick) => resolve([tick, damage])),
  );
  const death = new Promise<number>((resolve) => eve.onEvent("Death", (_, tick) => resolve(tick)));
  await until("the round's end", () => {
    const [from, to] = [eve.mine("Fighter")?.motion.pos, ada.mine("Fighter")?.motion.pos];
    if (from && to) eve.send("fire", { aim: Math.atan2(to.y - from.y, to.x - from.x) });
    return eve.status.phase === "over";
  });
  await close(server, eve.id);
  return { room: eve.id, began, fighter, hit: await hit, death: await death, victim: ada.player };
}

const health = (page: Page) => page.evaluate(() => tickhall.stage.scene.all("Fighter").map(({ hp }) => hp));

async function at(page: Page, tick: number): Promise<void> {
  await shows(page, ".moment h2", new RegExp(`^Tick ${tick}$`));
  await page.waitForFunction((wanted) => tickhall.stage.scene.tick === wanted, tick);
}

async function goTo(page: Page, tick: number): Promise<void> {
  await page.getByLabel("Go to tick").fill(`${tick}`);
  await page.keyboard.press("Enter");
  await at(page, tick);
}

/** Goes from the monitor to the shot that killed Ada, as she saw it, and opens that moment again by its address. */
async function investigate(t: TestContext, page: Page, match: Awaited<ReturnType<typeof duel>>): Promise<void> {
  await page.getByLabel("Find a match").fill("ada");
  await shows(page, ".matches .count", /^1–1 of 1$/);
  await shows(page, ".matches li", /Grudge match arena.*Ada, <img.*Result: .*winner/);
  await shot(page, "matches");
  await page.getByRole("link", { name: "Watch" }).click();

  await page.getByLabel("Type of mark").selectOption("Death");
  await page.getByLabel("Marks of").selectOption({ label: "Ada" });
  await page.getByLabel("Whose view").selectOption({ label: "Ada" });
  await page.getByRole("button", { name: `Death victim Ada by ${MARKUP}` }).click();
  await at(page, match.death);
  await shows(page, ".feed p", `${MARKUP} shot down Ada`);
  const cause = page
    .getByRole("list", { name: "Removed" })
    .getByRole("button", { name: `fire ${MARKUP}` })
    .first();
  const fired = Number(await cause.locator(".tick").textContent());
  await shot(page, "viewer-kill");
  await cause.click();
  await at(page, fired);
  await page.getByLabel("Entity").selectOption(`${match.fighter}`);
  await until("the address", () => page.url().includes(`#tick=${fired}&view=${match.victim}&entity=${match.fighter}`));
  assert.ok(fired <= match.death && fired > match.began);

  const again = await page.context().newPage();
  t.after(() => again.close());
  await again.goto(page.url());
  await at(again, fired);
  await again
    .getByRole("list", { name: "Commands", exact: true })
    .getByText(`fire ${MARKUP} {"aim":`)
    .first()
    .waitFor();
  await shows(again, ".board .me", "Ada");
  await shows(again, ".inspector tr", /^reload\.at\d+not sent/);
  await shows(again, ".timeline small", /^1 mark$/);
  await shot(again, "viewer-cause");
}

test("a player's match is found among 200, and the shot that killed her, behind a path prefix", async (t) => {
  const server = await Server.start(t, QUICK_ROUND);
  const match = await duel(server);
  const other = await server.client("Bob").create("brawl");
  await close(server, other.id);
  const log = (room: string) => join(server.folder, "data", "logs", `${room}.thlog`);
  for (let i = 0; i < 197; i++) copyFileSync(log(other.id), log(`copy${i}`));
  const whole = readFileSync(log(other.id));
  writeFileSync(log("half"), whole.subarray(0, whole.length - 20));
  await server.restart();

  const page = await openPage(t, (await proxy(t, server.monitor, "/admin/")).url, "desktop");
  await shows(page, ".matches .count", /^1–20 of 200$/);
  assert.equal(await page.locator(".matches li", { hasText: "Ada" }).count(), 0);
  await shot(page, "matches-all");
  await press(page, "Older");
  await shows(page, ".matches .count", /^21–40 of 200$/);
  await page.getByLabel("Damaged").check();
  await shows(page, ".matches .count", /^1–1 of 1$/);
  await shows(page, ".matches li", /Cut off after tick \d+/);
  await page.getByRole("link", { name: "Watch" }).click();
  await shows(page, ".notes", /Cut off after tick \d+/);
  await page.goBack();
  await page.getByLabel("Damaged").uncheck();
  await investigate(t, page, match);
});

test("a match that one node of a cluster played is found and watched on another, on a phone", async (t) => {
  // No client is sent from one node to the other, so the public address is never used.
  const config = `nats = "${await natsServer(t)}"\npublic_url = "ws://127.0.0.1:1/ws"\n${QUICK_ROUND}`;
  const match = await duel(await Server.start(t, config));
  const other = await Server.start(t, config);
  await investigate(t, await openPage(t, (await proxy(t, other.monitor, "/ops/node2/")).url, "phone"), match);
});

test("the viewer plays, steps, seeks, follows a field, and tells of a kill once", async (t) => {
  const server = await Server.start(t, QUICK_ROUND);
  const { room, began, fighter, hit, death } = await duel(server);
  const [hitTick, damage] = hit;
  const { links } = await command(t, ["replay", "view", join(server.folder, "data", "logs", `${room}.thlog`)], 1);
  const page = await openPage(t, links[0] as URL, "desktop");
  const toEnd = async () => {
    await shows(page, ".round-end h2", `${MARKUP} wins`);
    await at(page, Number(await page.getByLabel("Position").getAttribute("max")));
    await shows(page, "footer button", "Play");
  };
  await toEnd();
  await page.locator(".round-end").getByRole("button", { name: "Close" }).click();
  await page.locator(".round-end").waitFor({ state: "hidden" });

  await page.getByLabel("Position").fill(`${hitTick - 1}`);
  await at(page, hitTick - 1);
  assert.deepEqual(await health(page), [20, 20]);
  await press(page, "On one tick");
  await at(page, hitTick);
  assert.deepEqual(
    await health(page),
    [20, 20 - damage].filter((hp) => hp > 0),
  );
  await press(page, "Back one tick");
  await at(page, hitTick - 1);
  assert.deepEqual(await health(page), [20, 20]);

  await goTo(page, death - 1);
  const lines = () => page.locator(".feed p").count();
  for (const [key, tick, want] of [
    [".", death, 1],
    [",", death - 1, 0],
    [".", death, 1],
  ] as const) {
    await page.keyboard.press(key);
    await at(page, tick);
    assert.equal(await lines(), want);
  }
  await goTo(page, 0);
  assert.equal(await lines(), 0);

  await press(page, "Debug");
  await page.getByLabel("Whose view").selectOption({ label: "Ada" });
  await shows(page, ".notes", "Ada has not joined yet");
  assert.ok(await page.locator(".debug").isVisible());
  await press(page, "Debug");

  await goTo(page, began);
  const spot = await page.evaluate((id) => {
    const { motion } = tickhall.stage.scene.get("Fighter", id) as unknown as { motion: { pos: { x: 0; y: 0 } } };
    return tickhall.stage.camera.toScreen(motion.pos);
  }, fighter);
  await page.locator("canvas").dispatchEvent("click", { clientX: spot.x, clientY: spot.y });
  await press(page, "Next change of hp");
  await at(page, hitTick);

  await goTo(page, began);
  await page.getByLabel("Speed").focus();
  await page.getByLabel("Speed").selectOption("0.125");
  await until("the address", () => page.url().includes("speed=0.125"));
  await page.keyboard.press("?");
  await shows(page, "dialog", "Next mark");
  await page.reload();
  await at(page, began);
  await page.keyboard.press("Space");
  await page.waitForFunction((from) => tickhall.stage.scene.tick > from && tickhall.stage.scene.tick % 1 !== 0, began);
  await page.getByLabel("Speed").selectOption("16");
  await toEnd();
  assert.equal(await page.evaluate(() => tickhall.room.checks.failed), 0);
});

test("a game's own page draws its replay, and cannot reach the admin API", async (t) => {
  const folder = tempFolder(t);
  const [program, data] = [join(folder, "game.exe"), join(folder, "data")];
  await promisify(execFile)("go", ["build", "-o", program, "./docs/tutorial"], { cwd: "../.." });
  const args = ["serve", "--addr", "127.0.0.1:0", "--admin-addr", "127.0.0.1:0", "--data", data];
  const first = await command(t, args, 2, program);
  first.child.kill();
  await until("the server to stop", () => first.child.exitCode !== null);
  copyFileSync("../../docs/tutorial/report.thlog", join(data, "logs", "report.thlog"));
  const monitor = (await command(t, args, 2, program)).links[1] as URL;
  monitor.searchParams.set("token", readFileSync(join(data, "admin.token"), "utf8").trim());
  const { url } = await proxy(t, monitor, "/admin/");
  const page = await openPage(t, url, "desktop");
  await page.goto(new URL("replay/report/#tick=400&view=1", url).href);

  const frame = await until("the frame", async () => (await page.locator("iframe").elementHandle())?.contentFrame());
  const labels = () =>
    frame.evaluate(async () => {
      const pen = document.querySelector("canvas")?.getContext("2d") as CanvasRenderingContext2D;
      const drawn: string[] = [];
      await new Promise(requestAnimationFrame);
      pen.fillText = (text) => void drawn.push(text);
      await new Promise(requestAnimationFrame);
      Reflect.deleteProperty(pen, "fillText");
      return drawn;
    });
  await frame.getByText("You play for Red").waitFor();
  await until("three dashes", async () => (await labels()).includes("You »»»"));
  await page.getByLabel("Position").fill("411");
  await shows(page, ".moment h2", "Tick 411");
  await press(page, "On one tick");
  await until("two dashes", async () => (await labels()).includes("You »»"));
  await shot(page, "viewer-own-page");
  await press(page, "Back one tick");
  await until("three dashes again", async () => (await labels()).includes("You »»»"));
  assert.equal(await frame.evaluate(() => origin), "null");

  const address = frame.url();
  assert.equal((await fetch(address)).status, 200);
  for (const path of ["../x/", "../../ws", "../../"]) assert.ok(!(await fetch(new URL(path, address))).ok, path);
  await press(page, "Use the built-in view");
  await page.waitForFunction(() => tickhall.stage);
  await until("a wall", () =>
    page.evaluate(() => {
      const { ctx, camera } = tickhall.stage;
      const { x, y } = camera.toScreen({ x: 5, y: 25 });
      return ctx.getImageData(x, y, 1, 1).data.join() === "58,68,104,255";
    }),
  );
  await shot(page, "viewer-generic");
  await page.goto(url.href);
  await until("the key to lapse", async () => (await fetch(address)).status === 404);
});
