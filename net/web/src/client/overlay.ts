import { FIRST_PREDICTED_ID } from "./aliases.js";
import { type Course, sameValue } from "./layout.js";
import type { Track } from "./track.js";
import type { Happening, Known } from "./update.js";
import type { Entry } from "./world.js";

/** What the module predicts for one moment, under the scene's IDs. */
export interface Frame {
  readonly tick: number;
  readonly entities: readonly { known: Known; teleported: boolean }[];
  /** The server's entities that are gone by then. */
  readonly hidden: readonly number[];
  /** Entities that were predicted, and that the server turned out not to have. */
  readonly mistaken: readonly number[];
  readonly events: readonly Happening[];
}

/** The server's entities as a scene follows them, whether or not they are drawn so. */
interface Timeline {
  readonly entries: ReadonlyMap<number, Entry>;
  /** Those that the latest patch has, and those that the scene's tick has. */
  readonly tracks: ReadonlyMap<number, Track>;
  readonly showing: ReadonlyMap<number, Track>;
  readonly restless: Set<Track>;
}

/**
 * Lays predicted entities over the server's. The two run at different ticks, so while the prediction has an entity,
 * what the server said of it earlier is kept from the scene's callbacks.
 */
export class Overlay {
  /** The tick of the last frame. */
  tick = 0;
  /** The predicted entities of the last frame. */
  readonly drawn = new Map<number, Known>();
  /** Those, and the entities that the prediction has removed before the server. */
  private taken = new Set<number>();
  /** Tracks that ended while their entity was taken, and so are never to be shown. */
  private readonly muted = new WeakSet<Track>();
  /** By ID, whether the server destroyed an entity that it removed since the last frame. */
  private readonly fates = new Map<number, boolean>();
  /** By ID, whether an entity is in the scene after the happenings that are yet to be applied. */
  private readonly present = new Map<number, boolean>();

  constructor(private readonly scene: Timeline) {}

  /** Hears of each of the server's happenings when it arrives. */
  expect(happening: Happening): void {
    if (happening.kind === "add" && happening.known.id >= FIRST_PREDICTED_ID) this.taken.add(happening.known.id);
    if (happening.kind !== "remove" || !this.taken.has(happening.id)) return;
    this.muted.add(this.scene.tracks.get(happening.id) as Track);
    this.fates.set(happening.id, happening.destroyed);
  }

  covers(track: Track): boolean {
    return this.taken.has(track.known.id) || this.muted.has(track);
  }

  /** The happenings that lead from the last frame to this one. With no frame, the server gets all its entities back. */
  advance(frame: Frame | undefined): Happening[] {
    if (!frame && this.taken.size === 0) return [];
    const happenings: Happening[] = [];
    const before = this.taken;
    const remove = (id: number, destroyed: boolean) => {
      // An entity is removed where it was last drawn.
      if (this.has(id)) happenings.push({ kind: "remove", id, tick: this.tick, destroyed });
      this.present.set(id, false);
    };
    this.taken = new Set(frame?.hidden);
    this.drawn.clear();
    for (const id of this.taken) remove(id, true);
    for (const { known, teleported } of frame?.entities ?? []) {
      this.taken.add(known.id);
      this.drawn.set(known.id, known);
      const entry = this.scene.entries.get(known.id);
      if (entry && entry.known.layout !== known.layout) remove(known.id, false);
      else if (entry && !teleported && this.glide(entry, known)) continue;
      happenings.push(this.put(known, frame?.tick ?? 0, known.id >= FIRST_PREDICTED_ID));
    }
    for (const id of before) {
      if (this.taken.has(id)) continue;
      const track = this.scene.tracks.get(id);
      if (!track) {
        remove(id, this.fates.get(id) ?? frame?.mistaken.includes(id) === false);
      } else if (this.scene.showing.get(id) === track) {
        if (this.scene.entries.get(id)?.known.layout !== track.known.layout) remove(id, false);
        happenings.push(this.put(track.known, this.tick, false));
        this.scene.restless.add(track);
      }
    }
    this.fates.clear();
    this.tick = frame?.tick ?? this.tick;
    return happenings.concat(frame?.events ?? []);
  }

  /** What the scene is to make of one of the server's happenings that is due. */
  admit(happening: Happening, track: Track): Happening | undefined {
    if (this.covers(track)) return undefined;
    if ("known" in happening) {
      return this.put(happening.known, happening.tick, happening.kind === "add" && happening.spawned);
    }
    const here = this.has(track.known.id);
    this.present.set(track.known.id, false);
    return here ? happening : undefined;
  }

  /** Places the predicted entities, once the scene has applied all that `advance` and `admit` gave. */
  pose(): void {
    this.present.clear();
    for (const id of this.drawn.keys()) {
      const { entity, known, shown } = this.scene.entries.get(id) as Entry;
      known.layout.assign(entity, shown, this.tick, known.layout.smoothFields);
    }
  }

  private has(id: number): boolean {
    return this.present.get(id) ?? this.scene.entries.has(id);
  }

  private put(known: Known, tick: number, spawned: boolean): Happening {
    if (this.has(known.id)) return { kind: "change", tick, known };
    this.present.set(known.id, true);
    return { kind: "add", tick, spawned, known };
  }

  /** Moves an entity's steady motions on, which is no change, and reports whether nothing else differs. */
  private glide(entry: Entry, known: Known): boolean {
    const shown = entry.shown.slice();
    let same = known.player === entry.known.player && known.team === entry.known.team;
    for (const { shape, first } of known.layout.leaves) {
      const [was, is] = [entry.known.values[first] as Course, known.values[first] as Course];
      if (shape.kind === "motion" && was.vx === is.vx && was.vy === is.vy) shown[first] = is;
      else same &&= sameValue(was, is);
    }
    entry.shown = shown;
    if (same) entry.known = known;
    return same;
  }
}
