import assert from "node:assert/strict";
import { test } from "node:test";
import { CommandBase } from "../src/client/commands.js";

test("a short command's ticks count from the last that were not 0", () => {
  const base = new CommandBase();
  assert.equal(base.shorten(41, 9000, 0, 0, [256, 0, 700]), undefined);
  assert.deepEqual(base.shorten(42, 9003, 0, 0, [256, 0, 712]), [3, null, 0, null, null, 712]);
  assert.deepEqual(base.shorten(43, 0, 8990, 1, [712]), [null, 8990, 1, 712]);
  assert.deepEqual(base.shorten(44, 9002, 8999, 1, [712, true]), [-1, 9, 1, null, true]);
  assert.equal(base.shorten(45, 5, 0, 0, []), undefined);
});
