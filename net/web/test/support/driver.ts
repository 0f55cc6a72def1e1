// The conformance suite's driver. testdata/exchanges/README.md says what it reads and writes.
import { createInterface } from "node:readline";
import WebSocket from "ws";
import { Client, type Room, type TickhallError } from "../../src/client/index.js";

interface Order {
  client: number;
  id: number;
  do: string;
  urls: string[];
  name: string;
  token?: string;
  game: string;
  queue: string;
  room: string;
  spectate?: boolean;
  commands: [string, Record<string, unknown>][];
  text: string;
  code: string;
  params: unknown;
}

class Player {
  private client!: Client;
  private room!: Room;

  constructor(private readonly number: number) {}

  report(line: object): void {
    console.log(JSON.stringify({ client: this.number, ...line }));
  }

  async obey(order: Order): Promise<unknown> {
    const { client, room } = this;
    const orders: Record<string, () => unknown> = {
      connect: () => this.connect(order),
      join: async () => this.watch(await client.joinOrCreate(order.game)),
      joinById: async () => this.watch(await client.joinById(order.room, { spectate: order.spectate })),
      queue: async () => this.watch(await client.queue(order.queue, { game: order.game })),
      send: () => order.commands.map(([name, value]) => room.send(name, value)),
      chat: () => room.chat(order.text),
      start: () => room.start(),
      rematch: () => room.rematch(),
      leave: () => room.leave(),
      call: () => client.call(order.name, order.params),
      cancelQueue: () => client.cancelQueue(),
      createParty: () => client.createParty(),
      joinParty: () => client.joinParty(order.code),
      leaveParty: () => client.leaveParty(),
      look: () => {
        const { done: checks, failed: mismatches } = room.checks;
        return { phase: room.status.phase, ack: room.ack, entities: room.entries.size, checks, mismatches };
      },
      close: () => client?.close(),
    };
    return (orders[order.do] as () => unknown)();
  }

  private tell(event: string, value?: unknown): void {
    this.report({ event, value });
  }

  private connect({ urls, name, token }: Order): Promise<unknown> {
    const client = new Client(urls, { name, token, WebSocket });
    this.client = client;
    client.onMatchmaking(() =>
      this.tell("party", { code: client.party?.code ?? "", members: client.party?.members.length ?? 0 }),
    );
    client.onMessage("*", (value, name) => this.tell("message", { name, value }));
    return client.connect();
  }

  private watch(room: Room): object {
    this.room = room;
    room.onDrop(() => this.tell("drop"));
    room.onReconnect(() => this.tell("reconnect"));
    room.onLeave((departure) => this.tell("leave", departure));
    room.onServerPause((paused) => this.tell("pause", { paused }));
    room.onChat((line) => this.tell("chat", line));
    room.onRefusal((refusal) => this.tell("refusal", refusal));
    if (room.info.game === "script") {
      room.onAdd("Counter", (counter) => this.tell("counter", counter));
      room.onChange("Counter", (counter) => this.tell("counter", counter));
      room.onRemove("Counter", (counter) => this.tell("gone", counter));
      room.onEvent("Bell", (bell) => this.tell("bell", bell));
    }
    return { room: room.id, player: room.player };
  }
}

const players = new Map<number, Player>();
for await (const line of createInterface(process.stdin)) {
  const order = JSON.parse(line) as Order;
  const player = players.get(order.client) ?? new Player(order.client);
  players.set(order.client, player);
  player.obey(order).then(
    (value) => player.report({ id: order.id, value }),
    ({ code = "exception", message }: TickhallError) => player.report({ id: order.id, error: code, message }),
  );
}
process.exit();
