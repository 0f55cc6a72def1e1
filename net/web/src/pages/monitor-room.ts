import type { Seat } from "../client/index.js";
import { type Child, fill, h, refresh, toJson } from "../render/dom.js";
import { playerName } from "../render/hud.js";
import { api, Feed, type RoomDetail, type RoomSummary, roomPath } from "./admin.js";
import { trouble } from "./monitor-health.js";
import { ask, button, roomTitle, sentence, tag, toast } from "./shell.js";

const MAX_SEATS = 100;
const MAX_LINES = 300;
const POLL_MS = 1000;

/** A room's title and ID, since titles repeat. */
export function roomName(room: RoomSummary): HTMLElement {
  return h("b", null, h("bdi", null, roomTitle(room, room.game)), ` (${room.id})`);
}

/** One room in the monitor: its roster and its live state, or why it has none. */
export class RoomPanel {
  readonly element: HTMLElement;
  private readonly heading = h("h2");
  private readonly facts = h("p.hint");
  private readonly actions = h("div.row");
  private readonly notice = h("p.notice", { role: "status" });
  private readonly roster = h("ul.rooms");
  private readonly filter = h("input", {
    type: "search",
    maxLength: 100,
    placeholder: "Filter the state",
    ariaLabel: "Filter the state",
  });
  private readonly state = h("pre.state");
  private readonly body = h("div.columns", null, h("div", null, this.filter, this.state), this.roster);
  /** It runs only while the room does. */
  private feed: Feed<RoomDetail> | undefined;
  private drawn: RoomDetail | undefined;
  private ended = false;
  private lines: string[] = [];

  /** The seat of the account `sought` comes first in the roster. */
  constructor(
    public room: RoomSummary,
    private readonly sought: string | undefined,
    private readonly on: { spectate(): Promise<void>; changed(): Promise<void>; dismiss(): void },
  ) {
    this.filter.oninput = () => this.showState();
    const header = h("header", null, h("div.what", null, this.heading, this.facts), this.actions);
    this.element = h("section.card.detail", null, header, this.notice, this.body);
  }

  /** Takes the room's row in the latest list, which it lacks once it has ended. */
  update(row: RoomSummary | undefined): void {
    this.room = row ?? this.room;
    this.ended = !row;
    if (row?.status === "running" || row?.status === "paused")
      this.feed ??= new Feed<RoomDetail>(`${roomPath(row.id)}?peek`, POLL_MS, () => this.draw());
    else this.stop();
    this.draw();
  }

  stop(): void {
    this.feed?.stop();
    this.feed = undefined;
  }

  private draw(): void {
    const { room, feed, ended } = this;
    const detail = feed?.value;
    const title = roomTitle(room, room.game);
    refresh(this.heading, title, () => [h("bdi", null, title)]);
    refresh(this.actions, [ended, room.status], () => this.buttons());
    // Text that is being selected must hold still.
    const selection = getSelection();
    const held = selection?.isCollapsed === false && selection.containsNode(this.element, true);
    const notice = this.standstill() || (held ? "Held still while you select text." : "");
    const words = notice || (trouble(room) && `This room ${trouble(room)}`);
    refresh(this.notice, words, () => [words !== "" && words]);
    this.body.classList.toggle("outdated", notice !== "" && !held);
    this.body.inert = !feed;
    this.body.hidden = !detail && !this.drawn;
    if (held) return;
    const live = detail && ` · ${detail.phase} · tick ${detail.tick} · ${detail.entities} entities`;
    fill(this.facts, `${room.id} · rules ${room.version}`, live);
    if (!detail || detail === this.drawn) return;
    this.drawn = detail;
    const first = (seat: Seat) => Number(seat.account === this.sought);
    const all = (detail.roster ?? []).sort((a, b) => first(b) - first(a));
    const seats = all.slice(0, MAX_SEATS);
    refresh(this.roster, [seats, all.length, detail.host], () => [
      ...seats.map((seat) => this.seat(seat, detail.host)),
      all.length > seats.length && h("li.empty", null, `and ${all.length - seats.length} more: find one by name`),
    ]);
    const state = detail.state ?? "too large to fetch from another node: open the monitor of the room's own";
    this.lines = [...lines("options", detail.options), ...lines("state", state)];
    this.showState();
  }

