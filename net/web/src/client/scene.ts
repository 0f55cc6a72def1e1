import { Aliases } from "./aliases.js";
import { Follower } from "./clock.js";
import { now } from "./host.js";
import { ModulePredictor } from "./module.js";
import type { Names } from "./names.js";
import { Overlay } from "./overlay.js";
import { type Prediction, type PredictOptions, Predictor } from "./predictor.js";
import type { Room } from "./room.js";
import { type Off, Signal } from "./signal.js";
import { Track } from "./track.js";
import type { AnyGame, CommandName, Entity, EntityName, EntityOf, GameTypes } from "./types.js";
import type { Happening, Update } from "./update.js";
import { World } from "./world.js";

/** How far past the room's last word things may glide, in seconds. Pongs come twice as often. */
const MAX_EXTRAPOLATION = 1;
/** A hidden tab draws no frames, so what is older than this many seconds is played out as new patches come. */
const MAX_BACKLOG = 2;

export interface SceneOptions {
  /** With false, the game's module is not loaded, and only a step given to `predict` predicts. */
  module?: boolean;
}

/**
 * A room's entities as they should be drawn: a little in the past, between the patches on either side.
 * Its callbacks, events included, fire when drawing reaches their tick. What the game predicts is drawn ahead.
 */
export class Scene<G extends GameTypes = AnyGame> extends World<G> {
  /** The prediction that is running, if any. */
  prediction: Prediction | undefined;
  /** @internal */
  readonly names: Names;
  /** @internal */
  readonly aliases = new Aliases();
  /** @internal */
  module: ModulePredictor<G> | undefined;
  private step: { predictor: Predictor; off: Off } | undefined;
  private queue: Happening[] = [];
  /** By entity, from when its addition is queued until its removal is. */
  private readonly tracks = new Map<number, Track>();
  private readonly owners = new WeakMap<Happening, Track>();
  /** The tracks on show, and those of them that have to be posed on each frame. */
  private readonly showing = new Map<number, Track>();
  private readonly restless = new Set<Track>();
  private readonly overlay: Overlay;
  private readonly follower: Follower;
  private readonly restarted = new Signal<[]>();
  private readonly off: Off;
  private latest: number;
  private predicted: number | undefined;
  private drawn = false;

  /** @internal */
  constructor(
    private readonly room: Room<G>,
    options: SceneOptions,
  ) {
    super();
    this.names = room.names;
    const { entries, tracks, showing, restless } = this;
    this.overlay = new Overlay({ entries, tracks, showing, restless });
    this.follower = new Follower(room.info.tickRate);
    this.tick = this.latest = room.tick;
    for (const { known } of room.entries.values())
      this.enqueue({ kind: "add", tick: room.tick, spawned: false, known });
    this.grid = room.grid?.copy();
    this.play(Infinity);
    this.off = room.updated.on((update) => this.receive(update));
    if (options.module === false) return;
    this.module = new ModulePredictor(room, this.aliases, () => this.stopPredicting());
    if (room.link) this.module.attach(room.link);
  }

  /** How far drawing runs behind the quickest patch, in milliseconds. It follows the link's jitter. */
  get delay(): number {
    const { patchEvery, tickRate } = this.room.info;
    return ((patchEvery + 0.5) * 1000) / tickRate + this.room.clock.jitter;
  }

  /** The entity of this type that belongs to this client's player. */
  mine<K extends EntityName<G>>(type: K | "*"): EntityOf<G, K> | undefined {
    return this.ownedBy(type, this.room.player);
  }

  /** It also finds a predicted spawn by the ID that the server gave it, which is the one in the room's entities. */
  override get<K extends EntityName<G>>(type: K | "*", id: number): EntityOf<G, K> | undefined {
    return super.get(type, this.aliases.local(id));
  }

  /** The tick that an entity's fields show, to compare its timers with. For a predicted one it is ahead of `tick`. */
  tickOf({ id }: Pick<Entity, "id">): number {
    return this.overlay.drawn.has(id) ? this.overlay.tick : this.tick;
  }

  /** Calls back when a snapshot has replaced the scene: after a reconnection, say, or a seek in a replay. */
  onRestart(run: () => void): Off {
    return this.restarted.on(run);
  }

  /** Call it once for each frame, before drawing. `time` is on the clock of `performance.now`. */
  update(time = now()): void {
    const { clock, info, heard, connected, serverPaused } = this.room;
    const target = (clock.heardBy(time) ?? this.latest) - info.patchEvery - 0.5;
    const limit = connected && !serverPaused ? heard + MAX_EXTRAPOLATION * info.tickRate : heard;
    const tick = Math.min(this.follower.advance(time, target), limit);
    this.predicted = this.step || this.module?.following ? this.room.ahead(time) : undefined;
    this.draw(this.drawn ? Math.max(tick, this.tick) : tick, this.foresee());
  }

  /** Shows a tick of your own choosing, in place of `update`: for a replay, which has its own clock. */
  show(tick: number): void {
    this.draw(tick, []);
  }

