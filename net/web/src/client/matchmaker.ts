import { TickhallError } from "./errors.js";
import { after, now, sleep } from "./host.js";
import { Close, type Link, Op, SILENT } from "./link.js";
import type { Room } from "./room.js";
import { Signal } from "./signal.js";
import type { Party, Search } from "./types.js";

/** The `matchmaking` notice. */
export interface Standing {
  party?: Party & { token: string };
  search?: Search & { token: string };
  ended?: string;
}

/** What the matchmaker needs of its client. */
interface Owner {
  readonly timeout: number;
  readonly reconnectFor: number;
  /** Waits for a link. */
  connected(): Promise<Link>;
  /** Whether the client is in a room, or on its way into one. */
  occupied(): boolean;
  /** Leaves any other room, and joins this one. */
  join(room: string, params: object | undefined): Promise<Room>;
  passing(error: unknown): boolean;
}

/** This gives a match that was called off the time to leave the directory. */
const REQUEUE_MS = 250;
const RETRY_MS = 500;
/** How long a node may say that it cannot reach the queues before another is tried. */
const UNHELPFUL_MS = 2000;
const WATCH_MS = 500;
const MAX_QUIET = 4;
/** Failures to get into a match after which the client does not go back to the queue. */
const FINAL = ["closed", "kicked", "left", "bad_params", "too_large", "rules", "invalid", "in_room"];
const ENDINGS: Record<string, string> = {
  cancelled: "the search was cancelled",
  party_changed: "the search ended because someone joined or left the party",
  replaced: "the account queues on another connection",
};

const cancelled = () => new TickhallError("cancelled", ENDINGS.cancelled as string);

function next(signal: Signal<[]>): Promise<void> {
  return new Promise((resolve) => {
    const off = signal.on(() => {
      off();
      resolve();
    });
  });
}

/** A client's party and search, with the tokens that bring them back on any node. */
export class Matchmaker {
  party: Party | undefined;
  search: Search | undefined;
  readonly changed = new Signal<[]>();
  /** Fires when a cancellation is answered, or a waiter is done. */
  private readonly settled = new Signal<[]>();
  private tokens: { party?: string; search?: string } = {};
  /** The link that has had the tokens, or is being given them. */
  private rejoined: { link: Link; done: Promise<void> } | undefined;
  /** Whoever waits for a match, and why they should stop. */
  private waiter: { failure?: TickhallError; room?: Room } | undefined;
  /** Since when no link has been able to take the tokens. */
  private failingSince: number | undefined;
  private stopWatching = () => {};
  private cancellations = 0;
  /** How many of those the server has yet to answer. Until then, its news is of a search that is over. */
  private cancelling = 0;

  constructor(private readonly owner: Owner) {}

  /** Whether there is anything to keep a link open for. */
  get active(): boolean {
    return this.party !== undefined || this.search !== undefined;
  }

  notice({ party, search, ended }: Standing): void {
    this.party = party && { code: party.code, leader: party.leader, members: party.members };
    this.tokens.party = party?.token;
    if (search && this.cancelling === 0) {
      const { token, ...rest } = search;
      this.search = rest;
      this.tokens.search = token;
    } else if (this.search && ended) {
      // Only this ends a search. A notice with neither may be from before the node had the search's token.
      this.endSearch(new TickhallError(ended, ENDINGS[ended] ?? "the server has lost the search"));
    }
    this.changed.emit();
  }

  /** Takes the client's new link. */
  async attach(link: Link): Promise<void> {
    this.watch(link);
    for (const start = now(); !link.ended && this.active; ) {
      try {
        return await this.rejoin(link);
      } catch (error) {
        await this.backOff(link, error, start);
      }
    }
  }

  /** Forgets everything, because the client is closed or no server answers. */
  end(error: TickhallError): void {
    const { active } = this;
    this.stopWatching();
    this.party = this.tokens.party = this.failingSince = undefined;
    this.endSearch(error);
    if (active || this.waiter) this.changed.emit();
  }

  /** Repeating one of these requests does no harm, so a lost link does not fail it at once. */
  async request(method: string, params?: object, sender?: { failure?: TickhallError }): Promise<void> {
    for (const start = now(); ; ) {
      const link = await this.owner.connected();
      try {
        await this.rejoin(link);
        // A request that is repeated must not come after its own cancellation.
        if (sender?.failure?.code === "cancelled") throw sender.failure;
        await link.request(method, params, this.owner.timeout);
        return this.watch(link);
      } catch (error) {
        const again = ["unavailable", "disconnected"].includes((error as TickhallError).code);
        if (!again || now() - start > this.owner.timeout) throw error;
        await this.backOff(link, error, start);
      }
    }
  }

  async cancel(): Promise<void> {
    const { waiter } = this;
    this.cancellations++;
    if (!waiter && !this.search) return;
    this.cancelling++;
    this.endSearch(cancelled());
    this.changed.emit();
    void waiter?.room?.leave();
    // If this fails, the match is found already or the server will soon forget a client that is away.
    await this.request("cancelQueue").catch(() => {});
    this.cancelling--;
    this.settled.emit();
  }

