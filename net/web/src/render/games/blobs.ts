import type { EntityOf, Motion, Room, Vec } from "../../client/index.js";
import { type Bounds, centred } from "../camera.js";
import { clockTime } from "../dom.js";
import type { Action } from "../input.js";
import { circle, glow, grid, label, minimap, playerColour } from "../paint.js";
import type { Frame, GameSkin, Outcome, Renderer, Stage, Standing } from "../renderer.js";

interface Rank {
  player: number;
  name: string;
  score: number;
}

export interface Blobs {
  entities: {
    Blob: { name: string; motion: Motion; weight: number };
    Food: { pos: Vec; corners: number };
    Round: { ranks: Rank[]; end: { at: number } };
  };
  commands: { steer: { move: Vec } };
  events: { Swallowed: { by: string } };
}

interface Options {
  size: Vec;
  view: Vec;
  birthWeight: number;
  birthRadius: number;
  foodWeight: number;
  foodRadius: number;
}

type Blob = EntityOf<Blobs, "Blob">;

export const blobs: GameSkin<Blobs> = {
  title: "Blobs",
  blurb: "Eat, grow, and swallow anyone lighter than you.",
  controls: { desktop: "WASD or arrow keys to move, or hold the mouse button · Enter to chat", touch: "Stick to move" },
  presets: { "": "One pond", huge: "Huge: 1,000 seats" },
  cover,
  result: outcome,
  create: (stage) => new BlobsView(stage),
};

function standings(ranks: readonly Rank[]) {
  return ranks.map(({ player, name, score }) => ({ player, name, value: score.toLocaleString("en") }));
}

function outcome(room: Room<Blobs>): Outcome {
  const { ranks = [] } = (room.status.result ?? {}) as { ranks?: Rank[] };
  return { headline: ranks[0] ? `${ranks[0].name} is the heaviest` : "Nobody was there", standings: standings(ranks) };
}

class BlobsView implements Renderer {
  private readonly options: Options;
  private readonly bounds: Bounds;
  /** Radii as drawn, which swell to the true ones. */
  private readonly radii = new WeakMap<Blob, number>();
  private readonly chase: Action | undefined;
  private swallowed: { by: string; at: number } | undefined;
  private move: Vec = { x: 0, y: 0 };
  private time = 0;

  constructor(private readonly stage: Stage<Blobs>) {
    const { room, scene, input, effects, camera } = stage;
    const options = room.info.options as unknown as Options;
    this.options = options;
    this.bounds = centred(options.size.x, options.size.y);
    scene.onRemove("Food", ({ pos, corners }, { destroyed }) => {
      if (destroyed && camera.sees(pos)) effects.sparks(pos, 6, options.foodRadius * 3, foodColour(corners));
    });
    scene.onChange("Blob", (blob, { weight = blob.weight }) => {
      const { pos } = blob.motion;
      if (blob.weight - weight < options.birthWeight || !camera.sees(pos)) return;
      effects.ring(pos, this.radius(blob) * 1.8, playerColour(blob.player), 0.6);
      effects.text({ x: pos.x, y: pos.y - this.radius(blob) }, `+${blob.weight - weight}`, "#ffffff", 20);
    });
    scene.onEvent("Swallowed", ({ by }, tick) => {
      this.swallowed = { by, at: tick / stage.room.info.tickRate };
    });
    scene.onRestart(() => {
      this.swallowed = undefined;
    });
    if (!stage.playing) return;
    input.joystick();
    this.chase = input.action({ mouse: 0 });
  }

  control(): void {
    const { room, scene, input } = this.stage;
    const at = scene.mine("Blob")?.motion.pos;
    let { move, pointer } = input;
    if (at && pointer && this.chase?.held) {
      const far = Math.hypot(pointer.x - at.x, pointer.y - at.y);
      if (far > this.options.birthRadius / 2) move = { x: (pointer.x - at.x) / far, y: (pointer.y - at.y) / far };
    }
    if (Math.hypot(move.x - this.move.x, move.y - this.move.y) > 0.5) room.send("steer", { move });
    else room.sendThrottled("steer", { move });
    this.move = move;
  }

