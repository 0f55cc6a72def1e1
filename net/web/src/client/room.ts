import { Backlog } from "./backlog.js";
import { Clock, Follower } from "./clock.js";
import { TickhallError } from "./errors.js";
import { after, now } from "./host.js";
import { Close, type Link, Op, SILENT } from "./link.js";
import { Mirror } from "./mirror.js";
import { Reader } from "./msgpack.js";
import { Names } from "./names.js";
import { Outbox } from "./outbox.js";
import { Scene, type SceneOptions } from "./scene.js";
import { type Off, Signal } from "./signal.js";
import type * as T from "./types.js";
import { type Update, weigh } from "./update.js";
import { World } from "./world.js";

const PING_MS = 500;
/** The first pings come quickly, so that the clock is right before the player has moved. */
const QUICK_PINGS = 12;
const QUICK_PING_MS = 40;
/** Counted in pings and not in seconds, because a page whose timers are frozen has learnt nothing about its link. */
const MAX_UNANSWERED = 4;
/** On a slow link, a large message that is on its way sounds like silence. */
const MAX_UNANSWERED_LOADING = 20;
const PINGS_PER_CHECKSUM = 10;
const CHAT_LINES = 100;

/** A seat in a room, or a spectator's place. Its entities are the server's latest word; `smooth` gives those to draw. */
export class Room<G extends T.GameTypes = T.AnyGame> extends World<G> {
  info: T.RoomInfo;
  status: T.RoomStatus;
  /** The latest lines of chat. */
  readonly messages: T.ChatLine[];
  /** Checksums of the entities compared with the server's, and how many differed and were repaired. */
  readonly checks = { done: 0, failed: 0 };
  /**
   * True while the server has stopped the match, because it cannot record it or cannot know that it still owns it.
   * The link is up meanwhile, and the seat is kept. It has nothing to do with `pause`.
   */
  serverPaused = false;

  /** @internal */
  readonly names = new Names(() => this.info.schema);
  /** @internal */
  readonly clock: Clock;
  /** @internal */
  readonly updated = new Signal<[Update]>();
  /** @internal */
  readonly outbox: Outbox;
  /** @internal */
  scene: Scene<G> | undefined;
  /** @internal The last command that the entities reflect. */
  ack = 0;
  /** @internal The latest tick that the room is known to have reached. */
  heard = 0;
  /** @internal Settles when the first snapshot is in, or the room is lost before that. */
  readonly loaded: Promise<void>;
  /** @internal */
  link: Link | undefined;
  /** @internal */
  readonly mirror = new Mirror();

  private readonly lead: Follower;
  private readonly moving = new Set<number>();
  private readonly statusChanged = new Signal<[T.RoomStatus]>();
  private readonly chatted = new Signal<[T.ChatLine]>();
  private readonly refused = new Signal<[T.Refusal]>();
  private readonly dropped = new Signal<[string]>();
  private readonly reconnected = new Signal<[]>();
  private readonly missed = new Signal<[]>();
  private readonly left = new Signal<[T.Departure]>();
  private readonly serverPausedChanged = new Signal<[boolean]>();
  private readonly backlog = new Backlog(() => {
    const update = this.mirror.difference(new Map(Array.from(this.entries, ([id, { known }]) => [id, known])));
    return () => this.advance(update);
  });
  /** The player's own entities, by ID, each with its count of teleports. */
  private readonly own = new Map<number, number>();
  /** The server's latest word, which `status` follows unless the room is paused. */
  private latestStatus: T.RoomStatus;
  /** Whether the snapshot of a join or a resume is still to come. */
  private arriving = true;
  /** Whether the callbacks last heard of a drop. */
  private toldAway = false;
  private load: { resolve(): void; reject(error: Error): void } | undefined;
  private awaitingSnapshot = true;
  private away = false;
  private ended = false;
  private stopPings = () => {};
  private unanswered = 0;
  private lastStamp = 0;

