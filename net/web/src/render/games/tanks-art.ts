// How the things in tanks look. Unless it says otherwise, each function draws in world units.
import type { Motion, Vec } from "../../client/index.js";
import { circle, glow, label } from "../paint.js";
import { BRICK, CRACKED, paintCells, RUBBLE, STEEL, WATER } from "./tanks-map.js";

export const [RED, BLUE] = [1, 2];
export const [MINE, DRONE, BOOST, REPAIR] = [1, 2, 3, 4];
export const ITEM_NAMES = ["", "Mine", "Drone", "Boost", "Repair"];
const ITEM_COLOURS = ["", "#ff9f5a", "#c9a7ff", "#ffe14d", "#6ee7a0"];

export function teamColour(team: number, lightness = 60, alpha = 1): string {
  return `hsl(${team === RED ? 2 : 208} 82% ${lightness}% / ${alpha})`;
}

type Context = CanvasRenderingContext2D;

function box(ctx: Context, colour: string, x: number, y: number, width: number, height: number, round = 0): void {
  ctx.beginPath();
  ctx.roundRect(x, y, width, height, round);
  ctx.fillStyle = colour;
  ctx.fill();
}

function disc(ctx: Context, colour: string, x: number, y: number, radius: number): void {
  circle(ctx, { x, y }, radius);
  ctx.fillStyle = colour;
  ctx.fill();
}

function placed(ctx: Context, at: Vec, angle: number, draw: () => void): void {
  ctx.save();
  ctx.translate(at.x, at.y);
  ctx.rotate(angle);
  draw();
  ctx.restore();
}

export interface TankPose {
  readonly at: Vec;
  readonly team: number;
  readonly heading: number;
  readonly aim: number;
  /** How far it has driven, which turns its tracks. */
  readonly travelled: number;
  /** 1 as it fires, falling to 0. */
  readonly recoil: number;
  readonly wrecked: boolean;
}

export function drawTank(ctx: Context, { at, team, heading, aim, travelled, recoil, wrecked }: TankPose): void {
  const paint = (lightness: number) => (wrecked ? `hsl(20 6% ${lightness * 0.42}%)` : teamColour(team, lightness));
  placed(ctx, { x: at.x + 0.1, y: at.y + 0.14 }, heading, () =>
    box(ctx, "rgb(0 0 0 / 0.35)", -0.66, -0.58, 1.32, 1.16, 0.2),
  );
  placed(ctx, at, heading, () => {
    for (const y of [-0.58, 0.3]) {
      box(ctx, "#1d2029", -0.66, y, 1.32, 0.28, 0.09);
      ctx.fillStyle = "#4a505f";
      for (let x = -0.6 + (travelled % 0.2); x < 0.56; x += 0.2) ctx.fillRect(x, y + 0.03, 0.07, 0.22);
    }
    box(ctx, paint(30), -0.58, -0.41, 1.16, 0.82, 0.14);
    box(ctx, paint(46), -0.53, -0.36, 1.06, 0.72, 0.11);
    for (const x of [-0.48, -0.39]) box(ctx, paint(28), x, -0.22, 0.05, 0.44);
    if (!wrecked) for (const y of [-0.3, 0.18]) box(ctx, "#fff1c2", 0.47, y, 0.08, 0.12, 0.03);
  });
  placed(ctx, at, wrecked ? heading + 0.7 : aim, () => {
    const back = recoil * 0.22;
    box(ctx, "#232733", 0.1 - back, -0.095, 0.82, 0.19, 0.03);
    box(ctx, paint(72), 0.1 - back, -0.055, 0.7, 0.11);
    box(ctx, "#232733", 0.78 - back, -0.125, 0.17, 0.25, 0.04);
    disc(ctx, paint(26), 0, 0, 0.35);
    disc(ctx, paint(62), 0, 0, 0.3);
    disc(ctx, paint(42), -0.07, 0, 0.12);
  });
}

export function drawShield(ctx: Context, at: Vec, time: number): void {
  disc(ctx, "rgb(190 235 255 / 0.16)", at.x, at.y, 1 + 0.04 * Math.sin(time * 12));
  ctx.strokeStyle = "rgb(210 240 255 / 0.8)";
  ctx.lineWidth = 0.05;
  ctx.stroke();
}

export function drawExhaust(ctx: Context, at: Vec, heading: number, time: number): void {
  placed(ctx, at, heading, () => {
    glow(ctx, { x: -0.9, y: 0 }, 0.9, "rgb(255 170 50 / 0.6)");
    const length = 0.75 + 0.2 * Math.sin(time * 47);
    for (const y of [-0.27, 0.09]) box(ctx, "#ffe9a3", -0.55 - length, y, length, 0.18, 0.09);
  });
}

export function drawShell(ctx: Context, { pos, vel }: Motion, team: number): void {
  placed(ctx, pos, Math.atan2(vel.y, vel.x), () => {
    box(ctx, teamColour(team, 65, 0.45), -0.7, -0.09, 0.7, 0.18, 0.09);
    glow(ctx, { x: 0, y: 0 }, 0.55, teamColour(team, 55, 0.8));
    box(ctx, "#fff8e1", -0.2, -0.11, 0.36, 0.22, 0.11);
  });
}

