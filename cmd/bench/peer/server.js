// usage: node server.js idiomatic|tuned [key-and-certificate.pem]   (PORT in env). A line on stdin prints counters; EOF exits.
import { readFileSync } from "node:fs";
import { createServer } from "node:https";
import { Server, Room } from "@colyseus/core";
import { WebSocketTransport } from "@colyseus/ws-transport";
import { Sim, Idiomatic, Tuned, TAU } from "./arena.js";
const tuned = process.argv[2] === "tuned", sims = [];
let inputs = 0;
class Arena extends Room {
  maxClients = 16;
  onCreate() {
    this.layout = tuned ? new Tuned() : new Idiomatic();
    this.state = this.layout.state;
    this.patchRate = 50;
    const sim = this.sim = new Sim(sims.length + 1, this.layout);
    sims.push(sim);
    if (tuned) this.onMessageBytes(0, (c, b) => { inputs++; sim.input(c.userData, (b[0] | b[1] << 8) * TAU / 65536, (b[2] | b[3] << 8) * TAU / 65536, b[4] === 1); });
    else this.onMessage("input", (c, m) => { inputs++; sim.input(c.userData, m.move, m.aim, m.fire); });
    this.setFixedTimestep(() => sim.step(), 60);
  }
  onBeforePatch() { this.layout.beforePatch(this.sim); }
  onJoin(c) { c.userData = this.sim.join(c.sessionId, "player" + this.clients.length); }
}
const pem = process.argv[3] && readFileSync(process.argv[3]);
const server = new Server({ transport: new WebSocketTransport(pem ? { server: createServer({ key: pem, cert: pem }) } : {}), greet: false, gracefullyShutdown: false });
server.define("arena", Arena);
await server.listen(Number(process.env.PORT), "127.0.0.1");
const sum = f => sims.reduce((a, s) => a + f(s), 0);
process.stdin.on("data", () => console.log(JSON.stringify({ rooms: sims.length, ticks: sum(s => s.tick), inputs, shots: sum(s => s.shots), bullets: sum(s => s.bullets.length) })));
process.stdin.on("end", () => process.exit(0));
setTimeout(() => process.exit(1), 900e3);
console.log("{}");
