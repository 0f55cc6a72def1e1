// The monitor's list of finished matches, which the server searches and pages.
import { byteSize, clockTime, fill, h, refresh, toJson } from "../render/dom.js";
import { button, sentence, tag } from "./shell.js";

interface Match {
  room: string;
  size: number;
  modified: string;
  game: string;
  name?: string;
  players: { name: string; account: string }[];
  player_count: number;
  ticks: number;
  result?: unknown;
  damage?: string;
}

const PAGE_ROWS = 20;
const NAMED_PLAYERS = 6;
const POLL_MS = 3000;
const TYPING_MS = 150;
const TIMEOUT_MS = 15_000;
const TICK_RATE = 60;

/** It keeps itself up to date while it is in the page. Its search is in the address, so Back returns to it. */
export class MatchList {
  readonly element: HTMLElement;
  private readonly words = h("input", {
    type: "search",
    maxLength: 100,
    placeholder: "Player, room, game or result",
    ariaLabel: "Find a match",
  });
  private readonly damaged = h("input", { type: "checkbox" });
  private readonly rows = h("ul.rooms");
  private readonly count = h("span.count");
  private readonly problem = h("p.problem", { role: "alert" });
  private readonly newer = button("", "Newer", () => this.turn(this.trail.slice(0, -1)));
  private readonly older = button("", "Older", () => this.turn([...this.trail, this.next]));
  /** The server's links to each page after the first, up to the one on show. */
  private trail: string[] = [];
  private next = "";
  /** Counts the requests, so that a slow answer cannot replace a later one. */
  private asked = 0;
  private timer = 0;

  constructor() {
    const given = new URLSearchParams(location.search);
    this.words.value = given.get("match") ?? "";
    this.damaged.checked = given.has("damaged");
    this.words.oninput = this.damaged.onchange = () => this.search();
    this.newer.disabled = this.older.disabled = true;
    this.element = h(
      "section.card.matches",
      { ariaLabel: "Finished matches" },
      h("h2", null, "Finished matches"),
      h("div.row", null, this.words, h("label.row", null, this.damaged, "Damaged")),
      this.problem,
      this.rows,
      h("div.row", null, this.count, this.newer, this.older),
    );
    this.loadIn(0);
  }

  private search(): void {
    const address = new URL(location.href);
    address.searchParams.delete("match");
    address.searchParams.delete("damaged");
    if (this.words.value) address.searchParams.set("match", this.words.value);
    if (this.damaged.checked) address.searchParams.set("damaged", "true");
    history.replaceState(history.state, "", address);
    this.trail = [];
    this.asked++;
    this.older.disabled = true;
    this.loadIn(TYPING_MS);
  }

  private turn(trail: string[]): Promise<void> {
    this.trail = trail;
    return this.load();
  }

  private loadIn(ms: number): void {
    clearTimeout(this.timer);
    this.timer = window.setTimeout(() => (this.element.isConnected ? this.load() : this.loadIn(POLL_MS)), ms);
  }

  private async load(): Promise<void> {
    clearTimeout(this.timer);
    const turn = ++this.asked;
    const query = new URLSearchParams({ limit: `${PAGE_ROWS}`, q: this.words.value });
    if (this.damaged.checked) query.set("damaged", "true");
    const path = `api/${this.trail.at(-1) ?? `logs?${query}`}`;
    const response = await fetch(path, { signal: AbortSignal.timeout(TIMEOUT_MS) }).catch(() => undefined);
    const body = await response?.json().catch(() => undefined);
    if (turn !== this.asked) return;
    this.loadIn(POLL_MS);
    const failure = response?.ok && body ? "" : (body?.error?.message ?? "the server is not answering");
    this.rows.classList.toggle("outdated", failure !== "");
    fill(this.problem, failure && `This list is out of date. ${sentence(failure)}.`);
    if (response && !failure) this.show(body, response.headers);
  }

  private show(matches: Match[], headers: Headers): void {
    const [total, unread] = [Number(headers.get("X-Total-Count")), Number(headers.get("X-Unread-Count"))];
    const none = this.words.value || this.damaged.checked ? "Nothing matches." : "No match has finished yet.";
    this.next = headers.get("Link")?.match(/<(.*?)>/)?.[1] ?? "";
    this.newer.disabled = this.trail.length === 0;
    this.older.disabled = this.next === "";
    refresh(this.rows, [matches, none], () => (matches.length > 0 ? matches.map(row) : [h("li.empty", null, none)]));
    const first = this.trail.length * PAGE_ROWS;
    fill(
      this.count,
      matches.length > 0 && `${first + 1}–${first + matches.length} of ${total.toLocaleString()}`,
      unread > 0 && ` · still reading ${unread.toLocaleString()} logs`,
    );
  }
}

function row({ room, game, name, players, player_count, ticks, result, damage, size, modified }: Match): HTMLElement {
  const id = encodeURIComponent(room);
  const names = players
    .slice(0, NAMED_PLAYERS)
    .flatMap((player, i) => [i > 0 && ", ", h("bdi", { title: player.account }, player.name || player.account)]);
  const more = player_count - NAMED_PLAYERS;
  const facts = [new Date(modified).toLocaleString(), game && clockTime(ticks / TICK_RATE), byteSize(size), room];
  return h(
    "li",
    null,
    h(
      "div.what",
      null,
      h("span", null, h("bdi", null, name || game || room), name && " ", name && tag(game)),
      game && h("p", null, ...names, more > 0 && ` and ${more} more`, player_count === 0 && "Nobody played"),
      result !== undefined && h("small", { title: toJson(result) }, `Result: ${inWords(result)}`),
      h("small", null, facts.filter(Boolean).join(" · ")),
      damage && h("small.problem", null, sentence(damage)),
    ),
    h("a.button.quiet", { href: `api/logs/${id}`, download: "" }, "Download"),
    h("a.button", { href: `replay/${id}/` }, "Watch"),
  );
}

function inWords(result: unknown): string {
  if (typeof result !== "object" || result === null || Array.isArray(result)) return toJson(result);
  return Object.entries(result)
    .map(([name, value]) => `${name} ${typeof value === "string" ? value : toJson(value, 2)}`)
    .join(", ");
}
