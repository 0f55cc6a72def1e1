import type { EntityOf, Motion, Vec } from "../../client/index.js";
import type { Bounds } from "../camera.js";
import type { Action } from "../input.js";
import { type Blip, label, minimap, nameplate, playerColour } from "../paint.js";
import type { Frame, GameSkin, Renderer, Stage } from "../renderer.js";
import { drawFigure, Turning } from "./figure.js";
import { drawCoin, drawCover, drawCrate, drawLevel, trace } from "./yard-art.js";
import { distance, type Level, parseLevel } from "./yard-level.js";

export interface Yard {
  entities: {
    Walker: {
      name: string;
      motion: Motion;
      facing: number;
      action: number;
      hp: number;
      load: number;
      purse: number;
      cooldown: { at: number };
      new: boolean;
    };
    Crate: { barrel: boolean; motion: Motion; angle: number; carried: boolean; thrower: number };
    Coin: { pos: Vec; taken: boolean };
  };
  commands: { steer: { move: Vec }; lift: Record<string, never>; throw: { aim: number } };
  events: { Hit: { target: number; by: number; damage: number } };
}

interface Options {
  radius: number;
  hp: number;
  crateSize: number;
  reach: number;
}

/** Values of a walker's `action`. */
const [MOVE, ATTACK, DEATH] = [1, 2, 3];

export const yard: GameSkin<Yard> = {
  title: "Yard",
  blurb: "Gather coins and throw crates, in a place that stays as you left it.",
  controls: {
    desktop: "WASD to walk · E to pick up or put down · click or Space to throw · Enter to chat",
    touch: "Stick to walk · Lift a crate · Throw it, sliding to aim",
  },
  persistent: true,
  cover: drawCover,
  create: (stage) => new YardView(stage),
};

class YardView implements Renderer {
  private readonly options: Options;
  private readonly turning = new Turning();
  private readonly buttons: { lift: Action; hurl: Action } | undefined;
  private level: Level | undefined;
  private loading = false;
  private move: Vec = { x: 0, y: 0 };
  private facing: number | undefined;
  /** The throw is held, and has been dragged this way. */
  private aiming: { drag: Vec | undefined } | undefined;

  constructor(private readonly stage: Stage<Yard>) {
    const { room, scene, input, effects, hud } = stage;
    this.options = room.info.options as unknown as Options;
    scene.onEvent("Hit", (hit) => this.hit(hit));
    scene.onChange("Coin", ({ pos, taken }) => effects.sparks(pos, taken ? 10 : 4, 1, "#ffd23f"));
    if (!stage.playing) return;
    let greeted = false;
    scene.onAdd("Walker", (walker) => {
      if (greeted || walker.player !== room.player) return;
      greeted = true;
      hud.feed(walker.new ? "Welcome to the yard, " : "Welcome back, ", walker.name);
    });
    room.onRefusal(({ message }) => {
      const at = scene.mine("Walker")?.motion.pos;
      if (at) effects.text(at, message, "#ffd23f", 14, 1.2);
    });
    input.joystick();
    const hurl = input.action({ label: "Throw", keys: ["Space"], mouse: 0 });
    this.buttons = { hurl, lift: input.action({ label: "Lift", keys: ["KeyE"], mouse: 2 }) };
  }

  control(): void {
    const { room, scene, input } = this.stage;
    const { buttons } = this;
    const here = scene.mine("Walker")?.motion.pos;
    const { move, pointer } = input;
    if (distance(move, this.move) > 0.5) room.send("steer", { move });
    else room.sendThrottled("steer", { move });
    this.move = move;
    if (move.x !== 0 || move.y !== 0) this.facing = Math.atan2(move.y, move.x);
    if (!buttons || !here) return;
    if (buttons.lift.pressed) room.send("lift");

    // A key or a click throws at once, and a thumb when it lets go.
    const { pressed, held, drag } = buttons.hurl;
    if (pressed || this.aiming) this.aiming = { drag: drag ?? this.aiming?.drag };
    if (!this.aiming || (input.touch && held)) return;
    const way = pointer ? { x: pointer.x - here.x, y: pointer.y - here.y } : this.aiming.drag;
    this.aiming = undefined;
    room.send("throw", { aim: way ? Math.atan2(way.y, way.x) : (this.facing ?? 0) });
  }

