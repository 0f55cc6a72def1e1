/** The client as a plain script, for Cocos Creator and mini-game runtimes. */
export * from "../client/index.js";
export { miniGameSocket } from "./socket.js";
