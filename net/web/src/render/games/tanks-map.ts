// The tanks' terrain: what its tiles block, how it looks, and the fog over it.
import type { Grid, Vec } from "../../client/index.js";
import type { Bounds } from "../camera.js";
import { h } from "../dom.js";

export const [STEEL, BRICK, CRACKED, RUBBLE, WATER, PAD, RED_BASE, BLUE_BASE] = [1, 2, 3, 4, 5, 6, 7, 8];

const isWall = (tile: number) => tile >= STEEL && tile <= CRACKED;

/** A number from 0 to 1 that is always the same for a cell, so that a repaint changes nothing else. */
function noise({ x, y }: Vec, salt: number): number {
  const wave = Math.sin(x * 127.1 + y * 311.7 + salt * 74.7) * 43758.5453;
  return wave - Math.floor(wave);
}

/** Paints the cells of a rectangle, in a context whose unit is a cell. */
export function paintCells(ctx: CanvasRenderingContext2D, at: (cell: Vec) => number, area: Bounds): void {
  for (const layer of [paintFloor, paintShadow, paintWall]) {
    for (let y = area.top; y < area.bottom; y++) {
      for (let x = area.left; x < area.right; x++) {
        ctx.save();
        ctx.translate(x, y);
        const fill = (colour: string, ...box: [number, number, number, number]) => {
          ctx.fillStyle = colour;
          ctx.fillRect(...box);
        };
        const near = (dx: number, dy: number) => at({ x: x + dx, y: y + dy });
        layer({ ctx, tile: at({ x, y }), fill, near, chance: (salt) => noise({ x, y }, salt) });
        ctx.restore();
      }
    }
  }
}

interface Brush {
  readonly ctx: CanvasRenderingContext2D;
  readonly tile: number;
  fill(colour: string, x: number, y: number, width: number, height: number): void;
  near(dx: number, dy: number): number;
  chance(salt: number): number;
}

function paintFloor({ ctx, tile, fill, near, chance }: Brush): void {
  if (tile === WATER) {
    fill("#2a7fa8", 0, 0, 1, 1);
    for (const i of [0, 1]) fill("#5fb4d4", chance(i) * 0.6, 0.2 + i * 0.4 + chance(i + 2) * 0.15, 0.32, 0.05);
    if (near(0, -1) !== WATER) fill("#1b5574", 0, 0, 1, 0.2);
    if (near(-1, 0) !== WATER) fill("#1b5574", 0, 0, 0.12, 1);
    if (near(0, 1) !== WATER) fill("#9fd8e6", 0, 0.94, 1, 0.06);
    if (near(1, 0) !== WATER) fill("#9fd8e6", 0.94, 0, 0.06, 1);
    return;
  }
  if (tile === RED_BASE || tile === BLUE_BASE) {
    const hue = tile === RED_BASE ? 4 : 212;
    fill(`hsl(${hue} 22% 30%)`, 0, 0, 1, 1);
    fill(`hsl(${hue} 26% ${37 + chance(0) * 2}%)`, 0.03, 0.03, 0.94, 0.94);
    return;
  }
  fill(`hsl(${76 + chance(0) * 5} 25% ${38 + chance(1) * 1.6}%)`, 0, 0, 1, 1);
  for (let i = 2; i < 8; i += 2) {
    fill(
      i === 2 ? "rgb(255 255 200 / 0.13)" : "rgb(20 40 0 / 0.16)",
      chance(i) * 0.9,
      chance(i + 1) * 0.85,
      0.06,
      0.12,
    );
  }
  if (tile === RUBBLE) {
    fill("rgb(60 35 20 / 0.35)", 0, 0, 1, 1);
    for (let i = 10; i < 24; i += 2) {
      fill(i % 4 ? "#9a5a3c" : "#6e4530", chance(i) * 0.8, chance(i + 1) * 0.85, 0.1 + chance(-i) * 0.1, 0.1);
    }
  } else if (tile === PAD) {
    fill("#3a4038", 0, 0, 1, 1);
    ctx.setLineDash([0.14, 0.08]);
    ctx.lineWidth = 0.07;
    ctx.strokeStyle = "#e3bf45";
    ctx.strokeRect(0.06, 0.06, 0.88, 0.88);
  }
}

function paintShadow({ tile, fill }: Brush): void {
  if (isWall(tile)) fill("rgb(10 16 8 / 0.35)", 0.1875, 0.25, 1, 1);
}

function paintWall({ ctx, tile, fill, near, chance }: Brush): void {
  if (tile === STEEL) {
    fill("#56617a", 0, 0, 1, 1);
    fill("#7f8ca6", 0.04, 0.04, 0.92, 0.92);
    fill("#8f9cb6", 0.24, 0.24, 0.52, 0.52);
    for (const x of [0.1, 0.83]) for (const y of [0.1, 0.83]) fill("#4a5469", x, y, 0.07, 0.07);
  } else if (isWall(tile)) {
    fill("#5d3424", 0, 0, 1, 1);
    for (let row = 0; row < 4; row++) {
      for (let i = 0, x = row % 2 ? -0.25 : 0; x < 1; i++, x += 0.5) {
        if (tile === CRACKED && chance(row * 3 + i + 20) < 0.3) continue;
        const colour = `hsl(16 55% ${(tile === CRACKED ? 36 : 46) + chance(row * 3 + i) * 9}%)`;
        const left = Math.max(x + 0.02, 0);
        fill(colour, left, row / 4 + 0.02, Math.min(x + 0.48, 1) - left, 0.21);
      }
    }
  } else {
    return;
  }
  if (tile === CRACKED) {
    ctx.beginPath();
    for (let i = 0; i <= 4; i++) ctx.lineTo(0.2 + chance(40 + i) * 0.6, 0.03 + i * 0.235);
    ctx.lineWidth = 0.06;
    ctx.strokeStyle = "#2a150d";
    ctx.stroke();
  }
  if (!isWall(near(0, -1))) fill("rgb(255 255 255 / 0.3)", 0, 0, 1, 0.06);
  if (!isWall(near(0, 1))) fill("rgb(0 0 0 / 0.35)", 0, 0.88, 1, 0.12);
}

