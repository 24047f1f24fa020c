// Writes what AMD's packer does, from the format's description: archives, and a program that refers to them.
import { execFileSync } from "node:child_process";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { encode } from "@msgpack/msgpack";
import { Elf } from "../../src/code/elf.ts";
import { bufferSource } from "../../src/code/source.ts";
import { tool } from "./sample.ts";

const BLOB_AT = 64;
const word = (value: number) => Buffer.from(Uint32Array.of(value).buffer);

export function archiveOf(units: Record<string, Record<string, Buffer>>, scheme = "zstd-per-kernel") {
  const objects = Object.values(units).flatMap((byTarget) => Object.values(byTarget));
  let ordinal = 0;
  const record = (code: Buffer) => ({ type: "hsaco", ordinal: ordinal++, original_size: code.length });
  const mapValues = <T, U>(from: Record<string, T>, change: (value: T) => U) =>
    Object.fromEntries(Object.entries(from).map(([key, value]) => [key, change(value)]));
  const toc = mapValues(units, (byTarget) => mapValues(byTarget, record));
  const frames = () => objects.map((input) => execFileSync("zstd", ["-q"], { input }));
  const blob = Buffer.concat(
    scheme === "none" ? objects : [word(objects.length), ...frames().flatMap((frame) => [word(frame.length), frame])],
  );
  const blobs = objects.map(({ length }, at) => ({
    offset: BLOB_AT + Buffer.concat(objects.slice(0, at)).length,
    size: length,
  }));
  const storage = scheme === "none" ? { blobs } : { zstd_offset: BLOB_AT, zstd_size: blob.length };
  const header = Buffer.concat([Buffer.from("KPAK"), word(1), word(BLOB_AT + blob.length)], BLOB_AT);
  return Buffer.concat([header, blob, encode({ format_version: 1, compression_scheme: scheme, toc, ...storage })]);
}

export function put(path: string, bytes: Uint8Array) {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, bytes, { mode: 0o755 });
}

/** For a program of one translation unit. */
export function splitProgram(program: string, output: string, name: string, paths: string[], unit = 0) {
  const bytes = readFileSync(program);
  const elf = new Elf(bufferSource(bytes));
  const [bundle, wrapper] = [".hip_fatbin", ".hipFatBinSegment"].flatMap((section) => elf.section(section) ?? []);
  bytes.fill(0, bundle.offset, bundle.offset + bundle.size);
  bytes.set(encode({ kpack_search_paths: paths, kernel_name: name }), bundle.offset);
  bytes.write("HIPK", wrapper.offset);
  bytes.writeUInt32LE(unit, wrapper.offset + 16);
  put(output, bytes);
  tool("llvm-objcopy-22", ["--rename-section", ".hip_fatbin=.rocm_kpack_ref", output]);
}
