import { byteSize, type Child, h, refresh } from "../render/dom.js";
import type { NodeInfo, RoomSummary } from "./admin.js";
import { Chart } from "./chart.js";
import { type History, nodeName, type Problem } from "./monitor-health.js";
import { roomName } from "./monitor-room.js";
import { button, tag } from "./shell.js";

const MAX_PROBLEMS = 6;

function duration(seconds: number): string {
  return seconds < 0.001 ? `${Math.round(seconds * 1e6)} µs` : `${(seconds * 1e3).toFixed(2)} ms`;
}

export function card(title: string, ...body: Child[]): HTMLElement {
  return h("section.card", { ariaLabel: title }, h("h2", null, title), ...body);
}

/** The top of the monitor: problems, totals, charts, nodes and queues, all of the whole cluster. */
export class Overview {
  private readonly problems = h("ul.card.problems", { ariaLabel: "Problems", hidden: true });
  private readonly tiles = h("div.tiles");
  private readonly nodes = h("ul.rooms");
  private readonly queues = h("ul.rooms");
  private readonly tickTime = new Chart("Tick time", [{ name: "mean", colour: "#c084fc" }], duration);
  private readonly bandwidth = new Chart(
    "Bandwidth",
    [
      { name: "out", colour: "#35d6f0" },
      { name: "in", colour: "#fbbf24" },
    ],
    (bytes) => `${byteSize(bytes)}/s`,
  );
  readonly element = h(
    "div.stack",
    null,
    this.problems,
    this.tiles,
    h("div.charts", null, this.tickTime.element, this.bandwidth.element),
    h("div.columns", null, card("Nodes", this.nodes), card("Queues", this.queues)),
  );

  constructor(
    private readonly history: History,
    private readonly inspect: (room: RoomSummary) => void,
  ) {}

  /** Adds the history's latest rates to the charts. */
  plot(): void {
    const [sent, received] = [this.history.rate("bytesOut"), this.history.rate("bytesIn")];
    if (sent === undefined || received === undefined) return;
    this.tickTime.add(this.history.tickTime());
    this.bandwidth.add(sent, received);
  }

  draw(rooms: RoomSummary[], problems: Problem[]): void {
    const { history } = this;
    const live = history.nodes.filter(({ gone }) => !gone);
    const total = (gauge: "rooms" | "players" | "clients" | "outputs") => live.reduce((n, node) => n + node[gauge], 0);
    const figures = {
      "Rooms running": total("rooms"),
      "Rooms asleep": rooms.filter(({ status }) => status === "asleep").length,
      Players: total("players"),
      Connections: total("clients"),
      "Outputs waiting": total("outputs"),
      "Late ticks, last minute": history.grown("ticksLate"),
      "Desyncs, last minute": history.grown("desyncs"),
    };
    refresh(this.tiles, figures, () =>
      Object.entries(figures).map(([name, n]) =>
        h("div.card", null, h("b", null, n.toLocaleString()), h("small", null, name)),
      ),
    );
    this.drawProblems(problems);
    this.drawNodes();
    this.drawQueues(live);
    this.tickTime.draw();
    this.bandwidth.draw();
  }

  private drawProblems(problems: Problem[]): void {
    const shown = problems.slice(0, MAX_PROBLEMS);
    const rest = problems.length - shown.length;
    this.problems.hidden = shown.length === 0;
    refresh(this.problems, [shown.map(({ text, room }) => [text, room?.id]), rest], () => [
      ...shown.map(({ text, grave, room }) =>
        h(
          grave ? "li.grave" : "li",
          null,
          h("p", null, room && roomName(room), room && " ", text),
          room && button("", "Open", () => this.inspect(room)),
        ),
      ),
      rest > 0 && h("li", null, `and ${rest} more`),
    ]);
  }

  private drawNodes(): void {
    const rows = this.history.nodes.map((node) => {
      const { gone, answered, draining, problem } = node;
      const state = gone ? "gone" : !answered ? "no report" : draining ? "draining" : problem ? "not ready" : "ready";
      const load = [
        !gone && `rooms ${node.rooms} · connections ${node.clients}`,
        answered && `players ${node.players} · tick ${duration(this.history.tickTime(node.id))}`,
        node.url && node.id,
        node.version,
      ];
      return { name: nodeName(node), state, draining, load: load.filter(Boolean).join(" · ") };
    });
    refresh(this.nodes, rows, () =>
      rows.map(({ name, state, draining, load }) =>
        h(
          "li",
          null,
          h("div.what", null, h("span", null, name), h("small", null, load)),
          tag(state, state === "ready" ? "playing" : draining ? "waiting" : "degraded"),
        ),
      ),
    );
  }

  private drawQueues(nodes: NodeInfo[]): void {
    const waiting = new Map<string, number>();
    for (const queue of nodes.flatMap(({ queues }) => queues)) {
      const name = `${queue.game} · ${queue.name}`;
      waiting.set(name, (waiting.get(name) ?? 0) + queue.waiting);
    }
    refresh(this.queues, waiting, () => [
      ...[...waiting].map(([name, count]) =>
        h("li", null, h("div.what", null, h("span", null, name)), h("span.count", null, `${count} waiting`)),
      ),
      waiting.size === 0 && h("li.empty", null, "No game has a queue."),
    ]);
  }
}