  /** @internal */
  constructor(
    joined: T.Joined,
    private readonly timeout: number,
  ) {
    super();
    this.info = joined;
    this.status = this.latestStatus = joined.state;
    this.messages = [];
    this.clock = new Clock(joined.tickRate);
    this.lead = new Follower(joined.tickRate);
    this.loaded = new Promise((resolve, reject) => {
      this.load = { resolve, reject };
    });
    // A join that fails over its schema has its own error, and never comes to wait for this.
    this.loaded.catch(() => {});
    this.outbox = new Outbox({
      link: () => this.link,
      stamp: (wait) => this.stamp(wait),
      refuse: (refusal) => this.backlog.add("refusal", () => this.refused.emit(refusal)),
      serverId: (id) => this.scene?.aliases.server(id) ?? id,
      seen: () => Math.max(Math.round(this.scene?.tick ?? 0), 0),
    });
  }

  get id(): string {
    return this.info.room;
  }

  /** This client's player, or 0 for a spectator. */
  get player(): number {
    return this.info.player;
  }

  /** Give it to `Client.reconnect` to take this seat back from a new page or process. */
  get resumeToken(): string | undefined {
    return this.info.resumeToken;
  }

  /** False between `onDrop` and `onReconnect`, and after `onLeave`. */
  get connected(): boolean {
    return this.link !== undefined;
  }

  /** The smoothed round trip in milliseconds. */
  get roundTrip(): number {
    return this.clock.roundTrip;
  }

  /** The entity of this type that belongs to this client's player. */
  mine<K extends T.EntityName<G>>(type: K | "*"): T.EntityOf<G, K> | undefined {
    return this.ownedBy(type, this.player);
  }

  /**
   * The entities as they should be drawn, with those that the game predicts ahead of the server once its module has
   * loaded. Each call gives the same scene, until that is closed.
   */
  smooth(options: SceneOptions = {}): Scene<G> {
    this.scene ??= new Scene(this, options);
    return this.scene;
  }

  /**
   * Sends a command and returns its sequence number, or 0 if it was not sent. A held command is sent only when it
   * differs from the last, so it can be sent on every frame. Values that follow within a tick are merged, and share
   * a number, unless that would lose a tap. While the link is down, a few commands wait for it.
   */
  send<K extends T.CommandName<G>>(command: K, value?: G["commands"][K]): number {
    return this.ended ? 0 : this.outbox.send(command, value ?? {});
  }

  /** Like `send`, for input that follows a pointer: at most 20 go out in a second, and the last always does. */
  sendThrottled<K extends T.CommandName<G>>(command: K, value: G["commands"][K]): void {
    if (!this.ended) this.outbox.throttle(command, value);
  }

  /**
   * Holds back all changes and callbacks, while a level loads, say. If minutes of play pile up, the entities skip to
   * the present, and `onGap` tells of the events that were missed.
   */
  pause(): void {
    this.backlog.hold("pause");
  }

  /** Delivers, in order, what came since `pause`. */
  resume(): void {
    this.backlog.release("pause");
  }

  ready(ready = true): Promise<void> {
    return this.request("ready", { ready });
  }

  start(): Promise<void> {
    return this.request("start");
  }

  kick(player: number, reason?: string): Promise<void> {
    return this.request("kick", { player, reason });
  }

  lock(locked = true): Promise<void> {
    return this.request("lock", { locked });
  }

  /** A line that is too long for the server is refused without being sent. */
  async chat(text: string): Promise<void> {
    this.link?.allowance.checkChat(String(text));
    return this.request("chat", { text });
  }

  rematch(): Promise<void> {
    return this.request("rematch");
  }

  /** Part of the roster, for a room so large that `status` does not have it all. */
  seats(page: { after?: number; limit?: number } = {}): Promise<{ seats: T.Seat[]; next?: number; total: number }> {
    return this.request("seats", page);
  }

  /** Fetches one of the room's public assets. */
  async asset(name: string): Promise<Uint8Array> {
    const hash = this.info.assets?.[name];
    if (!hash) throw new TickhallError("not_found", `the room has no public asset "${name}"`);
    return (await this.request<{ data: Uint8Array }>("asset", { hash })).data;
  }

