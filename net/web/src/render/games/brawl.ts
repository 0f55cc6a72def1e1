import type { EntityOf, Motion, Vec } from "../../client/index.js";
import { centred } from "../camera.js";
import { playerName } from "../hud.js";
import type { Action } from "../input.js";
import { circle, glow, grid, label, nameplate, playerColour } from "../paint.js";
import type { Frame, GameSkin, Renderer, Stage } from "../renderer.js";
import { drawFigure, Turning } from "./figure.js";

export interface Brawl {
  entities: {
    Fighter: {
      name: string;
      motion: Motion;
      facing: number;
      hp: number;
      attack: { at: number };
      walking: boolean;
      goal: Vec;
    };
    Score: { name: string; kills: number };
    Grave: { name: string; killer: string; pos: Vec; mourning: { at: number } };
  };
  commands: { walk: { to: Vec }; attack: { at: Vec }; respawn: Record<string, never> };
  events: { Strike: { by: number; target: number; from: Vec; to: Vec } };
}

interface Options {
  spawn: number;
  field: number;
  radius: number;
  hp: number;
  damage: number;
  attackTime: number;
}

type Fighter = EntityOf<Brawl, "Fighter">;

export const brawl: GameSkin<Brawl> = {
  title: "Brawl",
  blurb: "Walk, stand still, and strike from afar. What you see is what you hit.",
  controls: {
    desktop: "Left click to walk · right click or Space to strike, while standing · Enter to chat",
    touch: "Tap the ground to walk · tap a fighter to strike, while standing",
  },
  cover,
  create: (stage) => new BrawlView(stage),
};

/** How near to a fighter a finger must land, in pixels. */
const TAP_REACH = 30;

class BrawlView implements Renderer {
  private readonly options: Options;
  private readonly turning = new Turning();
  private readonly space: Action | undefined;

  constructor(private readonly stage: Stage<Brawl>) {
    const { room, scene, input, effects, hud } = stage;
    this.options = room.info.options as unknown as Options;
    scene.onEvent("Strike", (strike) => this.strike(strike));
    scene.onAdd("Grave", ({ player, name, killer, pos }, { spawned }) => {
      if (!spawned) return;
      effects.ring(pos, this.options.radius * 4, playerColour(player), 0.7);
      hud.feed(playerName(player, name), " fell to ", killer);
    });
    if (!stage.playing) return;
    this.space = input.action({ keys: ["Space"] });
    room.onRefusal(({ message }) => {
      const at = scene.mine("Fighter")?.motion.pos;
      if (at) effects.text(at, message, "#ffd23f", 14, 1.2);
    });
  }

  // The client adds the tick that the scene shows to each command, and the server judges a strike by it.
  control(): void {
    const { room, scene, input, effects } = this.stage;
    const clicks = [...input.clicks];
    if (this.space?.pressed && input.pointer) clicks.push({ at: input.pointer, button: 2 });
    const grave = scene.mine("Grave");
    if (grave) {
      if ((clicks.length > 0 || this.space?.pressed) && scene.tick >= grave.mourning.at) room.send("respawn");
      return;
    }
    for (const { at, button } of clicks) {
      const foe = input.touch ? this.foeAt(at) : undefined;
      if (button === 2 || foe) {
        room.send("attack", { at: foe?.motion.pos ?? at });
      } else if (button === 0) {
        room.send("walk", { to: at });
        effects.ring(at, this.options.radius, "#ffffff");
      }
    }
  }

