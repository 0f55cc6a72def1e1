import { spawn } from "node:child_process";
import { once } from "node:events";
import type { TestContext } from "node:test";
import { defer, tempFolder, until } from "./server.js";

/** Runs a NATS server with JetStream on loopback until the test ends, and returns its address. */
export async function natsServer(t: TestContext): Promise<string> {
  const child = spawn("nats-server", ["-js", "-sd", tempFolder(t), "-a", "127.0.0.1", "-p", "-1"]);
  await once(child, "spawn");
  defer(t, () => child.kill("SIGKILL") && once(child, "exit"));
  let log = "";
  child.stderr.on("data", (chunk) => (log += chunk));
  return `nats://${await until("NATS", () => log.match(/client connections on (\S+)[\s\S]*is ready/)?.[1])}`;
}
