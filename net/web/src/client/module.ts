import { type Aliases, FIRST_PREDICTED_ID } from "./aliases.js";
import { Core, type News, toValues } from "./core.js";
import { TickhallError } from "./errors.js";
import { host, Opaque } from "./host.js";
import type { Layout } from "./layout.js";
import { type Link, Op } from "./link.js";
import { encode } from "./msgpack.js";
import type { Frame } from "./overlay.js";
import type { Prediction } from "./predictor.js";
import type { Room } from "./room.js";
import type { Off } from "./signal.js";
import type { GameTypes, RoomInfo } from "./types.js";
import type { Happening, Update } from "./update.js";
import { canRunModules, type Loaded, loadModule, moduleUrl } from "./wasm.js";

/** Each core numbers its spawns from the start, so those of a later one are moved up by this much. */
const IDS_PER_CORE = 2 ** 36;

/** A core, and what it was started from. */
interface Session {
  readonly core: Core;
  readonly loaded: Loaded;
  readonly setup: string;
  readonly build: number;
}

/** Loads a game's module, and keeps it told of the room's messages and the player's commands. */
export class ModulePredictor<G extends GameTypes> extends Opaque implements Prediction {
  readonly source = "module";
  error = 0;
  /** Whether the server has been asked, on this link, for what the module needs. */
  following = false;
  /** Whether it has asked for a snapshot or a keyframe. On a slow link, the wait for one sounds like silence. */
  downloading = false;
  /** The server's events that have fired already as predicted ones, and the snapshots that only start the module. */
  readonly foreseen = new WeakSet<Happening | Update>();
  private session: Session | undefined;
  private link: Link | undefined;
  private cores = 0;
  private echoes: number[] = [];
  private awaitsSnapshot = false;
  private abort = () => {};
  private readonly off: Off;

  constructor(
    private readonly room: Room<G>,
    private readonly aliases: Aliases,
    readonly stop: () => void,
  ) {
    super();
    this.off = room.outbox.sent.on((sent) => this.run((core) => core.command(sent)));
  }

  /** Starts over on a new link. The server may be another build by now, so the module rests until it is checked. */
  attach(link: Link): void {
    this.detach();
    const { info } = this.room;
    if (!info.predicts || (info.player === 0 && !info.lockstep) || !canRunModules() || !host.AbortController) return;
    const controller = new host.AbortController();
    this.abort = () => controller.abort();
    this.link = link;
    this.begin(link, info, controller.signal).catch((error: unknown) => {
      const interrupted = controller.signal.aborted || (error instanceof TickhallError && link.ended);
      if (!interrupted) this.fail(error);
    });
  }

  /** Gives up any load that is under way. */
  detach(): void {
    this.abort();
    this.following = this.awaitsSnapshot = this.downloading = false;
  }

  close(): void {
    this.off();
    this.drop();
  }

  /** Takes a message before the mirror does, and returns the one that the mirror is to read in its place, if any. */
  hear(message: Uint8Array): Uint8Array | undefined {
    const news: News | undefined = this.run((core) => core.receive(message));
    const [pairs = [], echoes = [], reply, instead] = news ?? [];
    for (let i = 0; i < pairs.length; i += 2) this.aliases.pair(this.local(pairs[i] as number), pairs[i + 1] as number);
    this.echoes = echoes;
    this.downloading ||= Boolean(reply?.length);
    if (reply?.length) this.link?.post(reply as Uint8Array<ArrayBuffer>);
    return instead?.length ? instead : undefined;
  }

  /** Takes what the mirror made of the last message. `awaited` is true of a snapshot that the room itself needed. */
  note(update: Update, awaited: boolean): void {
    const events = this.echoes.length > 0 ? update.happenings.filter(({ kind }) => kind === "event") : [];
    for (const i of this.echoes.splice(0)) if (events[i]) this.foreseen.add(events[i]);
    if (update.snapshot) this.downloading = false;
    if (!update.snapshot || awaited || !this.awaitsSnapshot) return;
    this.awaitsSnapshot = false;
    if (!update.lost) this.foreseen.add(update);
  }

  /** What to draw at a tick, or undefined while the module predicts nothing. */
  frame(wanted: number): Frame | undefined {
    const given = this.following ? this.run((core) => core.frame(wanted)) : undefined;
    if (!given) return undefined;
    const [tick, entities, hidden, events, mistaken, error] = given;
    const { mirror } = this.room;
    const local = (id: number) => this.local(id);
    this.error = error ?? this.error;
    return {
      tick,
      entities: entities.map(([key, type, player, team, teleported, leaves]) => {
        const layout = mirror.entities[type] as Layout;
        const values = toValues(layout, leaves, tick, local);
        return { known: { id: local(key), layout, player, team, level: 2, values }, teleported };
      }),
      hidden: hidden.map(local),
      mistaken: mistaken.map(local),
      events: events.map(([type, at, leaves]) => {
        const layout = mirror.events[type] as Layout;
        return { kind: "event", tick: at, layout, values: toValues(layout, leaves, at, local) };
      }),
    };
  }

  private async begin(link: Link, info: RoomInfo, signal: { aborted: boolean }): Promise<void> {
    const loaded = await loadModule(moduleUrl(link.url, info.game, info.version), signal, this.session?.loaded);
    if (signal.aborted) return;
    const setup = encode([info.preset, info.player, info.options, info.assets]).join();
    if (this.session?.loaded !== loaded || this.session.setup !== setup) {
      this.session = undefined;
      const core = new Core(loaded.exports);
      const fetched = new Map<string, Uint8Array>();
      let build = core.start(info, fetched);
      if (typeof build !== "number") {
        for (const name of build) fetched.set(name, await this.room.asset(name));
        if (signal.aborted) return;
        build = core.start(info, fetched) as number;
      }
      for (const sent of this.room.outbox.pending) core.command(sent);
      this.session = { core, loaded, setup, build };
      this.cores++;
    }
    this.following = this.awaitsSnapshot = this.downloading = true;
    await this.room.request("predict", { build: this.session.build });
  }

  private local(id: number): number {
    return id < FIRST_PREDICTED_ID ? this.aliases.local(id) : id + this.cores * IDS_PER_CORE;
  }

  private run<T>(call: (core: Core) => T): T | undefined {
    try {
      return this.session && call(this.session.core);
    } catch (error) {
      this.fail(error);
      return undefined;
    }
  }

  private fail(error: unknown): void {
    const reason = error instanceof Error ? error.message : error;
    host.console?.warn(`tickhall: ${this.room.info.game} is played without its module: ${reason}`);
    this.drop();
  }

  private drop(): void {
    // A client that has been getting inputs needs patches again.
    if (this.following && this.room.info.lockstep) this.link?.send([Op.resync]);
    this.detach();
    this.session = undefined;
  }
}
