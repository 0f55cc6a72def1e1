import { TickhallError } from "./errors.js";
import { now } from "./host.js";

/** A server's address, as text or as a `URL`. One that starts with "http" stands for its WebSocket twin. */
export type Address = string | { readonly href: string };

/** How long an address that did not answer is passed over, if there are others. */
const SKIP_MS = 3000;

export function socketAddresses(given: Address | readonly Address[]): string[] {
  const list: readonly Address[] = Array.isArray(given) ? given : [given];
  const urls = list.map((url) => String((url as { href?: string } | undefined)?.href ?? url).replace(/^http/, "ws"));
  if (urls.length > 0 && urls.every((url) => /^wss?:\/\/[^/]/.test(url))) return urls;
  throw new TickhallError("invalid", `"${given}" is not a WebSocket address such as ws://localhost:7360/ws`);
}

/** Chooses the address for each attempt to reconnect. */
export class Rotation {
  private readonly urls: string[];
  private readonly failedAt = new Map<string, number>();
  private turn = 0;

  constructor(urls: string[]) {
    this.urls = [...new Set(urls.filter(Boolean))];
  }

  /** Whether every address has just failed. */
  get exhausted(): boolean {
    return this.urls.every((url) => this.skipped(url));
  }

  skip(url: string): void {
    this.failedAt.set(url, now());
  }

  /** Passes over the addresses that have just failed, unless all have. */
  next(): string {
    for (;;) {
      const url = this.urls[this.turn++ % this.urls.length] as string;
      if (!this.skipped(url) || this.exhausted) return url;
    }
  }

  private skipped(url: string): boolean {
    return now() - (this.failedAt.get(url) ?? -Infinity) < SKIP_MS;
  }
}
