import type { Grid, Motion, SchemaField, SchemaType, Vec } from "../client/index.js";
import type { Bounds } from "./camera.js";
import type { Shape } from "./debug.js";
import { fill, h, refresh, toJson } from "./dom.js";
import { Inspector } from "./inspect.js";
import { circle, grid, label, playerColour } from "./paint.js";
import type { GameSkin, Renderer, Stage } from "./renderer.js";

/** Draws any game from its schema, and makes controls for its commands. */
export function genericSkin(title: string): GameSkin {
  return {
    title,
    blurb: "Drawn from its schema, with no renderer of its own.",
    controls: {
      desktop: "WASD and the mouse drive held commands · keys 1 to 9 send the others",
      touch: "The stick drives held commands · the buttons send the others",
    },
    create: (stage) => new GenericView(stage),
  };
}

const MAX_LISTED = 12;

class GenericView implements Renderer {
  private readonly inspector: Inspector;
  private readonly unplaced = h("div.unplaced");
  private readonly controls: (() => void)[] = [];
  /** All that has been seen, so that the camera does not chase each bullet. */
  private seen: Bounds | undefined;
  private walls: Shape[] = [];

  constructor(private readonly stage: Stage) {
    const { room, scene, hud, input } = stage;
    this.inspector = new Inspector(room.info.schema);
    scene.onEvent("*", (event, _, type) => hud.feed(h("b", null, type), ` ${toJson(event, 2)}`));
    this.fetchWalls();
    scene.onRestart(() => this.walls.length === 0 && this.fetchWalls());
    const panel = h("div.schema.glass", null, this.unplaced);
    hud.element.append(panel);
    if (!stage.playing) return;

    const commands = room.info.schema.commands.filter(({ server }) => !server);
    if (commands.some(({ held }) => held)) input.joystick();
    for (const [i, command] of commands.filter(({ held }) => !held).entries()) panel.append(this.form(command, i));
    for (const command of commands.filter(({ held }) => held)) {
      this.controls.push(() => room.sendThrottled(command.name, this.guess(command)));
    }
  }

  control(): void {
    for (const control of this.controls) control();
  }

  draw(): void {
    const { ctx, camera, scene, room } = this.stage;
    const entities = scene.all("*").map((entity) => ({ entity, pos: this.inspector.position(entity) }));
    for (const { pos } of entities) if (pos) this.include(pos);
    const cells = scene.grid;
    if (cells && !entities.some(({ pos }) => pos)) {
      this.include(cells.origin);
      this.include(cells.center({ x: cells.width, y: cells.height }));
    }
    const bounds = this.seen ?? { left: -10, top: -10, right: 10, bottom: 10 };
    camera.fit(bounds, Math.min(camera.width, camera.height) / 6);

    ctx.save();
    camera.apply(ctx);
    if (cells) this.drawCells(cells);
    const step = 10 ** Math.ceil(Math.log10(24 / camera.zoom));
    grid(ctx, camera, camera.visible(), step, "rgb(140 165 255 / 0.1)");
    grid(ctx, camera, camera.visible(), step * 10, "rgb(140 165 255 / 0.22)");
    for (const wall of this.walls) this.drawWall(wall);
    ctx.restore();

    for (const { entity, pos } of entities) {
      if (!pos) continue;
      const at = camera.toScreen(pos);
      const type = room.info.schema.entities.findIndex(({ name }) => name === entity.$type);
      const colour = entity.player ? playerColour(entity.player) : `hsl(${(type * 67 + 200) % 360} 35% 70%)`;
      const name = this.inspector.first<string>(entity, "string");
      const radius = name === undefined && !entity.player ? 4 : 10;
      const ray = (way: Vec, style: string) => {
        ctx.beginPath();
        ctx.moveTo(at.x, at.y);
        ctx.lineTo(at.x + way.x, at.y + way.y);
        ctx.strokeStyle = style;
        ctx.lineWidth = 2;
        ctx.stroke();
      };
      const vel = this.inspector.first<Motion>(entity, "motion")?.vel;
      if (vel) ray({ x: -vel.x * camera.zoom * 0.1, y: -vel.y * camera.zoom * 0.1 }, "rgb(140 165 255 / 0.35)");
      circle(ctx, at, radius);
      ctx.fillStyle = colour;
      ctx.fill();
      const angle = this.inspector.first<number>(entity, "angle");
      if (angle !== undefined) ray({ x: Math.cos(angle) * radius * 1.8, y: Math.sin(angle) * radius * 1.8 }, "#ffffff");
      if (radius > 4) label(ctx, name || entity.$type, { x: at.x, y: at.y - 24 }, colour, 12);
    }

    const listed = entities
      .filter(({ entity, pos }) => !pos || (entity.player !== 0 && entity.player === room.player))
      .slice(0, MAX_LISTED)
      .map(({ entity }) => [`${entity.$type} #${entity.id}`, ...this.inspector.describe(entity)]);
    refresh(this.unplaced, listed, () =>
      listed.map(([head, ...lines]) => h("p", null, h("b", null, head), ...lines.map((line) => h("span", null, line)))),
    );
  }

