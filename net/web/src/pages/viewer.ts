import { Client } from "../client/index.js";
import { h } from "../render/dom.js";
import { Controls } from "../viewer/controls.js";
import { MomentPanel } from "../viewer/moment.js";
import { Picture } from "../viewer/picture.js";
import type { Replay } from "../viewer/protocol.js";
import { Session } from "../viewer/session.js";
import { Timeline } from "../viewer/timeline.js";
import { current, logo, sentence, show, socketUrl, toast } from "./shell.js";

try {
  const client = new Client(socketUrl());
  const room = await client.joinOrCreate("");
  Object.assign(current, { client, room });
  const session = new Session(client, room, await room.request<Replay>("replay", {}));
  const picture = new Picture(session);
  const timeline = new Timeline(session);
  const moment = new MomentPanel(session, () => timeline.done);
  const controls = new Controls(session, timeline, () => picture.framing);
  const follow = () => session.followAddress().catch(toast);
  addEventListener("hashchange", follow);
  room.onReconnect(follow);
  void follow();
  show(h("div.viewer", null, picture.element, controls.element, h("aside", null, timeline.element, moment.element)));
} catch (error) {
  show(h("div.login", null, logo("replay"), h("p.problem.card", { role: "alert" }, sentence(error))));
}
