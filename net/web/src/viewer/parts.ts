// Small pieces that the viewer's panels share.
import { toast } from "../pages/shell.js";
import { type Child, h, refresh } from "../render/dom.js";
import { playerName } from "../render/hud.js";
import type { Line } from "./protocol.js";
import type { Session } from "./session.js";

/** A menu that gives the keys back to the page once it has been used with a pointer. */
export function menu(label: string, picked: (value: string) => unknown): HTMLSelectElement {
  const select = h("select", { ariaLabel: label, title: label });
  let byKeys = false;
  select.onkeydown = () => {
    byKeys = true;
  };
  select.onpointerdown = () => {
    byKeys = false;
  };
  select.onchange = () => {
    if (!byKeys) select.blur();
    Promise.resolve(picked(select.value)).catch(toast);
  };
  return select;
}

export function setOptions(select: HTMLSelectElement, options: [string | number, string][], value: string | number) {
  refresh(select, options, () => options.map(([option, text]) => h("option", { value: `${option}` }, text)));
  if (select.value !== `${value}`) select.value = `${value}`;
}

export function playerOptions(session: Session, none: string): [number, string][] {
  return [[0, none], ...session.replay.players.map(({ player }): [number, string] => [player, session.nameOf(player)])];
}

export function who(session: Session, player: number): HTMLElement {
  return playerName(player, session.nameOf(player));
}

/** A line in a few words: what it is, whom it concerns, and its values. */
export function describe(session: Session, line: Line): Child[] {
  const title = line.kind === "event" || line.kind === "command" ? line.name : line.kind;
  const roles = (line.who ?? []).flatMap(({ player, as }) => [" ", as && `${as} `, who(session, player)]);
  const sender = line.kind === "command" && roles.length === 0 && " from the server";
  return [
    h(line.kind === "refusal" || line.kind === "panic" ? "b.problem" : "b", null, title),
    ...roles,
    sender,
    line.value && " ",
    h("code", null, line.value),
  ];
}

/** A row that goes to a tick. */
export function tickRow(session: Session, tick: number, ...children: Child[]): HTMLElement {
  const row = h("button", { type: "button" }, h("span.tick", null, tick), " ", h("span", null, ...children));
  row.onclick = (event) => {
    if (event.detail > 0) row.blur();
    session.goTo(tick).catch(toast);
  };
  return h("li", null, row);
}
