import { once } from "node:events";
import { createServer, request } from "node:http";
import { type AddressInfo, connect } from "node:net";
import type { Duplex } from "node:stream";
import type { TestContext } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { defer } from "./server.js";

/** A reverse proxy that serves `target` under a path prefix and nowhere else, and whose WebSockets can fail. */
export async function proxy(t: TestContext, target: URL, prefix: string) {
  const sockets = new Set<Duplex>();
  const lost = new WeakSet<Duplex>();
  const state: { refusing: boolean; stalled?: (() => void)[] } = { refusing: false };
  const carry = (from: Duplex, deliver: () => void) => {
    if (lost.has(from)) return;
    if (state.stalled) state.stalled.push(deliver);
    else deliver();
  };
  const strip = (url = "") => (url.startsWith(prefix) ? url.slice(prefix.length - 1) : undefined);
  const server = createServer((incoming, outgoing) => {
    const path = strip(incoming.url);
    if (!path) return void outgoing.writeHead(404).end();
    const options = {
      host: target.hostname,
      port: target.port,
      path,
      method: incoming.method,
      headers: incoming.headers,
    };
    const forwarded = request(options, (answer) =>
      answer.pipe(outgoing.writeHead(answer.statusCode ?? 502, answer.headers)),
    );
    incoming.pipe(forwarded.on("error", () => outgoing.destroy()));
  });
  server.on("upgrade", (incoming, near) => {
    const path = strip(incoming.url);
    if (!path || state.refusing) return void near.destroy();
    const far = connect({ host: target.hostname, port: Number(target.port), noDelay: true });
    const headers = Object.entries(incoming.headers).map(([name, value]) => `${name}: ${value}\r\n`);
    carry(near, () => far.write(`GET ${path} HTTP/1.1\r\n${headers.join("")}\r\n`));
    for (const [from, to] of [
      [near, far],
      [far, near],
    ] as const) {
      sockets.add(from);
      from.on("error", () => {}).on("data", (chunk) => carry(from, () => to.write(chunk)));
      for (const ending of ["end", "close"]) from.on(ending, () => carry(from, () => to.end()));
    }
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  /** Breaks every WebSocket, and refuses new ones until `mend`. */
  const cut = () => {
    state.refusing = true;
    for (const socket of sockets) socket.destroy();
    sockets.clear();
  };
  const mend = () => {
    state.refusing = false;
  };
  /** Holds back all that is sent, on new WebSockets too, and then delivers it at once. */
  const stall = async (ms: number) => {
    const held: (() => void)[] = [];
    state.stalled = held;
    await sleep(ms);
    state.stalled = undefined;
    for (const deliver of held) deliver();
  };
  /** Loses all that is sent on the WebSockets so far, and tells neither end. */
  const silence = () => {
    for (const socket of sockets) lost.add(socket);
  };
  defer(t, () => {
    cut();
    server.close().closeAllConnections();
  });
  return {
    url: new URL(`http://127.0.0.1:${(server.address() as AddressInfo).port}${prefix}${target.search}`),
    cut,
    mend,
    stall,
    silence,
  };
}
