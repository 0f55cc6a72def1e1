import assert from "node:assert/strict";
import { type TestContext, test } from "node:test";
import { Client, type Grid } from "../src/client/index.js";
import { joined, type Peer, virtualSockets, WELCOME } from "./support/peer.js";
import { VirtualTime } from "./support/virtual.js";

const ONE = 2 ** 32;
/** Four by three cells of 2 by 1, from (-8, 0), whose last two hold a 3. */
const START = [[4, 3, -8 * ONE, 0, 2 * ONE, ONE], -20, 3, -1];
/** The example in docs/protocol.md, and what it makes of the start. */
const CHANGES = [-2, 7, -5, -10, 0];
const CHANGED = [0, 7, 7, 7, 7, 0, 0, 0, 0, 0, 0, 3];

async function setUp(t: TestContext) {
  const time = new VirtualTime(t);
  const schema = { name: "cave", version: 1, entities: [], commands: [], events: [], options: [], params: [] };
  const heard: unknown[] = [];
  let server!: Peer;
  const WebSocket = virtualSockets(time, (peer) => {
    server = peer;
    peer.open();
    peer.onMessage = ([op, id, method]) => {
      heard.push(op);
      if (op !== 1) return;
      peer.send([16, id, method === "hello" ? WELCOME : joined(schema)]);
      if (method !== "hello") peer.send([19, 60, 0, 0, false, [], [], START]);
    };
  });
  const room = await time.wait(new Client("ws://cave/ws", { WebSocket }).join("cave"));
  const send = async (...messages: unknown[][]) => {
    for (const message of messages) server.send(message);
    await time.advance(5);
  };
  return { room, send, heard };
}

const patch = (cells: unknown[], ticks = 3) => [20, ticks, 0, 0, [], [], [], [], cells];
const tilesOf = (grid: Grid | undefined) => grid && [...grid.tiles];

test("a room has the grid at once, and a scene has each change when drawing reaches it", async (t) => {
  const { room, send } = await setUp(t);
  const { grid } = room;
  assert.ok(grid);
  assert.deepEqual(grid.cellAt({ x: -0.5, y: 2.5 }), { x: 3, y: 2 });
  assert.deepEqual(grid.center({ x: 3, y: 2 }), { x: -1, y: 2.5 });
  assert.deepEqual([grid.at({ x: 3, y: 2 }), grid.at({ x: 7, y: 1 }), grid.at({ x: 0, y: -1 })], [3, 0, 0]);

  const scene = room.smooth();
  const told: string[] = [];
  scene.onGrid(({ width }) => told.push(`grid of ${width}`));
  scene.onCell(({ x, y }, tile, previous) => told.push(`${x},${y}: ${previous} to ${tile}`));
  await send(patch(CHANGES));
  scene.show(62);
  assert.deepEqual(tilesOf(room.grid), CHANGED);
  assert.deepEqual(told, ["grid of 4"]);
  assert.equal(scene.grid?.at({ x: 1, y: 0 }), 0);

  await send(patch([[2, 1, 0, 0, ONE, ONE], 9]));
  scene.show(63);
  assert.deepEqual(tilesOf(scene.grid), CHANGED);
  scene.show(66);
  assert.deepEqual(told.slice(3), ["3,0: 0 to 7", "0,1: 0 to 7", "2,2: 3 to 0", "grid of 2"]);
  assert.deepEqual(tilesOf(scene.grid), [9, 0]);
  await send([19, 120, 0, 0, false, [], []]);
  assert.deepEqual([room.grid, scene.grid], [undefined, undefined]);
});

test("a pause that overflows skips to the present grid", async (t) => {
  const { room, send } = await setUp(t);
  room.pause();
  await send(patch(CHANGES), ...Array.from({ length: 10_001 }, () => [20, 3, 0, 0]));
  assert.notDeepEqual(tilesOf(room.grid), CHANGED);
  room.resume();
  assert.deepEqual(tilesOf(room.grid), CHANGED);
});

test("a bad list of cells changes nothing, and asks for a snapshot", async (t) => {
  for (const cells of [[5, -23], [5, 65_536], [5, "x"], [[2048, 1024, 0, 0, ONE, ONE]], [[2, 2, 0, 0, 0, ONE]]]) {
    await t.test(JSON.stringify(cells), async (t) => {
      const { room, send, heard } = await setUp(t);
      const before = tilesOf(room.grid);
      await send(patch(cells));
      assert.deepEqual(tilesOf(room.grid), before);
      assert.ok(heard.includes(4));
    });
  }
});
