import type { Client, Departure, Room, Seat } from "../client/index.js";
import { type Child, fill, h, refresh } from "../render/dom.js";
import { skinFor } from "../render/games/index.js";
import { playerName } from "../render/hud.js";
import { typing } from "../render/input.js";
import { playerColour } from "../render/paint.js";
import type { GameSkin } from "../render/renderer.js";
import { CanvasStage } from "../render/stage.js";
import { Chat } from "./chat.js";
import { resultOf } from "./result.js";
import { button, current, logo, roomTitle, sentence, show, tag, toast } from "./shell.js";

const MAX_EMPTY_SEATS = 8;
const COUNTDOWN_MS = 200;

/** Shows a room through all its phases, and calls `onGone` when the client is no longer in it. */
export function showRoom(client: Client, room: Room, onGone: () => void): void {
  const page = new RoomPage(client, room);
  room.onLeave((departure) => {
    page.close();
    if (departure.reason !== "left") toast(farewell(departure));
    onGone();
  });
}

function farewell({ reason, message }: Departure): string {
  const known: Record<string, string> = {
    kicked: "You were removed from the room",
    closed: "The room was closed",
    failed: "The game crashed",
    no_show: "The match was called off",
  };
  if (reason === "closed" && message) return message;
  if (reason === "disconnected") return "The server did not come back";
  const headline = known[reason] ?? "You lost your seat";
  return message ? `${headline}. ${sentence(message)}` : headline;
}

/** Names one or two players. The isolates keep a right-to-left name from reordering the sentence. */
function names(seats: Seat[]): string {
  return seats.length > 2 ? `${seats.length} players` : seats.map(({ name }) => `\u2068${name}\u2069`).join(" and ");
}

class RoomPage {
  private readonly skin: GameSkin;
  private readonly title: string;
  private readonly chat: Chat;
  private readonly seats = h("ul.seats");
  private readonly actions = h("div.row.actions");
  private readonly tools = h("div.row.tools");
  private readonly hint = h("p.hint");
  private readonly menu = h("section.card.menu", { hidden: true, ariaLabel: "Players" });
  private readonly result = h("div.result.card", { role: "dialog", ariaLabel: "Result" });
  private readonly outage = h("div.outage.glass", { hidden: true, role: "alert" }, h("i.spinner"), "Reconnecting…");
  private readonly stall = h(
    "div.outage.glass",
    { hidden: true, role: "alert" },
    h("i.spinner"),
    "The server has paused the match…",
  );
  private readonly life = new AbortController();
  private stage: CanvasStage | undefined;
  /** What is on screen: it is built anew when this changes. */
  private showing = "";
  private round = 0;
  private over = false;

  constructor(
    private readonly client: Client,
    private readonly room: Room,
  ) {
    current.room = room;
    this.skin = skinFor(room.info.game);
    this.title = roomTitle(room.info, this.skin.title);
    this.chat = new Chat(room, client.welcome?.limits?.chat);
    room.onStatus(() => this.update());
    room.onDrop(() => this.outage.removeAttribute("hidden"));
    room.onReconnect(() => this.outage.setAttribute("hidden", ""));
    this.stall.hidden = !room.serverPaused;
    room.onServerPause((paused) => this.stall.toggleAttribute("hidden", !paused));
    // The result names scores, and the last patch may come after the phase.
    let due = false;
    room.onChange("*", () => {
      if (!this.over || due) return;
      due = true;
      queueMicrotask(() => {
        due = false;
        if (!this.life.signal.aborted) this.update();
      });
    });
    const openChat = (event: KeyboardEvent) => {
      if (event.key !== "Enter" || typing(event) || event.target instanceof HTMLButtonElement || !this.stage) return;
      event.preventDefault();
      this.chat.toggle();
    };
    addEventListener("keydown", openChat, { signal: this.life.signal });
    const countdown = setInterval(() => !this.stage && room.status.startsAt && this.update(), COUNTDOWN_MS);
    this.life.signal.onabort = () => clearInterval(countdown);
    this.update();
  }

