import type { Client, Room, Scene } from "../client/index.js";
import { Camera } from "./camera.js";
import { DebugOverlay } from "./debug.js";
import { h } from "./dom.js";
import { Effects } from "./effects.js";
import { Hud } from "./hud.js";
import { Input, typing } from "./input.js";
import type { GameSkin, Renderer, Stage } from "./renderer.js";

/** Beyond two device pixels to one CSS pixel, a phone pays in frames for sharpness that nobody sees. */
const MAX_PIXEL_RATIO = 2;

/** A match on screen: the canvas, the frame loop and all that a renderer works with. */
export class CanvasStage implements Stage {
  readonly element: HTMLElement;
  readonly scene: Scene;
  readonly ctx: CanvasRenderingContext2D;
  readonly camera = new Camera();
  readonly effects = new Effects(this.camera);
  readonly input: Input;
  readonly hud: Hud;
  readonly debug: DebugOverlay;
  private readonly canvas = h("canvas");
  private readonly renderer: Renderer;
  private readonly life = new AbortController();
  private time: number;
  private dt = 0;
  private drawnAt = performance.now();

  /** `tickAt` gives the tick to show at a frame's time, for a replay. A live room's scene keeps its own time. */
  constructor(
    client: Client,
    readonly room: Room,
    skin: GameSkin,
    private readonly tickAt?: (time: number) => number,
  ) {
    const { signal } = this.life;
    this.scene = room.smooth();
    this.scene.onRestart(() => this.effects.clear());
    this.time = this.scene.tick / room.info.tickRate;
    this.ctx = this.canvas.getContext("2d", { alpha: false }) as CanvasRenderingContext2D;
    this.input = new Input(this.canvas, this.camera, signal, () => this.control(0));
    this.hud = new Hud(() => room.player);
    this.debug = new DebugOverlay(client, this, !tickAt);
    this.element = h("div.stage", null, this.canvas, this.hud.element, this.input.element, this.debug.element);
    this.renderer = skin.create(this);
    addEventListener("keydown", (event) => event.code === "Backquote" && !typing(event) && this.debug.toggle(), {
      signal,
    });
    requestAnimationFrame((time) => this.frame(time));
  }

  get playing(): boolean {
    return this.room.player !== 0 && !this.tickAt;
  }

  close(): void {
    this.life.abort();
    this.scene.close();
    this.element.remove();
  }

  private control(dt: number): void {
    const { playing, room, time } = this;
    if (playing && room.status.phase === "playing") this.renderer.control?.({ time, dt });
  }

  private frame(at: number): void {
    if (this.life.signal.aborted) return;
    requestAnimationFrame((time) => this.frame(time));
    const { camera, canvas, ctx, scene } = this;
    const ratio = Math.min(devicePixelRatio, MAX_PIXEL_RATIO);
    camera.width = canvas.clientWidth || 1;
    camera.height = canvas.clientHeight || 1;
    const [width, height] = [Math.round(camera.width * ratio), Math.round(camera.height * ratio)];
    if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });

    // Shots are not saved up through an outage. Letting go is, or the resume would press the old keys again.
    if (this.room.connected && !this.room.serverPaused) this.control(this.dt);
    this.input.endFrame();
    if (this.tickAt) scene.show(this.tickAt(at));
    else scene.update(at);
    const time = scene.tick / this.room.info.tickRate;
    const passed = Math.max(time - this.time, 0);
    // Effects and easing run their course in a paused replay too, and keep up with a fast one.
    const dt = this.tickAt ? passed || Math.max(at - this.drawnAt, 0) / 1000 : Math.min(passed, 0.1);
    this.drawnAt = at;
    this.time = time;
    this.dt = dt;
    camera.settle(dt);

    ctx.setTransform(ratio, 0, 0, ratio, 0, 0);
    ctx.fillStyle = "#070a16";
    ctx.fillRect(0, 0, camera.width, camera.height);
    ctx.save();
    try {
      this.renderer.draw({ time, dt });
    } finally {
      ctx.restore();
    }
    this.effects.draw(ctx, dt);
    this.debug.draw(at);
  }
}