  /** Makes any request of the protocol on the room's connection. */
  request<Result = void>(method: string, params?: unknown): Promise<Result> {
    this.outbox.flush();
    if (this.link) return this.link.request(method, params, this.timeout);
    const why = this.ended ? "the client has left the room" : "the link to the room is down";
    return Promise.reject(new TickhallError("disconnected", why));
  }

  /** Gives up the seat. It always succeeds, and the client can then join another room. */
  async leave(): Promise<void> {
    const { link } = this;
    this.outbox.flush();
    this.end({ reason: "left" });
    await link?.request("leave", null, this.timeout).catch(() => link.close(Close.left, "left"));
  }

  /** Calls back when the phase, the host, the roster or the result changes. */
  onStatus(run: (status: T.RoomStatus) => void): Off {
    return this.statusChanged.on(run);
  }

  onChat(run: (line: T.ChatLine) => void): Off {
    return this.chatted.on(run);
  }

  onRefusal(run: (refusal: T.Refusal) => void): Off {
    return this.refused.on(run);
  }

  /** Calls back when the link is lost. The client is then trying to resume: `onReconnect` or `onLeave` follows. */
  onDrop(run: (reason: string) => void): Off {
    return this.dropped.on(run);
  }

  onReconnect(run: () => void): Off {
    return this.reconnected.on(run);
  }

  /** Calls back when `serverPaused` changes. */
  onServerPause(run: (paused: boolean) => void): Off {
    return this.serverPausedChanged.on(run);
  }

  /** Calls back after a snapshot which says that events were missed. The entities are right again by then. */
  onGap(run: () => void): Off {
    return this.missed.on(run);
  }

  onLeave(run: (departure: T.Departure) => void): Off {
    return this.left.on(run);
  }

  /** @internal */
  get active(): boolean {
    return !this.ended;
  }

  /** @internal Whether changes are being held back from the entities. */
  get held(): boolean {
    return this.backlog.held;
  }

  /** @internal Waits for the waiting phase to end. As after a join, the caller then has a turn to subscribe. */
  started(): Promise<void> {
    return new Promise((resolve, reject) => {
      if (this.status.phase !== "waiting") return resolve();
      const offs = [
        this.left.on(({ reason, message }) => reject(new TickhallError(reason, message ?? "the match did not start"))),
        this.statusChanged.on(({ phase }) => {
          if (phase === "waiting") return;
          for (const off of offs) off();
          this.backlog.hold("start");
          after(0, () => this.backlog.release("start"));
          resolve();
        }),
      ];
    });
  }

  /** @internal Takes the result of a join or a resume. */
  attach(link: Link, joined: T.Joined): void {
    this.link = link;
    this.info = joined;
    this.awaitingSnapshot = this.arriving = true;
    this.lastStamp = 0;
    this.clock.reset();
    this.lead.reset();
    this.mirror.learn(joined);
    if (this.latestStatus.phase === "playing" && joined.state.phase !== "playing") this.outbox.release();
    this.latestStatus = joined.state;
    this.stopPings();
    this.ping(0);
    this.outbox.resume(link, this.mirror.commands, joined.lastSeq);
    this.backlog.add("chat", () => this.messages.splice(0, Infinity, ...(joined.chat ?? [])));
    this.setStatus({ ...joined.state, roster: joined.state.roster ?? [] });
    this.scene?.module?.attach(link);
  }

  /** @internal */
  drop(reason: string): void {
    this.link = undefined;
    this.stopPings();
    this.away = true;
    this.setServerPaused(false);
    this.tellAway(true, reason);
  }

  /** @internal */
  end(departure: T.Departure): void {
    if (this.ended) return;
    this.ended = true;
    this.link = undefined;
    this.stopPings();
    this.outbox.close();
    this.scene?.module?.detach();
    this.load?.reject(new TickhallError(departure.reason, departure.message ?? "the room ended during the join"));
    this.backlog.add("leave", () => this.left.emit(departure));
  }

