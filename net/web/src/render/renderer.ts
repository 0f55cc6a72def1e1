import type { AnyGame, GameTypes, Room, Scene } from "../client/index.js";
import type { Camera } from "./camera.js";
import type { Effects } from "./effects.js";
import type { Hud } from "./hud.js";
import type { Input } from "./input.js";

/** What a renderer works with. It lasts as long as the match is on screen; subscriptions on `scene` end with it. */
export interface Stage<G extends GameTypes = AnyGame> {
  readonly room: Room<G>;
  /** The entities as they should be drawn. It is updated before each `draw`. */
  readonly scene: Scene<G>;
  /** Cleared before each `draw`. One unit is one CSS pixel until `camera.apply(ctx)`. */
  readonly ctx: CanvasRenderingContext2D;
  readonly camera: Camera;
  readonly input: Input;
  readonly hud: Hud;
  /** Drawn over the renderer's picture. */
  readonly effects: Effects;
  /** False for a spectator and in a replay: send no commands and predict nothing. */
  readonly playing: boolean;
}

export interface Frame {
  /** Seconds of the match, which stand still in a paused replay. */
  readonly time: number;
  /** Seconds of the match since the last frame, or of real time while a replay is paused. */
  readonly dt: number;
}

export interface Renderer {
  /** Turns input into commands, before the scene is updated. Called only while playing. */
  control?(frame: Frame): void;
  draw(frame: Frame): void;
}

/** How the pages present one game. */
export interface GameSkin<G extends GameTypes = AnyGame> {
  readonly title: string;
  /** One sentence for the lobby. */
  readonly blurb: string;
  /** The controls in a few words, shown when a match begins. */
  readonly controls: { readonly desktop: string; readonly touch: string };
  /** Labels for the lobby, by preset name; "" is the default options. Unlisted presets show their name. */
  readonly presets?: Readonly<Record<string, string>>;
  /** The game is one lasting place, so the lobby offers no "Play with bots", which would make another. */
  readonly persistent?: boolean;
  /** Draws the game's picture for the lobby, in a box of 320 by 140. */
  cover?(ctx: CanvasRenderingContext2D): void;
  /** Puts the game's result into words. Without it, the result's fields are listed. */
  result?(room: Room<G>): Outcome;
  create(stage: Stage<G>): Renderer;
}

export interface Outcome {
  readonly headline: string;
  readonly standings: readonly Standing[];
}

/** A row of a scoreboard. */
export interface Standing {
  readonly player: number;
  readonly name: string;
  readonly value: string | number;
  /** For ties. Without it, a row's rank is its place in the list. */
  readonly rank?: number | string;
  /** For the name, in place of the player's own colour. */
  readonly colour?: string;
}