  draw({ time, dt }: Frame): void {
    const { ctx, camera, scene } = this.stage;
    const { bounds, options } = this;
    const me = scene.mine("Blob");
    const all = scene.all("Blob").sort((a, b) => a.weight - b.weight || Number(a === me) - Number(b === me));
    const shown = all.filter((blob) => camera.sees(blob.motion.pos, this.radius(blob) * 1.2 + 100));
    this.time = time;
    const whole = this.frame(me);

    ctx.save();
    camera.apply(ctx);
    ctx.beginPath();
    ctx.roundRect(bounds.left, bounds.top, options.size.x, options.size.y, 16);
    ctx.fillStyle = "#0a1c2e";
    ctx.fill();
    ctx.strokeStyle = "rgb(53 214 240 / 0.45)";
    ctx.lineWidth = 2 / camera.zoom;
    ctx.stroke();
    grid(ctx, camera, bounds, 80, "rgb(120 200 255 / 0.07)");
    for (const { id, pos, corners } of scene.all("Food")) {
      if (camera.sees(pos, options.foodRadius)) drawFood(ctx, pos, options.foodRadius, corners, id + time * 0.6);
    }
    for (const blob of shown) {
      const radius = this.radius(blob);
      const was = Math.min(this.radii.get(blob) ?? 0, radius);
      const swollen = dt === 0 ? radius : was + (radius - was) * (1 - Math.exp(-dt * 10));
      this.radii.set(blob, swollen);
      drawBlob(ctx, blob.motion, swollen, blob.player, time, blob === me);
    }
    ctx.restore();

    for (const blob of shown) {
      const { x, y } = blob.motion.pos;
      const danger = me && blob.weight !== me.weight ? (blob.weight > me.weight ? "#ffa3ae" : "#a7f3c3") : "#ffffff";
      const below = camera.toScreen({ x, y: y + this.radius(blob) });
      label(ctx, blob.name, { x: below.x, y: below.y + 13 }, danger);
    }
    if (!whole) {
      const blip = (b: Blob) => ({
        at: b.motion.pos,
        colour: b === me ? "#ffffff" : playerColour(b.player),
        size: 2.5,
      });
      minimap(ctx, camera, bounds, [...all.filter((b) => b !== me), ...(me ? [me] : [])].map(blip));
    }
    this.inform(me);
  }

  private radius({ weight }: Blob): number {
    return this.options.birthRadius * Math.sqrt(weight / this.options.birthWeight);
  }

  /** Places the camera, and tells whether it shows the whole map. */
  private frame(me: Blob | undefined): boolean {
    const { camera, scene } = this.stage;
    const { view, birthRadius } = this.options;
    camera.fit(this.bounds, 24);
    if (me ? view.x === 0 && camera.zoom * birthRadius >= 13 : view.x === 0 || scene.size > 2000) return true;
    // The server sends a spectator what is around the leader.
    const leader = scene.all("Round")[0]?.ranks[0]?.player;
    const followed = me ?? scene.all("Blob").find(({ player }) => player === leader);
    const span = birthRadius * 30 + (followed ? this.radius(followed) * 2 : 0);
    camera.follow(followed?.motion.pos ?? { x: camera.x, y: camera.y }, span, view.x > 0 ? undefined : this.bounds);
    // Beyond the view the screen would be empty.
    if (view.x > 0) camera.zoom = Math.max(camera.width / view.x, camera.height / view.y);
    return false;
  }

  private inform(me: Blob | undefined): void {
    const { hud, room, scene } = this.stage;
    const [round] = scene.all("Round");
    const ranks = round?.ranks ?? [];
    const rows: Standing[] = standings(ranks);
    if (me && ranks.length > 0 && !ranks.some(({ player }) => player === me.player)) {
      // Only a player who sees the whole map can count those ahead.
      const ahead = Math.max(scene.all("Blob").filter(({ weight }) => weight > me.weight).length, ranks.length);
      const rank = this.options.view.x === 0 ? ahead + 1 : `${ranks.length + 1}+`;
      rows.push({ player: me.player, name: me.name, value: me.weight.toLocaleString("en"), rank });
    }
    hud.scoreboard("Heaviest", rows);
    const left = clockTime(Math.ceil(((round?.end.at ?? 0) - scene.tick) / room.info.tickRate));
    hud.stats({ ...(me && { Weight: me.weight.toLocaleString("en") }), "Time left": left });
    const recent = this.swallowed && this.time - this.swallowed.at < 2 && room.status.phase === "playing";
    hud.banner(recent ? "Swallowed" : "", recent ? `by ${this.swallowed?.by}` : "");
  }
}

