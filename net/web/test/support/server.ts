import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { type AddressInfo, createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { TestContext } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import WebSocket from "ws";
import { Client, type ClientOptions } from "../../src/client/index.js";

/** Generous, for a loaded machine. Nothing waits this long unless it has failed. */
export const PATIENCE_MS = Number(process.env.TICKHALL_TEST_PATIENCE_MS ?? 60_000);

/** A name or a chat line that would run, were it ever taken for markup. */
export const MARKUP = "<img src=x onerror=alert(1)>";

/** Polls until `check` gives something truthy, and returns that. */
export async function until<T>(what: string, check: () => T | Promise<T>): Promise<NonNullable<T>> {
  for (const deadline = Date.now() + PATIENCE_MS; Date.now() < deadline; await sleep(20)) {
    const value = await check();
    if (value) return value;
  }
  throw new Error(`gave up waiting for ${what}`);
}

const undoing = new WeakMap<TestContext, (() => unknown)[]>();

/** Like `t.after`, but last in, first out: a server must be gone before its folder is. */
export function defer(t: TestContext, undo: () => unknown): void {
  const stack = undoing.get(t) ?? [];
  if (stack.push(undo) > 1) return;
  undoing.set(t, stack);
  t.after(async () => {
    for (const step of stack.reverse()) await step();
  });
}

export function tempFolder(t: TestContext): string {
  const folder = mkdtempSync(join(tmpdir(), "tickhall-web-"));
  defer(t, () => rmSync(folder, { recursive: true, force: true, maxRetries: 5 }));
  return folder;
}

export function binary(): string {
  const path = process.env.TICKHALL_TEST_BINARY;
  if (!path) throw new Error('these tests need a server: run them with "go test"');
  return path;
}

/** Runs the tickhall command until the test ends, and waits for it to print `count` links. */
export async function command(t: TestContext, args: string[], count: number, program = binary()) {
  const child = spawn(program, args, { stdio: "pipe" });
  defer(t, () => kill(child));
  let [output, log] = ["", ""];
  child.stdout.on("data", (chunk) => (output += chunk));
  child.stderr.on("data", (chunk) => (log += chunk));
  const links = await until(`the links of "${args[0]}"`, () => {
    if (child.exitCode !== null) throw new Error(`tickhall ${args.join(" ")} ended:\n${log}`);
    const found = output.match(/http:\S+(?=\s)/g) ?? [];
    return found.length >= count ? found.map((link) => new URL(link)) : undefined;
  });
  return { child, links };
}

async function kill(child: ChildProcess): Promise<void> {
  if (child.exitCode !== null || child.signalCode !== null) return;
  child.kill("SIGKILL");
  await once(child, "exit");
}

/** A real server on loopback, with a data folder of its own. */
export class Server {
  /** The play page, and the link that opens the monitor. */
  play = new URL("http://127.0.0.1:0/");
  monitor = new URL("http://127.0.0.1:0/");
  private child: ChildProcess | undefined;

  private constructor(
    private readonly t: TestContext,
    readonly folder: string,
  ) {}

  /** `config` is the text of a config file. */
  static async start(t: TestContext, config = "", port = 0): Promise<Server> {
    const server = new Server(t, tempFolder(t));
    server.play.port = `${port}`;
    writeFileSync(join(server.folder, "config.toml"), config);
    await server.restart();
    return server;
  }

  /** Starts a node of the cluster on this NATS server. A node has to know its port before it starts. */
  static async node(t: TestContext, nats: string): Promise<Server> {
    const probe = createServer().listen(0, "127.0.0.1");
    await once(probe, "listening");
    const { port } = probe.address() as AddressInfo;
    await once(probe.close(), "close");
    return Server.start(t, `nats = "${nats}"\npublic_url = "ws://127.0.0.1:${port}/ws"\n`, port);
  }

  signal(signal: NodeJS.Signals): void {
    this.child?.kill(signal);
  }

  get socket(): string {
    return `ws://${this.play.host}/ws`;
  }

  /** Kills the process, if there is one, and starts another at the same addresses. */
  async restart(): Promise<void> {
    if (this.child) await kill(this.child);
    const addresses = ["--addr", `127.0.0.1:${this.play.port}`, "--admin-addr", `127.0.0.1:${this.monitor.port}`];
    const files = ["--data", join(this.folder, "data"), "--config", join(this.folder, "config.toml")];
    const { child, links } = await command(this.t, ["serve", ...addresses, ...files], 2);
    this.child = child;
    [this.play, this.monitor] = links as [URL, URL];
    this.monitor.searchParams.set("token", readFileSync(join(this.folder, "data", "admin.token"), "utf8").trim());
  }

  /** A client in this process, closed when the test ends. */
  client(name: string, options: ClientOptions = {}, url = this.socket): Client {
    const client = new Client(url, { name, WebSocket, timeout: PATIENCE_MS, ...options });
    defer(this.t, () => client.close());
    return client;
  }

  /** A GET of the admin API, or with a body a POST. */
  async admin(path: string, body?: object): Promise<Response> {
    const headers = { Authorization: `Bearer ${this.monitor.searchParams.get("token")}` };
    const post = body && { method: "POST", body: JSON.stringify(body) };
    return fetch(new URL(`api/${path}`, this.monitor), { headers, ...post });
  }
}
