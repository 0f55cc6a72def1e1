import type { EntityOf, Motion, Room, Vec } from "../../client/index.js";
import type { Bounds } from "../camera.js";
import { playerName } from "../hud.js";
import type { Action } from "../input.js";
import { minimap, nameplate, playerColour } from "../paint.js";
import type { Frame, GameSkin, Outcome, Renderer, Stage, Standing } from "../renderer.js";
import { along, drawBullet, drawCover, drawFighter, drawFloor, drawSight } from "./arena-art.js";

export interface Arena {
  entities: {
    Fighter: { name: string; motion: Motion; aim: number; hp: number; score: number };
    Bullet: { motion: Motion; owner: number };
  };
  commands: { steer: { move: Vec; aim: number }; fire: { aim: number } };
  events: {
    Hit: { target: number; by: number; damage: number; crit: boolean };
    Death: { victim: number; by: number };
  };
}

interface Options {
  min: Vec;
  max: Vec;
  fighterRadius: number;
  hp: number;
  bulletRadius: number;
  cooldown: number;
  elimination: boolean;
}

type Fighter = EntityOf<Arena, "Fighter">;
type Bullet = EntityOf<Arena, "Bullet">;

export const arena: GameSkin<Arena> = {
  title: "Arena",
  blurb: "Run, aim and fire. Half of all hits are crits.",
  controls: {
    desktop: "WASD to move · mouse to aim · click to fire · Enter to chat",
    touch: "Stick to move · hold Fire, and slide it to aim",
  },
  presets: { "": "Free for all", classic: "Classic: last one standing", lockstep: "Free for all, in lockstep" },
  cover: drawCover,
  result: outcome,
  create: (stage) => new ArenaView(stage),
};

/** By room and player, the tick of each elimination that this page has seen. The game's result names only the winner. */
const falls = new WeakMap<Room<Arena>, Map<number, number>>();

function watchFalls(room: Room<Arena>): void {
  if (falls.has(room)) return;
  const ticks = new Map<number, number>();
  falls.set(room, ticks);
  room.onAdd("Fighter", ({ player }) => ticks.delete(player));
  room.onRemove("Fighter", ({ player }, { tick, destroyed }) => destroyed && ticks.set(player, tick));
}

function outcome(room: Room<Arena>): Outcome {
  const { winner = 0, name = "" } = (room.status.result ?? {}) as { winner?: number; name?: string };
  const { roster } = room.status;
  // The result may come before the last fall does. Those who fell before the page came share the last place.
  const lasted = (player: number) =>
    player === winner
      ? Infinity
      : room.ownedBy("Fighter", player)
        ? Number.MAX_VALUE
        : (falls.get(room)?.get(player) ?? 0);
  const standings = roster
    .map((seat) => ({
      ...seat,
      rank: 1 + roster.filter(({ player }) => lasted(player) > lasted(seat.player)).length,
      value: seat.player === winner ? `${room.ownedBy("Fighter", winner)?.hp ?? 0} hp left` : "out",
    }))
    .sort((a, b) => a.rank - b.rank);
  return { headline: winner ? `${name} wins` : "Nobody is left standing", standings };
}

/** What a fighter looks like beyond its fields. Times are the match's, in seconds. */
interface Look {
  heading: number;
  thrust: number;
  firedAt: number;
  hurtAt: number;
  /** Where it was last drawn: by the time of a death's event, it has respawned elsewhere. */
  at: Vec;
}

class ArenaView implements Renderer {
  private readonly options: Options;
  private readonly bounds: Bounds;
  private readonly looks = new WeakMap<Fighter, Look>();
  private readonly shots = new WeakMap<Bullet, { from: Vec; player: number }>();
  private readonly fire: Action | undefined;
  private aim = 0;
  private move: Vec = { x: 0, y: 0 };
  private reloadedAt = 0;
  private wantsShot = false;
  private time = 0;
  private fallen: { by: string; at: number } | undefined;

  constructor(private readonly stage: Stage<Arena>) {
    const { room, scene, input } = stage;
    const options = room.info.options as unknown as Options;
    this.options = options;
    this.bounds = { left: options.min.x, top: options.min.y, right: options.max.x, bottom: options.max.y };
    if (options.elimination) watchFalls(room);
    scene.onAdd("Bullet", (bullet, { spawned }) => this.shot(bullet, spawned));
    scene.onRemove("Bullet", (bullet, { destroyed }) => destroyed && this.burst(bullet));
    scene.onEvent("Hit", (hit) => this.hit(hit));
    scene.onEvent("Death", (death) => this.death(death));
    scene.onRestart(() => {
      this.fallen = undefined;
    });
    if (!stage.playing) return;
    input.joystick();
    this.fire = input.action({ label: "Fire", keys: ["Space"], mouse: 0 });
  }

