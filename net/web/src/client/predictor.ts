import { Opaque } from "./host.js";
import type { Sent } from "./outbox.js";
import { CORRECTION_TIME } from "./track.js";
import type { CommandName, EntityName, EntityOf, GameTypes, Motion, Vec } from "./types.js";
import type { Known, Update } from "./update.js";

/** How to predict the player's own entity. */
export interface PredictOptions<G extends GameTypes, E extends EntityName<G>, C extends CommandName<G>> {
  entity: E;
  /** The held command that steers it. */
  command: C;
  /**
   * Moves a copy of the entity on by one tick of `dt` seconds, as the server would. `input` is the command in force,
   * if one has been sent. It runs many times for each tick, so it must change nothing else.
   */
  step(entity: EntityOf<G, E>, input: G["commands"][C] | undefined, dt: number): void;
}

export interface Prediction {
  /** How far the server's latest patch moved the predicted position, in world units. */
  readonly error: number;
  stop(): void;
}

/** Far more than a prediction reaches over. They pile up only while the room is paused. */
const MAX_INPUTS = 1024;

type Fields = Record<string, unknown>;
type Options = { entity: string; command: string; step(entity: never, input: never, dt: number): void };

/** Replays the commands that the server has not yet applied on top of its latest word. */
export class Predictor extends Opaque implements Prediction {
  error = 0;
  private base: Known | undefined;
  private inputs: { sent: Sent; value: unknown }[] = [];
  private shown: number | undefined;
  /** What is left of past corrections, by field. */
  private readonly offsets = new Map<string, Vec>();

  constructor(
    private readonly options: Options,
    private baseTick: number,
    private ack: number,
    readonly stop: () => void,
  ) {
    super();
  }

  get id(): number | undefined {
    return this.base?.id;
  }

  input(sent: Sent): void {
    if (sent.layout.name !== this.options.command) return;
    if (this.inputs[this.inputs.length - 1]?.sent.seq === sent.seq) this.inputs.pop();
    if (this.inputs.length === MAX_INPUTS) this.inputs.shift();
    this.inputs.push({ sent, value: sent.layout.assign({}, sent.values, 0) });
  }

  /** Takes the server's word: `own` is the player's entity after `update`, if they have one. */
  reconcile({ tick, ack, snapshot }: Pick<Update, "tick" | "ack" | "snapshot">, own: Known | undefined): void {
    const old = this.base;
    const before = this.shown === undefined || !old || !own ? undefined : this.simulate(old, this.shown);
    if (own) {
      this.base = own;
      this.baseTick = tick;
    }
    this.ack = ack;
    while (this.inputs[1] && this.inputs[1].sent.seq <= ack) this.inputs.shift();
    if (snapshot) {
      this.shown = undefined;
      this.offsets.clear();
    }
    if (!before || !old || !own || this.shown === undefined) return;

    const after = this.simulate(own, this.shown);
    this.error = 0;
    for (const { name, shape } of own.layout.smoothFields) {
      if (shape.kind !== "motion" && shape.kind !== "vec") continue;
      if (own.id !== old.id || own.layout.jumps(own.values) !== old.layout.jumps(old.values)) {
        this.offsets.delete(name);
        continue;
      }
      const [was, is] = [place(before[name]), place(after[name])];
      const offset = this.offsets.get(name) ?? { x: 0, y: 0 };
      this.offsets.set(name, { x: offset.x + was.x - is.x, y: offset.y + was.y - is.y });
      this.error = Math.max(this.error, Math.hypot(was.x - is.x, was.y - is.y));
    }
  }

  /** Moves the positions and angles of `entity` to where they will be at `tick`. */
  show(entity: object, tick = this.shown): void {
    if (!this.base || tick === undefined) return;
    const { layout } = this.base;
    const kept = Math.exp(-Math.max(tick - (this.shown ?? tick), 0) / layout.tickRate / CORRECTION_TIME);
    const predicted = this.simulate(this.base, tick);
    this.shown = tick;
    for (const { name } of layout.smoothFields) {
      const offset = this.offsets.get(name);
      if (offset) {
        offset.x *= kept;
        offset.y *= kept;
        place(predicted[name]).x += offset.x;
        place(predicted[name]).y += offset.y;
      }
      (entity as Fields)[name] = predicted[name];
    }
  }

  /** Steps to the tick after `tick`, where a command sent now lands, then draws positions back to the fraction. */
  private simulate({ id, layout, player, team, values }: Known, tick: number): Fields {
    const entity: Fields = layout.assign({ $type: layout.name, id, player, team }, values, this.baseTick);
    const placed = layout.smoothFields.filter(({ shape }) => shape.kind === "motion" || shape.kind === "vec");
    const until = Math.min(tick, this.baseTick + 2 * layout.tickRate);
    const last = Math.floor(until) + 1;
    let starts: Vec[] = [];
    let inForce = -1;
    for (let t = this.baseTick + 1; t <= last; t++) {
      for (let next = this.inputs[inForce + 1]; next; next = this.inputs[++inForce + 1]) {
        if (next.sent.seq > this.ack && next.sent.tick > t) break;
      }
      if (t === last) starts = placed.map(({ name }) => ({ ...place(entity[name]) }));
      this.options.step(entity as never, this.inputs[inForce]?.value as never, 1 / layout.tickRate);
    }
    for (const [i, { name, shape }] of placed.entries()) {
      const end = place(entity[name]);
      const start = starts[i] ?? end;
      const back = last - until;
      // A fresh object, since the step may have put the command's own vector here.
      const pos = { x: end.x + (start.x - end.x) * back, y: end.y + (start.y - end.y) * back };
      entity[name] = shape.kind === "vec" ? pos : { ...(entity[name] as Motion), pos };
    }
    return entity;
  }
}

function place(field: unknown): Vec {
  return (field as Partial<Motion>).pos ?? (field as Vec);
}
