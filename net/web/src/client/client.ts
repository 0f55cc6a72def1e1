import { type Address, Rotation, socketAddresses } from "./address.js";
import { Allowance } from "./allowance.js";
import { CommandBase } from "./commands.js";
import { TickhallError } from "./errors.js";
import { TabGuest } from "./guest.js";
import { after, host, now, Opaque, type SocketConstructor, sleep } from "./host.js";
import { Close, closeError, type Lag, Link, type LinkOwner, PROTOCOL, SILENT, type Traffic } from "./link.js";
import { Lobby, type LobbyChange, type LobbyFilter } from "./lobby.js";
import { Matchmaker, type Standing } from "./matchmaker.js";
import { Room } from "./room.js";
import { type Off, Signals } from "./signal.js";
import type { AnyGame, GameTypes, Joined, OnlinePlayer, Party, RoomListing, Search, Welcome } from "./types.js";

export interface ClientOptions {
  name?: string;
  /**
   * `Welcome.token` from an earlier visit, to be the same guest again. Without this key, a browser's tab keeps the
   * token by itself. With it, even as undefined, the keeping is left to the page.
   */
  token?: string;
  /** A function is asked before each connection, so it can renew the token. If it fails, so does only that attempt. */
  jwt?: string | (() => string | Promise<string>);
  /** The server's admin token. */
  admin?: string;
  /** By game, the only rules version that this client can play. */
  rules?: Record<string, number>;
  /** For a runtime without a global WebSocket, such as Node 20. */
  WebSocket?: SocketConstructor;
  /** For a connection or a request, in milliseconds. The default is 10,000. */
  timeout?: number;
  /** How long to try to resume a room, a party or a search, in milliseconds. The default is 60,000. */
  reconnectFor?: number;
}

export interface JoinOptions {
  preset?: string;
  /** Those room options that the game lets clients set. */
  options?: Record<string, unknown>;
  /** The room's name. */
  name?: string;
  /** Keeps a new room out of the lobby and of matchmaking. */
  private?: boolean;
  /** Given to the game when the player joins. */
  params?: Record<string, unknown>;
}

const JOIN_KEYS: (keyof JoinOptions)[] = ["preset", "options", "name", "private", "params"];

export interface Page {
  game?: string;
  /** The `next` of the page before. */
  after?: string;
  limit?: number;
}

const MAX_REDIRECTS = 12;
const MAX_BACK_OFF_MS = 500;
/** A cluster takes a room over within this time, so until then the wait between attempts is kept short. */
const BRISK_MS = 4000;
const BRISK_BACK_OFF_MS = 200;
const LOBBY_RETRY_MS = 2000;
/** Keeps a mistaken close from teaching the client a limit under which it could not even resume. */
const LEAST_TOO_BIG = 512;
/** Close codes for breaking the protocol, which a resumed client would only do again, unless the reason is a limit. */
const BREACHES = [Close.error, 1002, 1003];
const LIMITS = ["timeout", "limit", "rate_limit", "too_slow"];
/** Errors that say nothing final about a seat. */
const PASSING = [...LIMITS, "disconnected", "unavailable", "internal", "redirect"];

/** A connection to a server or a cluster. It is in at most one room at a time, and connects when first used. */
export class Client extends Opaque {
  /** Set after the first connection. */
  welcome: Welcome | undefined;
  readonly lag: Lag = { roundTrip: 0, jitter: 0 };
  readonly traffic: Traffic = { sent: 0, received: 0, played: 0 };

  private readonly seeds: readonly string[];
  private readonly timeout: number;
  private readonly reconnectFor: number;
  private readonly notices = new Signals<[never]>();
  private readonly messages = new Signals<[never, string]>();
  private readonly owner: LinkOwner;
  private readonly matchmaker: Matchmaker;
  private readonly guest: TabGuest | undefined;
  private link: Link | undefined;
  /** How long the last connection took to open and be greeted, in milliseconds. */
  private handshake = 0;
  /** The size of a message for which a link was closed, as by a proxy with a limit of its own. */
  private tooBig = Infinity;
  /** Whoever is choosing the next link: the first connection, or a resume. */
  private busy: Promise<unknown> | undefined;
  private room: Room | undefined;
  private movedTo = "";
  private watching: Lobby | undefined;
  private entering = false;
  private closed = false;

