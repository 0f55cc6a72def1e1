import type { EntityOf, Motion, Room, Vec } from "../../client/index.js";
import { playerName } from "../hud.js";
import type { Action } from "../input.js";
import { circle, glow, minimap, nameplate } from "../paint.js";
import type { Frame, GameSkin, Outcome, Renderer, Stage, Standing } from "../renderer.js";
import * as art from "./tanks-art.js";
import { type Eye, RUBBLE, Terrain } from "./tanks-map.js";

interface Timer {
  at: number;
}

export interface Tanks {
  entities: {
    Round: { red: number; blue: number; ends: Timer };
    Score: { name: string; kills: number };
    Tank: {
      name: string;
      motion: Motion;
      aim: number;
      hp: number;
      boost: Timer;
      shield: Timer;
      reload: Timer;
      respawn: Timer;
      bag: number[];
    };
    Shell: { motion: Motion; bounces: number };
    Crate: { pos: Vec; item: number };
    Mine: { pos: Vec };
    Drone: { motion: Motion };
  };
  commands: { steer: { move: Vec; aim: number }; fire: { aim: number }; use: { slot: number } };
  events: { Blast: { pos: Vec }; Kill: { killer: number; victim: number } };
}

interface Options {
  goal: number;
  sight: number;
  hp: number;
  reload: number;
  blastRadius: number;
}

type Tank = EntityOf<Tanks, "Tank">;

const SLOTS = [0, 1, 2, 3];
const SLOT_PIXELS = 54;
/** While the trigger is held, shots are asked for this often. The server keeps one for a little longer. */
const TRIGGER_MS = 120;

export const tanks: GameSkin<Tanks> = {
  title: "Tanks",
  blurb: "Four against four in the fog. Bank shots, and break walls.",
  controls: {
    desktop: "WASD to drive · mouse to aim · click to fire · 1 to 4 to use an item · Enter to chat",
    touch: "Stick to drive · hold Fire, and slide it to aim · tap an item to use it",
  },
  cover: art.drawCover,
  result,
  create: (stage) => new TanksView(stage),
};

function standings(scores: EntityOf<Tanks, "Score">[]): Standing[] {
  return scores
    .sort((a, b) => b.kills - a.kills || a.player - b.player)
    .map(({ player, name, kills, team }) => ({ player, name, value: kills, colour: art.teamColour(team, 72) }));
}

function result(room: Room<Tanks>): Outcome {
  const { winner, red, blue } = room.status.result as { winner: number; red: number; blue: number };
  const headline = [`A draw at ${red} each`, `Red wins, ${red} to ${blue}`, `Blue wins, ${blue} to ${red}`][winner];
  return { headline: headline ?? "", standings: standings(room.all("Score")) };
}

class TanksView implements Renderer {
  private readonly options: Options;
  private readonly buttons: { fire: Action; first: Action; slots: Action[] } | undefined;
  /** What only the picture knows of each tank. */
  private readonly hulls = new WeakMap<Tank, { at: Vec; heading: number; travelled: number }>();
  private terrain: Terrain | undefined;
  private move: Vec = { x: 0, y: 0 };
  /** Unset until the player aims. */
  private aim: number | undefined;
  private triggeredAt = -Infinity;

  constructor(private readonly stage: Stage<Tanks>) {
    const { room, scene, input } = stage;
    this.options = room.info.options as unknown as Options;
    scene.onGrid((grid) => {
      this.terrain = new Terrain(grid);
    });
    scene.onCell((cell) => this.terrain?.repaint(cell));
    this.decorate();
    if (!stage.playing) return;
    input.joystick();
    this.buttons = {
      fire: input.action({ label: "Fire", keys: ["Space"], mouse: 0 }),
      first: input.action({ keys: ["KeyE"], mouse: 2 }),
      slots: SLOTS.map((slot) => input.action({ keys: [`Digit${slot + 1}`] })),
    };
  }

  control(): void {
    const { room, scene, input, camera } = this.stage;
    const me = scene.mine("Tank");
    if (!me || !this.buttons) return;
    const { fire, first, slots } = this.buttons;
    const { move, pointer } = input;
    const way = pointer ? { x: pointer.x - me.motion.pos.x, y: pointer.y - me.motion.pos.y } : (fire.drag ?? move);
    if (way.x !== 0 || way.y !== 0) this.aim = Math.atan2(way.y, way.x);
    const aim = this.aim ?? me.aim;
    const steer = { move, aim };
    if (Math.hypot(move.x - this.move.x, move.y - this.move.y) > 0.5) room.send("steer", steer);
    else room.sendThrottled("steer", steer);
    this.move = move;

    if (fire.pressed || (fire.held && performance.now() > this.triggeredAt + TRIGGER_MS)) {
      this.triggeredAt = performance.now();
      room.send("fire", { aim });
    }
    const taps = input.touch ? input.clicks.map(({ at }) => camera.toScreen(at)) : [];
    const slot = SLOTS.find((i) => {
      const { x, y } = this.slotAt(i);
      const tapped = taps.some((tap) => Math.max(Math.abs(tap.x - x), Math.abs(tap.y - y)) < SLOT_PIXELS / 2);
      return tapped || slots[i]?.pressed || (i === 0 && first.pressed);
    });
    if (slot !== undefined && me.bag[slot]) room.send("use", { slot });
  }

