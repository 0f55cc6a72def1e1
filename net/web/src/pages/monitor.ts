import { Client, type OnlinePlayer } from "../client/index.js";
import { h, refresh } from "../render/dom.js";
import { Feed, type NodeInfo, type RoomSummary } from "./admin.js";
import { MatchList } from "./matches.js";
import { History, nodeName, trouble } from "./monitor-health.js";
import { card, Overview } from "./monitor-overview.js";
import { RoomPanel } from "./monitor-room.js";
import { showRoom } from "./room.js";
import { button, current, logo, roomTitle, sentence, show, socketUrl, tag } from "./shell.js";

const DRAW_MS = 500;
const NODES_MS = 1000;
/** The lists of rooms and players can be long. */
const LISTS_MS = 2000;
const MAX_ROWS = 100;

const reports = new History();
const overview = new Overview(reports, inspect);
const verdict = h("span.verdict", { role: "status" });
const alarm = h("div.alarm", { role: "alert", hidden: true });
const roomList = h("ul.rooms");
const playerList = h("ul.rooms");
const [roomNotice, playerNotice] = [h("p.notice"), h("p.notice")];
const detail = h("div", { hidden: true });
const search = h("input", {
  type: "search",
  maxLength: 100,
  placeholder: "Find a room or a player",
  ariaLabel: "Find a room or a player",
  oninput: draw,
});
const page = h(
  "div.page.monitor",
  null,
  h("header", null, logo("monitor"), verdict),
  alarm,
  overview.element,
  detail,
  search,
  h("div.columns", null, card("Rooms", roomNotice, roomList), card("Players", playerNotice, playerList)),
  new MatchList().element,
);

let panel: RoomPanel | undefined;
const nodes = new Feed<NodeInfo[]>("nodes", NODES_MS, (answer) => {
  if (answer) {
    reports.add(answer, Date.now());
    overview.plot();
  }
  draw();
});
const rooms = new Feed<RoomSummary[]>("rooms?all", LISTS_MS, draw);
const players = new Feed<OnlinePlayer[]>("players", LISTS_MS, draw);

function draw(): void {
  if (!page.isConnected) return;
  const all = reports.correct(rooms.value ?? []);
  const byId = new Map(all.map((room) => [room.id, room]));
  const problems = reports.problems(all);
  if (rooms.stale) problems.unshift({ text: `The list of rooms is stale: ${rooms.stale}.`, grave: true });
  overview.draw(all, problems);
  panel?.update(byId.get(panel.room.id));
  drawLists(all, byId);

  const outage = nodes.stale;
  alarm.hidden = !outage;
  overview.element.classList.toggle("outdated", outage !== "");
  refresh(alarm, [outage, outage && nodes.age], () => [h("b", null, `${sentence(outage)}. `), nodes.age]);
  const [words, style] = outage
    ? ["no contact", "degraded"]
    : problems.length > 0
      ? [
          `${problems.length} ${problems.length === 1 ? "problem" : "problems"}`,
          problems[0]?.grave ? "degraded" : "waiting",
        ]
      : nodes.value && rooms.value
        ? ["healthy", "playing"]
        : ["connecting", "plain"];
  refresh(verdict, [words, style], () => [tag(words, style)]);
  document.title = `${outage || problems.length > 0 ? `(${words}) ` : ""}Tickhall monitor`;
}