  /** `url` is a server's address, such as "ws://localhost:7360/ws", or several to try in order. */
  constructor(
    url: Address | readonly Address[],
    private readonly options: ClientOptions = {},
  ) {
    super();
    this.seeds = socketAddresses(url);
    if (host.document && !("token" in options) && !options.jwt) this.guest = new TabGuest(this.seeds[0] as string);
    this.timeout = options.timeout ?? 10_000;
    this.reconnectFor = options.reconnectFor ?? 60_000;
    this.owner = {
      lag: this.lag,
      traffic: this.traffic,
      notice: (name, value) => this.notice(name, value),
      message: (op, reader, length) => this.room?.message(op, reader, length),
      closed: (link, code, reason) => this.lost(link, code, reason),
    };
    this.matchmaker = new Matchmaker({
      timeout: this.timeout,
      reconnectFor: this.reconnectFor,
      connected: () => this.connected(),
      occupied: () => this.entering || this.room?.active === true,
      join: async (id, params) => {
        if (this.room?.active && this.room.id === id) return this.room;
        await this.room?.leave();
        return this.enter("joinById", { room: id, params });
      },
      passing,
    });
  }

  /** The party that this client is in. */
  get party(): Party | undefined {
    return this.matchmaker.party;
  }

  /** Its place in a queue, or its party's. */
  get search(): Search | undefined {
    return this.matchmaker.search;
  }

  /** Connects now, rather than at the first request. */
  async connect(): Promise<Welcome> {
    await this.connected();
    return this.welcome as Welcome;
  }

  /** Joins a room with a free seat, or makes one. With `name`, the room of that name. */
  async joinOrCreate<G extends GameTypes = AnyGame>(game: string, options?: JoinOptions): Promise<Room<G>> {
    return this.enter("joinOrCreate", { game, ...only(JOIN_KEYS, options) });
  }

  async create<G extends GameTypes = AnyGame>(game: string, options?: JoinOptions): Promise<Room<G>> {
    return this.enter("create", { game, ...only(JOIN_KEYS, options) });
  }

  /** Like `joinOrCreate`, but fails with "not_found" in place of making a room. */
  async join<G extends GameTypes = AnyGame>(game: string, options?: JoinOptions): Promise<Room<G>> {
    return this.enter("join", { game, ...only(JOIN_KEYS, options) });
  }

  async joinById<G extends GameTypes = AnyGame>(
    id: string,
    options?: Pick<JoinOptions, "params"> & { spectate?: boolean },
  ): Promise<Room<G>> {
    return this.enter("joinById", { room: id, ...only(["params", "spectate"], options) });
  }

  /**
   * Takes back a seat by its `resumeToken`, after a reload. The client must be the same account, by its
   * `token` or `jwt`. A room whose link drops resumes by itself.
   */
  reconnect<G extends GameTypes = AnyGame>(token: string): Promise<Room<G>> {
    return this.enter("resume", { token });
  }

  /**
   * Puts this client, or the party that it leads, in a queue, and resolves once it is seated in a match that has
   * started. The search outlasts a lost link, and a match that is called off because someone did not come. A client
   * that is in another room when the match is found leaves that.
   */
  async queue<G extends GameTypes = AnyGame>(
    name: string,
    options?: Pick<JoinOptions, "params"> & { game?: string },
  ): Promise<Room<G>> {
    const { game, params } = only(["game", "params"], options) ?? {};
    return (await this.matchmaker.follow(params, { game, queue: name })) as unknown as Room<G>;
  }

  /** Like `queue`, for a search that the party's leader starts, now or later, or that `rejoin` has found. */
  async awaitMatch<G extends GameTypes = AnyGame>(options?: Pick<JoinOptions, "params">): Promise<Room<G>> {
    return (await this.matchmaker.follow(only(["params"], options)?.params)) as unknown as Room<G>;
  }

  /** Ends the search, for the whole party. `queue` and `awaitMatch` then fail with "cancelled". */
  cancelQueue(): Promise<void> {
    return this.matchmaker.cancel();
  }

  /** Makes a party that this client leads. A client that is in one already stays there. */
  createParty(): Promise<Party> {
    return this.enterParty("createParty");
  }

  /** Takes an invitation. The party's leader queues it, and the others call `awaitMatch`. */
  joinParty(code: string): Promise<Party> {
    return this.enterParty("joinParty", { code });
  }

  leaveParty(): Promise<void> {
    return this.matchmaker.request("leaveParty");
  }

