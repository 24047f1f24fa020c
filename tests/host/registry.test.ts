import { expect, test } from "vitest";
import { RECORD_BYTES, RECORD_KINDS } from "../../src/host/protocol.ts";
import { ProcessRegistry } from "../../src/host/registry.ts";

const [TABLE, NAMES, RECORDS] = [8, 2 ** 40, 64];

test("of the binaries that register one stub, the first that is still loaded counts", () => {
  const bytes = Buffer.alloc(RECORDS + 100 * RECORD_BYTES);
  bytes.writeBigUInt64LE(BigInt(RECORDS), TABLE);
  let count = 0;
  const add = (kind, binary = 0, address = 0, name = 0) => {
    const at = RECORDS + RECORD_BYTES * count;
    bytes.writeUInt32LE(RECORD_KINDS.indexOf(kind), at);
    bytes.writeUInt32LE(binary, at + 4);
    bytes.writeBigUInt64LE(BigInt(address), at + 8);
    bytes.writeBigUInt64LE(BigInt(NAMES + name), at + 16);
    return ++count;
  };
  const memory = {
    read: (address, length) => Uint8Array.from(bytes.subarray(address, address + length)),
    readInto: (address, target) => target.set(bytes.subarray(address, address + target.length)),
    string: (address) => `name${address - NAMES}`,
  };
  const registry = new ProcessRegistry(memory, TABLE, () => count);
  const stub = 2 ** 46 + 16;
  const [first, second] = [add("binary"), add("binary")];
  expect(registry.symbol(stub)).toBeUndefined();
  add("variable", first, stub + 2 ** 32, 1);
  add("kernel", first, stub, 2);
  add("kernel", second, stub, 3);
  expect([registry.symbol(stub).name, registry.symbol(stub + 2 ** 32).kind]).toEqual(["name2", "variable"]);
  expect(registry.symbol(stub)).toBe(registry.symbol(stub));
  add("unregistered", first);
  expect([registry.symbol(stub).name, registry.symbol(stub + 2 ** 32)]).toEqual(["name3", undefined]);
  add("unregistered", second);
  expect(registry.symbol(stub)).toBeUndefined();
});