  /** @internal */
  notice(name: string, value: unknown): void {
    if (!this.link) return;
    if (name === "left") {
      this.end(value as T.Departure);
    } else if (name === "joined") {
      this.attach(this.link, value as T.Joined);
    } else if (name === "room") {
      this.setStatus(value as T.RoomStatus);
    } else if (name === "roster") {
      const { seats = [], gone = [] } = value as { seats?: T.Seat[]; gone?: number[] };
      const replaced = new Set([...gone, ...seats.map(({ player }) => player)]);
      const roster = [...this.latestStatus.roster.filter(({ player }) => !replaced.has(player)), ...seats];
      this.setStatus({ ...this.latestStatus, roster: roster.sort((a, b) => a.player - b.player) });
    } else if (name === "paused") {
      // The room's ticks have fallen behind by the length of the pause.
      if (!(value as { paused?: boolean }).paused) this.clock.reset();
      this.setServerPaused((value as { paused?: boolean }).paused === true);
    } else if (name === "chat") {
      this.backlog.add("chat", () => {
        if (this.messages.push(value as T.ChatLine) > CHAT_LINES) this.messages.shift();
        this.chatted.emit(value as T.ChatLine);
      });
    }
  }

  /** @internal */
  message(op: number, reader: Reader, length: number): void {
    if (!this.link) return;
    this.unanswered = 0;
    const forModule = op === Op.snapshot || op === Op.patch || op >= Op.exact;
    const instead = forModule ? this.scene?.module?.hear(reader.bytes) : undefined;
    if (!instead) {
      this.read(op, reader, length);
      return;
    }
    const other = new Reader(instead);
    const count = other.array() - 1;
    this.read(other.int(), other, count);
  }

  private read(op: number, reader: Reader, length: number): void {
    if (op === Op.snapshot) {
      this.receive(this.mirror.snapshot(reader, length));
    } else if (this.awaitingSnapshot && op !== Op.refusal) {
      return;
    } else if (op === Op.patch) {
      this.patch(reader, length);
    } else if (op === Op.pong) {
      const sentAt = reader.int();
      const tick = reader.int() + reader.int() / 1000;
      this.clock.pong(tick, sentAt, now(), length > 3 ? reader.int() / 1000 : 0);
      this.heard = Math.max(this.heard, tick);
    } else if (op === Op.checksum) {
      this.checks.done++;
      if (reader.int() !== this.mirror.tick || reader.int() !== this.mirror.checksum()) this.resync();
    } else if (op === Op.refusal) {
      const refusal = { seq: reader.int(), code: String(reader.any()), message: String(reader.any()) };
      this.backlog.add("refusal", () => this.refused.emit(refusal));
    }
  }

  /** @internal The tick that prediction has reached: a command sent now is in time for the one after it. */
  ahead(time: number): number | undefined {
    const arrival = this.connected ? this.clock.arrival(time) : undefined;
    return arrival === undefined ? undefined : this.lead.advance(time, arrival + 0.5);
  }

  /** Without prediction nothing is gained by naming a tick, and a command runs soonest with none. */
  private stamp(wait: number): number {
    const ahead = this.scene?.prediction && this.ahead(now());
    if (ahead === undefined) return 0;
    // A stamp below the last could overtake it, but one from before the room's clock slipped is no floor.
    const tick = Math.max(Math.floor(ahead + (wait * this.info.tickRate) / 1000) + 1, 1);
    this.lastStamp = this.lastStamp - tick > 2 ? tick : Math.max(tick, this.lastStamp);
    return this.lastStamp;
  }

  private ping(count: number): void {
    const quick = count < QUICK_PINGS;
    if (count === 0) this.unanswered = 0;
    const loading = this.awaitingSnapshot || this.link?.downloading || this.scene?.module?.downloading;
    const most = loading ? MAX_UNANSWERED_LOADING : MAX_UNANSWERED;
    if (!quick && ++this.unanswered > most) {
      this.link?.close(Close.lost, SILENT);
      return;
    }
    // The quick ones are beyond what the allowance sets aside for pings.
    const allowance = this.link?.allowance;
    if (!quick || (allowance?.delay === 0 && allowance.reserve() === 0)) this.link?.send([Op.ping, Math.round(now())]);
    if (!quick && (count - QUICK_PINGS) % PINGS_PER_CHECKSUM === 0) this.link?.send([Op.check]);
    this.stopPings = after(quick ? QUICK_PING_MS : PING_MS, () => this.ping(count + 1));
  }