  kickFromParty(account: string): Promise<void> {
    return this.matchmaker.request("partyKick", { account });
  }

  /** Fetches the `party` and the `search` that the account had before a reload. The server keeps them for a minute. */
  rejoin(): Promise<void> {
    return this.matchmaker.request("rejoin", {});
  }

  /** Calls back when `party` or `search` changes, which in a queue is about once a second. */
  onMatchmaking(run: () => void): Off {
    return this.matchmaker.changed.on(run);
  }

  /** Hears what the server's own code sends to this account while it is connected. "*" stands for all names. */
  onMessage<Value = unknown>(name: string, run: (value: Value, name: string) => void): Off {
    return this.messages.on(name, run);
  }

  rooms(page: Page = {}): Promise<{ rooms: RoomListing[]; next?: string; total: number }> {
    return this.request("rooms", page);
  }

  players(page: Page = {}): Promise<{ players: OnlinePlayer[]; next?: string; total: number }> {
    return this.request("players", page);
  }

  /** Watches the lobby. It takes the place of any earlier watch. */
  async lobby(filter: LobbyFilter = {}): Promise<Lobby> {
    const link = await this.connected();
    const lobby = new Lobby(filter, () => {
      if (this.watching !== lobby) return;
      this.watching = undefined;
      // If this fails the link is gone, and the subscription with it.
      this.link?.request("unsubscribe", null, this.timeout).catch(() => {});
    });
    this.watching = lobby;
    try {
      await lobby.load((method, params) => link.request(method, params, this.timeout));
    } catch (error) {
      lobby.close();
      throw error;
    }
    return lobby;
  }

  /** Makes one of the server's own requests. The built-in "bots" fills the caller's room with bots. */
  call<Result = unknown>(name: string, params?: unknown): Promise<Result> {
    return this.request("call", { name, params });
  }

  /** Makes any request of the protocol. */
  async request<Result = unknown>(method: string, params?: unknown): Promise<Result> {
    return (await this.connected()).request(method, params, this.timeout);
  }

  /** Hears any notice of the protocol, as it comes. */
  onNotice<Value = unknown>(name: string, run: (value: Value) => void): Off {
    return this.notices.on(name, run);
  }

  /** Gives up any seat, party and search, and closes the connection for good. */
  close(): void {
    this.closed = true;
    this.guest?.close();
    this.watching = undefined;
    this.matchmaker.end(new TickhallError("cancelled", "the client was closed"));
    this.room?.end({ reason: "left" });
    this.link?.close(Close.left, "the client was closed");
  }

  private async enterParty(method: string, params?: object): Promise<Party> {
    await this.matchmaker.request(method, params);
    if (!this.party) throw new TickhallError("not_found", "the client was taken out of the party at once");
    return this.party;
  }

  private async connected(): Promise<Link> {
    while (this.busy) await this.busy;
    return this.link ?? this.occupy(this.dialAny());
  }

  private occupy<T>(work: Promise<T>): Promise<T> {
    const done = work.finally(() => {
      if (this.busy === quiet) this.busy = undefined;
    });
    const quiet = done.catch(() => {});
    this.busy = quiet;
    return done;
  }

  private async dialAny(): Promise<Link> {
    let failure: unknown;
    for (const url of this.seeds) {
      try {
        return await this.dial(url, this.timeout);
      } catch (error) {
        if ((error as TickhallError).code === "unauthorized" && !this.welcome && this.guest?.token) {
          // The tab's token is from a server that has since lost its data folder.
          this.guest.token = undefined;
          if (!this.guest.token) return this.dialAny();
        }
        if (!passing(error)) throw error;
        failure = error;
      }
    }
    throw failure;
  }

  /**
   * Bounds a connection to an address that may be frozen, in a search that began at `start`. It is short at first, so
   * that another address gets its turn, and grows for the sake of a network that has become slow.
   */
  private patience(start: number): number {
    return Math.round(Math.min(Math.max(1000, 2 * this.handshake) + (now() - start) / 3, this.timeout));
  }

  private async jwt(): Promise<string | undefined> {
    const { jwt } = this.options;
    if (typeof jwt !== "function") return jwt;
    let cancel = () => {};
    try {
      return await new Promise<string>((resolve, reject) => {
        cancel = after(this.timeout, () => reject(new Error(`it gave nothing within ${this.timeout} ms`)));
        Promise.resolve(jwt()).then(resolve, reject);
      });
    } catch (error) {
      const message = `the jwt function failed: ${error instanceof Error ? error.message : error}`;
      throw Object.assign(new TickhallError("disconnected", message), { cause: error });
    } finally {
      cancel();
    }
  }