  control(): void {
    const { room, scene, input } = this.stage;
    const me = scene.mine("Fighter");
    if (!me || !this.fire) return;
    const { move, pointer } = input;
    const way = pointer ? { x: pointer.x - me.motion.pos.x, y: pointer.y - me.motion.pos.y } : (this.fire.drag ?? move);
    if (way.x !== 0 || way.y !== 0) this.aim = Math.atan2(way.y, way.x);

    // Setting off, stopping and sharp turns go at once. The mouse and a thumb's small moves can wait their turn.
    const sharp = Math.hypot(move.x - this.move.x, move.y - this.move.y) > 0.5;
    if (sharp) room.send("steer", { move, aim: this.aim });
    else room.sendThrottled("steer", { move, aim: this.aim });
    this.move = move;

    this.wantsShot ||= this.fire.pressed;
    if (!(this.wantsShot || this.fire.held) || performance.now() < this.reloadedAt) return;
    this.wantsShot = false;
    this.reloadedAt = performance.now() + ((this.options.cooldown + 1) * 1000) / room.info.tickRate;
    room.send("fire", { aim: this.aim });
    this.muzzleFlash(me, this.aim);
  }

  draw({ time, dt }: Frame): void {
    const { ctx, camera, scene, playing } = this.stage;
    const { fighterRadius, bulletRadius, hp } = this.options;
    const me = scene.mine("Fighter");
    const fighters = scene.all("Fighter").sort((a, b) => Number(a === me) - Number(b === me));
    this.time = time;
    const following = this.frame(me);

    ctx.save();
    camera.apply(ctx);
    drawFloor(ctx, camera, this.bounds, fighterRadius * 2);
    if (me && playing) drawSight(ctx, me.motion.pos, this.aim, fighterRadius, me.player);
    for (const bullet of scene.all("Bullet")) {
      const at = bullet.motion.pos;
      const { from = at, player = 0 } = this.shots.get(bullet) ?? {};
      const flown = Math.hypot(at.x - from.x, at.y - from.y) - fighterRadius;
      if (flown > 0 || from === at) {
        drawBullet(ctx, at, bullet.motion.vel, Math.max(bulletRadius, fighterRadius / 7), Math.max(flown, 0), player);
      }
    }
    for (const fighter of fighters) {
      const look = this.animate(fighter, dt);
      if (!camera.sees(look.at, fighterRadius * 3)) continue;
      const fading = (since: number, seconds: number) => (time < since ? 0 : Math.max(1 - (time - since) / seconds, 0));
      drawFighter(ctx, {
        ...look,
        radius: fighterRadius,
        player: fighter.player,
        aim: fighter === me && playing ? this.aim : fighter.aim,
        thrust: look.thrust * (0.85 + 0.15 * Math.sin(time * 47 + fighter.id)),
        recoil: fading(look.firedAt, 0.16),
        hurt: fading(look.hurtAt, 0.14),
      });
    }
    ctx.restore();

    for (const fighter of fighters) {
      const { x, y } = fighter.motion.pos;
      const top = camera.toScreen({ x, y: y - fighterRadius * 1.3 });
      nameplate(ctx, top, fighter.name, fighter.hp / hp, fighter === me ? "#ffffff" : playerColour(fighter.player, 78));
    }
    if (following) {
      const blips = fighters.map((f) => ({
        at: f.motion.pos,
        colour: f === me ? "#ffffff" : playerColour(f.player),
        size: f === me ? 3.5 : 2.5,
      }));
      minimap(ctx, camera, this.bounds, blips);
    }
    this.inform(fighters, me);
  }

  /** Shows the whole map if fighters stay large enough that way. Otherwise it follows the player, and says so. */
  private frame(me: Fighter | undefined): boolean {
    const { camera } = this.stage;
    const { fighterRadius } = this.options;
    camera.fit(this.bounds, Math.min(camera.width, camera.height) < 520 ? 12 : 76);
    // On a wide screen, keep the field's corner out from under the scoreboard.
    if (camera.width > 1100)
      camera.zoom = Math.min(camera.zoom, (camera.width - 480) / (this.bounds.right - this.bounds.left));
    const height = this.bounds.bottom - this.bounds.top;
    // A wide field would be a strip across a phone that is held upright.
    const strip = camera.zoom * height < camera.height / 2;
    if (!me || (camera.zoom * fighterRadius >= 17 && !strip)) return false;
    camera.follow(me.motion.pos, fighterRadius * (Math.min(camera.width, camera.height) < 520 ? 32 : 42), this.bounds);
    if (camera.zoom * height < camera.height / 2) {
      const zoom = (camera.height * 0.6) / height;
      camera.follow(me.motion.pos, Math.sqrt(camera.width * camera.height) / zoom, this.bounds);
    }
    return true;
  }

