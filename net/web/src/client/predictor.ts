import { Opaque } from "./host.js";
import type { Sent } from "./outbox.js";
import { CORRECTION_TIME } from "./track.js";
import type { CommandName, EntityName, EntityOf, GameTypes, Motion, Vec } from "./types.js";
import type { Known, Update } from "./update.js";

/** A command that the server has yet to apply. */
export type PendingCommand<G extends GameTypes> = {
  [C in CommandName<G>]: { readonly name: C; readonly value: G["commands"][C] };
}[CommandName<G>];

/** How to predict the player's own entity without the game's module. */
export interface PredictOptions<G extends GameTypes, E extends EntityName<G>, C extends CommandName<G>> {
  entity: E;
  /** The held command that steers it. */
  command: C;
  /**
   * Moves a copy of the entity on to `tick`, by one step of `dt` seconds, as the server would. `input` is the held
   * command in force, if one has been sent, and `commands` are all those that the server will apply on this tick.
   * It runs many times for each tick, so it must change nothing else.
   */
  step(
    entity: EntityOf<G, E>,
    input: G["commands"][C] | undefined,
    dt: number,
    tick: number,
    commands: readonly PendingCommand<G>[],
  ): void;
}

export interface Prediction {
  /** What predicts: the game's own rules in its module, or the step given to `Scene.predict`. */
  readonly source: "module" | "step";
  /** How far the server's latest patch moved the predicted position, in world units. */
  readonly error: number;
  /** Ends all prediction in the scene. */
  stop(): void;
}

/** Far more than a prediction reaches over. They pile up only while the room is paused. */
const MAX_INPUTS = 1024;

type Fields = Record<string, unknown>;
type Options = {
  entity: string;
  command: string;
  step(entity: never, input: never, dt: number, tick: number, commands: never): void;
};
type Input = { sent: Sent; command: { name: string; value: unknown } };

/** Replays the commands that the server has not yet applied on top of its latest word. */
export class Predictor extends Opaque implements Prediction {
  readonly source = "step";
  error = 0;
  private base: Known | undefined;
  /** The value of the held command as the server has it, and all the commands that it has yet to apply. */
  private applied: unknown;
  private readonly inputs: Input[] = [];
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
    const input = { sent, command: { name: sent.layout.name, value: sent.layout.assign({}, sent.values, 0) } };
    let at = this.inputs.length;
    while ((this.inputs[at - 1]?.sent.seq ?? 0) >= sent.seq) at--;
    this.inputs.splice(at, Number(this.inputs[at]?.sent.seq === sent.seq), input);
    this.settle();
  }

  /** Rests while the module predicts, and reports that one's error meanwhile. */
  yieldTo(module: Prediction): void {
    this.error = module.error;
    this.shown = undefined;
    this.offsets.clear();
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
    this.settle();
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

  private settle(): void {
    while ((this.inputs[0]?.sent.seq ?? Infinity) <= this.ack || this.inputs.length > MAX_INPUTS) {
      const { name, value } = (this.inputs.shift() as Input).command;
      if (name === this.options.command) this.applied = value;
    }
  }

  /** Steps to the tick after `tick`, where a command sent now lands, then draws positions back to the fraction. */
  private simulate({ id, layout, player, team, values }: Known, tick: number): Fields {
    const entity: Fields = layout.assign({ $type: layout.name, id, player, team }, values, this.baseTick);
    const placed = layout.smoothFields.filter(({ shape }) => shape.kind === "motion" || shape.kind === "vec");
    const until = Math.min(tick, this.baseTick + 2 * layout.tickRate);
    const last = Math.floor(until) + 1;
    let starts: Vec[] = [];
    let [inForce, taken] = [this.applied, 0];
    for (let t = this.baseTick + 1; t <= last; t++) {
      const commands: Input["command"][] = [];
      for (let next = this.inputs[taken]; next && next.sent.tick <= t; next = this.inputs[++taken]) {
        commands.push(next.command);
        if (next.command.name === this.options.command) inForce = next.command.value;
      }
      if (t === last) starts = placed.map(({ name }) => ({ ...place(entity[name]) }));
      this.options.step(entity as never, inForce as never, 1 / layout.tickRate, t, commands as never);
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