  /** Opens a link and says hello on it, within `timeout` of having a JWT. It then takes the place of the one in use. */
  private async dial(url: string, timeout: number): Promise<Link> {
    const { name, admin, rules, WebSocket = host.WebSocket } = this.options;
    if (!WebSocket) {
      throw new TickhallError("invalid", 'there is no global WebSocket: pass one, such as that of the "ws" package');
    }
    const token = this.welcome?.token ?? this.options.token ?? this.guest?.token;
    const hello = { protocol: PROTOCOL, name, token, admin, rules, pongWaits: true, jwt: await this.jwt() };
    this.checkOpen();
    const start = now();
    const link = new Link(url, WebSocket, this.owner, timeout);
    try {
      await link.opened;
      this.welcome = await link.request<Welcome>("hello", hello, Math.max(Math.round(timeout + start - now()), 1));
      this.checkOpen();
      if (link.ended) throw closeError(url, Close.lost, "");
    } catch (error) {
      link.close(Close.lost, "");
      throw error;
    }
    this.handshake = now() - start;
    link.allowance = new Allowance(this.welcome.limits, this.tooBig);
    link.largest = 0;
    if (this.welcome.shortCommands) link.base = new CommandBase();
    if (this.guest) this.guest.token = this.welcome.token;
    const old = this.link;
    this.link = link;
    old?.close(Close.retry, "sent on to another node");
    void this.matchmaker.attach(link);
    // If this fails, the lists stand still until the next link.
    this.watching?.load((method, params) => link.request(method, params, this.timeout)).catch(() => {});
    return link;
  }

  private checkOpen(): void {
    if (this.closed) throw new TickhallError("invalid", "the client is closed: make a new one");
  }

  private async enter<G extends GameTypes>(method: string, params: object): Promise<Room<G>> {
    if (this.room?.active || this.entering) {
      throw new TickhallError("in_room", "this client is in a room: leave it first, or use one client for each room");
    }
    this.entering = true;
    let cancel = () => {};
    try {
      const room = await this.seek(await this.connected(), method, params, (link, joined) => {
        this.room = new Room(joined, this.timeout);
        this.room.attach(link, joined);
        return this.room;
      });
      cancel = after(this.timeout, () => {
        room.end({ reason: "timeout", message: "the room sent no snapshot in time" });
        this.link?.close(Close.left, "timed out");
      });
      await room.loaded;
      return room as unknown as Room<G>;
    } finally {
      this.entering = false;
      cancel();
    }
  }

  /** Makes a request that enters a room, on whichever node the servers send it to. A resume says when it began. */
  private async seek<T>(
    first: Link,
    method: string,
    params: object,
    seat: (link: Link, joined: Joined) => T,
    lostAt?: number,
  ) {
    const start = lostAt ?? now();
    // A node that is cut off from its cluster may say hello and then nothing.
    const timeout = lostAt === undefined ? this.timeout : 2 * this.patience(lostAt);
    let link = first;
    let ticket: string | undefined;
    for (let hops = 0; ; hops++) {
      try {
        return await link.request(method, { ...params, ticket }, timeout, (joined) => seat(link, joined as Joined));
      } catch (error) {
        if (!(error instanceof TickhallError)) throw error;
        // An answer may yet come, and a seat must not be left taken by a client that does not know of it.
        if (error.code === "timeout") link.close(method === "resume" ? Close.lost : Close.left, "timed out");
        if (error.code !== "redirect" || hops === MAX_REDIRECTS) throw error;
        const redirect = error.data as { url: string; ticket?: string };
        try {
          link = await this.dial(redirect.url, this.patience(start));
          ticket = redirect.ticket;
        } catch (failure) {
          // For a few seconds after a node has died, the others still send clients to it.
          if (!passing(failure)) throw failure;
          if (hops === MAX_REDIRECTS - 1 || lostAt !== undefined) {
            throw new TickhallError("unavailable", `the room's node is not answering: ${(failure as Error).message}`);
          }
          await sleep(MAX_BACK_OFF_MS);
          // The link may have been lost in the wait.
          link = await this.connected();
          ticket = undefined;
        }
      }
    }
  }

