import { Client } from "./tickhall.js";

const client = new Client(new URL("ws", location.href), { name: `Guest ${Math.floor(Math.random() * 100)}` });
const room = await client.joinOrCreate("flags");
const scene = room.smooth();

const teams = [, "Red", "Blue"];
const say = (text) => (document.querySelector("p").textContent = text);
room.onAdd("Runner", ({ player, team }) => player === room.player && say(`You play for ${teams[team]}.`));
room.onEvent("Tagged", ({ name }) => say(`${name} was caught.`));
room.onRefusal(({ message }) => say(message));
room.onStatus(({ result }) => result && say(`${teams[result.winner]} wins. The host's Enter key starts a rematch.`));

const keys = new Set();
const axis = (minus, plus) => keys.has(plus) - keys.has(minus);
function steer() {
  room.send("move", { dir: { x: axis("ArrowLeft", "ArrowRight"), y: axis("ArrowUp", "ArrowDown") } });
}
addEventListener("keydown", ({ key, repeat }) => {
  if (repeat) return;
  if (key === " ") room.send("dash", {});
  if (key === "Enter") room.rematch().catch(({ message }) => say(message));
  keys.add(key);
  steer();
});
addEventListener("keyup", ({ key }) => {
  keys.delete(key);
  steer();
});
// A tab that is left hears of no keyup and may draw no frame, so it lets go at once.
for (const type of ["blur", "visibilitychange"]) addEventListener(type, () => { keys.clear(); steer(); }, true);

const colours = ["slategray", "tomato", "deepskyblue"];
const pen = document.querySelector("canvas").getContext("2d");
pen.translate(400, 250);
pen.font = "14px system-ui";
pen.textAlign = "center";

function box(team, { x, y }, width, height) {
  pen.fillStyle = colours[team];
  pen.fillRect(x - width / 2, y - height / 2, width, height);
}

function text(team, words, x, y) {
  pen.fillStyle = colours[team];
  pen.fillText(words, x, y);
}

function disc(team, { x, y }, radius) {
  pen.fillStyle = colours[team];
  pen.beginPath();
  pen.arc(x, y, radius, 0, 2 * Math.PI);
  pen.fill();
}

function frame() {
  steer();
  scene.update();
  pen.clearRect(-400, -250, 800, 500);
  box(0, { x: 0, y: 0 }, 1, 500);
  for (const { pos, size } of room.info.options.walls) box(0, pos, size.x, size.y);
  for (const { team, motion, player, name, dashes } of scene.all("Runner")) {
    disc(team, motion.pos, 14);
    text(team, `${player === room.player ? "You" : name} ${"»".repeat(dashes)}`, motion.pos.x, motion.pos.y + 30);
  }
  for (const { team, motion: { pos } } of scene.all("Flag")) {
    box(team, { x: pos.x, y: pos.y - 15 }, 2, 30);
    box(team, { x: pos.x + 9, y: pos.y - 24 }, 18, 12);
  }
  for (const { team, captures } of scene.all("Score")) text(team, `${teams[team]} ${captures}`, team * 100 - 150, -235);
  requestAnimationFrame(frame);
}
frame();
