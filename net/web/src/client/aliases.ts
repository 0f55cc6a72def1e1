import type { Layout, Value } from "./layout.js";
import type { Happening } from "./update.js";

/** A predicted spawn's ID is at least this, and the server's are all below it. */
export const FIRST_PREDICTED_ID = 2 ** 52;

/** A predicted spawn keeps its own ID in the scene when the server's entity comes. This pairs the two. */
export class Aliases {
  private readonly locals = new Map<number, number>();
  private readonly servers = new Map<number, number>();

  pair(local: number, server: number): void {
    this.locals.set(server, local);
    this.servers.set(local, server);
  }

  forget(local: number): void {
    this.locals.delete(this.server(local));
    this.servers.delete(local);
  }

  /** The scene's ID for one of the server's. */
  local(id: number): number {
    return this.locals.get(id) ?? id;
  }

  /** The server's ID for one of the scene's, or 0 for a spawn that it has not confirmed. */
  server(id: number): number {
    return id < FIRST_PREDICTED_ID ? id : (this.servers.get(id) ?? 0);
  }

  /** One of the room's happenings, under the scene's IDs. */
  translate(happening: Happening): Happening {
    if (this.locals.size === 0 || happening.kind === "grid") return happening;
    const local = (id: number) => this.local(id);
    if (happening.kind === "remove") return { ...happening, id: local(happening.id) };
    if (happening.kind === "event") return { ...happening, values: rename(happening.layout, happening.values, local) };
    const { id, layout, values } = happening.known;
    return { ...happening, known: { ...happening.known, id: local(id), values: rename(layout, values, local) } };
  }
}

/** Gives each reference among the values another ID. */
export function rename(layout: Layout, values: readonly Value[], to: (id: number) => number): readonly Value[] {
  if (layout.refs.length === 0) return values;
  const renamed = values.slice();
  for (const { first } of layout.refs) renamed[first] = to(values[first] as number);
  return renamed;
}
