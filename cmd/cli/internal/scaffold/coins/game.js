import { Client } from "./tickhall.js";

const client = new Client(new URL("ws", location.href), { name: `Guest ${Math.floor(Math.random() * 100)}` });
const room = await client.joinOrCreate("coins");
const scene = room.smooth();

const keys = new Set();
const axis = (minus, plus) => keys.has(plus) - keys.has(minus);
const steer = () => room.send("move", { dir: { x: axis("ArrowLeft", "ArrowRight"), y: axis("ArrowUp", "ArrowDown") } });
addEventListener("keydown", (event) => keys.add(event.key));
addEventListener("keyup", (event) => keys.delete(event.key));
// A tab that is left hears of no keyup and may draw no frame, so it lets go at once.
for (const type of ["blur", "visibilitychange"]) addEventListener(type, () => { keys.clear(); steer(); }, true);

const pen = document.querySelector("canvas").getContext("2d");
pen.font = "14px system-ui";
pen.textAlign = "center";

function disc({ x, y }, radius, colour) {
  pen.fillStyle = colour;
  pen.beginPath();
  pen.arc(x, y, radius, 0, 2 * Math.PI);
  pen.fill();
}

function frame() {
  steer();
  scene.update();
  pen.clearRect(0, 0, 800, 500);
  for (const coin of scene.all("Coin")) disc(coin.pos, 8, "gold");
  for (const { motion, player, name, score } of scene.all("Runner")) {
    disc(motion.pos, 16, player === room.player ? "deepskyblue" : "tomato");
    pen.fillText(`${name}: ${score}`, motion.pos.x, motion.pos.y - 24);
  }
  requestAnimationFrame(frame);
}
frame();