  private inform(fighters: Fighter[], me: Fighter | undefined): void {
    const { hud, room, playing } = this.stage;
    const { elimination } = this.options;
    const rows = fighters
      .map((f) => ({ player: f.player, name: f.name, value: elimination ? f.hp : f.score }) satisfies Standing)
      .sort((a, b) => b.value - a.value || a.player - b.player);
    hud.scoreboard(elimination ? "Still standing" : "Kills", rows);
    hud.stats(me ? { Health: me.hp, Kills: me.score } : {});
    const fallen = this.fallen && this.time - this.fallen.at < 2.5 ? this.fallen : undefined;
    if (room.status.phase !== "playing" || !playing) hud.banner("");
    else if (fallen) hud.banner(elimination ? "You are out" : "Shot down", `by ${fallen.by}`);
    else hud.banner("", !me && elimination && fighters.length > 0 ? "Watching the rest of the round" : "");
  }

  private look(fighter: Fighter): Look {
    const look = this.looks.get(fighter) ?? {
      heading: fighter.aim,
      thrust: 0,
      firedAt: -1,
      hurtAt: -1,
      at: fighter.motion.pos,
    };
    this.looks.set(fighter, look);
    return look;
  }

  private animate(fighter: Fighter, dt: number): Look {
    const look = this.look(fighter);
    const { pos, vel } = fighter.motion;
    const running = vel.x !== 0 || vel.y !== 0;
    const ease = 1 - Math.exp(-dt * 14);
    const turn = Math.atan2(vel.y, vel.x) - look.heading;
    if (running) look.heading += Math.atan2(Math.sin(turn), Math.cos(turn)) * ease;
    look.thrust += (Number(running) - look.thrust) * ease;
    look.at = pos;
    return look;
  }

  private shot(bullet: Bullet, spawned: boolean): void {
    const { scene, room, playing } = this.stage;
    const owner = scene.get("Fighter", bullet.owner);
    if (!owner) return;
    const { vel } = bullet.motion;
    this.shots.set(bullet, { from: owner.motion.pos, player: owner.player });
    // The player's own flash comes with their click.
    if (spawned && !(playing && owner.player === room.player)) this.muzzleFlash(owner, Math.atan2(vel.y, vel.x));
  }

  private muzzleFlash(fighter: Fighter, aim: number): void {
    const { effects } = this.stage;
    const radius = this.options.fighterRadius;
    const muzzle = along(fighter.motion.pos, aim, radius * 1.5);
    this.look(fighter).firedAt = this.time;
    effects.flash(muzzle, radius * 1.2, "#ffe9a8");
    effects.sparks(muzzle, 4, radius * 1.1, "#ffe9a8", aim, 0.5, 0.14);
  }

  private burst(bullet: Bullet): void {
    const { effects } = this.stage;
    const radius = this.options.fighterRadius;
    const at = bullet.motion.pos;
    const colour = playerColour(this.shots.get(bullet)?.player ?? 0, 72);
    effects.flash(at, radius * 1.3, colour, 0.2);
    effects.ring(at, radius * 0.8, colour, 0.25);
    effects.sparks(at, 7, radius * 1.5, colour, Math.atan2(-bullet.motion.vel.y, -bullet.motion.vel.x), 1.3, 0.3);
  }

  private hit({ target, by, damage, crit }: Arena["events"]["Hit"]): void {
    const { scene, effects, camera, room } = this.stage;
    const fighter = scene.get("Fighter", target);
    if (!fighter) return;
    const look = this.look(fighter);
    look.hurtAt = this.time;
    // On a small screen, the numbers of others' hits would hide the field.
    const small = Math.min(camera.width, camera.height) < 520;
    const own = fighter.player === room.player || scene.get("Fighter", by)?.player === room.player;
    if (crit && (own || !small)) effects.text(look.at, `CRIT ${damage}`, "#ffd23f", small ? 15 : 21);
    else if (own || !small) effects.text(look.at, `${damage}`, "#ffffff");
    if (fighter.player === room.player) camera.shake(crit ? 7 : 3);
  }

  private death({ victim, by }: Arena["events"]["Death"]): void {
    const { scene, effects, camera, hud, room } = this.stage;
    const [fighter, killer] = [scene.get("Fighter", victim), scene.get("Fighter", by)];
    if (!fighter) return;
    const { at } = this.look(fighter);
    const radius = this.options.fighterRadius;
    effects.flash(at, radius * 5, "#ffb35c", 0.45);
    effects.ring(at, radius * 4, playerColour(fighter.player), 0.6);
    effects.sparks(at, 26, radius * 5, playerColour(fighter.player, 70), 0, Math.PI, 0.8);
    effects.sparks(at, 12, radius * 3, "#fff3c9", 0, Math.PI, 0.5);
    const name = playerName(fighter.player, fighter.name);
    if (killer) hud.feed(playerName(killer.player, killer.name), " shot down ", name);
    else hud.feed(name, " went down");
    if (fighter.player !== room.player) return;
    camera.shake(16);
    this.fallen = { by: killer?.name ?? "a stray bullet", at: this.stage.scene.tick / room.info.tickRate };
  }
}
