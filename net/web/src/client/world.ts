import { applyGrid, type Grid, type GridNews } from "./grid.js";
import { Opaque } from "./host.js";
import { type Node, sameValue, type Value } from "./layout.js";
import type { Names } from "./names.js";
import { type Off, Signal, Signals } from "./signal.js";
import type { Addition, AnyGame, Entity, EntityName, EntityOf, EventName, GameTypes, Removal, Vec } from "./types.js";
import type { Happening, Known } from "./update.js";

export interface Entry {
  known: Known;
  /** Its leaves, with none in place of references to entities that are not here. */
  shown: readonly Value[];
  readonly entity: { -readonly [K in keyof Entity]: Entity[K] };
}

type Fields = Record<string, unknown>;

/**
 * Entities, and callbacks for what happens to them. An entity is one object for its whole life, updated in place.
 * Wherever a type's name is taken, "*" stands for all types.
 */
export abstract class World<G extends GameTypes = AnyGame> extends Opaque {
  /** The tick that the entities show. */
  tick = 0;
  /** The tile grid, if the game has one. */
  grid: Grid | undefined;
  /** @internal */
  readonly entries = new Map<number, Entry>();
  /** @internal */
  abstract readonly names: Names;
  private readonly byType = new Map<string, Set<Entity>>();
  private readonly referring = new Set<Entry>();
  private readonly departed = new Map<number, Entity>();
  /** Entities that are here, and whose turn among the callbacks for additions is still to come. */
  private readonly unannounced = new Set<Entity>();
  /** Counts the moments that have been applied. */
  private moment = 0;
  private readonly gridReplaced = new Signal<[Grid]>();
  private readonly cellChanged = new Signal<[Vec, number, number]>();
  private readonly added = new Signals<[never, Addition]>();
  private readonly changed = new Signals<[never, never]>();
  private readonly removed = new Signals<[never, Removal]>();
  private readonly events = new Signals<[never, number, never]>();

  /** The number of entities. */
  get size(): number {
    return this.entries.size;
  }

  /** Inside a callback it still finds what has just been removed, such as the victim of a deadly hit. */
  get<K extends EntityName<G>>(type: K | "*", id: number): EntityOf<G, K> | undefined {
    this.expect(type);
    const entity = this.entries.get(id)?.entity ?? this.departed.get(id);
    return type === "*" || entity?.$type === type ? (entity as EntityOf<G, K> | undefined) : undefined;
  }

  all<K extends EntityName<G>>(type: K | "*"): EntityOf<G, K>[] {
    this.expect(type);
    const entities =
      type === "*" ? Array.from(this.entries.values(), ({ entity }) => entity) : [...(this.byType.get(type) ?? [])];
    return entities as EntityOf<G, K>[];
  }

  /** The first entity of this type that belongs to a player. */
  ownedBy<K extends EntityName<G>>(type: K | "*", player: number): EntityOf<G, K> | undefined {
    return player === 0 ? undefined : this.all(type).find((entity) => entity.player === player);
  }

  /** Calls back for each entity that is added, and at once for those that are here. */
  onAdd<K extends EntityName<G>>(type: K | "*", run: (entity: EntityOf<G, K>, how: Addition) => void): Off {
    const off = this.added.on(type, run);
    for (const entity of this.all(type)) {
      if (!this.unannounced.has(entity)) run(entity, { tick: this.tick, spawned: false });
    }
    return off;
  }

  /**
   * Calls back when the server changes an entity; `previous` holds the old values of the fields that changed.
   * Moving on at a steady velocity is not a change.
   */
  onChange<K extends EntityName<G>>(
    type: K | "*",
    run: (entity: EntityOf<G, K>, previous: Partial<EntityOf<G, K>>) => void,
  ): Off {
    this.expect(type);
    return this.changed.on(type, run);
  }

  /** Calls back with one field of each entity: when it changes, and with no `previous` when the entity is added. */
  listen<K extends EntityName<G>, F extends keyof EntityOf<G, K> & string>(
    type: K,
    field: F,
    run: (value: EntityOf<G, K>[F], previous: EntityOf<G, K>[F] | undefined, entity: EntityOf<G, K>) => void,
  ): Off {
    this.names.field(type, field);
    // The first value may be given among the callbacks of the very moment that changed it.
    const firstAt = new WeakMap<object, number>();
    const offs = [
      this.onAdd(type, (entity) => {
        firstAt.set(entity, this.moment);
        run(entity[field], undefined, entity);
      }),
      this.onChange(type, (entity, previous) => {
        if (field in previous && firstAt.get(entity) !== this.moment) run(entity[field], previous[field], entity);
      }),
    ];
    return () => {
      for (const off of offs) off();
    };
  }

  onRemove<K extends EntityName<G>>(type: K | "*", run: (entity: EntityOf<G, K>, how: Removal) => void): Off {
    this.expect(type);
    return this.removed.on(type, run);
  }