  /**
   * Predicts the player's own entity with a step of your own, so that it answers input on the next frame.
   * If the game has a module, the step runs only while that does not.
   */
  predict<E extends EntityName<G>, C extends CommandName<G>>(options: PredictOptions<G, E, C>): Prediction {
    const { room } = this;
    this.names.command(options.command);
    this.stopStep();
    const predictor: Predictor = new Predictor(options, room.tick, room.ack, () => {
      if (this.step?.predictor === predictor) this.stopPredicting();
    });
    const own = () => room.entries.get(room.mine(options.entity)?.id ?? 0)?.known;
    const offs = [
      room.outbox.sent.on((sent) => predictor.input(sent)),
      room.updated.on((update) => predictor.reconcile(update, own())),
    ];
    const held = room.outbox.held.get(options.command);
    for (const sent of [...(held ? [held] : []), ...room.outbox.pending]) predictor.input(sent);
    predictor.reconcile({ tick: room.tick, ack: room.ack, snapshot: true }, own());
    const off = () => {
      for (const one of offs) one();
    };
    this.step = { predictor, off };
    this.prediction ??= predictor;
    return predictor;
  }

  /** Stops following the room. */
  close(): void {
    this.stopPredicting();
    this.off();
    if (this.room.scene === this) this.room.scene = undefined;
  }

  private stopStep(): void {
    if (this.prediction === this.step?.predictor) this.prediction = undefined;
    this.step?.off();
    this.step = undefined;
    for (const track of this.showing.values()) this.restless.add(track);
  }

  private stopPredicting(): void {
    this.stopStep();
    this.module?.close();
    this.module = this.prediction = undefined;
  }

  /** Runs the module for this frame, and returns what that changes in the scene. */
  private foresee(): Happening[] {
    const { module, predicted, room, step } = this;
    // Predicted entities wait where they are for the room's own to move again.
    if (room.held || (module?.following && (predicted === undefined || room.serverPaused))) return [];
    const frame = predicted === undefined ? undefined : module?.frame(predicted);
    this.prediction = frame ? module : step?.predictor;
    if (frame && module) step?.predictor.yieldTo(module);
    return this.overlay.advance(frame);
  }

  private draw(tick: number, predicted: Happening[]): void {
    const elapsed = this.drawn ? Math.max(tick - this.tick, 0) : 0;
    this.drawn = true;
    this.tick = tick;
    this.play(tick, elapsed, predicted);
  }

  private receive(update: Update): void {
    const foreseen = this.module?.foreseen;
    // The snapshot that starts the module follows on from the last patch, and is drawn like one.
    const restart = update.snapshot && !(foreseen?.has(update) && update.tick >= this.latest);
    this.latest = update.tick;
    if (restart) {
      this.play(Infinity);
      // After a take-over, or a seek, the tick may be an earlier one.
      this.drawn = false;
      this.predicted = undefined;
      this.tick = update.tick;
    }
    const happenings = update.happenings.filter((one) => !foreseen?.has(one)).map((one) => this.aliases.translate(one));
    for (const happening of happenings) this.enqueue(happening);
    const overdue = update.tick - MAX_BACKLOG * this.room.info.tickRate;
    if (restart) {
      this.play(Infinity);
      this.restarted.emit();
    } else if (overdue > this.tick) {
      this.show(overdue);
    }
  }

  private enqueue(happening: Happening): void {
    this.queue.push(happening);
    this.overlay.expect(happening);
    if (happening.kind === "add") {
      const track = new Track(happening.known, this.room.info.patchEvery);
      this.tracks.set(happening.known.id, track);
      this.owners.set(happening, track);
    } else if (happening.kind === "change") {
      const track = this.tracks.get(happening.known.id) as Track;
      const visible = this.showing.get(happening.known.id) === track;
      track.push(happening.tick, happening.known, visible && this.drawn ? this.tick : -Infinity);
      if (visible) this.restless.add(track);
    } else if (happening.kind === "remove") {
      this.tracks.delete(happening.id);
      this.aliases.forget(happening.id);
    }
  }

  private play(until: number, elapsed = 0, happenings: Happening[] = []): void {
    const waiting = this.queue.findIndex(({ tick }) => tick > until);
    for (const happening of this.queue.splice(0, waiting < 0 ? this.queue.length : waiting)) {
      const track = this.follow(happening);
      const admitted = track ? this.overlay.admit(happening, track) : happening;
      if (admitted) happenings.push(admitted);
    }
    this.apply(happenings, () => this.pose(elapsed));
  }

  /** Moves an entity's track past a happening that is due, and returns it. */
  private follow(happening: Happening): Track | undefined {
    if (happening.kind === "remove") {
      const track = this.showing.get(happening.id) as Track;
      this.restless.delete(track);
      this.showing.delete(happening.id);
      return track;
    }
    if (!("known" in happening)) return undefined;
    const track = this.owners.get(happening) ?? (this.showing.get(happening.known.id) as Track);
    if (happening.kind === "change") track.ahead.shift();
    track.known = happening.known;
    this.showing.set(happening.known.id, track);
    this.restless.add(track);
    return track;
  }

  private pose(elapsed: number): void {
    for (const track of this.restless) {
      const entry = this.entries.get(track.known.id);
      if (!entry || this.overlay.covers(track)) {
        this.restless.delete(track);
        continue;
      }
      const { entity, known, shown } = entry;
      const values = track.pose(this.tick, elapsed);
      for (const { first } of known.layout.refs) values[first] = shown[first] as number;
      known.layout.assign(entity, values, this.tick, known.layout.smoothFields);
      if (track.still) this.restless.delete(track);
    }
    this.overlay.pose();
    const predictor = this.step?.predictor;
    const own = this.prediction === predictor && this.entries.get(predictor?.id ?? 0);
    if (own) predictor?.show(own.entity, this.predicted);
  }
}
