import { execFileSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { expect, test, vi } from "vitest";
import { md5Of } from "../../src/os/md5.ts";

const LONG = 2 ** 30;
const bytes = randomBytes(9_000_001);
const expected = String(execFileSync("md5sum", { input: bytes })).slice(0, 32);
const inPieces = (size: number) => (add) => {
  for (let at = 0; at < bytes.length; at += size) add(bytes.subarray(at, at + size));
  add(new Uint8Array());
};

test("a stream has the digest that md5sum gives, on either thread, also after one that failed", () => {
  expect(md5Of(0, inPieces(1000)).toString("hex")).toBe(expected);
  const fails = (add) => {
    add(bytes);
    throw new Error("damaged");
  };
  expect(() => md5Of(LONG, fails)).toThrow("damaged");
  for (const size of [50_000, 5_000_000]) expect(md5Of(LONG, inPieces(size)).toString("hex")).toBe(expected);
});

test("a thread that does not answer is done without", () => {
  vi.spyOn(Atomics, "wait").mockReturnValue("timed-out");
  expect(md5Of(LONG, inPieces(50_000)).toString("hex")).toBe(expected);
  vi.restoreAllMocks();
});
