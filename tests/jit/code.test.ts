import { expect, test } from "vitest";
import { drop, I64 } from "../../src/wasm/code.ts";
import { enableWasmFeatures } from "../../src/wasm/features.ts";
import { createMemory, ModuleBuilder } from "../../src/wasm/module.ts";
import { i64 } from "../../src/wasm/ops.ts";

enableWasmFeatures();
const memory = createMemory();
const resultOf = (code) => new ModuleBuilder("test", { params: [], result: I64 }, () => code).instantiate(memory)();

test("V8 reads constants and offsets of every length as they were meant", () => {
  for (let bits = 0n; bits < 63n; bits++) {
    for (const value of [(1n << bits) - 1n, 1n << bits, -(1n << bits), -(1n << bits) - 1n]) {
      expect(resultOf(i64.const(value))).toBe(value);
      if (bits < 53n) expect(resultOf(i64.const(Number(value)))).toBe(value);
    }
  }
  const view = new DataView(memory.buffer);
  for (const address of [0x7f, 0x80, 0x3fff, 0x4000, 0x1fffff, 0x200000, 2 ** 28 - 1, 2 ** 28, 2 ** 31 + 5]) {
    view.setBigInt64(address, BigInt(address), true);
    expect(resultOf(i64.load(address))).toBe(BigInt(address));
  }
});

test("a function may have megabytes", () => {
  expect(resultOf([Array(300_000).fill(drop(i64.const(2 ** 50))), i64.const(7)])).toBe(7n);
});
