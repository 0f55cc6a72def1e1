import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { type TestContext, test } from "node:test";
import vm from "node:vm";
import { decode, encode } from "@msgpack/msgpack";
import { transformSync } from "esbuild";
import WebSocket from "ws";
import type { Room, Vec } from "../src/client/index.js";
import type { Arena } from "../src/render/games/arena.js";
import type * as Library from "../src/script/index.js";
import { example } from "./support/manual.js";
import { defer, Server, until } from "./support/server.js";

type Platform = Parameters<typeof Library.miniGameSocket>[0];

const script = readFileSync("dist/tickhall.script.js", "utf8");

/** Runs code where there are timers, `wx` and the built-ins of ES2019, and nothing else. */
function bare(t: TestContext, wx: Platform, keep = ""): (code: string) => unknown {
  // A client that is left in a room would go on trying to resume after its test.
  let ended = false;
  defer(t, () => {
    ended = true;
  });
  const startTimer = (run: () => void, ms: number) => setTimeout(() => ended || run(), ms);
  const context = vm.createContext(
    { setTimeout: startTimer, clearTimeout, wx },
    { codeGeneration: { strings: false, wasm: false } },
  );
  const newer = `BigInt BigInt64Array BigUint64Array DataView.prototype.getBigInt64 DataView.prototype.getBigUint64
    Array.prototype.at Array.prototype.findLast Array.prototype.findLastIndex Array.prototype.toSorted Object.hasOwn
    String.prototype.at String.prototype.matchAll String.prototype.replaceAll Promise.allSettled Promise.any
    WeakRef FinalizationRegistry AggregateError Intl WebAssembly console globalThis`;
  for (const name of newer.split(/\s+/)) if (name !== keep) vm.runInContext(`delete ${name}`, context);
  vm.runInContext(`var module = {}; ${script}; function require() { return module.exports; }`, context);
  return (code) => vm.runInContext(code, context);
}

/** Real sockets behind the calls of `wx`. As there, only an ArrayBuffer can be sent. */
function platform(t: TestContext, sockets: WebSocket[] = []): Platform {
  return {
    connectSocket({ url }) {
      const socket = new WebSocket(url);
      socket.binaryType = "arraybuffer";
      sockets.push(socket);
      defer(t, () => socket.terminate());
      return {
        onOpen: (run) => socket.on("open", run),
        onMessage: (run) => socket.on("message", (data) => run({ data })),
        onClose: (run) => socket.on("close", (code, reason) => run({ code, reason: String(reason) })),
        onError: (run) => socket.on("error", ({ message }) => run({ errMsg: message })),
        send({ data }) {
          assert.equal(Object.prototype.toString.call(data), "[object ArrayBuffer]");
          socket.send(new Uint8Array(data));
        },
        close: ({ code }) => socket.close(code),
      };
    },
  };
}

/** A server of one entity, whose one field has this kind and value, on a tick past 2^32. */
function oneEntity(kind: string, value: bigint): Platform {
  const schema = { entities: [{ name: "Vault", fields: [{ name: "gold", kind }] }], commands: [], events: [] };
  const joined = { room: "r", schema, tickRate: 60, patchEvery: 3, player: 1, lastSeq: 0, state: { phase: "playing" } };
  return {
    connectSocket() {
      let deliver: (message: { data: unknown }) => void;
      const reply = (...message: unknown[]) =>
        setImmediate(() => deliver({ data: encode(message, { useBigInt64: true }).slice().buffer }));
      return {
        onOpen: (run) => setImmediate(run),
        onMessage(run) {
          deliver = run;
        },
        onClose() {},
        onError() {},
        close() {},
        send({ data }) {
          const [op, id, method] = decode(new Uint8Array(data)) as unknown[];
          if (op !== 1) return;
          reply(16, id, method === "hello" ? { games: [] } : joined);
          if (method !== "hello") reply(19, 2n ** 40n, 0, 0, false, [1, 0, value], []);
        },
      };
    },
  };
}

function join(run: (code: string) => unknown, game: string, url = "ws://127.0.0.1/ws"): Promise<Room> {
  run(`var client = new Tickhall.Client("${url}", { name: "Zoë 🎲", WebSocket: Tickhall.miniGameSocket(wx) })`);
  return run(`client.joinOrCreate("${game}")`) as Promise<Room>;
}

test("the plain script has no syntax that is newer than ES2015", () => {
  const [old, newest] = ["es2015", "esnext"].map((target) => transformSync(script, { target }));
  assert.deepEqual(old?.warnings, []);
  assert.ok(old?.code === newest?.code, "a build for ES2015 has something to rewrite");
});

