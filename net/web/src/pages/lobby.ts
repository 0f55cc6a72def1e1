import type { Client, GameInfo, Lobby, Room, RoomListing } from "../client/index.js";
import { type Child, h, refresh } from "../render/dom.js";
import { skinFor } from "../render/games/index.js";
import { circle, playerColour } from "../render/paint.js";
import type { GameSkin } from "../render/renderer.js";
import { partyPanel, type Queues, queueButtons, searchBanner } from "./queue.js";
import { button, logo, roomTitle, show, tag, toast } from "./shell.js";

const MAX_ROOMS = 50;
const MAX_PLAYERS = 30;
const PLAYERS_POLL_MS = 3000;

type Enter = (entering: Promise<Room>) => Promise<Room>;

/** Returns a function that stops the lobby's updates, for when something else takes the screen. */
export function showLobby(
  client: Client,
  queues: Queues,
  onEnter: (room: Room) => void,
  onLogOut: () => void,
): () => void {
  const games = client.welcome?.games ?? [];
  const rooms = h("ul.rooms");
  const online = h("ul.online");
  const count = h("span.count");
  let lobby: Lobby | undefined;
  const life = new AbortController();

  const close = () => {
    life.abort();
    lobby?.close();
    clearInterval(poll);
  };
  const enter: Enter = async (entering) => {
    const room = await entering;
    close();
    onEnter(room);
    return room;
  };
  const listRooms = () => {
    const listed = (lobby?.rooms ?? [])
      .sort((a, b) => b.players - a.players || (a.id < b.id ? -1 : 1))
      .slice(0, MAX_ROOMS);
    refresh(rooms, listed, () =>
      listed.length > 0
        ? listed.map((room) => roomRow(client, room, games, enter))
        : [h("li.empty", null, "No rooms are open. Press Play to make one.")],
    );
  };
  // Polled, since a subscription would bring every player of a large cluster.
  const listPlayers = async () => {
    const page = await client.players({ limit: MAX_PLAYERS }).catch(() => undefined);
    count.textContent = page ? String(page.total) : "offline";
    const names = (page?.players ?? []).map(({ name }) => name);
    refresh(online, names, () => names.map((name) => h("li", null, h("bdi", null, name))));
  };
  const poll = setInterval(listPlayers, PLAYERS_POLL_MS);
  void listPlayers();
  client.lobby().then((watched) => {
    lobby = watched;
    if (life.signal.aborted) watched.close();
    watched.onChange(listRooms);
    listRooms();
  }, toast);

  const logOut = () => {
    close();
    onLogOut();
  };
  show(
    h(
      "div.page",
      null,
      h("header", null, logo(), h("bdi.who", null, client.welcome?.name), button(".quiet", "Change name", logOut)),
      searchBanner(client, life.signal),
      h("div.games", null, ...games.map((game) => gameCard(client, game, enter, queueButtons(game, queues)))),
      games.some((game) => game.queues?.length) && partyPanel(client, life.signal),
      h(
        "div.columns",
        null,
        h("section.card", null, h("h2", null, "Rooms"), rooms),
        h("section.card", null, h("h2", null, "Online", count), online),
      ),
    ),
  );
  return close;
}

function gameCard(client: Client, game: GameInfo, enter: Enter, queues: Child): HTMLElement {
  const skin = skinFor(game.name);
  const presets = ["", ...(game.presets ?? [])].map((value) =>
    h("option", { value }, skin.presets?.[value] ?? (value || "Standard")),
  );
  const preset = h("select", { ariaLabel: "Mode", disabled: presets.length === 1 }, ...presets);
  const name = h("input", { placeholder: "Room name (optional)", ariaLabel: "Room name", autocomplete: "off" });
  const chosen = () => ({ preset: preset.value || undefined, name: name.value.trim() || undefined });
  const withBots = async () => {
    const shared = skin.persistent || chosen().name;
    await enter(
      shared ? client.joinOrCreate(game.name, chosen()) : client.create(game.name, { ...chosen(), private: true }),
    );
    await client.call("bots");
  };
  const play = button(".primary", "Play", () => enter(client.joinOrCreate(game.name, chosen())));
  name.onkeydown = (event) => (event.key === "Enter" && !event.isComposing ? play.click() : undefined);
  return h(
    "section.card.game",
    { ariaLabel: game.name },
    cover(skin),
    h("h2", null, skin.title),
    h("p", null, skin.blurb),
    preset,
    name,
    h("div.row", null, play, button("", "Play with bots", withBots)),
    queues,
  );
}

function cover(skin: GameSkin): HTMLElement {
  const canvas = h("canvas", { width: 960, height: 420, ariaHidden: "true" });
  const ctx = canvas.getContext("2d") as CanvasRenderingContext2D;
  ctx.scale(3, 3);
  if (skin.cover) {
    skin.cover(ctx);
    return canvas;
  }
  for (let i = 1; i <= 14; i++) {
    circle(ctx, { x: 20 + ((i * 97) % 280), y: 20 + ((i * 61) % 100) }, 3 + (i % 4) * 2);
    ctx.fillStyle = playerColour(i, 62, 0.8);
    ctx.fill();
  }
  return canvas;
}

function roomRow(client: Client, room: RoomListing, games: GameInfo[], enter: Enter): HTMLElement {
  const { title } = skinFor(room.game);
  const watchable = games.some((game) => game.name === room.game && game.spectators);
  const join = button("", "Join", () => enter(client.joinById(room.id)));
  join.disabled = room.locked || room.players - (room.bots ?? 0) >= room.seats;
  return h(
    "li",
    null,
    h("div.what", null, h("bdi", null, roomTitle(room, title)), h("small", null, room.name ? title : room.id)),
    tag(room.locked ? "locked" : room.phase, room.phase),
    h("span.count", null, `${room.players}/${room.seats}`),
    watchable && button(".quiet", "Watch", () => enter(client.joinById(room.id, { spectate: true }))),
    join,
  );
}
