import { Opaque } from "./host.js";
import { type Off, Signal } from "./signal.js";
import type { OnlinePlayer, RoomListing } from "./types.js";

export interface LobbyFilter {
  /** Only rooms of this game. */
  game?: string;
  /** Keep a list of the players online too. */
  players?: boolean;
}

export interface LobbyChange {
  rooms?: RoomListing[];
  roomsGone?: string[];
  players?: OnlinePlayer[];
  playersGone?: string[];
}

type Request = <Result>(method: string, params: unknown) => Promise<Result>;

const PAGE = 200;

/** The public rooms and the players online, kept up to date, across reconnections too. */
export class Lobby extends Opaque {
  private readonly roomsById = new Map<string, RoomListing>();
  private readonly playersByAccount = new Map<string, OnlinePlayer>();
  private readonly changed = new Signal<[]>();
  /** Changes that came while the lists were being fetched. */
  private early: LobbyChange[] | undefined;

  /** @internal */
  constructor(
    private readonly filter: LobbyFilter,
    /** Stops the updates. */
    readonly close: () => void,
  ) {
    super();
  }

  get rooms(): RoomListing[] {
    return [...this.roomsById.values()];
  }

  get players(): OnlinePlayer[] {
    return [...this.playersByAccount.values()];
  }

  onChange(run: () => void): Off {
    return this.changed.on(run);
  }

  /** @internal Subscribes before it lists, so that no change falls between the two. */
  async load(request: Request): Promise<void> {
    const { game, players = false } = this.filter;
    const changes: LobbyChange[] = [];
    this.early = changes;
    await request("subscribe", { rooms: true, players, game });
    const pages: LobbyChange[] = [];
    for (const method of players ? ["rooms", "players"] : ["rooms"]) {
      let after: string | undefined;
      do {
        const page = await request<LobbyChange & { next?: string }>(method, { game, after, limit: PAGE });
        pages.push(page);
        after = page.next;
      } while (after);
    }
    if (this.early !== changes) return;
    this.early = undefined;
    this.roomsById.clear();
    this.playersByAccount.clear();
    for (const change of [...pages, ...changes]) this.merge(change);
    this.changed.emit();
  }

  /** @internal */
  apply(change: LobbyChange): void {
    if (this.early) {
      this.early.push(change);
      return;
    }
    this.merge(change);
    this.changed.emit();
  }

  private merge(change: LobbyChange): void {
    for (const id of change.roomsGone ?? []) this.roomsById.delete(id);
    for (const room of change.rooms ?? []) this.roomsById.set(room.id, room);
    for (const account of change.playersGone ?? []) this.playersByAccount.delete(account);
    for (const player of change.players ?? []) this.playersByAccount.set(player.account, player);
  }
}
