import type { Client, Vec } from "../client/index.js";
import type { Bounds } from "./camera.js";
import { byteSize, fill, h } from "./dom.js";
import { Inspector } from "./inspect.js";
import { circle } from "./paint.js";
import type { Stage } from "./renderer.js";

/** A collider, as the server tells it. A level's has the ID 0. */
export interface Shape {
  id: number;
  pos: [number, number];
  angle: number;
  radius: number;
  points?: number[];
}

const STATIC = "#ffffff";
const DYNAMIC = "#ff4d5e";
const NO_BODY = "#ffe14d";
const POLL_MS = 1000;
/** More labels than this would hide the game. */
const MAX_LABELS = 150;
const MAX_DESCRIBED = 6;

/** Colliders, IDs and fields over the picture, and a panel about the link. */
export class DebugOverlay {
  readonly element: HTMLElement;
  private readonly figures = h("dl");
  private readonly inspector: Inspector;
  private level: Shape[] = [];
  private shapes = new Map<number, Shape & { turns: boolean }>();
  /** For entities that are newer than the last poll. */
  private readonly usual = new Map<string, Shape & { turns: boolean }>();
  private last = { at: -Infinity, sent: 0, received: 0 };
  private frames = 0;
  private worstError = 0;

  constructor(
    private readonly client: Client,
    private readonly stage: Stage,
    live: boolean,
  ) {
    this.inspector = new Inspector(stage.room.info.schema);
    const slider = (caption: string, key: "roundTrip" | "jitter", max: number) => {
      const value = h("output", null, `${client.lag[key]} ms`);
      const range = h("input", { type: "range", min: "0", max: `${max}`, step: "10", ariaLabel: caption });
      range.valueAsNumber = client.lag[key];
      range.oninput = () => {
        client.lag[key] = range.valueAsNumber;
        fill(value, `${range.value} ms`);
      };
      return h("label", null, caption, range, value);
    };
    this.element = h(
      "div.debug.glass",
      { hidden: true },
      this.figures,
      live && slider("Add lag", "roundTrip", 500),
      live && slider("Add jitter", "jitter", 100),
      h(
        "p.key",
        null,
        h("span.static", null, "static"),
        h("span.dynamic", null, "dynamic"),
        h("span.none", null, "no body"),
      ),
    );
  }

  toggle(): void {
    this.element.hidden = !this.element.hidden;
    this.last.at = -Infinity;
  }

  draw(at: number): void {
    if (this.element.hidden) return;
    const { ctx, camera, scene } = this.stage;
    this.frames++;
    this.worstError = Math.max(this.worstError, scene.prediction?.error ?? 0);
    if (at - this.last.at >= POLL_MS) this.poll(at);

    const placed = scene.all("*").flatMap((entity) => {
      const shape = this.shapes.get(entity.id) ?? this.usual.get(entity.$type);
      const pos = this.inspector.position(entity) ?? (shape?.id === entity.id ? origin(shape) : undefined);
      return pos && camera.sees(pos, (shape?.radius ?? 0) + 60 / camera.zoom) ? [{ entity, shape, pos }] : [];
    });
    ctx.save();
    camera.apply(ctx);
    ctx.lineWidth = 1.5 / camera.zoom;
    for (const shape of this.level) this.outline(shape, origin(shape), shape.angle, STATIC);
    for (const { entity, shape, pos } of placed) {
      const angle = shape?.turns ? this.inspector.first<number>(entity, "angle") : shape?.angle;
      this.outline(shape, pos, angle ?? 0, shape ? DYNAMIC : NO_BODY);
    }
    ctx.restore();

    const focus = this.stage.input.pointer ?? camera;
    const distance = ({ entity, pos }: (typeof placed)[number]) =>
      entity.player !== 0 && entity.player === this.stage.room.player
        ? -1
        : Math.hypot(pos.x - focus.x, pos.y - focus.y);
    const taken: Bounds[] = [];
    for (const { entity, shape, pos } of placed.sort((a, b) => distance(a) - distance(b)).slice(0, MAX_LABELS)) {
      const at = camera.toScreen({ x: pos.x + (shape?.radius ?? 0), y: pos.y });
      const inFull = () => [`#${entity.id} ${entity.$type}`, ...this.inspector.describe(entity)];
      if (taken.length >= MAX_DESCRIBED || !this.caption(inFull(), at, taken))
        this.caption([`#${entity.id}`], at, taken);
    }
  }