  /** Why the panel is not live, or "". */
  private standstill(): string {
    const { room, feed } = this;
    if (this.ended) return "This room has ended.";
    if (feed) return feed.stale && `Not live. ${sentence(feed.stale)}. ${feed.age}`;
    if (room.status === "asleep") return "This room is asleep. Its world is saved, and a join wakes it.";
    if (room.status === "ended") return "This room has ended, and waits for a hook to take its last outputs.";
    return `This room ${trouble(room) || "is loading."}`;
  }

  private buttons(): Child[] {
    const is = (...statuses: RoomSummary["status"][]) => !this.ended && statuses.includes(this.room.status);
    return [
      is("running", "paused") && button(".primary", "Spectate", this.on.spectate),
      is("set aside") && button(".primary", "Retry", () => this.act("retry", {})),
      is("set aside") && button(".danger", "Resume from keyframe", () => this.rewind()),
      !this.ended && !is("ended") && button(".danger", "Close room", () => this.close()),
      button(".quiet", "Hide", this.on.dismiss),
    ];
  }

  private async act<T>(verb: string, body: object): Promise<T> {
    try {
      return await api<T>(`${roomPath(this.room.id)}/${verb}`, body);
    } finally {
      void this.on.changed();
      void this.feed?.poll();
    }
  }

  private async close(): Promise<void> {
    const { room } = this;
    const seated =
      room.players > 0 && `The match ends for ${room.players === 1 ? "1 player" : `${room.players} players`}. `;
    const loss = room.persistent
      ? h(
          "strong.problem",
          null,
          "This room is persistent: its world is lost for good, with all that players own in it.",
        )
      : "It cannot be opened again.";
    if (!(await ask(["Close ", roomName(room), "?"], [seated, loss], "Close for good"))) return;
    await this.act("close", {});
    this.on.dismiss();
  }

  private async rewind(): Promise<void> {
    const cost = "What was played after its last keyframe, at most ten seconds, is lost for good.";
    if (!(await ask(["Resume ", roomName(this.room), " from its last keyframe?"], [cost], "Resume"))) return;
    const lost = await this.act<{ from: number; to: number; commands: number }>("retry", { fromKeyframe: true });
    toast(`The room went back from tick ${lost.to} to ${lost.from}. Commands given up: ${lost.commands}`);
  }

  private showState(): void {
    const wanted = this.filter.value.toLowerCase();
    const found = this.lines.filter((line) => line.toLowerCase().includes(wanted));
    const rest = found.length - MAX_LINES;
    fill(this.state, found.slice(0, MAX_LINES).join("\n"), rest > 0 && `\n… and ${rest} more: filter to find them`);
  }

  private seat(seat: Seat, host: number): HTMLElement {
    const kick = async () => {
      const question = ["Kick ", h("b", null, h("bdi", null, seat.name)), " from ", roomName(this.room), "?"];
      const effect = `Player ${seat.player} loses their seat, and the account ${seat.account} cannot come back to this room.`;
      if (await ask(question, [effect], "Kick the player")) await this.act("kick", { player: seat.player });
    };
    return h(
      seat.account === this.sought ? "li.sought" : "li",
      null,
      h("div.what", null, playerName(seat.player, seat.name), h("small", null, `player ${seat.player}`)),
      seat.player === host && tag("host", "waiting"),
      seat.bot && tag("bot"),
      !seat.connected && tag("away", "degraded"),
      button(".quiet.danger", "Kick", kick),
    );
  }
}

/** JSON with a line for each key, and for each element of a list of objects, such as the entities. */
function lines(name: string, value: unknown): string[] {
  if (Array.isArray(value) && value.some((item) => typeof item === "object")) {
    return [`${name}:`, ...value.map((item) => `  ${toJson(item, 3)}`)];
  }
  if (name !== "state" || typeof value !== "object") return [`${name}: ${toJson(value, 3)}`];
  return Object.entries(value ?? {}).flatMap(([key, item]) => lines(key, item));
}
