import { host } from "./host.js";

/** The keys that this page's open clients use. Two clients in one page are two players. */
const claimed = new Set<string>();

/** A guest's token, kept for as long as a browser's tab is open, so that a reload is the same player. */
export class TabGuest {
  private readonly key: string;
  private closed = false;

  constructor(address: string) {
    const key = (place: number) => `tickhall:guest:${place}:${address}`;
    let place = 0;
    while (claimed.has(key(place))) place++;
    this.key = key(place);
    claimed.add(this.key);
  }

  get token(): string | undefined {
    return this.use((storage) => storage.getItem(this.key)) || undefined;
  }

  set token(token: string | undefined) {
    this.use((storage) => storage.setItem(this.key, token ?? ""));
  }

  /** Lets the page's next client be this guest. */
  close(): void {
    if (!this.closed) claimed.delete(this.key);
    this.closed = true;
  }

  private use<T>(work: (storage: NonNullable<typeof host.sessionStorage>) => T): T | undefined {
    try {
      return host.sessionStorage && work(host.sessionStorage);
    } catch {
      // A browser may refuse storage, as to a sandboxed frame. Each visit is then a new guest.
      return undefined;
    }
  }
}
