// The yard's Tiled map, as far as drawing needs it. One tile is one unit.
import type { Vec } from "../../client/index.js";

/** A circle around `centre`, or a convex polygon if it has `corners`. */
export interface Piece {
  /** Its class in Tiled. */
  readonly kind: string;
  readonly centre: Vec;
  /** How far it reaches from its centre. */
  readonly radius: number;
  readonly corners?: readonly Vec[];
}

export interface Level {
  readonly size: Vec;
  readonly ground: readonly Piece[];
  readonly walls: readonly Piece[];
}

interface TiledObject extends Vec {
  type: string;
  width: number;
  height: number;
  rotation: number;
  ellipse?: boolean;
  polygon?: Vec[];
}

interface TiledMap {
  width: number;
  height: number;
  tilewidth: number;
  layers: { name: string; objects?: TiledObject[] }[];
}

export function parseLevel(bytes: Uint8Array): Level {
  const map = JSON.parse(new TextDecoder().decode(bytes)) as TiledMap;
  const layer = (wanted: string) =>
    (map.layers.find(({ name }) => name === wanted)?.objects ?? []).map((object) => toPiece(object, map.tilewidth));
  return { size: { x: map.width, y: map.height }, ground: layer("ground"), walls: layer("walls") };
}

function toPiece(object: TiledObject, tile: number): Piece {
  const { type: kind, width, height } = object;
  const turn = (object.rotation * Math.PI) / 180;
  const place = ({ x, y }: Vec) => ({
    x: (object.x + x * Math.cos(turn) - y * Math.sin(turn)) / tile,
    y: (object.y + x * Math.sin(turn) + y * Math.cos(turn)) / tile,
  });
  if (object.ellipse) return { kind, centre: place({ x: width / 2, y: height / 2 }), radius: width / 2 / tile };
  const outline = object.polygon ?? [0, 1, 2, 3].map((i) => ({ x: i % 3 ? width : 0, y: i > 1 ? height : 0 }));
  const corners = outline.map(place);
  const mean = (axis: "x" | "y") => corners.reduce((sum, corner) => sum + corner[axis], 0) / corners.length;
  const centre = { x: mean("x"), y: mean("y") };
  return { kind, centre, radius: Math.max(...corners.map((corner) => distance(corner, centre))), corners };
}

export function distance(a: Vec, b: Vec): number {
  return Math.hypot(a.x - b.x, a.y - b.y);
}
