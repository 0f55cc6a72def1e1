import { resultOf } from "../pages/result.js";
import { button, current, logo } from "../pages/shell.js";
import { fill, h, refresh } from "../render/dom.js";
import { skinFor } from "../render/games/index.js";
import { Inspector } from "../render/inspect.js";
import { CanvasStage } from "../render/stage.js";
import type { Session } from "./session.js";

/** How near to an entity a click must be, in pixels. */
const REACH = 48;

/** The match as the game draws it: with its own page if it has one, and otherwise with a built-in renderer. */
export class Picture {
  readonly element = h("div.match");
  private readonly verdict = h("div.round-end.card");
  private readonly debug = button(".glass", "Debug", () => this.stage?.debug.toggle());
  private readonly swap = button(".glass", "", () => {
    this.ownPage = !this.ownPage;
    this.session.choose({});
  });
  private ownPage = !new URLSearchParams(location.search).has("generic");
  private stage: CanvasStage | undefined;
  private staged = "";
  private dismissed = false;
  /** The tick on screen, and the time of the frame that showed it. */
  private shown = { tick: 0, at: 0 };

  constructor(private readonly session: Session) {
    session.onChange(() => this.update());
    session.onJump(() => {
      // What happened on the way keeps its line of text, and loses its sparks.
      this.shown.tick = session.replay.tick;
      this.stage?.scene.show(this.shown.tick);
      this.stage?.effects.clear();
    });
    // A new stage must be there before the patch that follows a change of view, to hear its events.
    session.room.onStatus(() => this.restage());
  }

  /** Whether the game's own page is on show. */
  get framing(): boolean {
    return this.ownPage && this.session.replay.page !== undefined;
  }

  private update(): void {
    const { room, replay } = this.session;
    this.restage();
    this.element.classList.toggle("paused", replay.paused);
    this.debug.hidden = this.framing;
    this.swap.hidden = replay.page === undefined;
    refresh(this.swap, this.ownPage, () => [this.ownPage ? "Use the built-in view" : "Use the game's page"]);

    const { phase } = room.status;
    const skin = skinFor(room.info.game);
    if (phase === "playing") this.dismissed = false;
    this.verdict.hidden = phase === "playing" || this.dismissed || this.framing;
    refresh(this.verdict, [phase, phase === "over" && (skin.result?.(room) ?? room.status.result)], () => [
      ...(phase === "over"
        ? resultOf(room, skin)
        : [h("h2", null, "In the waiting room"), h("p.hint", null, "The round has not begun.")]),
      button("", "Close", () => {
        this.dismissed = this.verdict.hidden = true;
      }),
    ]);
  }

  private restage(): void {
    const { client, room, replay } = this.session;
    // A game's page may keep who it is and what it has heard, so it is loaded again for each view.
    const key = `${room.info.version} ${room.player} ${this.framing && replay.page}`;
    if (key === this.staged) return;
    this.staged = key;
    const debugging = this.stage?.debug.element.hidden === false;
    this.stage?.close();
    this.stage = current.stage = undefined;
    const nav = h("nav.row", null, logo("replay"), this.debug, this.swap);
    if (this.framing) {
      fill(this.element, h("iframe", { src: replay.page, title: "The game's own page" }), nav);
      return;
    }
    const stage = new CanvasStage(client, room, skinFor(room.info.game), (at) => this.tickAt(at));
    stage.scene.onRestart(() => {
      this.shown.tick = room.tick;
      stage.hud.clearFeed();
    });
    stage.ctx.canvas.onclick = (event) => this.pick(stage, event);
    if (debugging) stage.debug.toggle();
    this.shown.tick = room.tick;
    this.stage = current.stage = stage;
    fill(this.element, stage.element, nav, this.verdict);
  }

  private pick({ scene, camera, room }: CanvasStage, { offsetX, offsetY }: MouseEvent): void {
    const inspector = new Inspector(room.info.schema);
    let nearest = { id: 0, distance: REACH };
    for (const entity of scene.all("*")) {
      const pos = inspector.position(entity);
      const at = pos && camera.toScreen(pos);
      const distance = at ? Math.hypot(at.x - offsetX, at.y - offsetY) : Infinity;
      if (distance < nearest.distance) nearest = { id: entity.id, distance };
    }
    if (nearest.id) this.session.choose({ entity: nearest.id });
  }

  /** Runs on at the replay's speed, a little behind the server so that there is something to interpolate towards. */
  private tickAt(at: number): number {
    const { room, replay } = this.session;
    const { paused, speed, tick: told } = replay;
    const { patchEvery, tickRate } = room.info;
    const reached = Math.max(room.tick, told);
    const run = (Math.min(at - this.shown.at, 250) / 1000) * tickRate * speed;
    const behind = reached - this.shown.tick;
    const slack = 2 * patchEvery + 0.1 * tickRate * speed;
    const tick =
      paused || behind < 0 ? reached : Math.min(this.shown.tick + run * Math.max(1, behind / slack / 2), reached);
    this.shown = { tick, at };
    return tick;
  }
}