  close(): void {
    this.life.abort();
    this.stage?.close();
    current.room = current.stage = undefined;
  }

  private get hosting(): boolean {
    return this.room.player !== 0 && this.room.player === this.room.status.host;
  }

  private get taken(): number {
    return this.room.status.players ?? this.room.status.roster.length;
  }

  private update(): void {
    const { status, info } = this.room;
    if (this.over && status.phase !== "over") this.round++;
    this.over = status.phase === "over";
    const showing = status.phase === "waiting" ? "waiting" : `round ${this.round} of version ${info.version}`;
    if (showing !== this.showing) {
      this.showing = showing;
      this.stage?.close();
      this.stage = status.phase === "waiting" ? undefined : new CanvasStage(this.client, this.room, this.skin);
      current.stage = this.stage;
      show(this.stage ? this.match(this.stage) : this.waitingRoom(), this.outage, this.stall);
      this.chat.settle();
    }
    if (this.stage) this.updateMatch();
    else this.updateWaitingRoom();
  }

  private waitingRoom(): HTMLElement {
    return h(
      "div.page",
      null,
      h(
        "header",
        null,
        logo(),
        this.inviteButton(),
        button(".quiet", "Leave", () => this.room.leave()),
      ),
      h(
        "div.columns.waiting",
        null,
        h(
          "section.card",
          null,
          h("small", null, "Waiting room"),
          h("h2", null, h("bdi", null, this.title)),
          this.seats,
          this.hint,
          this.actions,
        ),
        h("section.card.talk", null, h("h2", null, "Chat"), this.chat.element),
      ),
    );
  }

  private updateWaitingRoom(): void {
    const { room, hosting } = this;
    const { roster, seats, minPlayers, locked, host, expected = 0, startsAt } = room.status;
    const mine = roster.find(({ player }) => player === room.player);
    const free = seats - this.taken;
    const away = roster.filter((seat) => !seat.connected);
    const unready = roster.filter((seat) => !seat.ready && !seat.bot && seat.player !== host);
    refresh(this.seats, [roster, host, free, locked, expected], () => [
      ...roster.map((seat) => this.seat(seat)),
      ...Array.from({ length: Math.min(free, MAX_EMPTY_SEATS) }, (_, i) =>
        h("li.empty", null, i < expected ? "Reserved" : locked ? "Locked" : "Open seat"),
      ),
    ]);
    const short = Math.max(minPlayers - this.taken, expected);
    const last = host === 0 ? "the match to start" : "the host to start";
    const waitingFor =
      (short > 0 && `${short} more to join`) ||
      (away.length > 0 && `${names(away)} to come back`) ||
      (unready.length > 0 && `${names(unready)} to get ready`);
    const waiting = hosting && !waitingFor ? "Everyone is ready." : `Waiting for ${waitingFor || last}.`;
    const seconds = Math.max(Math.ceil(((startsAt ?? 0) - room.tick) / room.info.tickRate), 1);
    fill(this.hint, startsAt ? `Starting in ${seconds} s.` : waiting);
    refresh(this.actions, [hosting, mine?.ready, locked, free > 0, !waitingFor], () => {
      const start = button(".primary", "Start", () => room.start());
      start.disabled = waitingFor !== false;
      return [
        hosting && start,
        mine &&
          !hosting &&
          button(mine.ready ? "" : ".primary", mine.ready ? "Not ready" : "Ready", () => room.ready(!mine.ready)),
        this.botsButton(""),
        this.lockButton(),
      ];
    });
  }