  draw({ time, dt }: Frame): void {
    const { ctx, camera, scene, input, playing } = this.stage;
    const { field, spawn, radius, hp, attackTime } = this.options;
    const me = scene.mine("Fighter");
    const fighters = scene.all("Fighter").sort((a, b) => a.motion.pos.y - b.motion.pos.y);
    const graves = scene.all("Grave");
    const side = 2 * (field + radius);
    const focus = me?.motion.pos ?? scene.mine("Grave")?.pos;
    if (focus) camera.follow(focus, radius * 44, centred(side, side));
    else camera.fit(centred(side, side));

    ctx.save();
    camera.apply(ctx);
    drawRing(ctx, side, spawn, () => grid(ctx, camera, centred(side, side), 1, "rgb(200 170 255 / 0.07)"));
    for (const grave of graves) drawGrave(ctx, grave.pos, radius, grave.player);
    if (me && playing) this.drawIntent(me, input.pointer);
    for (const fighter of fighters) {
      const { pos, vel } = fighter.motion;
      const busy = Math.min(Math.max((fighter.attack.at - scene.tickOf(fighter)) / attackTime, 0), 1);
      const stride = vel.x !== 0 || vel.y !== 0 ? Math.sin(time * 8 + fighter.id) : 0;
      const facing = this.turning.ease(fighter, fighter.facing, dt);
      const reach = Math.min(busy * 2, 1);
      drawFigure(ctx, { at: pos, radius, facing, player: fighter.player, stride, reach, mine: fighter === me });
      if (busy === 0) continue;
      ctx.beginPath();
      ctx.arc(pos.x, pos.y, radius * 1.25, -Math.PI / 2, 2 * Math.PI * (busy - 0.25));
      ctx.strokeStyle = playerColour(fighter.player, 68);
      ctx.lineWidth = radius / 6;
      ctx.stroke();
    }
    ctx.restore();

    const above = ({ x, y }: Vec) => camera.toScreen({ x, y: y - radius * 1.5 });
    for (const { pos, name } of graves) label(ctx, name, above(pos), "#97a3cb", 11);
    for (const f of fighters) {
      nameplate(ctx, above(f.motion.pos), f.name, f.hp / hp, f === me ? "#ffffff" : playerColour(f.player, 78));
    }
    this.inform(fighters, me);
  }

  private foeAt(at: Vec): Fighter | undefined {
    const { scene, camera, room } = this.stage;
    const distance = ({ motion: { pos } }: Fighter) => Math.hypot(pos.x - at.x, pos.y - at.y);
    const reach = Math.max(this.options.radius, TAP_REACH / camera.zoom);
    return scene
      .all("Fighter")
      .filter((f) => f.player !== room.player && distance(f) <= reach)
      .sort((a, b) => distance(a) - distance(b))[0];
  }

  /** A dotted line to where the player is walking, or else to where a strike would go. */
  private drawIntent(me: Fighter, pointer: Vec | undefined): void {
    const { ctx } = this.stage;
    const { radius } = this.options;
    const to = me.walking ? me.goal : pointer;
    if (!to) return;
    ctx.save();
    ctx.strokeStyle = me.walking ? "rgb(255 255 255 / 0.5)" : playerColour(me.player, 65, 0.45);
    ctx.lineWidth = radius / 10;
    circle(ctx, to, radius / 3);
    ctx.stroke();
    ctx.setLineDash([radius / 4, radius / 3]);
    ctx.beginPath();
    ctx.moveTo(to.x, to.y);
    ctx.lineTo(me.motion.pos.x, me.motion.pos.y);
    ctx.stroke();
    ctx.restore();
  }

  private inform(fighters: Fighter[], me: Fighter | undefined): void {
    const { hud, room, scene, input, playing } = this.stage;
    // A match under the first rules version has no scores.
    const scores = room.info.version > 1 ? scene.all("Score") : undefined;
    const rows =
      scores?.map(({ player, name, kills }) => ({ player, name, value: kills })) ??
      fighters.map(({ player, name, hp }) => ({ player, name, value: hp }));
    hud.scoreboard(
      scores ? "Kills" : "Health",
      rows.sort((a, b) => b.value - a.value || a.player - b.player),
    );
    const kills = scores?.find(({ player }) => player === room.player)?.kills;
    hud.stats({ ...(me && { Health: me.hp }), ...(kills !== undefined && { Kills: kills }) });
    const grave = scene.mine("Grave");
    const again = grave && playing && scene.tick >= grave.mourning.at;
    const detail = again ? `${input.touch ? "Tap" : "Click"} to play again` : `You fell to ${grave?.killer}`;
    hud.banner(grave ? "Game over" : "", grave ? detail : "");
  }

