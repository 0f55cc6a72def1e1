import { Follower } from "./clock.js";
import { now } from "./host.js";
import type { Names } from "./names.js";
import { type Prediction, type PredictOptions, Predictor } from "./predictor.js";
import type { Room } from "./room.js";
import { type Off, Signal } from "./signal.js";
import { Track } from "./track.js";
import type { AnyGame, CommandName, EntityName, EntityOf, GameTypes } from "./types.js";
import type { Happening, Update } from "./update.js";
import { type Entry, World } from "./world.js";

/** How far past the room's last word things may glide, in seconds. Pongs come twice as often. */
const MAX_EXTRAPOLATION = 1;
/** A hidden tab draws no frames, so what is older than this many seconds is played out as new patches come. */
const MAX_BACKLOG = 2;

/**
 * A room's entities as they should be drawn: a little in the past, between the patches on either side.
 * Its callbacks, events included, fire when drawing reaches their tick.
 */
export class Scene<G extends GameTypes = AnyGame> extends World<G> {
  /** The prediction that is running, if any. */
  prediction: Prediction | undefined;
  /** @internal */
  readonly names: Names;
  private queue: Happening[] = [];
  /** By entity, from when its addition is queued until its removal is. */
  private readonly tracks = new Map<number, Track>();
  private readonly owners = new WeakMap<Happening, Track>();
  /** The tracks on show, and those of them that have to be posed on each frame. */
  private readonly showing = new Map<number, Track>();
  private readonly restless = new Set<Track>();
  private readonly follower: Follower;
  private readonly restarted = new Signal<[]>();
  private readonly off: Off;
  private latest: number;
  private predicted: number | undefined;
  private drawn = false;

  /** @internal */
  constructor(private readonly room: Room<G>) {
    super();
    this.names = room.names;
    this.follower = new Follower(room.info.tickRate);
    this.tick = this.latest = room.tick;
    for (const { known } of room.entries.values())
      this.enqueue({ kind: "add", tick: room.tick, spawned: false, known });
    this.grid = room.grid?.copy();
    this.play(Infinity);
    this.off = room.updated.on((update) => this.receive(update));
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
    this.predicted = this.prediction && this.room.ahead(time);
    this.show(this.drawn ? Math.max(tick, this.tick) : tick);
  }

  /** Shows a tick of your own choosing, in place of `update`: for a replay, which has its own clock. */
  show(tick: number): void {
    const elapsed = this.drawn ? Math.max(tick - this.tick, 0) : 0;
    this.drawn = true;
    this.tick = tick;
    this.play(tick, elapsed);
  }

  /** Draws the player's own entity ahead of the server, so that it answers input on the next frame. */
  predict<E extends EntityName<G>, C extends CommandName<G>>(options: PredictOptions<G, E, C>): Prediction {
    const { room } = this;
    this.names.command(options.command);
    this.prediction?.stop();
    let stopped = false;
    const predictor = new Predictor(options, room.tick, room.ack, () => {
      if (stopped) return;
      stopped = true;
      for (const off of offs) off();
      this.prediction = undefined;
      for (const track of this.showing.values()) this.restless.add(track);
    });
    const own = () => room.entries.get(room.mine(options.entity)?.id ?? 0)?.known;
    const offs = [
      room.outbox.sent.on((sent) => predictor.input(sent)),
      room.updated.on((update) => predictor.reconcile(update, own())),
    ];
    const held = room.outbox.held.get(options.command);
    if (held) predictor.input(held);
    predictor.reconcile({ tick: room.tick, ack: room.ack, snapshot: true }, own());
    this.prediction = predictor;
    return predictor;
  }

  /** Stops following the room. */
  close(): void {
    this.prediction?.stop();
    this.off();
    if (this.room.scene === this) this.room.scene = undefined;
  }

  private receive(update: Update): void {
    this.latest = update.tick;
    if (update.snapshot) {
      this.play(Infinity);
      // After a take-over, or a seek, the tick may be an earlier one.
      this.drawn = false;
      this.predicted = undefined;
      this.tick = update.tick;
    }
    for (const happening of update.happenings) this.enqueue(happening);
    const overdue = update.tick - MAX_BACKLOG * this.room.info.tickRate;
    if (update.snapshot) {
      this.play(Infinity);
      this.restarted.emit();
    } else if (overdue > this.tick) {
      this.show(overdue);
    }
  }

  private enqueue(happening: Happening): void {
    this.queue.push(happening);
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
    }
  }

  private play(until: number, elapsed = 0): void {
    const waiting = this.queue.findIndex(({ tick }) => tick > until);
    const due = this.queue.splice(0, waiting < 0 ? this.queue.length : waiting);
    for (const happening of due) {
      if (happening.kind === "remove") {
        this.restless.delete(this.showing.get(happening.id) as Track);
        this.showing.delete(happening.id);
      } else if ("known" in happening) {
        const track = this.owners.get(happening) ?? (this.showing.get(happening.known.id) as Track);
        if (happening.kind === "change") track.ahead.shift();
        track.known = happening.known;
        this.showing.set(happening.known.id, track);
        this.restless.add(track);
      }
    }
    this.apply(due, () => this.pose(elapsed));
  }

  private pose(elapsed: number): void {
    for (const track of this.restless) {
      const { entity, known, shown } = this.entries.get(track.known.id) as Entry;
      const values = track.pose(this.tick, elapsed);
      for (const { first } of known.layout.refs) values[first] = shown[first] as number;
      known.layout.assign(entity, values, this.tick, known.layout.smoothFields);
      if (track.still) this.restless.delete(track);
    }
    const predictor = this.prediction as Predictor | undefined;
    const own = this.entries.get(predictor?.id ?? 0);
    if (own) predictor?.show(own.entity, this.predicted);
  }
}
