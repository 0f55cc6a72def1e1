// The lobby's queues and parties.
import { type Client, type GameInfo, type Party, type Room, TickhallError } from "../client/index.js";
import { type Child, fill, h, refresh } from "../render/dom.js";
import { button, form, tag, toast } from "./shell.js";

/** Takes the page into each match that a search finds, whoever began the search and whatever is on screen. */
export class Queues {
  private following = false;

  constructor(
    private readonly client: Client,
    private readonly onMatch: (room: Room) => void,
  ) {
    client.onMatchmaking(() => client.search && !this.following && this.follow(() => client.awaitMatch()));
  }

  join(game: string, queue: string): void {
    if (this.following) toast("You are in a queue already");
    else this.follow(() => this.client.queue(queue, { game }));
  }

  private async follow(search: () => Promise<Room>): Promise<void> {
    this.following = true;
    try {
      this.onMatch(await search());
    } catch (error) {
      if (!(error instanceof TickhallError && error.code === "cancelled")) toast(error);
    }
    this.following = false;
  }
}

export function queueButtons(game: GameInfo, queues: Queues): Child {
  const buttons = (game.queues ?? []).map(({ name, teams }) => {
    const element = button("", `Queue for ${name}`, () => queues.join(game.name, name));
    element.title = teams.length > 1 ? teams.join(" against ") : `${teams[0]} players`;
    return element;
  });
  return buttons.length > 0 && h("div.row", null, ...buttons);
}

export function searchBanner(client: Client, signal: AbortSignal): HTMLElement {
  const text = h("span");
  const cancel = button(".quiet", "Cancel", () => client.cancelQueue());
  const banner = h("div.search.glass", { role: "status" }, h("i.spinner"), text, cancel);
  follow(client, signal, () => {
    const { search } = client;
    banner.hidden = !search;
    if (!search) return;
    const progress = `${Math.floor(search.waited / 1000)} s, ${search.waiting} in the queue`;
    fill(text, search.room ? "Match found. Waiting for the others…" : `Searching for ${search.queue}: ${progress}`);
  });
  return banner;
}

export function partyPanel(client: Client, signal: AbortSignal): HTMLElement {
  const body = h("div.row");
  follow(client, signal, () =>
    refresh(body, [client.party], () => (client.party ? members(client, client.party) : invitation(client))),
  );
  return h("section.card.party", { ariaLabel: "Party" }, h("h2", null, "Party"), body);
}

function invitation(client: Client): Child[] {
  const code = h("input", {
    placeholder: "A friend's code",
    ariaLabel: "Party code",
    maxLength: 16,
    autocomplete: "off",
    required: true,
  });
  return [
    button("", "Start a party", () => client.createParty()),
    form(".row", () => client.joinParty(code.value), code, h("button", null, "Join the party")),
  ];
}

function members(client: Client, party: Party): Child[] {
  const leading = party.leader === client.welcome?.account;
  const rows = party.members.map(({ account, name, connected }) => {
    const kick = button(".quiet.kick", "×", () => client.kickFromParty(account));
    kick.ariaLabel = kick.title = `Kick ${name}`;
    const leader = account === party.leader;
    return h(
      "li",
      null,
      h("bdi", null, name),
      leader && tag("leader", "waiting"),
      !connected && tag("away"),
      leading && !leader && kick,
    );
  });
  return [
    h("p", null, "Code ", h("code", null, party.code)),
    h("ul", null, ...rows),
    button(".quiet", "Leave the party", () => client.leaveParty()),
  ];
}

function follow(client: Client, signal: AbortSignal, draw: () => void): void {
  signal.addEventListener("abort", client.onMatchmaking(draw));
  draw();
}