function foodColour(corners: number): string {
  return corners === 3 ? "#fbbf24" : corners === 4 ? "#4ade80" : "#f472b6";
}

function drawFood(ctx: CanvasRenderingContext2D, at: Vec, radius: number, corners: number, turn: number): void {
  ctx.beginPath();
  for (let i = 0; i < corners; i++) {
    const angle = turn + (2 * Math.PI * i) / corners;
    ctx.lineTo(at.x + Math.cos(angle) * radius, at.y + Math.sin(angle) * radius);
  }
  ctx.closePath();
  ctx.fillStyle = ctx.strokeStyle = foodColour(corners);
  ctx.fill();
  ctx.globalAlpha = 0.2;
  ctx.lineJoin = "round";
  ctx.lineWidth = radius;
  ctx.stroke();
  ctx.globalAlpha = 1;
}

function drawBlob(
  ctx: CanvasRenderingContext2D,
  { pos, vel }: Motion,
  radius: number,
  player: number,
  time: number,
  mine = false,
): void {
  ctx.save();
  ctx.translate(pos.x, pos.y);
  ctx.scale(radius, radius);
  if (mine) glow(ctx, { x: 0, y: 0 }, 2.4, playerColour(player, 70, 0.8));
  ctx.beginPath();
  for (let i = 0; i < 72; i++) {
    const angle = (i * Math.PI) / 36;
    const reach = 0.97 + 0.02 * Math.sin(5 * angle + time * 3 + player) + 0.015 * Math.sin(3 * angle - time * 4);
    ctx.lineTo(Math.cos(angle) * reach, Math.sin(angle) * reach);
  }
  ctx.closePath();
  const jelly = ctx.createRadialGradient(-0.3, -0.4, 0.05, 0, 0, 1);
  jelly.addColorStop(0, playerColour(player, 76));
  jelly.addColorStop(1, playerColour(player, 48, 0.92));
  ctx.fillStyle = jelly;
  ctx.fill();
  ctx.strokeStyle = mine ? "#ffffff" : playerColour(player, 78);
  ctx.lineWidth = mine ? 0.12 : 0.06;
  ctx.stroke();

  const speed = Math.hypot(vel.x, vel.y) || 1;
  const disc = (side: number, lean: number, size: number, colour: string) => {
    circle(ctx, { x: side * 0.3 + (vel.x / speed) * lean, y: -0.12 + (vel.y / speed) * lean }, size);
    ctx.fillStyle = colour;
    ctx.fill();
  };
  for (const side of [-1, 1]) {
    disc(side, 0.2, 0.23, "#ffffff");
    disc(side, 0.3, 0.12, "#0b1224");
  }
  ctx.restore();
}

function cover(ctx: CanvasRenderingContext2D): void {
  ctx.fillStyle = "#0a1c2e";
  ctx.fillRect(0, 0, 320, 140);
  for (let i = 1; i <= 22; i++) {
    drawFood(ctx, { x: 8 + ((i * 131) % 304), y: 8 + ((i * 53 + i * i * 7) % 124) }, 4, [3, 4, 6][i % 3] as number, i);
  }
  drawBlob(ctx, { pos: { x: 108, y: 72 }, vel: { x: 1, y: 0 } }, 52, 2, 0);
  drawBlob(ctx, { pos: { x: 204, y: 84 }, vel: { x: -1, y: -0.2 } }, 22, 1, 1);
  drawBlob(ctx, { pos: { x: 270, y: 44 }, vel: { x: 1, y: -1 } }, 15, 4, 2);
}