  onEvent<K extends EventName<G>>(type: K | "*", run: (event: G["events"][K], tick: number, type: K) => void): Off {
    this.names.event(type);
    return this.events.on(type, run);
  }

  /** Calls back with the whole grid: at once if there is one, and whenever a snapshot or a new round replaces it. */
  onGrid(run: (grid: Grid) => void): Off {
    if (this.grid) run(this.grid);
    return this.gridReplaced.on(run);
  }

  /** Calls back for each cell that a patch changes, which may be because it has come into sight. */
  onCell(run: (cell: Vec, tile: number, previous: number) => void): Off {
    return this.cellChanged.on(run);
  }

  /**
   * @internal Applies happenings, lets `pose` place what moves, and only then calls back,
   * so that every callback sees one whole moment.
   */
  protected apply(happenings: readonly Happening[], pose: () => void): void {
    this.moment++;
    const cameOrWent = new Set<number>();
    const calls = happenings.map((happening) => {
      if (happening.kind === "event") return this.event(happening);
      if (happening.kind === "grid") return this.changeGrid(happening);
      if (happening.kind === "change") return this.change(happening.known, happening.tick);
      cameOrWent.add(happening.kind === "add" ? happening.known.id : happening.id);
      return happening.kind === "add" ? this.add(happening) : this.remove(happening);
    });
    // A reference reads as none while its target is not here, so it changes when the target comes or goes.
    for (const { known } of cameOrWent.size > 0 ? this.referring : []) {
      if (!known.layout.refs.some(({ first }) => cameOrWent.has(known.values[first] as number))) continue;
      const call = this.change(known, this.tick);
      if (!cameOrWent.has(known.id)) calls.push(call);
    }
    pose();
    for (const call of calls) call();
    this.departed.clear();
  }

  private expect(type: string): void {
    if (type !== "*" && !this.byType.has(type)) this.names.entity(type);
  }

  private changeGrid(news: GridNews): () => void {
    const changes: [Vec, number, number][] = [];
    const grid = applyGrid(this.grid, news, (...change) => changes.push(change));
    this.grid = grid;
    return () => {
      if (grid && "whole" in news) this.gridReplaced.emit(grid);
      for (const change of changes) this.cellChanged.emit(...change);
    };
  }

  private event(happening: Happening & { kind: "event" }): () => void {
    const { layout, tick } = happening;
    return () => {
      const event = layout.assign({}, this.resolve(happening, this.departed), tick);
      this.events.emit(layout.name, event as never, tick, layout.name as never);
    };
  }

  private add({ known, tick, spawned }: Happening & { kind: "add" }): () => void {
    const { id, layout, player, team } = known;
    const shown = this.resolve(known);
    const entity = layout.assign({ $type: layout.name, id, player, team }, shown, tick);
    const entry = { known, shown, entity };
    this.entries.set(id, entry);
    this.byType.set(layout.name, (this.byType.get(layout.name) ?? new Set<Entity>()).add(entity));
    if (layout.refs.length > 0) this.referring.add(entry);
    this.unannounced.add(entity);
    return () => {
      this.unannounced.delete(entity);
      this.added.emit(layout.name, entity as never, { tick, spawned });
    };
  }

  private change(known: Known, tick: number): () => void {
    const { id, layout, player, team } = known;
    const entry = this.entries.get(id) as Entry;
    const { entity } = entry;
    const shown = this.resolve(known);
    const fields = layout.fields.filter((field) => differs(field, entry.shown, shown));
    const previous: Fields = Object.fromEntries(fields.map(({ name }) => [name, (entity as Fields)[name]]));
    if (entity.player !== player) previous.player = entity.player;
    if (entity.team !== team) previous.team = entity.team;
    entry.known = known;
    entry.shown = shown;
    layout.assign(Object.assign(entity, { player, team }), shown, tick, fields);
    return () => Object.keys(previous).length > 0 && this.changed.emit(layout.name, entity as never, previous as never);
  }

  private remove({ id, tick, destroyed }: Happening & { kind: "remove" }): () => void {
    const entry = this.entries.get(id) as Entry;
    const { entity, known, shown } = entry;
    known.layout.assign(entity, shown, tick, known.layout.smoothFields);
    this.entries.delete(id);
    this.byType.get(entity.$type)?.delete(entity);
    this.referring.delete(entry);
    this.departed.set(id, entity);
    return () => this.removed.emit(entity.$type, entity as never, { tick, destroyed });
  }

  private resolve({ layout, values }: Pick<Known, "layout" | "values">, also?: Map<number, Entity>): readonly Value[] {
    const here = (id: number) => id === 0 || this.entries.has(id) || also?.has(id);
    const absent = layout.refs.filter(({ first }) => !here(values[first] as number));
    if (absent.length === 0) return values;
    const resolved = values.slice();
    for (const { first } of absent) resolved[first] = 0;
    return resolved;
  }
}

function differs({ first, end }: Node, a: readonly Value[], b: readonly Value[]): boolean {
  for (let i = first; i < end; i++) if (!sameValue(a[i], b[i])) return true;
  return false;
}