  private outline(shape: Shape | undefined, at: Vec, angle: number, colour: string): void {
    const { ctx, camera } = this.stage;
    const points = shape?.points ?? [];
    ctx.save();
    ctx.translate(at.x, at.y);
    ctx.rotate(angle);
    if (points.length > 0) ctx.beginPath();
    else circle(ctx, { x: 0, y: 0 }, shape?.radius || 4 / camera.zoom);
    for (let i = 0; i < points.length; i += 2) ctx.lineTo(points[i] as number, points[i + 1] as number);
    ctx.closePath();
    ctx.strokeStyle = colour;
    ctx.stroke();
    ctx.restore();
  }

  /** Writes lines beside a point, unless they would cover an earlier caption. */
  private caption(lines: string[], at: Vec, taken: Bounds[]): boolean {
    const { ctx } = this.stage;
    ctx.font = "11px ui-monospace, Menlo, Consolas, monospace";
    const width = Math.max(...lines.map((line) => ctx.measureText(line).width)) + 4;
    const box = { left: at.x + 6, top: at.y - 2, right: at.x + 6 + width, bottom: at.y + lines.length * 13 };
    if (taken.some((b) => b.left < box.right && box.left < b.right && b.top < box.bottom && box.top < b.bottom))
      return false;
    taken.push(box);
    ctx.fillStyle = "rgb(0 0 0 / 0.6)";
    ctx.fillRect(box.left, box.top, width, box.bottom - box.top);
    ctx.textAlign = "left";
    ctx.textBaseline = "top";
    for (const [i, line] of lines.entries()) {
      ctx.fillStyle = i === 0 ? "#ffffff" : "#aab6dc";
      ctx.fillText(line, at.x + 8, at.y + i * 13);
    }
    return true;
  }

  private poll(at: number): void {
    const { room, scene } = this.stage;
    const { sent, played: received } = this.client.traffic;
    const seconds = (at - this.last.at) / 1000;
    const rows = {
      Tick: room.tick,
      Entities: room.size,
      "Frames a second": Math.round(this.frames / seconds),
      "Round trip": `${Math.round(room.roundTrip)} ms`,
      "Drawing delay": `${Math.round(scene.delay)} ms`,
      "Down, in play": `${byteSize((received - this.last.received) / seconds)}/s`,
      Up: `${byteSize((sent - this.last.sent) / seconds)}/s`,
      "Prediction error": scene.prediction ? `${this.worstError.toFixed(2)} (${scene.prediction.source})` : "off",
      "Checksums failed": `${room.checks.failed} of ${room.checks.done}`,
    };
    fill(this.figures, ...Object.entries(rows).flatMap(([name, value]) => [h("dt", null, name), h("dd", null, value)]));
    this.last = { at, sent, received };
    this.frames = 0;
    this.worstError = 0;
    room.request<Shape[] | null>("shapes").then(
      (shapes) => this.learn(shapes ?? []),
      (error: Error) => this.figures.append(h("dt", null, "No shapes"), h("dd", null, error.message)),
    );
  }

  private learn(shapes: Shape[]): void {
    this.level = shapes.filter(({ id }) => id === 0);
    this.shapes = new Map();
    for (const shape of shapes) {
      const entity = this.stage.room.get("*", shape.id);
      if (!entity) continue;
      // The shape is a moment newer than the entity. If their angles are close, they are the same angle.
      const angle = this.inspector.first<number>(entity, "angle");
      const known = {
        ...shape,
        turns: angle !== undefined && shape.angle !== 0 && Math.cos(angle - shape.angle) > 0.7,
      };
      this.shapes.set(shape.id, known);
      this.usual.set(entity.$type, known);
    }
  }
}

function origin({ pos }: Shape): Vec {
  return { x: pos[0], y: pos[1] };
}