  draw({ time, dt }: Frame): void {
    const { ctx, camera, scene } = this.stage;
    const { terrain } = this;
    if (!terrain) return;
    const me = scene.mine("Tank");
    const all = scene.all("Tank").sort((a, b) => a.hp - b.hp);
    if (me) camera.follow(me.motion.pos, Math.min(camera.width, camera.height) < 520 ? 23 : 31, terrain.bounds);
    else camera.fit(terrain.bounds, 16);

    ctx.save();
    camera.apply(ctx);
    terrain.draw(ctx);
    if (me) terrain.drawFog(ctx, this.eyes(me.team));
    for (const { pos, team } of scene.all("Mine")) art.drawMine(ctx, pos, art.teamColour(team), time);
    for (const { pos, item, id } of scene.all("Crate")) if (item) art.drawCrate(ctx, pos, item, time + id);
    if (me?.hp && this.stage.playing) this.drawSights(terrain, me.motion.pos, this.aim ?? me.aim);
    for (const tank of all) this.drawTank(tank, tank === me && this.stage.playing, time, dt);
    for (const { motion, team } of scene.all("Shell")) art.drawShell(ctx, motion, team);
    for (const { motion, team } of scene.all("Drone")) {
      glow(ctx, motion.pos, 1, art.teamColour(team, 55, 0.5));
      art.drawDrone(ctx, motion.pos, art.teamColour(team), Math.atan2(motion.vel.y, motion.vel.x), time);
    }
    ctx.restore();

    const living = all.filter(({ hp }) => hp > 0);
    const colourOf = (tank: Tank, lightness: number) =>
      tank === me ? "#ffffff" : art.teamColour(tank.team, lightness);
    for (const tank of living) {
      const above = camera.toScreen({ x: tank.motion.pos.x, y: tank.motion.pos.y - 1.05 });
      nameplate(ctx, above, tank.name, tank.hp / this.options.hp, colourOf(tank, 80));
    }
    if (me) {
      const blips = living.map((tank) => ({ at: tank.motion.pos, colour: colourOf(tank, 62), size: 2.8 }));
      minimap(ctx, camera, terrain.bounds, blips, () => terrain.drawPlan(ctx));
    }
    this.drawHud(me);
  }

  private eyes(team: number): Eye[] {
    const { scene } = this.stage;
    return [...scene.all("Tank"), ...scene.all("Drone")]
      .filter((entity) => entity.team === team)
      .map(({ $type, motion }) => ({ at: motion.pos, reach: this.options.sight / ($type === "Tank" ? 1 : 2) }));
  }

  /** Dots the line of fire as far as the first wall. */
  private drawSights(terrain: Terrain, from: Vec, aim: number): void {
    const { ctx } = this.stage;
    const way = { x: Math.cos(aim), y: Math.sin(aim) };
    const length = terrain.cast(from, way, 8);
    for (let along = 1.4; along < length; along += 0.6) {
      circle(ctx, { x: from.x + way.x * along, y: from.y + way.y * along }, 0.05);
      ctx.fillStyle = `rgb(255 255 255 / ${0.6 - along / 15})`;
      ctx.fill();
    }
  }

  private drawTank(tank: Tank, own: boolean, time: number, dt: number): void {
    const { ctx, scene } = this.stage;
    const { pos: at, vel } = tank.motion;
    const hull = this.hulls.get(tank) ?? { at, heading: tank.team === art.RED ? 0 : Math.PI, travelled: 0 };
    const way = own ? this.move : vel;
    if (tank.hp > 0 && Math.hypot(way.x, way.y) > 0.2) {
      const turn = Math.atan2(way.y, way.x) - hull.heading;
      hull.heading += Math.atan2(Math.sin(turn), Math.cos(turn)) * (1 - Math.exp(-dt * 12));
    }
    hull.travelled += Math.hypot(at.x - hull.at.x, at.y - hull.at.y);
    this.hulls.set(tank, { ...hull, at: { ...at } });

    const tick = scene.tickOf(tank);
    const sinceShot = tick - (tank.reload.at - this.options.reload);
    const recoil = sinceShot >= 0 ? Math.max(1 - sinceShot / 14, 0) : 0;
    if (tank.boost.at > tick) art.drawExhaust(ctx, at, hull.heading, time);
    art.drawTank(ctx, {
      ...hull,
      at,
      team: tank.team,
      aim: (own ? this.aim : undefined) ?? tank.aim,
      recoil,
      wrecked: tank.hp === 0,
    });
    if (tank.hp === 0) glow(ctx, at, 0.8 + 0.12 * Math.sin(time * 19 + tank.id), "rgb(255 110 20 / 0.75)");
    else if (tank.shield.at > tick) art.drawShield(ctx, at, time);
  }