/** Pixels to a cell. The fog has few, so that scaling it up softens its edges. */
const [TERRAIN_SCALE, FOG_SCALE] = [48, 8];
const RAYS = 200;

function sheet(grid: Grid, scale: number, alpha: boolean): CanvasRenderingContext2D {
  const canvas = h("canvas", { width: grid.width * scale, height: grid.height * scale });
  const ctx = canvas.getContext("2d", { alpha }) as CanvasRenderingContext2D;
  ctx.scale(scale, scale);
  return ctx;
}

/** Something that lifts the fog. */
export interface Eye {
  readonly at: Vec;
  readonly reach: number;
}

/** The map as pictures: the terrain, painted once and touched up as cells change, and the fog. */
export class Terrain {
  readonly bounds: Bounds;
  private readonly ground: CanvasRenderingContext2D;
  private readonly fog: CanvasRenderingContext2D;
  private traced: Outlines | undefined;

  constructor(private readonly grid: Grid) {
    this.bounds = { left: 0, top: 0, right: grid.width, bottom: grid.height };
    this.ground = sheet(grid, TERRAIN_SCALE, false);
    this.fog = sheet(grid, FOG_SCALE, true);
    paintCells(this.ground, (cell) => grid.at(cell), this.bounds);
  }

  /** Paints a cell again, with the neighbours that its shadow and edges reach. */
  repaint({ x, y }: Vec): void {
    const { ground, grid } = this;
    this.traced = undefined;
    ground.save();
    ground.beginPath();
    ground.rect(x - 1, y - 1, 3, 3);
    ground.clip();
    paintCells(ground, (cell) => grid.at(cell), { left: x - 2, top: y - 2, right: x + 2, bottom: y + 2 });
    ground.restore();
  }

  draw(ctx: CanvasRenderingContext2D): void {
    ctx.drawImage(this.ground.canvas, 0, 0, this.grid.width, this.grid.height);
  }

  /** Darkens what no eye has a line of sight to. This is only a picture: the server sends nothing from there. */
  drawFog(ctx: CanvasRenderingContext2D, eyes: readonly Eye[]): void {
    const { fog, grid } = this;
    fog.globalCompositeOperation = "copy";
    fog.fillStyle = "rgb(7 10 26 / 0.62)";
    fog.fillRect(0, 0, grid.width, grid.height);
    fog.globalCompositeOperation = "destination-out";
    // Walls stand half out of the fog, so that the map can be read everywhere.
    fog.fillStyle = "rgb(0 0 0 / 0.6)";
    fog.fill(this.outlines().steel);
    fog.fill(this.outlines().brick);
    for (const { at, reach } of eyes) {
      fog.beginPath();
      for (let i = 0; i < RAYS; i++) {
        const way = { x: Math.cos((i / RAYS) * 2 * Math.PI), y: Math.sin((i / RAYS) * 2 * Math.PI) };
        // The light goes a little way into a wall, to show its face.
        const length = this.cast(at, way, reach) + 0.3;
        fog.lineTo(at.x + way.x * length, at.y + way.y * length);
      }
      const light = fog.createRadialGradient(at.x, at.y, reach * 0.85, at.x, at.y, reach + 0.3);
      light.addColorStop(0, "#000");
      light.addColorStop(1, "transparent");
      fog.fillStyle = light;
      fog.fill();
    }
    ctx.drawImage(fog.canvas, 0, 0, grid.width, grid.height);
  }

  /** How far a ray goes before it enters a wall, up to `reach`. */
  cast(from: Vec, way: Vec, reach: number): number {
    const cell = this.grid.cellAt(from);
    const [strideX, strideY] = [Math.abs(1 / way.x), Math.abs(1 / way.y)];
    let nextX = way.x === 0 ? Infinity : (way.x < 0 ? from.x - cell.x : cell.x + 1 - from.x) * strideX;
    let nextY = way.y === 0 ? Infinity : (way.y < 0 ? from.y - cell.y : cell.y + 1 - from.y) * strideY;
    for (;;) {
      const length = Math.min(nextX, nextY);
      if (nextX < nextY) {
        cell.x += Math.sign(way.x);
        nextX += strideX;
      } else {
        cell.y += Math.sign(way.y);
        nextY += strideY;
      }
      if (length >= reach || isWall(this.grid.at(cell))) return Math.min(length, reach);
    }
  }

  /** Draws the walls and water plainly, for the minimap. */
  drawPlan(ctx: CanvasRenderingContext2D): void {
    const { steel, brick, water } = this.outlines();
    for (const [outline, colour] of [
      [steel, "#66738f"],
      [brick, "#8f5238"],
      [water, "#245f82"],
    ] as const) {
      ctx.fillStyle = colour;
      ctx.fill(outline);
    }
  }

  private outlines(): Outlines {
    if (this.traced) return this.traced;
    const { tiles, width } = this.grid;
    const trace = (...kinds: number[]) => {
      const path = new Path2D();
      for (const [i, tile] of tiles.entries())
        if (kinds.includes(tile)) path.rect(i % width, Math.floor(i / width), 1, 1);
      return path;
    };
    this.traced = { steel: trace(STEEL), brick: trace(BRICK, CRACKED), water: trace(WATER) };
    return this.traced;
  }
}

type Outlines = Record<"steel" | "brick" | "water", Path2D>;