  draw({ time, dt }: Frame): void {
    const { ctx, camera, scene, hud } = this.stage;
    const { radius, crateSize, hp } = this.options;
    const { level } = this;
    if (!level) {
      this.load();
      return;
    }
    const me = scene.mine("Walker");
    const here = me?.motion.pos;
    const walkers = scene.all("Walker").sort((a, b) => a.hp - b.hp || Number(a === me) - Number(b === me));
    const crates = scene.all("Crate").filter(({ carried }) => !carried);
    const coins = scene.all("Coin").filter(({ taken }) => !taken);
    const bounds = { left: 0, top: 0, right: level.size.x, bottom: level.size.y };
    if (here) camera.follow(here, Math.min(camera.width, camera.height) < 520 ? 18 : 24, bounds);
    else camera.fit(bounds, 16);

    ctx.save();
    camera.apply(ctx);
    drawLevel(ctx, level, camera.visible(1), time);
    for (const { id, pos } of coins) if (camera.sees(pos, 1)) drawCoin(ctx, pos, time * 2.5 + id);
    for (const { motion, angle, barrel, thrower } of crates) {
      if (!camera.sees(motion.pos, 2 * crateSize)) continue;
      if (thrower) this.drawTrail(motion);
      drawCrate(ctx, motion.pos, crateSize, angle, barrel);
    }
    for (const walker of walkers) {
      const { player, action, id } = walker;
      const at = walker.motion.pos;
      const steered = walker === me && action <= MOVE && (this.move.x !== 0 || this.move.y !== 0);
      const facing = this.turning.ease(walker, steered ? (this.facing ?? 0) : walker.facing, dt);
      const load = scene.get("Crate", walker.load);
      const stride = steered || action === MOVE ? Math.sin(time * 16 + id) : 0;
      const reach = Number(load !== undefined || action === ATTACK);
      drawFigure(ctx, { at, radius, facing, player, stride, reach, down: action === DEATH, mine: walker === me });
      const held = { x: at.x + Math.cos(facing) * radius * 1.5, y: at.y + Math.sin(facing) * radius * 1.5 };
      if (load) drawCrate(ctx, held, crateSize * 0.8, facing, load.barrel);
    }
    ctx.restore();

    if (me && here && me.load === 0 && me.hp > 0) this.offerLift(here, crates);
    for (const walker of walkers) {
      const { x, y } = walker.motion.pos;
      const colour = walker === me ? "#ffffff" : playerColour(walker.player, 80);
      nameplate(ctx, camera.toScreen({ x, y: y - radius * 1.5 }), walker.name, walker.hp / hp, colour);
    }
    if (me) {
      this.drawMinimap(level, bounds, [
        ...crates.map(({ motion }) => ({ at: motion.pos, colour: "#b57e3c", size: 1.3 })),
        ...coins.map(({ pos }) => ({ at: pos, colour: "#ffd23f", size: 1 })),
        ...walkers.map((w) => ({ at: w.motion.pos, colour: w === me ? "#ffffff" : playerColour(w.player), size: 2.8 })),
      ]);
    }
    const wait = me ? (me.cooldown.at - scene.tickOf(me)) / this.stage.room.info.tickRate : 0;
    hud.stats(me ? { Health: me.hp, Purse: me.purse ?? 0, Throw: wait > 0 ? wait.toFixed(1) : "Ready" } : {});
    hud.banner(me?.action === DEATH ? "Knocked down" : "");
  }

  /** It tries again on a later frame if the link is down. */
  private load(): void {
    const { room } = this.stage;
    if (this.loading || !room.connected) return;
    this.loading = true;
    room.asset("yard.tmj").then(
      (bytes) => {
        this.level = parseLevel(bytes);
      },
      () =>
        setTimeout(() => {
          this.loading = false;
        }, 1000),
    );
  }

  private drawTrail({ pos, vel }: Motion): void {
    const { ctx } = this.stage;
    const tail = { x: pos.x - vel.x * 0.15, y: pos.y - vel.y * 0.15 };
    const fade = ctx.createLinearGradient(pos.x, pos.y, tail.x, tail.y);
    fade.addColorStop(0, "rgb(255 240 200 / 0.7)");
    fade.addColorStop(1, "rgb(255 240 200 / 0)");
    ctx.beginPath();
    ctx.moveTo(pos.x, pos.y);
    ctx.lineTo(tail.x, tail.y);
    ctx.strokeStyle = fade;
    ctx.lineWidth = this.options.crateSize * 0.8;
    ctx.stroke();
  }

  private offerLift(here: Vec, crates: EntityOf<Yard, "Crate">[]): void {
    const { ctx, camera, input, playing } = this.stage;
    const [nearest] = crates.map(({ motion }) => motion.pos).sort((a, b) => distance(a, here) - distance(b, here));
    if (!playing || !nearest || distance(nearest, here) > this.options.reach + this.options.crateSize / 2) return;
    label(ctx, input.touch ? "Lift" : "E", camera.toScreen(nearest), "#ffffff", 15);
  }

  private drawMinimap(level: Level, bounds: Bounds, blips: Blip[]): void {
    const { ctx, camera } = this.stage;
    minimap(ctx, camera, bounds, blips, () => {
      ctx.fillStyle = "rgb(190 200 230 / 0.45)";
      for (const wall of level.walls) {
        trace(ctx, wall);
        ctx.fill();
      }
    });
  }

  private hit({ target, damage }: Yard["events"]["Hit"]): void {
    const { scene, effects, camera, room } = this.stage;
    const walker = scene.get("Walker", target);
    if (!walker) return;
    effects.sparks(walker.motion.pos, 14, 1.6, "#fff3c9");
    effects.text(walker.motion.pos, `−${damage}`, "#ff8a99", 20);
    if (walker.player === room.player) camera.shake(9);
  }
}