  private patch(reader: Reader, length: number): void {
    let update: Update;
    try {
      update = this.mirror.patch(reader, length);
    } catch {
      this.resync();
      return;
    }
    this.receive(update);
  }

  private resync(): void {
    this.checks.failed++;
    this.awaitingSnapshot = true;
    this.link?.send([Op.resync]);
  }

  private receive(update: Update): void {
    this.scene?.module?.note(update, this.awaitingSnapshot);
    this.awaitingSnapshot = false;
    this.heard = update.snapshot ? update.tick : Math.max(this.heard, update.tick);
    this.clock.received(update.tick, now());
    const applied = this.outbox.acknowledge(update.ack);
    if (applied?.tick && !update.snapshot) this.clock.delivered(applied.tick - update.early - 0.001, applied.at ?? 0);
    if (this.respawned(update) && !this.arriving) this.outbox.repeat();
    const { away } = this;
    this.arriving = this.away = false;
    if (this.load) this.begin(update, this.load);
    else this.backlog.add("update", () => this.advance(update), weigh(update));
    if (away) this.tellAway(false);
  }

  /** Whether the player has a new entity, or one that was teleported and so perhaps reset. Neither knows which keys are down. */
  private respawned({ happenings }: Update): boolean {
    let found = false;
    for (const happening of happenings) {
      if (happening.kind === "remove") this.own.delete(happening.id);
      if (!("known" in happening)) continue;
      const { id, player, layout, values } = happening.known;
      if (player !== 0 && player === this.player) {
        found ||= this.own.get(id) !== layout.jumps(values);
        this.own.set(id, layout.jumps(values));
      } else {
        this.own.delete(id);
      }
    }
    return found;
  }

  /** The entities are there when the join resolves. All else waits until its caller has had a turn to subscribe. */
  private begin(snapshot: Update, load: { resolve(): void }): void {
    const events = snapshot.happenings.filter(({ kind }) => kind === "event");
    this.advance({ ...snapshot, lost: false, happenings: snapshot.happenings.filter(({ kind }) => kind !== "event") });
    this.load = undefined;
    this.backlog.hold("join");
    this.backlog.add("update", () => this.advance({ ...snapshot, snapshot: false, happenings: events }));
    load.resolve();
    after(0, () => this.backlog.release("join"));
  }

  private advance(update: Update): void {
    this.tick = update.tick;
    this.ack = update.ack;
    this.apply(update.happenings, () => {
      for (const happening of update.happenings) if ("known" in happening) this.moving.add(happening.known.id);
      for (const id of this.moving) {
        const entry = this.entries.get(id);
        entry?.known.layout.assign(entry.entity, entry.shown, update.tick, entry.known.layout.smoothFields);
        if (!entry?.known.layout.moves(entry.shown)) this.moving.delete(id);
      }
      // Before the callbacks: a scene that one of them makes starts from entities that reflect this update already.
      this.updated.emit(update);
    });
    if (update.lost) this.missed.emit();
  }

  private setStatus(given: T.RoomStatus): void {
    const [was, is] = [this.latestStatus.phase === "playing", given.phase === "playing"];
    if (was && !is) this.outbox.release();
    // The room refused what was sent between rounds.
    if (is && !was) this.outbox.repeat();
    const status = { ...given, roster: given.roster ?? this.latestStatus.roster };
    this.latestStatus = status;
    this.backlog.add("status", () => {
      this.status = status;
      this.statusChanged.emit(status);
    });
  }

  private setServerPaused(paused: boolean): void {
    this.backlog.add("pause", () => {
      if (this.serverPaused === paused) return;
      this.serverPaused = paused;
      this.serverPausedChanged.emit(paused);
    });
  }

  private tellAway(away: boolean, reason = ""): void {
    this.backlog.add("link", () => {
      if (this.toldAway === away) return;
      this.toldAway = away;
      if (away) this.dropped.emit(reason);
      else this.reconnected.emit();
    });
  }
}