test("in a bare context it plays tanks, draws it, resumes and leaves", async (t) => {
  const server = await Server.start(t);
  const sockets: WebSocket[] = [];
  const run = bare(t, platform(t, sockets));
  assert.equal(
    run("[typeof BigInt, typeof globalThis, typeof console, typeof URL].join()"),
    "undefined,".repeat(4).slice(0, -1),
  );
  const room = await join(run, "tanks", server.socket);
  await run(`client.call("bots")`);
  if (room.status.phase === "waiting") await room.start();
  const scene = room.smooth();
  await until("the player's tank to be drawn", () => {
    scene.update();
    return scene.mine("Tank");
  });
  assert.equal(scene.mine("Tank")?.name, "Zoë 🎲");
  assert.ok((room.grid?.cellSize.x ?? 0) > 0);

  let back = false;
  room.onReconnect(() => {
    back = true;
  });
  sockets[0]?.terminate();
  await until("the resume", () => back);
  const checks = room.checks.done;
  room.send("steer", { aim: Math.PI });
  await until("the turret to turn", () => Math.abs(Number(room.mine("Tank")?.aim) - Math.PI) < 0.05);
  await until("a checksum", () => room.checks.done > checks);
  assert.equal(room.checks.failed, 0);
  const closed = new Promise((resolve) => sockets[1]?.on("close", resolve));
  run("client.close()");
  assert.equal(await closed, 4000);
});

test("only a 64-bit field needs BigInt", async (t) => {
  const room = await join(bare(t, oneEntity("tick", -(2n ** 45n) - 1n)), "vault");
  assert.deepEqual([room.tick, room.all("Vault")[0]?.gold], [2 ** 40, -(2 ** 45) - 1]);
  const rich = oneEntity("uint64", 2n ** 64n - 1n);
  await assert.rejects(join(bare(t, rich), "vault"), { message: /Vault\.gold has 64 bits.*BigInt/ });
  assert.equal((await join(bare(t, rich, "BigInt"), "vault")).all("Vault")[0]?.gold, 2n ** 64n - 1n);
});

test("a platform's refusal to connect is passed on", async (t) => {
  const refusing: Platform = { connectSocket: ({ fail }) => void fail({ errMsg: "url not in domain list" }) };
  await assert.rejects(join(bare(t, refusing), "arena"), { code: "disconnected", message: /url not in domain list/ });
});

test("the manual's mini-game steers, and its Cocos component binds nodes in a stand-in for the engine", async (t) => {
  const server = await Server.start(t);
  const watcher = await server.client("Watcher").joinOrCreate<Arena>("arena");
  const mini = bare(t, platform(t));
  await mini(example("cocos.md", "js").replace("wss://play.example.com/ws", server.socket));
  await until("the mini-game's command to be applied", () => {
    const motion = watcher.ownedBy("Fighter", 2)?.motion;
    return motion && (motion.vel.x > 0 || motion.pos.x > 1900);
  });

  const nodes = new Set<{ at?: Vec }>();
  const cc = {
    _decorator: { ccclass: () => () => {}, property: (_: unknown, key?: string) => (key ? undefined : () => {}) },
    Component: class {
      node = { addChild: (node: object) => nodes.add(node) };
    },
    instantiate() {
      const node = {
        setPosition: (x: number, y: number): unknown => Object.assign(node, { at: { x, y } }),
        destroy: (): unknown => nodes.delete(node as object),
      };
      return node;
    },
  };
  const tsconfigRaw = { compilerOptions: { experimentalDecorators: true } };
  const { code } = transformSync(example("cocos.md", "ts"), { loader: "ts", format: "cjs", tsconfigRaw });
  const make = bare(
    t,
    platform(t),
  )(`var library = require(); (cc) => {
    const module = {}, require = (name) => name === "cc" ? cc : library;
    ${code}
    return new module.exports.Entities();
  }`) as (engine: object) => Record<"start" | "update" | "onDestroy", () => unknown>;
  const component = Object.assign(make(cc), { url: server.socket, prefabs: [{ data: { name: "Fighter" } }] });
  const shown = (count: number) => () => {
    component.update();
    return nodes.size === count;
  };
  await component.start();
  await until("three nodes", shown(3));
  const { pos } = (watcher.mine("Fighter") ?? assert.fail("the watcher has no fighter")).motion;
  assert.ok([...nodes].some(({ at }) => at?.x === pos.x && at.y === -pos.y));
  await watcher.leave();
  await until("the watcher's node to go", shown(2));
  component.onDestroy();
});
