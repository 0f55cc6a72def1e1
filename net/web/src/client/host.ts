// All that the library asks of its runtime. It is compiled without the DOM's and Node's types, so it can use no more.
interface Host {
  setTimeout(run: () => void, ms: number): unknown;
  clearTimeout(timer: unknown): void;
  performance?: { now(): number };
  console?: Record<"error" | "warn", (...values: unknown[]) => void>;
  WebSocket?: SocketConstructor;
  fetch?(url: string, init: { signal: unknown }): Promise<HttpResponse>;
  AbortController?: new () => { signal: { aborted: boolean }; abort(): void };
  WebAssembly?: {
    compileStreaming(response: HttpResponse): Promise<object>;
    instantiate(module: object, imports: object): Promise<WasmInstance>;
    Module: { imports(module: object): { name: string }[] };
  };
  document?: { hidden?: boolean };
  sessionStorage?: { getItem(key: string): string | null; setItem(key: string, value: string): void };
}

interface HttpResponse {
  ok: boolean;
  status: number;
  headers: { get(name: string): string | null };
  body: { cancel(): Promise<void> } | null;
  text(): Promise<string>;
}

export interface WasmInstance {
  exports: object;
}

/** The part of the standard WebSocket that the client uses. Node's `ws` package fits it too. */
export interface Socket {
  readonly readyState?: number;
  binaryType: string;
  onopen: ((event: never) => void) | null;
  onmessage: ((event: never) => void) | null;
  onclose: ((event: never) => void) | null;
  onerror: ((event: never) => void) | null;
  send(data: Uint8Array<ArrayBuffer>): void;
  close(code?: number, reason?: string): void;
}

export type SocketConstructor = new (url: string) => Socket;

export const host = globalThis as unknown as Host;

/** Milliseconds on a steady clock. */
export function now(): number {
  return host.performance ? host.performance.now() : Date.now();
}

/** Runs a function after a delay, and returns a function that cancels it. */
export function after(ms: number, run: () => void): () => void {
  const timer = host.setTimeout(run, ms);
  return () => host.clearTimeout(timer);
}

export function sleep(ms: number): Promise<void> {
  return new Promise((resolve) => after(ms, resolve));
}

/**
 * The base of what the library hands out. Its tag keeps Vue and the like from putting the object behind a deep proxy,
 * through which nothing inside it would be identical to itself.
 */
export abstract class Opaque {
  /** @internal */
  get [Symbol.toStringTag](): string {
    return "Tickhall";
  }
}