  private seat(seat: Seat): HTMLElement {
    const { room } = this;
    const isHost = seat.player === room.status.host;
    const badge = h("i.avatar", { ariaHidden: "true" }, [...seat.name][0]?.toUpperCase());
    badge.style.background = playerColour(seat.player);
    const state = !seat.connected
      ? tag("away")
      : isHost
        ? tag("host", "waiting")
        : (seat.ready || seat.bot) && tag(seat.bot ? "bot" : "ready", "playing");
    const kick = button(".quiet.kick", "×", () => room.kick(seat.player));
    kick.ariaLabel = kick.title = `Kick ${seat.name}`;
    return h(
      seat.player === room.player ? "li.me" : "li",
      null,
      badge,
      playerName(seat.player, seat.name),
      state,
      this.hosting && !isHost && kick,
    );
  }

  /** The monitor shows rooms too, and its address is no invitation. */
  private inviteButton(): Child {
    const invite = async () => {
      // Browsers keep the clipboard from pages that came by plain HTTP.
      if (!navigator.clipboard) return toast("To invite someone, send them this page's address");
      await navigator.clipboard.writeText(new URL(`#room=${encodeURIComponent(this.room.id)}`, location.href).href);
      toast("The link is copied");
    };
    return location.hash.startsWith("#room=") && button(".quiet", "Invite", invite);
  }

  private lockButton(): Child {
    const { locked } = this.room.status;
    return this.hosting && button(".quiet", locked ? "Unlock" : "Lock", () => this.room.lock(!locked));
  }

  private botsButton(style: "" | ".glass" | ".quiet"): Child {
    return (
      this.hosting && this.taken < this.room.status.seats && button(style, "Add bots", () => this.client.call("bots"))
    );
  }

  private match(stage: CanvasStage): HTMLElement {
    const controls = stage.input.touch ? this.skin.controls.touch : this.skin.controls.desktop;
    const help = h("p.controls.glass", null, stage.playing ? controls : `Watching ${this.title}`);
    help.onanimationend = () => help.setAttribute("hidden", "");
    const toggleHelp = () => {
      help.hidden = help.classList.contains("asked") && !help.hidden;
      help.classList.add("asked");
    };
    return h(
      "div.match",
      null,
      stage.element,
      h(
        "nav.row",
        null,
        button(".glass", "Leave", () => this.room.leave()),
        button(".glass", "Chat", () => this.chat.toggle()),
        button(".glass", "Players", () => this.menu.toggleAttribute("hidden")),
        button(".glass", "Help", toggleHelp),
        button(".glass", "Debug", () => stage.debug.toggle()),
        this.tools,
      ),
      help,
      this.chat.element,
      this.result,
      this.menu,
    );
  }

  private updateMatch(): void {
    const { room, hosting } = this;
    refresh(this.tools, [hosting, this.taken < room.status.seats, room.status.waitingRoom], () => [
      !room.status.waitingRoom && this.botsButton(".glass"),
    ]);
    const { roster, host, locked, rematchVote } = room.status;
    refresh(this.menu, [roster, host, locked, this.taken], () => [
      h(
        "div.row",
        null,
        this.inviteButton(),
        this.lockButton(),
        !room.status.waitingRoom && this.botsButton(".quiet"),
        button(".quiet", "Hide", () => this.menu.setAttribute("hidden", "")),
      ),
      h("ul.seats", null, ...roster.map((seat) => this.seat(seat))),
    ]);
    this.result.hidden = !this.over;
    if (!this.over) return;
    const voters = roster.filter(({ bot }) => !bot);
    const votes = voters.filter(({ ready }) => ready).map(({ player }) => player);
    const may = rematchVote ? room.player !== 0 && !votes.includes(room.player) : hosting;
    const hint = rematchVote
      ? `${votes.length} of ${room.status.players ?? voters.length} want to play again.`
      : !hosting && host !== 0 && "The host can start another round.";
    refresh(this.result, [may, hint, this.skin.result?.(room) ?? room.status.result], () => [
      ...resultOf(room, this.skin),
      hint && h("p.hint", null, hint),
      h(
        "div.row",
        null,
        may && button(".primary", "Play again", () => room.rematch()),
        button("", "Back to the lobby", () => room.leave()),
      ),
    ]);
  }
}