export function drawMine(ctx: Context, at: Vec, colour: string, time: number): void {
  placed(ctx, at, 0, () => {
    for (let i = 0; i < 4; i++) {
      box(ctx, "#20242e", -0.42, -0.06, 0.84, 0.12, 0.04);
      ctx.rotate(Math.PI / 4);
    }
    disc(ctx, "#20242e", 0, 0, 0.32);
    disc(ctx, "#565e70", 0, 0, 0.25);
    disc(ctx, Math.sin(time * 6) > 0.8 ? "#ffffff" : colour, 0, 0, 0.13);
  });
}

export function drawDrone(ctx: Context, at: Vec, colour: string, heading: number, time: number): void {
  placed(ctx, at, heading + Math.PI / 4, () => {
    for (let i = 0; i < 4; i++) {
      box(ctx, "#20242e", 0, -0.05, 0.36, 0.1);
      disc(ctx, "rgb(235 242 255 / 0.5)", 0.36, 0, 0.19);
      placed(ctx, { x: 0.36, y: 0 }, time * 40 + i, () => box(ctx, "#20242e", -0.18, -0.025, 0.36, 0.05));
      ctx.rotate(Math.PI / 2);
    }
    disc(ctx, "#20242e", 0, 0, 0.21);
    disc(ctx, colour, 0, 0, 0.16);
  });
}

/** Draws an item's sign, about one unit wide, around the origin. */
function drawItem(ctx: Context, item: number): void {
  const [origin, colour = ""] = [{ x: 0, y: 0 }, ITEM_COLOURS[item]];
  if (item === MINE) drawMine(ctx, origin, colour, 0);
  if (item === DRONE) drawDrone(ctx, origin, colour, 0, 0);
  if (item === REPAIR) {
    box(ctx, colour, -0.36, -0.12, 0.72, 0.24, 0.05);
    box(ctx, colour, -0.12, -0.36, 0.24, 0.72, 0.05);
  }
  if (item === BOOST) {
    ctx.fillStyle = colour;
    ctx.fill(new Path2D("M .14 -.44 L -.28 .08 L -.03 .08 L -.14 .44 L .28 -.1 L .03 -.1 Z"));
  }
}

export function drawCrate(ctx: Context, at: Vec, item: number, time: number): void {
  placed(ctx, { x: at.x, y: at.y - 0.08 + 0.06 * Math.sin(time * 3) }, 0, () => {
    glow(ctx, { x: 0, y: 0 }, 1.2, "rgb(255 230 150 / 0.3)");
    box(ctx, ITEM_COLOURS[item] ?? "", -0.48, -0.48, 0.96, 0.96, 0.18);
    box(ctx, "#39425a", -0.41, -0.41, 0.82, 0.82, 0.13);
    ctx.scale(0.8, 0.8);
    drawItem(ctx, item);
  });
}

/** A slot of the bag, in pixels. */
export function drawSlot(ctx: Context, at: Vec, side: number, item: number, key: string): void {
  placed(ctx, at, 0, () => {
    box(ctx, item ? "rgb(57 66 90 / 0.95)" : "rgb(10 14 30 / 0.6)", -side / 2, -side / 2, side, side, 10);
    ctx.strokeStyle = ITEM_COLOURS[item] || "rgb(140 165 255 / 0.25)";
    ctx.lineWidth = 2;
    ctx.stroke();
    label(ctx, key, { x: 10 - side / 2, y: 11 - side / 2 }, "#aab6dd", 11);
    label(ctx, ITEM_NAMES[item] ?? "", { x: 0, y: side / 2 - 9 }, "#eef3ff", 10);
    ctx.translate(0, -5);
    ctx.scale(side * 0.55, side * 0.55);
    drawItem(ctx, item);
  });
}

/** The teams' kills on either side of the clock, in pixels. */
export function drawScore(ctx: Context, at: Vec, scale: number, red: number, blue: number, clock: string): void {
  placed(ctx, at, 0, () => {
    ctx.scale(scale, scale);
    box(ctx, "rgb(10 14 30 / 0.88)", -98, -20, 196, 40, 12);
    box(ctx, teamColour(RED, 46), -94, -16, 56, 32, 9);
    box(ctx, teamColour(BLUE, 44), 38, -16, 56, 32, 9);
    label(ctx, String(red), { x: -66, y: 1 }, "#ffffff", 20);
    label(ctx, String(blue), { x: 66, y: 1 }, "#ffffff", 20);
    label(ctx, clock, { x: 0, y: 1 }, "#eef3ff", 17);
  });
}

export function drawCover(ctx: Context): void {
  const rows = ["###..B....~~", "#....B....~~", ".....,....~.", "....Bc......", "....BB..###.", "....BB..###."];
  const tiles: Record<string, number> = { "#": STEEL, B: BRICK, c: CRACKED, ",": RUBBLE, "~": WATER };
  ctx.scale(80 / 3, 80 / 3);
  paintCells(ctx, ({ x, y }) => tiles[rows[y]?.[x] ?? ""] ?? 0, { left: 0, top: 0, right: 12, bottom: 6 });
  const pose = { travelled: 0, recoil: 0, wrecked: false };
  drawTank(ctx, { ...pose, at: { x: 2.3, y: 3 }, team: RED, heading: -0.8, aim: -0.17 });
  drawTank(ctx, { ...pose, at: { x: 8.7, y: 1.9 }, team: BLUE, heading: 2, aim: 2.7 });
  drawShell(ctx, { pos: { x: 6.4, y: 2.3 }, vel: { x: 1, y: -0.17 } }, RED);
  drawDrone(ctx, { x: 7, y: 4 }, teamColour(BLUE), 0.3, 0);
}
