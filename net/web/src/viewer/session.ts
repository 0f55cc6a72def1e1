import type { Client, Room } from "../client/index.js";
import type { Control, Replay } from "./protocol.js";

/** What the panels have been set to. It is in the address, with the tick, the view and the speed. */
export interface Choices {
  entity: number;
  type: string;
  player: number;
}

/** Browsers refuse to rewrite the address much more often than this. */
const ADDRESS_MS = 400;

/** A replay's state, which the page's parts share, and which follows and sets the address. */
export class Session {
  readonly choices: Choices = { entity: 0, type: "", player: 0 };
  private readonly listeners: (() => void)[] = [];
  private readonly jumpListeners: (() => void)[] = [];
  /** Controls go one at a time, and those that come meanwhile are merged. */
  private waiting: Control | undefined;
  private steering: Promise<void> | undefined;
  private addressTimer = 0;

  constructor(
    readonly client: Client,
    readonly room: Room,
    public replay: Replay,
  ) {
    client.onNotice<Replay>("replay", (state) => this.steering || this.update(state));
    room.onStatus(() => this.steering || this.update(this.replay));
  }

  get busy(): boolean {
    return this.steering !== undefined;
  }

  onChange(run: () => void): void {
    this.listeners.push(run);
  }

  /** Calls back when the picture has gone to another tick without playing the way there. */
  onJump(run: () => void): void {
    this.jumpListeners.push(run);
  }

  /** Two players may have one name, and then each has their number too. */
  nameOf(player: number): string {
    const { players } = this.replay;
    const name = players.find((other) => other.player === player)?.name;
    if (!name) return `Player ${player}`;
    return players.some((other) => other.name === name && other.player !== player) ? `${name} (${player})` : name;
  }

  choose(choices: Partial<Choices>): void {
    Object.assign(this.choices, choices);
    this.update(this.replay);
  }

  control(control: Control): Promise<void> {
    const step = (control.seek === undefined ? (this.waiting?.step ?? 0) : 0) + (control.step ?? 0);
    this.waiting = { ...this.waiting, ...control, step };
    this.steering ??= this.steer();
    return this.steering;
  }

  /** Stops on a tick. */
  goTo(tick: number): Promise<void> {
    return this.control({ seek: Math.max(tick, 0), paused: true });
  }

  /** An address without a tick plays from the start. */
  followAddress(): Promise<void> {
    const given = new URLSearchParams(location.hash.slice(1));
    const whole = (name: string) => (/^\d{1,15}$/.test(given.get(name) ?? "") ? Number(given.get(name)) : undefined);
    const seated = (name: string) => this.replay.players.find(({ player }) => player === whole(name))?.player ?? 0;
    Object.assign(this.choices, { entity: whole("entity") ?? 0, type: given.get("type") ?? "", player: seated("of") });
    const [seek, speed] = [whole("tick"), SPEEDS.find((n) => `${n}` === given.get("speed")) ?? 1];
    return this.control({ seek, paused: seek !== undefined, speed, player: seated("view") });
  }

  /** The address of what is on show. */
  address(): URL {
    const { tick, player: view, speed } = this.replay;
    const { entity, type, player: of } = this.choices;
    const optional = Object.entries({ view, speed: speed !== 1 && speed, entity, type, of }).filter(([, set]) => set);
    const parts = [["tick", tick], ...optional].map(([name, value]) => [`${name}`, `${value}`]);
    return new URL(`#${new URLSearchParams(parts)}`, location.href);
  }

  private async steer(): Promise<void> {
    try {
      while (this.waiting) {
        const control = this.waiting;
        this.waiting = undefined;
        // A jump comes as a snapshot and a patch, and no frame may be drawn between them.
        this.room.pause();
        this.replay = await this.room.request<Replay>("replay", control).finally(() => this.room.resume());
        const jumped = control.seek !== undefined || control.player !== undefined || (control.step ?? 0) < 0;
        if (jumped) for (const run of this.jumpListeners) run();
        if (this.waiting) this.update(this.replay);
      }
    } finally {
      this.steering = this.waiting = undefined;
      this.update(this.replay);
    }
  }

  private update(replay: Replay): void {
    this.replay = replay;
    for (const run of this.listeners) run();
    if (this.addressTimer) return;
    const write = () => {
      const { href } = this.address();
      this.addressTimer = 0;
      if (href === location.href || this.busy) return;
      history.replaceState(null, "", href);
      this.addressTimer = window.setTimeout(write, ADDRESS_MS);
    };
    write();
  }
}

export const SPEEDS = [0.125, 0.25, 0.5, 1, 2, 4, 8, 16, 64];

/** Keeps one request in flight, and asks again when what is wanted has changed. */
export class Latest<Params, Result> {
  private asked = "";
  private busy = false;
  private wanted: [Params, string] | undefined;

  constructor(
    private readonly room: Room,
    private readonly method: string,
    private readonly show: (result: Result | Error) => void,
  ) {}

  /** `also` is whatever else the answer depends on. */
  ask(params: Params, also: unknown = 0): void {
    this.wanted = [params, JSON.stringify([params, also])];
    if (!this.busy) void this.run();
  }

  private async run(): Promise<void> {
    this.busy = true;
    while (this.wanted && this.wanted[1] !== this.asked) {
      this.asked = this.wanted[1];
      this.show(await this.room.request<Result>(this.method, this.wanted[0]).catch((error: Error) => error));
    }
    this.busy = false;
  }
}