  /** A level's colliders. The view does without them if the server will not tell. */
  private fetchWalls(): void {
    this.stage.room.request<Shape[] | null>("shapes").then(
      (shapes) => {
        this.walls = (shapes ?? []).filter(({ id }) => id === 0);
        for (const { pos } of this.walls) this.include({ x: pos[0], y: pos[1] });
      },
      () => {},
    );
  }

  private drawWall({ pos, angle, radius, points = [] }: Shape): void {
    const { ctx, camera } = this.stage;
    ctx.save();
    ctx.translate(...pos);
    ctx.rotate(angle);
    if (points.length > 0) ctx.beginPath();
    else circle(ctx, { x: 0, y: 0 }, radius);
    for (let i = 0; i < points.length; i += 2) ctx.lineTo(points[i] as number, points[i + 1] as number);
    ctx.closePath();
    ctx.fillStyle = ctx.strokeStyle = "#3a4468";
    // A wall may be a line with no thickness.
    ctx.lineWidth = 2 / camera.zoom;
    ctx.fill();
    ctx.stroke();
    ctx.restore();
  }

  /** Gives each tile but 0 a colour of its own. */
  private drawCells(cells: Grid): void {
    const { ctx, camera } = this.stage;
    const { left, top, right, bottom } = camera.visible();
    const [first, last] = [cells.cellAt({ x: left, y: top }), cells.cellAt({ x: right, y: bottom })];
    const { origin, cellSize } = cells;
    const end = Math.min(last.x + 1, cells.width);
    for (let y = Math.max(first.y, 0); y <= Math.min(last.y, cells.height - 1); y++) {
      for (let x = Math.max(first.x, 0), run = 1; x < end; x += run) {
        const tile = cells.at({ x, y });
        for (run = 1; x + run < end && cells.at({ x: x + run, y }) === tile; ) run++;
        if (tile === 0) continue;
        ctx.fillStyle = `hsl(${(tile * 67 + 150) % 360} 30% 30%)`;
        ctx.fillRect(origin.x + x * cellSize.x, origin.y + y * cellSize.y, run * cellSize.x, cellSize.y);
      }
    }
  }

  private include({ x, y }: Vec): void {
    const { left, top, right, bottom } = this.seen ?? { left: x - 5, top: y - 5, right: x + 5, bottom: y + 5 };
    this.seen = {
      left: Math.min(left, x),
      top: Math.min(top, y),
      right: Math.max(right, x),
      bottom: Math.max(bottom, y),
    };
  }

  /** Fills what the keyboard and the pointer can: a held vector is a direction, any other a place, an angle an aim. */
  private guess({ fields, held }: SchemaType): Record<string, unknown> {
    const { input, scene, camera } = this.stage;
    const own = scene.mine("*");
    const from = (own && this.inspector.position(own)) ?? camera;
    const to = input.pointer ?? { x: from.x + input.move.x, y: from.y + input.move.y };
    const value = ({ kind }: SchemaField) => {
      if (kind === "vec") return held ? input.move : to;
      return kind === "angle" ? Math.atan2(to.y - from.y, to.x - from.x) : undefined;
    };
    return Object.fromEntries(fields.map((field) => [field.name, value(field)]));
  }

  /** A button for a command, with a box for each field that cannot be guessed. */
  private form(command: SchemaType, index: number): HTMLElement {
    const { room, input } = this.stage;
    const boxes = command.fields
      .filter(({ kind }) => kind !== "vec" && kind !== "angle")
      .map((field) => ({
        field,
        box: h("input", { placeholder: `${field.name}: ${field.kind}`, ariaLabel: field.name }),
      }));
    const problem = h("small.problem");
    let seq = 0;
    const send = () => {
      try {
        const typed = boxes
          .filter(({ box }) => box.value !== "")
          .map(({ field, box }) => [field.name, field.kind === "string" ? box.value : JSON.parse(box.value)]);
        seq = room.send(command.name, { ...this.guess(command), ...Object.fromEntries(typed) });
        fill(problem);
      } catch (error) {
        fill(problem, (error as Error).message);
      }
    };
    room.onRefusal((refusal) => refusal.seq === seq && fill(problem, refusal.message));
    const action = input.action({ keys: [`Digit${index + 1}`], mouse: [0, 2][index] });
    this.controls.push(() => action.pressed && send());
    const button = h("button", { onclick: send }, index < 9 && h("kbd", null, index + 1), command.name);
    return h("div.command", null, button, ...boxes.map(({ box }) => box), problem);
  }
}
