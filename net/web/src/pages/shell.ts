// What the three pages share.
import { type Client, type Room, TickhallError } from "../client/index.js";
import { type Child, fill, h } from "../render/dom.js";
import type { CanvasStage } from "../render/stage.js";

/** For the browser's console. */
export const current: { client?: Client; room?: Room; stage?: CanvasStage } = {};
Object.assign(window, { tickhall: current });

const root = document.querySelector("main") as HTMLElement;
const toasts = document.body.appendChild(h("div.toasts", { role: "status" }));

export function show(...children: Child[]): void {
  fill(root, ...children);
}

/** The WebSocket beside this page, under whatever prefix and scheme the page came by. */
export function socketUrl(): URL {
  return new URL("ws", location.href);
}

export function toast(problem: unknown): void {
  const text = sentence(problem);
  if (toasts.lastElementChild?.textContent === text) return;
  const line = h("p.glass", { onanimationend: () => line.remove() }, text);
  toasts.append(line);
}

/** An error's message, with a capital. A lost link's own message is for developers. */
export function sentence(problem: unknown): string {
  if (problem instanceof TickhallError && problem.code === "disconnected") return "The server is not answering";
  const text = problem instanceof Error ? problem.message : String(problem);
  return text.charAt(0).toUpperCase() + text.slice(1);
}

/** A button that waits for its work, and shows why if that fails. */
export function button(style: "" | `.${string}`, caption: Child, work: () => unknown): HTMLButtonElement {
  const element = h(`button${style}` as "button", { type: "button" }, caption);
  element.onclick = async (event) => {
    // After a click with a mouse, the space bar belongs to the game again.
    if (event.detail > 0) element.blur();
    // The second half of a double click may land on whatever has slid under the pointer.
    if (element.ariaBusy === "true" || (event.detail > 1 && element.matches(".danger, .kick"))) return;
    element.ariaBusy = "true";
    try {
      await work();
    } catch (error) {
      toast(error);
    }
    element.ariaBusy = null;
  };
  return element;
}

/** Asks before something that cannot be undone. Unlike `confirm`, it lets the page go on updating. */
export function ask(question: Child[], effect: Child[], action: string): Promise<boolean> {
  const dialog: HTMLDialogElement = h(
    "dialog.card",
    { ariaLabel: action },
    h("h2", null, ...question),
    h("p", null, ...effect),
    h(
      "div.row",
      null,
      button("", "Cancel", () => dialog.close()),
      button(".danger", action, () => dialog.close("yes")),
    ),
  );
  document.body.appendChild(dialog).showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => {
      dialog.remove();
      resolve(dialog.returnValue === "yes");
    };
  });
}

export function form(style: `.${string}`, submit: () => Promise<unknown>, ...children: Child[]): HTMLFormElement {
  const onsubmit = (event: Event) => {
    event.preventDefault();
    submit().catch(toast);
  };
  return h(`form${style}` as "form", { onsubmit }, ...children);
}

export function logo(suffix?: string): HTMLElement {
  return h("h1.logo", null, h("img", { src: "icon.svg", alt: "" }), "Tickhall", suffix && h("span", null, suffix));
}

export function tag(text: string, style = "plain"): HTMLElement {
  return h(`span.tag.${style}`, null, text);
}

/** A room's name, or what it plays if it has none. */
export function roomTitle(room: { name?: string; preset?: string }, game: string): string {
  return room.name || (room.preset ? `${game} · ${room.preset}` : game);
}

/** Storage that is this server's alone, and that a browser may refuse. */
export function memory(kind: "localStorage" | "sessionStorage", name: string) {
  const key = `tickhall:${location.pathname}:${name}`;
  const attempt = <T>(use: (storage: Storage) => T) => {
    try {
      return use(window[kind]);
    } catch {
      return undefined;
    }
  };
  return {
    get: () => attempt((storage) => storage.getItem(key)) ?? undefined,
    set: (value: string | undefined) =>
      attempt((storage) => (value === undefined ? storage.removeItem(key) : storage.setItem(key, value))),
  };
}
