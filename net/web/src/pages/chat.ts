import type { ChatLine, Room } from "../client/index.js";
import { fill, h } from "../render/dom.js";
import { playerName } from "../render/hud.js";
import { form } from "./shell.js";

const MAX_LINES = 100;

/** A room's chat. The same element serves as a panel in the waiting room and as an overlay in a match. */
export class Chat {
  readonly element: HTMLElement;
  private readonly lines = h("div.lines", { role: "log" });
  private readonly box = h("input", { placeholder: "Say something", ariaLabel: "Chat", autocomplete: "off" });

  /** `limit` is the most characters in a line. */
  constructor(
    private readonly room: Room,
    limit?: number,
  ) {
    const say = async () => {
      const text = this.box.value.trim();
      this.box.value = "";
      if (room.status.phase === "playing") this.shut();
      if (text === "") return;
      await room.chat(text).catch((error) => {
        this.box.value ||= text;
        throw error;
      });
    };
    if (limit) this.box.maxLength = limit;
    this.box.onkeydown = (event) => (event.key === "Escape" ? this.shut() : undefined);
    this.element = h("section.chat", null, this.lines, form(".row", say, this.box, h("button", null, "Send")));
    this.reload();
    room.onChat((line) => this.add(line));
    room.onReconnect(() => this.reload());
  }

  toggle(): void {
    if (this.element.classList.contains("open")) {
      this.shut();
      return;
    }
    this.element.classList.add("open");
    this.box.focus();
    this.scrollToEnd();
  }

  /** Call it after moving the element. Over a match, what was said before stays out of sight until the chat is opened. */
  settle(): void {
    for (const line of this.lines.children) line.classList.add("old");
    this.scrollToEnd();
  }

  private scrollToEnd(): void {
    this.lines.scrollTop = this.lines.scrollHeight;
  }

  private shut(): void {
    if (this.element.classList.contains("open")) this.settle();
    this.element.classList.remove("open");
    this.box.blur();
  }

  private reload(): void {
    fill(this.lines);
    for (const line of this.room.messages) this.add(line);
    this.settle();
  }

  private add({ player, name, text }: ChatLine): void {
    const watching = player === 0 && h("small", null, "(watching) ");
    this.lines.append(h("p", null, playerName(player, name), " ", watching, h("bdi", null, text)));
    if (this.lines.childElementCount > MAX_LINES) this.lines.firstElementChild?.remove();
    this.scrollToEnd();
  }
}
