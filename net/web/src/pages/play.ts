import { Client, type Room, TickhallError } from "../client/index.js";
import { fill, h } from "../render/dom.js";
import { showLobby } from "./lobby.js";
import { Queues } from "./queue.js";
import { showRoom } from "./room.js";
import { current, form, logo, memory, sentence, show, socketUrl, toast } from "./shell.js";

const lastName = memory("localStorage", "name");
// A tab's own, so that a reload comes back to its seat and a second tab is a second player.
const tabName = memory("sessionStorage", "name");
const seat = memory("sessionStorage", "seat");
const seatRoom = memory("sessionStorage", "room");
const matchmaking = memory("sessionStorage", "matchmaking");
let queues: Queues;
let closeLobby = () => {};

/** A server keeps its seats for as long as it is down, so the page tries until its player gives up. This is a day. */
const RECONNECT_MS = 86_400_000;
/** Just after a restart, a room may still be loading. */
const [LOADING_TRIES, LOADING_MS] = [10, 1000];
/** The server's default limit. */
const MAX_NAME = 32;

/** How long the other tabs have to say that they are using a token, in milliseconds. */
const ASK_TABS_MS = 3000;
const tabs = new BroadcastChannel(`tickhall:${location.pathname}`);
tabs.onmessage = ({ data }: MessageEvent<{ asked?: string }>) => {
  if (data.asked && data.asked === current.client?.welcome?.token) tabs.postMessage({ used: data.asked });
};

/** Set while a tab uses the token, and left behind by one that crashed. Without it, there is no tab to wait for. */
const inUse = (token = current.client?.welcome?.token) => memory("localStorage", `open:${token}`);
addEventListener("pagehide", () => inUse().set(undefined));
addEventListener("pageshow", () => current.client?.welcome && inUse().set("yes"));

/** An account holds one seat in a room, so two tabs with one token would take it from each other. */
function usedElsewhere(token: string): Promise<boolean> {
  return new Promise((resolve) => {
    if (!inUse(token).get()) return resolve(false);
    const signal = AbortSignal.timeout(ASK_TABS_MS);
    signal.onabort = () => resolve(false);
    tabs.addEventListener("message", ({ data }) => data.used === token && resolve(true), { signal });
    tabs.postMessage({ asked: token });
  });
}

const ADJECTIVES = ["Swift", "Bold", "Lucky", "Quiet", "Wily", "Nimble", "Fierce", "Jolly"];
const ANIMALS = ["Otter", "Falcon", "Badger", "Gecko", "Lynx", "Heron", "Mantis", "Yak"];

function pick(words: string[]): string {
  return words[Math.floor(Math.random() * words.length)] as string;
}

function showLogin(problem = ""): void {
  inUse().set(undefined);
  current.client?.close();
  current.client = undefined;
  tabName.set(undefined);
  const value = lastName.get() ?? `${pick(ADJECTIVES)} ${pick(ANIMALS)}`;
  const name = h("input", {
    id: "name",
    value,
    required: true,
    maxLength: MAX_NAME,
    autocomplete: "off",
    spellcheck: false,
  });
  const note = h("p.problem", { role: "alert" }, problem);
  let busy = false;
  const submit = async () => {
    if (busy) return;
    busy = true;
    await logIn(name.value.trim()).catch((error) => fill(note, sentence(error)));
    busy = false;
  };
  show(
    h(
      "div.login",
      null,
      logo(),
      h("p.tagline", null, "Pick a name and jump in."),
      form(
        ".card",
        submit,
        h("label", { htmlFor: "name" }, "Nickname"),
        name,
        h("button.primary", null, "Enter"),
        note,
      ),
    ),
  );
  name.select();
}

async function logIn(name: string): Promise<void> {
  // The browser keeps a token for each name, so that a player who comes back another day is the same account.
  const [lasting, tab] = [memory("localStorage", `token:${name}`), memory("sessionStorage", `token:${name}`)];
  let token = tab.get() ?? lasting.get();
  if (token && !tab.get() && (await usedElsewhere(token))) token = undefined;
  current.client?.close();
  const client = new Client(socketUrl(), { name, token, reconnectFor: RECONNECT_MS });
  current.client = client;
  try {
    tab.set((await client.connect()).token);
  } catch (error) {
    // The token is from a server that has since lost its data folder.
    if (!(error instanceof TickhallError && error.code === "unauthorized" && token)) throw error;
    for (const kept of [lasting, tab]) if (kept.get() === token) kept.set(undefined);
    return logIn(name);
  }
  if (!lasting.get() || lasting.get() === token) lasting.set(client.welcome?.token);
  inUse().set("yes");
  lastName.set(name);
  tabName.set(name);
  queues = new Queues(client, (room) => enter(client, room));
  client.onMatchmaking(() => matchmaking.set(client.party || client.search ? "on" : undefined));
  if (matchmaking.get()) client.rejoin().catch(toast);

  await follow(client, addressed() ?? { id: seatRoom.get() ?? "", watch: false });
}

interface Place {
  id: string;
  watch: boolean;
}

/** The room in the page's address, and whether it is to be watched. */
function addressed(): Place | undefined {
  const given = new URLSearchParams(location.hash.slice(1));
  const id = given.get("room");
  return id ? { id, watch: given.has("watch") } : undefined;
}

/** Goes to a room, by this tab's own seat there if it has one, or else to the lobby. */
async function follow(client: Client, { id, watch }: Place): Promise<void> {
  const held = id === seatRoom.get() && !watch ? seat.get() : undefined;
  for (let tries = 1; id; tries++) {
    try {
      return enter(client, await (held ? client.reconnect(held) : client.joinById(id, { spectate: watch })));
    } catch (error) {
      toast(error);
      if (!(error instanceof TickhallError && error.code === "unavailable") || tries === LOADING_TRIES) break;
      await new Promise((resolve) => setTimeout(resolve, LOADING_MS));
    }
  }
  if (!current.room) lobby(client);
}

function lobby(client: Client): void {
  closeLobby();
  seat.set(undefined);
  seatRoom.set(undefined);
  history.replaceState(null, "", location.pathname + location.search);
  closeLobby = showLobby(client, queues, (room) => enter(client, room), showLogin);
}

function enter(client: Client, room: Room): void {
  closeLobby();
  const remember = () => seat.set(room.resumeToken);
  remember();
  room.onStatus(remember);
  seatRoom.set(room.player === 0 ? undefined : room.id);
  // With an entry of its own in the history, Back leads to the lobby.
  const address = `#room=${encodeURIComponent(room.id)}${room.player === 0 ? "&watch" : ""}`;
  history[addressed()?.id === room.id ? "replaceState" : "pushState"](null, "", address);
  showRoom(client, room, () => lobby(client));
}

// Back, Forward and an invitation that is pasted over this page's address all change only the hash.
addEventListener("hashchange", async () => {
  const { client, room } = current;
  const place = addressed();
  if (!client?.welcome || (room && place?.id === room.id && place.watch === (room.player === 0))) return;
  await room?.leave();
  if (place) await follow(client, place);
});

const returning = tabName.get();
if (returning === undefined) showLogin();
else logIn(returning).catch((error) => showLogin(sentence(error)));