  private notice(name: string, value: unknown): void {
    if (name === "redirect") this.movedTo = (value as { url: string }).url;
    else if (name === "lobby") this.watching?.apply(value as LobbyChange);
    else if (name === "matchmaking") this.matchmaker.notice(value as Standing);
    else if (name === "message") this.hear(value as { name: string; value: never });
    else this.room?.notice(name, value);
    this.notices.emit(name, value as never);
  }

  private hear({ name, value }: { name: string; value: never }): void {
    this.messages.emit(name, value, name);
  }

  private lost(link: Link, code: number, reason: string): void {
    if (link !== this.link) return;
    this.link = undefined;
    // Whichever message was too big, so was the largest.
    if (code === Close.tooBig && link.largest > LEAST_TOO_BIG) this.tooBig = link.largest;
    const error = closeError(link.url, code, reason);
    const final =
      code === Close.left || code === Close.refused || (BREACHES.includes(code) && !LIMITS.includes(error.code));
    const room = this.room?.connected ? this.room : undefined;
    if (final) room?.end({ reason: code === Close.refused ? "resume_refused" : error.code, message: error.message });
    else room?.drop(error.message);
    if (room?.active || this.matchmaker.active) {
      const urls = new Rotation([this.movedTo, link.url, ...this.seeds]);
      if (reason === SILENT || (code === Close.retry && this.movedTo !== link.url)) urls.skip(link.url);
      void this.occupy(this.comeBack(room, urls, this.busy));
    }
    this.movedTo = "";
    void this.keepWatching();
  }

  /** Gets a link again, for the sake of a room, a party or a search, and resumes the room on it. */
  private async comeBack(room: Room | undefined, urls: Rotation, earlier: Promise<unknown> | undefined): Promise<void> {
    await earlier;
    // This spreads out a lobby's clients, and keeps a node that hangs up after each hello from being hammered.
    if (!room?.active && !this.link) await sleep(BRISK_BACK_OFF_MS * Math.random());
    const start = now();
    // The wall clock, since the steady one stops while a laptop sleeps and the seat's timer does not.
    const deadline = Date.now() + this.reconnectFor;
    const dropped = () => (room?.active && !room.connected ? room : undefined);
    for (let attempt = 0; dropped() || (this.matchmaker.active && !this.link); attempt++) {
      const url = urls.next();
      let link: Link | undefined;
      try {
        link = await this.dial(url, this.patience(start));
        if (room && dropped()) await this.resume(room, link, start);
      } catch (error) {
        const { code = "invalid", message } = error as TickhallError;
        if (!passing(error) || (attempt > 0 && Date.now() > deadline)) {
          dropped()?.end({ reason: code, message });
          if (!link) this.matchmaker.end(new TickhallError(code, message));
          continue;
        }
        if (!link) urls.skip(url);
        // A dead address is no reason to wait before trying the next one.
        if (!link && !urls.exhausted) continue;
        const most = now() - start < BRISK_MS ? BRISK_BACK_OFF_MS : MAX_BACK_OFF_MS;
        await sleep(Math.min(25 * 2 ** attempt, most) * (0.5 + Math.random() / 2));
      }
    }
  }

  private resume(room: Room, first: Link, lostAt: number): Promise<void> {
    const token = room.resumeToken;
    const [method, params] = token ? ["resume", { token }] : ["joinById", { room: room.id, spectate: true }];
    const seat = (link: Link, joined: Joined) =>
      room.active ? room.attach(link, joined) : link.close(Close.left, "left");
    return this.seek(first, method, params, seat, lostAt);
  }

  private async keepWatching(): Promise<void> {
    while (this.watching && !this.link) {
      await sleep(LOBBY_RETRY_MS * (0.5 + Math.random() / 2));
      if (this.watching) await this.connected().catch(() => {});
    }
  }
}

function passing(error: unknown): boolean {
  return error instanceof TickhallError && PASSING.includes(error.code);
}

/** A server passes over keys that it does not know, so a game's option in the wrong place would be lost in silence. */
function only<T extends object>(keys: string[], options: T | undefined): T | undefined {
  const stray = Object.keys(options ?? {}).find((key) => !keys.includes(key));
  if (stray === undefined) return options;
  throw new TickhallError(
    "invalid",
    `"${stray}" is not one of ${keys.join(", ")}: the game's own values go inside these`,
  );
}