  /** On a touch screen the bag sits above the stick and the button. */
  private slotAt(slot: number): Vec {
    const { camera, input } = this.stage;
    const lift = input.touch && camera.width < 620 ? 258 : 42;
    return { x: camera.width / 2 + (slot - 1.5) * (SLOT_PIXELS + 6), y: camera.height - lift };
  }

  private drawHud(me: Tank | undefined): void {
    const { ctx, camera, scene, hud, input, room } = this.stage;
    const secondsTo = ({ at }: Timer, tick = scene.tick) => Math.max(Math.ceil((at - tick) / room.info.tickRate), 0);
    for (const { red, blue, ends } of scene.all("Round")) {
      const left = room.status.phase === "over" ? 0 : secondsTo(ends);
      const clock = `${Math.floor(left / 60)}:${String(left % 60).padStart(2, "0")}`;
      // A narrow screen has room for it only under the minimap.
      if (camera.width >= 760) art.drawScore(ctx, { x: camera.width / 2, y: 32 }, 1, red, blue, clock);
      else
        art.drawScore(
          ctx,
          { x: 80, y: Math.min(camera.width, camera.height) < 520 ? 140 : 172 },
          0.7,
          red,
          blue,
          clock,
        );
      hud.scoreboard(`First to ${this.options.goal}`, standings(scene.all("Score")));
    }
    for (const slot of me ? SLOTS : []) {
      art.drawSlot(ctx, this.slotAt(slot), SLOT_PIXELS, me?.bag[slot] ?? 0, input.touch ? "" : String(slot + 1));
    }
    if (me?.hp === 0 && room.status.phase === "playing")
      hud.banner("Destroyed", `Back in ${secondsTo(me.respawn, scene.tickOf(me))}`);
    else hud.banner("");
  }

  /** Turns what happens into sparks, flashes and lines in the feed. */
  private decorate(): void {
    const { scene, effects, camera, hud, room } = this.stage;
    const boom = (at: Vec, radius: number) => {
      effects.flash(at, radius * 1.8, "#ffb347", 0.4);
      effects.ring(at, radius, "#ffe2a8");
      effects.sparks(at, 26, radius * 1.3, "#ffb347", 0, Math.PI, 0.6);
      if (camera.sees(at)) camera.shake(6);
    };
    scene.onEvent("Blast", ({ pos }) => boom(pos, this.options.blastRadius));
    scene.onEvent("Kill", ({ killer, victim }) => {
      const named = (player: number) => {
        const score = scene.ownedBy("Score", player);
        return playerName(player, score?.name ?? "", art.teamColour(score?.team ?? 0, 72));
      };
      hud.feed(named(killer), " destroyed ", named(victim));
    });
    scene.onCell(({ x, y }, tile) => effects.sparks({ x: x + 0.5, y: y + 0.5 }, tile === RUBBLE ? 9 : 4, 1, "#d98a5f"));
    scene.onChange("Shell", ({ motion }, previous) => {
      if ("bounces" in previous) effects.sparks(motion.pos, 5, 0.8, "#dfe9ff");
    });
    scene.onRemove("Shell", ({ motion }, { destroyed }) => destroyed && effects.flash(motion.pos, 1, "#ffd28a", 0.2));
    scene.onChange("Tank", ({ motion: { pos }, hp, aim, bag, player }, previous) => {
      const change = hp - (previous.hp ?? hp);
      if (change < 0) effects.text(pos, `−${-change}`, "#ff8a99", 18);
      if (change < 0 && player === room.player) camera.shake(8);
      if (change < 0 && hp === 0) boom(pos, 2);
      if (change > 0 && previous.hp) effects.text(pos, `+${change}`, "#6ee7a0", 18);
      if (previous.reload) effects.flash({ x: pos.x + Math.cos(aim), y: pos.y + Math.sin(aim) }, 1, "#ffe2a8");
      if (previous.bag && bag.length > previous.bag.length) {
        effects.text(pos, art.ITEM_NAMES[bag[bag.length - 1] ?? 0] ?? "", "#ffe14d");
      }
    });
  }
}
