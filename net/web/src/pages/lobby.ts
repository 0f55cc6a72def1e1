import type { Client, GameInfo, Lobby, Room, RoomListing } from "../client/index.js";
import { type Child, h, refresh } from "../render/dom.js";
import { skinFor } from "../render/games/index.js";
import { circle, playerColour } from "../render/paint.js";
import type { GameSkin } from "../render/renderer.js";
import { partyPanel, type Queues, queueButtons, searchBanner } from "./queue.js";
import { button, logo, show, tag, toast } from "./shell.js";

const MAX_ROOMS = 50;
const MAX_PLAYERS = 30;
const PLAYERS_POLL_MS = 3000;
const RETRY_MS = 1000;
/** The server's default limit. */
const MAX_ROOM_NAME = 64;
/** How many bots a lone player gets. People who come later take their seats once the room is full. */
const OPPONENTS = 5;
const PITCH =
  "Tickhall is a game server that records every match and survives a crash. " +
  "Press Play, then kill the server and start it again: your match goes on.";

type Enter = (entering: Promise<Room>) => Promise<Room>;

/** Returns a function that stops the lobby's updates, for when something else takes the screen. */
export function showLobby(
  client: Client,
  queues: Queues,
  onEnter: (room: Room) => void,
  onLogOut: () => void,
): () => void {
  const games = client.welcome?.games ?? [];
  const rooms = h("ul.rooms", null, h("li.empty", null, "Waiting for the server…"));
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
  const watch = async () => {
    if (life.signal.aborted) return;
    lobby = await client.lobby().catch(() => undefined);
    if (!lobby) return void setTimeout(watch, RETRY_MS);
    if (life.signal.aborted) lobby.close();
    lobby.onChange(listRooms);
    listRooms();
  };
  void watch();
  const listed = () => lobby?.rooms ?? [];

  const logOut = () => {
    close();
    onLogOut();
  };
  show(
    h(
      "div.page",
      null,
      h("header", null, logo(), h("bdi.who", null, client.welcome?.name), button(".quiet", "Change name", logOut)),
      h("p.pitch", null, PITCH),
      searchBanner(client, life.signal),
      h("div.games", null, ...games.map((game) => gameCard(client, game, enter, listed, queueButtons(game, queues)))),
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

function gameCard(
  client: Client,
  game: GameInfo,
  enter: Enter,
  listed: () => RoomListing[],
  queues: Child,
): HTMLElement {
  const skin = skinFor(game.name);
  const presets = ["", ...(game.presets ?? [])].map((value) => h("option", { value }, modeName(skin, value)));
  const preset = h("select", { ariaLabel: "Mode", disabled: presets.length === 1 }, ...presets);
  const name = h("input", {
    placeholder: "Room name (optional)",
    ariaLabel: "Room name",
    maxLength: MAX_ROOM_NAME,
    autocomplete: "off",
  });
  const chosen = () => {
    // The server tells "den" from "Den", and people who are told a name do not.
    const typed = name.value.trim();
    const alike = listed().flatMap((room) =>
      room.game === game.name && room.name?.localeCompare(typed, "en", { sensitivity: "accent" }) === 0
        ? room.name
        : [],
    );
    return {
      preset: preset.value || undefined,
      name: (alike.includes(typed) ? typed : (alike[0] ?? typed)) || undefined,
    };
  };
  // Only a host may add bots, so the room is a new one.
  const withBots = async () => {
    await enter(client.create(game.name, { ...chosen(), private: !chosen().name }));
    await client.call("bots");
  };
  const play = button(".primary", "Play", async () => {
    const wanted = chosen();
    const { info, status } = await enter(client.joinOrCreate(game.name, wanted));
    if ((info.preset || undefined) !== wanted.preset)
      toast(`That room was open already. Its mode is ${modeName(skin, info.preset)}`);
    // Whoever names a room expects friends. A game or a server without bots refuses, and the player did not ask.
    if (!wanted.name && (status.players ?? status.roster.length) === 1)
      await client.call("bots", { count: OPPONENTS }).catch(() => {});
  });
  name.onkeydown = (event) => (event.key === "Enter" && !event.isComposing ? play.click() : undefined);
  return h(
    "section.card.game",
    { ariaLabel: game.name },
    cover(skin),
    h("h2", null, skin.title),
    h("p", null, skin.blurb),
    preset,
    name,
    h("div.row", null, play, !skin.persistent && button("", "Play with bots", withBots)),
    queues,
  );
}

function modeName(skin: GameSkin, preset = ""): string {
  return skin.presets?.[preset] ?? (preset || "Standard");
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
  const skin = skinFor(room.game);
  const { title } = skin;
  const modes = games.some((game) => game.name === room.game && game.presets?.length);
  const facts = [room.name && title, modes && modeName(skin, room.preset), !room.name && room.id];
  const watchable = games.some((game) => game.name === room.game && game.spectators);
  const join = button("", "Join", () => enter(client.joinById(room.id)));
  join.disabled = room.locked || room.started || room.players - (room.bots ?? 0) >= room.seats;
  return h(
    "li",
    null,
    h("div.what", null, h("bdi", null, room.name || title), h("small", null, facts.filter(Boolean).join(" · "))),
    tag(room.locked ? "locked" : room.phase, room.phase),
    h("span.count", null, `${room.players}/${room.seats}`),
    watchable && button(".quiet", "Watch", () => enter(client.joinById(room.id, { spectate: true }))),
    join,
  );
}
