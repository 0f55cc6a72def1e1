import { host, now, type WasmInstance } from "./host.js";
import { decodeUtf8 } from "./utf8.js";

/** What a game's module exports. `input` and `call` give addresses in `memory`. */
export interface Exports {
  memory: { buffer: ArrayBuffer };
  _initialize(): void;
  input(size: number): number;
  call(method: number): number;
}

export interface Loaded {
  readonly exports: Exports;
  /** The ETag of the response, if it had one. */
  readonly tag: string | null;
}

const BUILDING = 202;
/** WASI's error numbers. */
const [OK, BAD_FILE, UNSUPPORTED] = [0, 8, 52];

/** Whether this runtime has all that a module needs. Mini-game platforms do not. */
export function canRunModules(): boolean {
  return (
    !!host.fetch && !!host.AbortController && !!host.WebAssembly?.compileStreaming && typeof BigInt !== "undefined"
  );
}

/** A game's module is beside the socket of the node that runs the room. */
export function moduleUrl(socket: string, game: string, version: number): string {
  const folder = socket.replace(/[?#].*/, "").replace(/[^/]*\/?$/, "");
  return `${folder.replace(/^ws/, "http")}modules/${game}/${version}.wasm`;
}

/** Fetches and starts a module, or returns `have` if the server still has that one. */
export async function loadModule(url: string, signal: unknown, have: Loaded | undefined): Promise<Loaded> {
  const { WebAssembly } = host;
  let response = await host.fetch?.(url, { signal });
  // The server holds each request for some seconds before it answers so.
  while (response?.status === BUILDING) {
    await response.body?.cancel();
    response = await host.fetch?.(url, { signal });
  }
  if (!WebAssembly || !response) throw new Error("this runtime cannot run a module");
  if (!response.ok) throw new Error(`${url} gives ${response.status}: ${(await response.text()).trim().slice(0, 200)}`);
  const tag = response.headers.get("ETag");
  if (have && tag !== null && tag === have.tag) {
    await response.body?.cancel();
    return have;
  }
  const module = await WebAssembly.compileStreaming(response);
  let instance: WasmInstance | undefined;
  const known = wasi(() => new DataView(((instance as WasmInstance).exports as Exports).memory.buffer));
  const calls = WebAssembly.Module.imports(module).map(({ name }) => [name, known[name] ?? (() => UNSUPPORTED)]);
  instance = await WebAssembly.instantiate(module, { wasi_snapshot_preview1: Object.fromEntries(calls) });
  const exports = instance.exports as Exports;
  exports._initialize();
  return { exports, tag };
}

/** As much of WASI as Go's runtime needs. The module gets no files, arguments or variables, and prints to the console. */
function wasi(memory: () => DataView): Record<string, (...args: number[]) => number> {
  const put = (at: number, value: number) => {
    memory().setUint32(at, value, true);
    return OK;
  };
  const none = (count: number, size: number) => put(count, 0) + put(size, 0);
  let line = "";
  return {
    args_sizes_get: none,
    environ_sizes_get: none,
    args_get: () => OK,
    environ_get: () => OK,
    fd_prestat_get: () => BAD_FILE,
    sched_yield: () => OK,
    poll_oneoff: (_in, _out, _count, events) => put(events, 0),
    clock_time_get(_clock, _precision, at) {
      // Go refuses a clock that reads 0.
      memory().setBigUint64(at, BigInt(Math.round(now() * 1e6) + 1), true);
      return OK;
    },
    // It seeds Go's maps. A game's random numbers never come from here.
    random_get(at, size) {
      const view = memory();
      for (let i = 0; i < size; i++) view.setUint8(at + i, Math.random() * 256);
      return OK;
    },
    fd_write(_file, parts, count, written) {
      const view = memory();
      let total = 0;
      for (let at = parts; at < parts + 8 * count; at += 8) {
        const size = view.getUint32(at + 4, true);
        line += decodeUtf8(new Uint8Array(view.buffer, view.getUint32(at, true), size));
        total += size;
      }
      const lines = line.split("\n");
      line = lines.pop() as string;
      for (const text of lines) host.console?.warn(text);
      return put(written, total);
    },
    proc_exit(status) {
      throw new Error(`the module has exited with status ${status}`);
    },
  };
}
