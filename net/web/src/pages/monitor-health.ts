// What the monitor concludes from the nodes' reports. It draws nothing.
import type { Counters, NodeInfo, RoomSummary } from "./admin.js";

/** Health is judged over this long. */
const WINDOW_MS = 60_000;
/** Rooms add to the counters once a second, so a rate over a single second would jump about. */
const RATE_MS = 3500;
/** Outputs come and go all the time. They are a problem once a node's have not become fewer for this long. */
const OUTPUTS_MS = 5000;
/** A busy machine runs a few ticks late. A second's worth in a minute is worth an operator's time. */
const LATE_TICKS = 60;

export interface Problem {
  text: string;
  /** Play is stopped or at risk. Other problems are warnings. */
  grave: boolean;
  room?: RoomSummary;
}

/** The last minute of each node's reports. */
export class History {
  private readonly reports = new Map<string, { at: number; node: NodeInfo }[]>();
  private listed: NodeInfo[] = [];

  add(nodes: NodeInfo[], at: number): void {
    this.listed = nodes;
    for (const node of nodes) this.reports.set(node.id, [...(this.reports.get(node.id) ?? []), { at, node }]);
    for (const [id, reports] of this.reports) {
      const kept = reports.filter((report) => at - report.at <= WINDOW_MS);
      if (kept.length > 0) this.reports.set(id, kept);
      else this.reports.delete(id);
    }
  }

  /** The cluster's nodes, and for a minute those that have left it and have no successor at their address. */
  get nodes(): (NodeInfo & { gone?: boolean })[] {
    const last = [...this.reports.values()].flatMap((reports) => reports.at(-1)?.node ?? []);
    const gone = last.filter((node) => !this.listed.some(({ id, url }) => id === node.id || url === node.url));
    return [...this.listed, ...gone.map((node) => ({ ...node, answered: false, gone: true }))];
  }

  /** How much a counter grew in the last minute, on one node or on all. */
  grown(counter: keyof Counters, id?: string): number {
    return this.sum(id ? [id] : [...this.reports.keys()], WINDOW_MS, (from, to) => to[counter] - from[counter]);
  }

  /** A counter's growth in a second, just now, or undefined until a node has reported twice. */
  rate(counter: keyof Counters, id?: string): number | undefined {
    const ids = id ? [id] : this.listed.filter(({ answered }) => answered).map((node) => node.id);
    if (!ids.some((each) => this.answers(each, RATE_MS).length > 1)) return undefined;
    return this.sum(
      ids,
      RATE_MS,
      (from, to) => ((to[counter] - from[counter]) * 1000) / (to.timeMs - from.timeMs || 1),
    );
  }

  /** The mean time of a tick just now, in seconds. */
  tickTime(id?: string): number {
    return (this.rate("tickSeconds", id) ?? 0) / (this.rate("ticksTimed", id) || 1);
  }

  /** The directory's rooms, corrected by what only each room's own node knows. */
  correct(rooms: RoomSummary[]): RoomSummary[] {
    const troubled = new Map(this.listed.flatMap((node) => node.troubled).map((room) => [room.id, room]));
    return rooms.map((room) => (room.status === "running" && troubled.get(room.id)) || room);
  }

  /** What is wrong now, the worst first. */
  problems(rooms: RoomSummary[]): Problem[] {
    const found: Problem[] = [];
    for (const node of this.nodes) {
      const note = (text: string, grave = false) => found.push({ text: `Node ${nodeName(node)} ${text}.`, grave });
      if (node.gone && !node.draining) note("has left the cluster", node.problem !== undefined);
      if (node.gone) continue;
      if (!node.answered) note(`gives no report: ${node.problem}`, true);
      else if (node.draining) note("is draining");
      else if (node.problem) note(`is not ready: ${node.problem}`, true);
      const lately = (counter: keyof Counters, least: number, what: string) => {
        const count = this.grown(counter, node.id);
        if (count >= least) note(`counted ${what} in the last minute: ${count.toLocaleString()}`);
      };
      lately("ticksLate", LATE_TICKS, "late ticks");
      lately("desyncs", 1, "desyncs");
      lately("panics", 1, "crashed games");
      const outputs = this.answers(node.id, OUTPUTS_MS).map((report) => report.outputs);
      if (outputs.length > 3 && outputs.every((count, i) => count >= (outputs[i - 1] ?? 1)))
        note(`has outputs that the output hook does not take: ${node.outputs}`);
    }
    for (const room of rooms) {
      const text = trouble(room);
      if (text) found.push({ text, grave: room.status !== "running", room });
    }
    return found.sort((a, b) => Number(b.grave) - Number(a.grave));
  }

  private answers(id: string, ms: number): NodeInfo[] {
    const reports = this.reports.get(id) ?? [];
    const since = (reports.at(-1)?.at ?? 0) - ms;
    return reports.filter(({ at, node }) => at >= since && node.answered).map(({ node }) => node);
  }

  private sum(ids: string[], ms: number, measure: (from: NodeInfo, to: NodeInfo) => number): number {
    return ids.reduce((total, id) => {
      const answers = this.answers(id, ms);
      const [from, to] = [answers[0], answers.at(-1)];
      return total + (from && to ? measure(from, to) : 0);
    }, 0);
  }
}

/** What is wrong with a room, as the rest of a sentence that begins with its name, or "". */
export function trouble({ status, reason, degraded }: RoomSummary): string {
  if (status === "set aside") return `is set aside: ${reason}`;
  if (status === "stuck") return "is stuck: its game has not returned from a step.";
  if (status === "paused") return "is paused until its store takes its log again.";
  return status === "running" && degraded ? "is degraded: a crash could undo what its players have seen." : "";
}

/** An operator knows a cluster's node by its address. The ID is new at each start. */
export function nodeName({ id, url }: NodeInfo): string {
  return url?.replace(/^\w+:\/\/|\/ws$/g, "") || id;
}
