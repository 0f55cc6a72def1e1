import assert from "node:assert/strict";
import { test } from "node:test";
import type { Room, Scene } from "../src/client/index.js";
import type { Tanks } from "../src/render/games/tanks.js";
import { choose, logIn, openPage } from "./support/browser.js";
import { PATIENCE_MS, Server, until } from "./support/server.js";

/** What a stretch of driving showed. `late` is true if the machine stalled, so that a command missed its tick. */
interface Leg {
  worst: number;
  late: boolean;
  facts: Record<string, number>;
}

/** Runs in the page, and plays with its keys. From each red spawn point, the way west and north is open. */
function makeDriver(patience: number) {
  const room = tickhall.room as unknown as Room<Tanks>;
  const scene = tickhall.stage.scene as unknown as Scene<Tanks>;
  const me = scene.mine("Tank") as NonNullable<ReturnType<typeof scene.mine<"Tank">>>;
  const BOOST = 3;
  let leg: Leg = { worst: 0, late: false, facts: {} };
  room.updated.on(({ early }) => (leg.late ||= early < 0));

  const key = (type: string, code: string) => dispatchEvent(new KeyboardEvent(type, { code }));
  const tap = (code: string) => key("keydown", code) && key("keyup", code);
  const hold = (keys: string) => {
    for (const letter of "WASD") key(keys.includes(letter) ? "keydown" : "keyup", `Key${letter}`);
  };
  // The page has asked for its frame before this does, so it has drawn by the time that this resumes.
  const frame = async () => {
    await new Promise(requestAnimationFrame);
    leg.worst = Math.max(leg.worst, scene.prediction?.error ?? Infinity);
  };
  const drive = async (keys: string, done: (x: number, y: number) => unknown) => {
    hold(keys);
    for (const deadline = performance.now() + patience; !done(me.motion.pos.x, me.motion.pos.y); await frame()) {
      if (performance.now() > deadline) throw new Error(`stuck at ${JSON.stringify(me.motion.pos)} before ${done}`);
    }
  };
  const rest = async () => {
    hold("");
    await frame();
    const tick = scene.tickOf(me);
    await drive("", () => scene.tick > tick + 6);
  };
  const toWestWall = () => drive("A", (x) => x < 1.75);

  const legs = {
    async "the next frame"() {
      const [x, added] = [me.motion.pos.x, new Set<object>()];
      const offs = [scene.onAdd("Shell", (shell) => added.add(shell))];
      hold("D");
      tap("Space");
      await frame();
      const [shell] = scene.all("Shell");
      const facts = { moved: me.motion.pos.x - x, shells: scene.all("Shell").length, mostShells: 0, confirmed: 0 };
      let sent = 0;
      offs.push(
        room.onAdd("Shell", ({ id }) => {
          sent++;
          facts.confirmed += Number(scene.get("Shell", id) === shell);
        }),
      );
      await drive("A", () => {
        facts.mostShells = Math.max(facts.mostShells, scene.all("Shell").length);
        return sent > 0 && scene.all("Shell").length === 0;
      });
      await rest();
      for (const off of offs) off();
      return { ...facts, added: added.size };
    },
    // It leans into the west wall, then under the brick at (1 to 3, 9), and rounds that one's corner.
    async "walls and corners"() {
      await drive("S", (_, y) => y > 12);
      await toWestWall();
      await drive("WA", (_, y) => y < 10.75);
      await drive("WD", (_, y) => y < 9);
      await drive("W", (_, y) => y < 7);
      await rest();
      return { ...me.motion.pos };
    },
    // The pad at (3, 3) is restocked at once, and sooner or later with a boost.
    async "a boost"() {
      await drive("W", (_, y) => y < 1.75);
      await toWestWall();
      await drive("SD", (x) => x > 3.2);
      await rest();
      while (room.mine("Tank")?.bag.includes(BOOST) === false) {
        for (const slot of "4321") {
          tap(`Digit${slot}`);
          await frame();
        }
        await rest();
      }
      await drive("WA", (x, y) => x < 1.75 && y < 1.75);
      await rest();
      leg = { worst: 0, late: false, facts: {} };
      const speeds = new Set<number>();
      const note = () => speeds.add(Math.round(Math.hypot(me.motion.vel.x, me.motion.vel.y)));
      await drive("D", (x) => note() && x > 3);
      tap(`Digit${me.bag.indexOf(BOOST) + 1}`);
      await frame();
      await drive("D", () => note() && me.boost.at < scene.tickOf(me) - 10);
      await rest();
      return { slow: Number(speeds.has(5)), fast: Number(speeds.has(9)) };
    },
  };
  return async (name: keyof typeof legs): Promise<Leg> => {
    await rest();
    leg = { worst: 0, late: false, facts: {} };
    const facts = await legs[name]();
    return { ...leg, facts };
  };
}

test("tanks at 150 ± 30 ms: hull and shell answer on the next frame, and nothing is corrected", async (t) => {
  const server = await Server.start(t, "[games.tanks]\nrestock = 1\nboostTime = 45\nbounces = 0\nshellSpeed = 5\n");
  const page = await openPage(t, server.play);
  await logIn(page, "Ada");
  await page.evaluate(() => Object.assign(tickhall.client.lag, { roundTrip: 150, jitter: 30 }));
  await choose(page, "tanks", { room: "Range" });
  await page.waitForFunction(() => tickhall.stage.scene.prediction?.source === "module");
  assert.ok((await page.evaluate(() => tickhall.room.roundTrip)) > 120);
  // Without a graphics card, painting would take a busy machine longer than the link's jitter.
  await page.setViewportSize({ width: 320, height: 240 });
  await page.mouse.move(300, 120);
  const driver = await page.evaluateHandle(makeDriver, PATIENCE_MS);

  // A late command is corrected, as it must be, so a leg that one has spoilt is driven again.
  const drive = async (name: Parameters<ReturnType<typeof makeDriver>>[0]) => {
    let tries = 0;
    const { worst, facts } = await until(`"${name}" with no late command`, async () => {
      tries++;
      const leg = await driver.evaluate((run, which) => run(which), name);
      return leg.late && leg.worst > 0.1 ? undefined : leg;
    });
    t.diagnostic(`${name}: the worst correction is ${worst} on try ${tries}; ${JSON.stringify(facts)}`);
    assert.ok(worst <= 0.1, `${name}: a correction of ${worst}`);
    return facts;
  };
  const { moved = 0, ...shell } = await drive("the next frame");
  assert.ok(moved > 0, "the hull has not moved on the next frame");
  assert.deepEqual(shell, { shells: 1, mostShells: 1, confirmed: 1, added: 1 });
  const { x = 0 } = await drive("walls and corners");
  assert.ok(x > 4.6, "the tank is not past the corner");
  assert.deepEqual(await drive("a boost"), { slow: 1, fast: 1 });
});