  /** Follows a search until its match starts. With `queue`, it first begins one. */
  async follow(params: object | undefined, queue?: object): Promise<Room> {
    // What is left of a search that has ended must not end this one.
    for (const { cancellations } = this; this.cancelling > 0 || this.waiter?.failure; ) {
      await next(this.settled);
      if (this.cancellations !== cancellations) throw cancelled();
    }
    if (this.waiter) throw new TickhallError("in_room", "this client is waiting for a match already");
    const waiter: NonNullable<Matchmaker["waiter"]> = {};
    if (queue && this.search?.room) this.search = this.tokens.search = undefined;
    this.waiter = waiter;
    let begun = !queue;
    try {
      if (queue) await this.request("queue", queue, waiter);
      begun = true;
      for (;;) {
        if (waiter.failure) throw waiter.failure;
        if (!this.active) throw new TickhallError("party_changed", "the client is in no party and no queue");
        const id = this.search?.room;
        if (!id) await next(this.changed);
        else if (await this.takeSeat(id, params, waiter)) return waiter.room as Room;
      }
    } catch (error) {
      // A refusal leaves alone any search that the party has.
      if (begun && this.search) await this.request("cancelQueue").catch(() => {});
      throw error;
    } finally {
      this.waiter = undefined;
      if (begun && this.search) {
        this.search = this.tokens.search = undefined;
        this.changed.emit();
      }
      this.settled.emit();
    }
  }

  /** Joins a match's room and waits there for the others. If the match is called off, it takes the search up again. */
  private async takeSeat(id: string, params: object | undefined, waiter: NonNullable<Matchmaker["waiter"]>) {
    try {
      waiter.room = await this.joinMatch(id, params, waiter);
      if (waiter.failure) await waiter.room.leave();
      else await waiter.room.started();
      return !waiter.failure;
    } catch (error) {
      if (waiter.failure) return false;
      if (FINAL.includes((error as TickhallError).code)) throw error;
    }
    await sleep(REQUEUE_MS);
    if (this.search?.room !== id) return false;
    this.search = { ...this.search, room: undefined };
    this.rejoined = undefined;
    this.changed.emit();
    // Without a link, the next one does it.
    this.owner.connected().then(
      (link) => this.attach(link),
      () => {},
    );
    return false;
  }

  /** Keeps trying a room that it cannot reach. An answer may have been lost, so the match may be on already. */
  private async joinMatch(id: string, params: object | undefined, waiter: NonNullable<Matchmaker["waiter"]>) {
    for (const start = now(); ; await sleep(REQUEUE_MS)) {
      try {
        return await this.owner.join(id, params);
      } catch (error) {
        const again = this.owner.passing(error) || (error as TickhallError).code === "timeout";
        if (waiter.failure || !again || now() - start > this.owner.reconnectFor) throw error;
      }
    }
  }

  private endSearch(why: TickhallError): void {
    this.search = this.tokens.search = undefined;
    if (this.waiter) this.waiter.failure ??= why;
  }

  /** Gives a link the tokens, unless it has had them. It fails only if it is worth trying again. */
  private rejoin(link: Link): Promise<void> {
    if (this.rejoined?.link !== link) this.rejoined = { link, done: this.sendTokens(link) };
    return this.rejoined.done;
  }

  private async sendTokens(link: Link): Promise<void> {
    // A search that has found its match must not be taken up again while the client is on its way there.
    const [party, search] = [this.tokens.party, this.search?.room ? undefined : this.tokens.search];
    if (!party && !search) return;
    try {
      await link.request("rejoin", { party, search }, this.owner.timeout);
      this.failingSince = undefined;
    } catch (error) {
      if (this.owner.passing(error)) {
        if (this.rejoined?.link === link) this.rejoined = undefined;
        this.failingSince ??= now();
        if (now() - this.failingSince > this.owner.reconnectFor) this.end(error as TickhallError);
        throw error;
      }
      this.failingSince = undefined;
      if (search) this.endSearch(error as TickhallError);
      else this.party = this.tokens.party = undefined;
      this.changed.emit();
      await this.sendTokens(link);
    }
  }

  private async backOff(link: Link, error: unknown, start: number): Promise<void> {
    await sleep(RETRY_MS * Math.random());
    // The node may be draining, or cut off from its cluster.
    if (now() - start > UNHELPFUL_MS && !this.owner.occupied()) link.close(Close.retry, (error as Error).message);
  }

  /** Looks out for a silent node while the client is in no room, which would do that itself. */
  private watch(link: Link): void {
    this.stopWatching();
    if (link.ended || !this.active) return;
    this.stopWatching = after(WATCH_MS, () => {
      if (this.owner.occupied() || link.downloading) link.quiet = 0;
      else if (++link.quiet > MAX_QUIET) link.close(Close.lost, SILENT);
      else if (link.quiet > 1) link.send([Op.ping, Math.round(now())]);
      this.watch(link);
    });
  }
}
