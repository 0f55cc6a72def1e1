import { genericSkin } from "../generic.js";
import type { GameSkin } from "../renderer.js";
import { arena } from "./arena.js";
import { blobs } from "./blobs.js";
import { brawl } from "./brawl.js";
import { tanks } from "./tanks.js";
import { yard } from "./yard.js";

/** By game name. Each skin is typed for its own game, which the pages do not know. */
const skins = new Map<string, unknown>(Object.entries({ arena, blobs, brawl, tanks, yard }));

/** A game's skin, or the generic view if it has none or the address has `?generic`. */
export function skinFor(game: string): GameSkin {
  const own = new URLSearchParams(location.search).has("generic") ? undefined : skins.get(game);
  return (own as GameSkin | undefined) ?? genericSkin(game);
}