  private strike({ by, target, from, to }: Brawl["events"]["Strike"]): void {
    const { scene, effects, camera, room } = this.stage;
    const { radius, damage } = this.options;
    const player = scene.get("Fighter", by)?.player ?? 0;
    const way = { x: to.x - from.x, y: to.y - from.y };
    effects.add(from, 0.45, (ctx, age) => {
      ctx.scale(camera.zoom, camera.zoom);
      ctx.globalAlpha = 1 - age;
      drawBeam(ctx, { x: 0, y: 0 }, way, radius, player);
    });
    const victim = scene.get("Fighter", target);
    if (!victim) return;
    effects.flash(to, radius * 3, playerColour(player, 70), 0.3);
    effects.sparks(to, 12, radius * 3, "#fff3c9", Math.atan2(way.y, way.x), 1);
    effects.text(victim.motion.pos, `−${damage}`, "#ff8a99", 20);
    if (victim.player === room.player) camera.shake(8);
  }
}

/** A square floor around the origin, with a circle on it. */
function drawRing(ctx: CanvasRenderingContext2D, side: number, inner: number, drawTiles: () => void): void {
  const origin = { x: 0, y: 0 };
  ctx.beginPath();
  ctx.roundRect(-side / 2, -side / 2, side, side, side / 60);
  ctx.fillStyle = "#1b1730";
  ctx.fill();
  ctx.strokeStyle = "#6d54b8";
  ctx.lineWidth = side / 200;
  ctx.stroke();
  drawTiles();
  glow(ctx, origin, inner * 1.8, "rgb(130 90 230 / 0.22)");
  ctx.strokeStyle = "rgb(190 160 255 / 0.16)";
  ctx.lineWidth = inner / 70;
  for (const part of [1, 0.92]) {
    circle(ctx, origin, inner * part);
    ctx.stroke();
  }
  ctx.beginPath();
  for (let i = 0; i <= 8; i++) {
    ctx.lineTo(Math.cos(i * 0.75 * Math.PI) * inner * 0.92, Math.sin(i * 0.75 * Math.PI) * inner * 0.92);
  }
  ctx.stroke();
}

/** It begins at the hands of a fighter of this radius. */
function drawBeam(ctx: CanvasRenderingContext2D, from: Vec, to: Vec, radius: number, player: number): void {
  const skip = Math.min(radius / (Math.hypot(to.x - from.x, to.y - from.y) || 1), 1);
  ctx.beginPath();
  ctx.moveTo(from.x + (to.x - from.x) * skip, from.y + (to.y - from.y) * skip);
  ctx.lineTo(to.x, to.y);
  ctx.lineCap = "round";
  for (const [width, colour] of [
    [0.6, playerColour(player, 60, 0.25)],
    [0.26, playerColour(player, 62)],
    [0.1, "#ffffff"],
  ] as const) {
    ctx.strokeStyle = colour;
    ctx.lineWidth = radius * width;
    ctx.stroke();
  }
}

function drawGrave(ctx: CanvasRenderingContext2D, at: Vec, radius: number, player: number): void {
  ctx.save();
  ctx.translate(at.x, at.y);
  ctx.scale(radius, radius);
  ctx.beginPath();
  ctx.roundRect(-0.6, -0.8, 1.2, 1.5, [0.6, 0.6, 0.1, 0.1]);
  ctx.fillStyle = "#565b78";
  ctx.fill();
  ctx.fillStyle = playerColour(player, 60, 0.8);
  ctx.fillRect(-0.07, -0.45, 0.14, 0.85);
  ctx.fillRect(-0.28, -0.22, 0.56, 0.14);
  ctx.restore();
}

function cover(ctx: CanvasRenderingContext2D): void {
  ctx.translate(160, 70);
  drawRing(ctx, 340, 86, () => {});
  const [from, to] = [
    { x: -92, y: 24 },
    { x: 66, y: -14 },
  ];
  drawFigure(ctx, { at: from, radius: 22, facing: -0.24, player: 1, reach: 1 });
  drawFigure(ctx, { at: { x: 84, y: -18 }, radius: 22, facing: 2, player: 2, stride: 1 });
  drawGrave(ctx, { x: 18, y: 42 }, 15, 3);
  drawBeam(ctx, from, to, 24, 1);
  glow(ctx, to, 34, playerColour(1, 70));
}