function drawLists(all: RoomSummary[], byId: Map<string, RoomSummary>): void {
  const wanted = search.value.trim().normalize().toLowerCase();
  const matches = (...texts: (string | undefined)[]) =>
    texts.some((text) => text?.normalize().toLowerCase().includes(wanted));
  const nodeNames = new Map(reports.nodes.map((node) => [node.id, node.url && nodeName(node)]));
  // Every guest's account begins alike, so an account has to be given whole.
  const people = (players.value ?? []).filter(({ name, account }) => matches(name) || account.toLowerCase() === wanted);
  const theirs = new Set(people.map(({ room }) => room));
  const urgency = (room: RoomSummary) => (trouble(room) ? 0 : room.status === "asleep" ? 2 : 1);
  const found = all
    .map((room) => ({ ...room, tick: 0, entities: 0, node: nodeNames.get(room.node ?? "") }))
    .filter(
      (room) => theirs.has(room.id) || matches(room.id, room.name, room.game, room.preset, room.node, ...marks(room)),
    )
    .sort((a, b) => urgency(a) - urgency(b) || Date.parse(b.created) - Date.parse(a.created));
  list(rooms, roomNotice, roomList, found, roomRow, wanted ? "Nothing matches." : "There are no rooms.");

  const seated = people.map((player) => {
    const room = byId.get(player.room ?? "");
    return { ...player, where: room && roomTitle(room, room.game) };
  });
  const playerRow = ({ name, account, room, where }: (typeof seated)[number]) => {
    const found = byId.get(room ?? "");
    return h(
      "li",
      { title: account },
      h("div.what", null, h("bdi", null, name), h("small", null, h("bdi", null, where ?? "in the lobby"))),
      found && button("", "Go to room", () => inspect(found, account)),
    );
  };
  list(players, playerNotice, playerList, seated, playerRow, wanted ? "Nothing matches." : "Nobody is online.");
}

/** Fills a list with its first items, and marks it if its feed is stale. */
function list<T>(
  feed: Pick<Feed<unknown>, "stale" | "age" | "value">,
  notice: HTMLElement,
  element: HTMLElement,
  items: T[],
  row: (item: T) => HTMLElement,
  none: string,
): void {
  const warning = feed.stale && `Not live. ${feed.age}`;
  refresh(notice, warning, () => [warning !== "" && warning]);
  element.classList.toggle("outdated", warning !== "");
  if (!feed.value) return;
  const rows = items.slice(0, MAX_ROWS);
  refresh(element, [rows, items.length, none], () => [
    ...rows.map(row),
    items.length === 0 && h("li.empty", null, none),
    items.length > rows.length && h("li.empty", null, `and ${items.length - rows.length} more`),
  ]);
}

/** The words on a room's tags, which a search finds too. */
function marks(room: RoomSummary): string[] {
  const { status, phase, degraded, outputs } = room;
  const all = [room.private && "private", outputs > 0 && `outputs ${outputs}`, degraded && "degraded"];
  return [...all, status === "running" ? phase : status].filter((mark) => mark !== false);
}

function roomRow(room: RoomSummary): HTMLElement {
  const style = (mark: string) =>
    ["degraded", "paused", "stuck", "set aside"].includes(mark) ? "degraded" : mark === room.phase ? mark : "plain";
  const facts = [room.name && room.game, room.id, room.node].filter(Boolean).join(" · ");
  return h(
    "li",
    null,
    h("div.what", null, h("bdi", null, roomTitle(room, room.game)), h("small", null, facts)),
    h("div.marks", null, ...marks(room).map((mark) => tag(mark, style(mark)))),
    h("span.count", null, `${room.players}/${room.seats}`),
    button("", "Inspect", () => inspect(room)),
  );
}

function inspect(room: RoomSummary, account?: string): void {
  panel?.stop();
  const opened = new RoomPanel(room, account, {
    spectate: () => spectate(room.id),
    changed: () => rooms.poll(),
    dismiss() {
      if (panel !== opened) return;
      opened.stop();
      panel = undefined;
      detail.hidden = true;
    },
  });
  panel = opened;
  detail.replaceChildren(opened.element);
  detail.hidden = false;
  draw();
  detail.scrollIntoView({ block: "start" });
}

async function spectate(id: string): Promise<void> {
  current.client?.close();
  const client = new Client(socketUrl(), { name: "Monitor" });
  current.client = client;
  const room = await client.joinById(id, { spectate: true });
  panel?.stop();
  history.pushState("spectating", "");
  showRoom(client, room, () => {
    client.close();
    if (history.state === "spectating") history.back();
    show(page);
    draw();
  });
}

addEventListener("popstate", () => history.state === "spectating" || current.room?.leave());
show(page);
setInterval(draw, DRAW_MS);
