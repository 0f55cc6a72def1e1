/** The Tickhall client. Start with {@link Client}. */
export type { Address } from "./address.js";
export { Client, type ClientOptions, type JoinOptions, type Page } from "./client.js";
export { TickhallError } from "./errors.js";
export type { Grid } from "./grid.js";
export type { Socket, SocketConstructor } from "./host.js";
export type { Lag, Traffic } from "./link.js";
export type { Lobby, LobbyFilter } from "./lobby.js";
export type { PendingCommand, Prediction, PredictOptions } from "./predictor.js";
export type { Room } from "./room.js";
export type { Scene, SceneOptions } from "./scene.js";
export type { Off } from "./signal.js";
export type {
  Addition,
  AnyGame,
  ChatLine,
  CommandName,
  Departure,
  Entity,
  EntityName,
  EntityOf,
  EventName,
  GameInfo,
  GameTypes,
  Limits,
  Motion,
  OnlinePlayer,
  Party,
  Phase,
  Refusal,
  Removal,
  RoomInfo,
  RoomListing,
  RoomStatus,
  Schema,
  SchemaField,
  SchemaType,
  Search,
  Seat,
  Vec,
  Welcome,
} from "./types.js";
export type { World } from "./world.js";
