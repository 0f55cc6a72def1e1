// Stands for globalThis in the plain script. A mini-game runtime may have no global object, or may hand a script its
// timers as variables that are not on it.
declare const performance: unknown, console: unknown, WebSocket: unknown, document: unknown, sessionStorage: unknown;
declare const WebAssembly: unknown, AbortController: unknown;
declare function fetch(url: string, init: unknown): unknown;
declare function setTimeout(run: () => void, ms: number): unknown;
declare function clearTimeout(timer: unknown): void;

const runtime = {
  setTimeout: (run: () => void, ms: number): unknown => setTimeout(run, ms),
  clearTimeout: (timer: unknown): void => clearTimeout(timer),
  performance: typeof performance === "undefined" ? undefined : performance,
  console: typeof console === "undefined" ? undefined : console,
  document: typeof document === "undefined" ? undefined : document,
  WebAssembly: typeof WebAssembly === "undefined" ? undefined : WebAssembly,
  AbortController: typeof AbortController === "undefined" ? undefined : AbortController,
  fetch: typeof fetch === "undefined" ? undefined : (url: string, init: unknown): unknown => fetch(url, init),
  // An engine may add its WebSocket after the script has loaded.
  get WebSocket(): unknown {
    return typeof WebSocket === "undefined" ? undefined : WebSocket;
  },
  // A browser may throw on the very mention of it, which the client allows for when it asks.
  get sessionStorage(): unknown {
    return typeof sessionStorage === "undefined" ? undefined : sessionStorage;
  },
};

export { runtime as globalThis };
