// Works WebGLSocket.jslib against a real server, with what Emscripten gives such a library.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { setTimeout } from "node:timers/promises";
import { runInNewContext } from "node:vm";

const heap = Buffer.alloc(1 << 16);
const library = {};
const scope = {
  WebSocket,
  HEAPU8: new Uint8Array(heap.buffer),
  UTF8ToString: (at) => heap.toString("utf8", at, heap.indexOf(0, at)),
  stringToUTF8: (text, at, capacity) => heap.write(text, at, capacity - 1),
  LibraryManager: { library },
  autoAddDeps: () => {},
  mergeInto: Object.assign,
};
runInNewContext(readFileSync("Tickhall/Unity/WebGLSocket.jslib", "utf8"), scope);
scope.tickhall = library.$tickhall;

const imported = readFileSync("Tickhall/Unity/WebGLSocket.cs", "utf8").matchAll(/extern \w+ (\w+)/g);
assert.deepEqual(new Set(["$tickhall", ...Array.from(imported, (match) => match[1])]), new Set(Object.keys(library)));

async function until(done) {
  for (let i = 0; !done(); i++) {
    assert.ok(i < 9000, `waited too long for ${done}`);
    await setTimeout(10);
  }
}

heap.write(process.argv[2]);
const handle = library.TickhallOpen(0);
await until(() => library.TickhallOpened(handle));
const send = (text) => library.TickhallSend(handle, 100, heap.write(text, 100, "latin1"));
send("\x94\x01\x01\xa5hello\x81\xa8protocol\x01");
await until(() => library.TickhallReceive(handle, 200, 0) > 0);
const size = library.TickhallReceive(handle, 200, 9000);
assert.match(heap.toString("latin1", 200, 200 + size), /^\x93\x10.*account.*arena/s);
assert.equal(library.TickhallReceive(handle, 200, 9000), -1);

send("\xc1");
await until(() => library.TickhallReceive(handle, 200, 9000) < 0 && library.TickhallCloseCode(handle));
assert.equal(library.TickhallCloseCode(handle), 4002);
assert.match(heap.toString("utf8", 300, 300 + library.TickhallCloseReason(handle, 300, 128)), /^malformed/);
library.TickhallClose(handle, 4010);
