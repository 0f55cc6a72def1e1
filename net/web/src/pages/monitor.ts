import { Client, type OnlinePlayer } from "../client/index.js";
import { byteSize, fill, h, refresh } from "../render/dom.js";
import { api, type RoomSummary, type Stats } from "./admin.js";
import { Chart } from "./chart.js";
import { MatchList } from "./matches.js";
import { RoomPanel } from "./monitor-room.js";
import { showRoom } from "./room.js";
import { button, current, logo, roomTitle, sentence, show, socketUrl, tag } from "./shell.js";

const POLL_MS = 1000;
/** The list of players can be long, and changes slowly. */
const SLOW_EVERY = 3;
const MAX_ROWS = 100;

const status = h("span.hint.node", { role: "status" });
const tiles = h("div.tiles");
const roomList = h("ul.rooms");
const playerList = h("ul.online");
const detail = h("div", { hidden: true });
const search = h("input", { type: "search", placeholder: "Find a room or player", ariaLabel: "Find" });
const tickTime = new Chart("Tick time", [{ name: "mean", colour: "#c084fc" }], (seconds) =>
  seconds < 0.001 ? `${Math.round(seconds * 1e6)} µs` : `${(seconds * 1e3).toFixed(2)} ms`,
);
const bandwidth = new Chart(
  "Bandwidth",
  [
    { name: "out", colour: "#35d6f0" },
    { name: "in", colour: "#fbbf24" },
  ],
  (bytes) => `${byteSize(bytes)}/s`,
);
const card = (title: string, list: HTMLElement) => h("section.card", { ariaLabel: title }, h("h2", null, title), list);
const page = h(
  "div.page.monitor",
  null,
  h("header", null, logo("monitor"), status),
  tiles,
  h("div.charts", null, tickTime.element, bandwidth.element),
  detail,
  search,
  h("div.columns", null, card("Rooms", roomList), card("Players", playerList)),
  new MatchList().element,
);

let rooms: RoomSummary[] = [];
let players: OnlinePlayer[] = [];
let panel: RoomPanel | undefined;
/** Rooms add to the counters once a second, so a rate over a single second would jump about. */
const recent: Stats[] = [];

function showStats(stats: Stats): void {
  const figures = {
    Rooms: stats.rooms,
    Players: stats.players,
    Connections: stats.clients,
    "Late ticks": stats.ticks_late_total,
    Desyncs: stats.desyncs_total,
  };
  refresh(tiles, figures, () =>
    Object.entries(figures).map(([name, n]) =>
      h("div.card", null, h("b", null, n.toLocaleString()), h("small", null, name)),
    ),
  );
  fill(
    status,
    h("span", null, `node ${stats.node} · ${stats.version}`),
    stats.ready ? tag("ready", "playing") : tag("draining", "waiting"),
  );
  if (recent[0]?.node !== stats.node) recent.length = 0;
  if (recent.push(stats) > 4) recent.shift();
  const [before = stats] = recent;
  const grown = (name: `${"sent" | "received"}_bytes_total` | `tick_seconds_${"sum" | "count"}`) =>
    stats[name] - before[name];
  const seconds = (stats.time_ms - before.time_ms) / 1000;
  if (seconds <= 0) return;
  tickTime.add(grown("tick_seconds_sum") / (grown("tick_seconds_count") || 1));
  bandwidth.add(grown("sent_bytes_total") / seconds, grown("received_bytes_total") / seconds);
}

/** Fills a list with the first items that match the search. `row` gets only what `shown` picks, to keep it steady. */
function list<T, S>(
  element: HTMLElement,
  items: T[],
  shown: (item: T) => S,
  row: (item: S) => HTMLElement,
  none: string,
) {
  const wanted = search.value.toLowerCase();
  const found = items.map(shown).filter((item) =>
    Object.values(item as object)
      .join(" ")
      .toLowerCase()
      .includes(wanted),
  );
  const rows = found.slice(0, MAX_ROWS);
  refresh(element, [rows, found.length, wanted], () => [
    ...rows.map(row),
    found.length === 0 && h("li.empty", null, wanted ? "Nothing matches." : none),
    found.length > rows.length && h("li.empty", null, `and ${found.length - rows.length} more`),
  ]);
}

function showLists(): void {
  list(
    roomList,
    rooms,
    ({ tick: _tick, entities: _entities, ...steady }) => steady,
    (room) =>
      h(
        "li",
        null,
        h("div.what", null, h("bdi", null, roomTitle(room, room.game)), h("small", null, room.id)),
        room.state !== "running" && tag(room.state, "degraded"),
        room.degraded && tag("degraded", "degraded"),
        room.private && tag("private"),
        tag(room.phase, room.phase),
        h("span.count", null, `${room.players}/${room.seats}`),
        button("", "Inspect", () => inspect(room.id)),
      ),
    "No rooms are running on this node.",
  );
  list(
    playerList,
    players,
    (player) => player,
    ({ name, account }) => h("li", { title: account }, h("bdi", null, name)),
    "Nobody is online.",
  );
}

async function inspect(id: string): Promise<void> {
  const dismiss = () => {
    panel = undefined;
    detail.hidden = true;
  };
  panel = new RoomPanel(id, () => spectate(id), dismiss);
  await panel.poll();
  fill(detail, panel?.element).hidden = false;
  detail.scrollIntoView({ block: "nearest" });
}

async function spectate(id: string): Promise<void> {
  current.client?.close();
  const client = new Client(socketUrl(), { name: "Monitor" });
  current.client = client;
  showRoom(client, await client.joinById(id, { spectate: true }), () => {
    client.close();
    show(page);
  });
}

async function poll(count: number): Promise<void> {
  try {
    showStats(await api("stats"));
    rooms = (await api<RoomSummary[]>("rooms")).sort((a, b) => Date.parse(b.created) - Date.parse(a.created));
    if (page.isConnected) await panel?.poll();
    if (count % SLOW_EVERY === 0) {
      players = await api("players");
    }
  } catch (error) {
    fill(status, tag(sentence(error), "degraded"));
  }
  showLists();
  setTimeout(() => poll(count + 1), POLL_MS);
}

search.oninput = showLists;
show(page);
void poll(0);
