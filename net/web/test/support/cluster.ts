import type { TestContext } from "node:test";
import { Client, type ClientOptions } from "../../src/client/index.js";
import { joined, type Peer, virtualSockets, WELCOME } from "./peer.js";
import { VirtualTime } from "./virtual.js";

const counter = { name: "Counter", fields: [{ name: "n", kind: "int32" }] };
export const hold = { name: "hold", held: true, fields: [{ name: "n", kind: "int32" }] };
export const every = {
  name: "every",
  fields: [
    { name: "at", kind: "vec", scale: 10 },
    { name: "aim", kind: "angle", scale: 360 },
    { name: "big", kind: "uint64" },
    { name: "words", kind: "array", len: 2, list: true, elem: { kind: "string" } },
    { name: "on", kind: "bool" },
  ],
};
export const SCHEMA = {
  entities: [counter],
  commands: [hold, { name: "tap", fields: [] }, every, { name: "grant", server: true, fields: [] }],
  events: [{ name: "Bell", fields: [] }],
};

type Answer = (peer: Peer, id: unknown, params: Record<string, unknown>) => void;

/** Nodes that seat whoever asks, unless `answers` says otherwise. Those whose name has "down" in it refuse to connect. */
export function cluster(t: TestContext, seeds: string[], options: ClientOptions = {}) {
  const time = new VirtualTime(t);
  const peers: Peer[] = [];
  const requests: string[] = [];
  const hot: unknown[][] = [];
  const down = new Set(seeds.filter((url) => url.includes("down")));
  /** These answer nothing, and close nothing. */
  const frozen = new Set<string>();
  /** When each message came. */
  const times: number[] = [];
  const seat = (peer: Peer, id: unknown, more: object = {}, tick = 100) => {
    peer.send([16, id, joined(SCHEMA, more)]);
    peer.send([19, tick, 0, 0, false, [1, 0, 5], [0]]);
  };
  const answers: Record<string, Answer> = {
    hello: (peer, id) => peer.send([16, id, WELCOME]),
    leave: (peer, id) => peer.send([16, id, null]),
    join: (peer, id) => seat(peer, id),
    resume: (peer, id) => seat(peer, id),
  };
  const WebSocket = virtualSockets(time, (peer) => {
    if (down.has(peer.url)) return peer.close(1006);
    if (frozen.has(peer.url)) return;
    peers.push(peer);
    peer.open();
    peer.onMessage = (message) => {
      if (frozen.has(peer.url)) return;
      times.push(time.now);
      const [op, id, method, params] = message as [number, number, string, Record<string, unknown>];
      if (op === 5) peer.send([22, id, 0, 0]);
      if (op === 2 || op === 4) hot.push(message);
      if (op !== 1) return;
      requests.push([peer.url.slice(5), method, params?.token, params?.ticket].filter(Boolean).join(" "));
      answers[method]?.(peer, id, params);
    };
  });
  const client = new Client(seeds, { WebSocket, ...options });
  const join = async () => {
    const room = await time.wait(client.join("test"));
    const told: string[] = [];
    room.onDrop(() => told.push("drop"));
    room.onReconnect(() => told.push("reconnect"));
    room.onLeave(({ reason }) => told.push(`leave ${reason}`));
    await time.advance(5);
    return { room, told };
  };
  return {
    time,
    peers,
    requests,
    hot,
    times,
    down,
    frozen,
    answers,
    seat,
    WebSocket,
    client,
    join,
    peer: () => peers.at(-1) as Peer,
  };
}
