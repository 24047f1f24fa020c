// The user's own text files: read however an editor saved them, and written whole or not at all.
import * as fs from "node:fs";
import { basename, dirname, join } from "node:path";
import { getBOMEncoding } from "@exodus/bytes/encoding-lite.js";
import { UserError } from "../base/user-error.ts";

const CHUNK_BYTES = 1 << 20;
/** Not opened by name, which fails when standard output is a socket. */
const STANDARD_OUTPUT = ["-", "/dev/stdout"];

/** UTF-8, unless the text starts with a byte-order mark. */
export const decoderFor = (start: Uint8Array): TextDecoder => new TextDecoder(getBOMEncoding(start) ?? "utf-8");

/** With every kind of line ending made a line feed. */
export function decodeText(bytes: Uint8Array): string {
  const text = decoderFor(bytes).decode(bytes);
  return text.replace(/\r+\n?/g, (ending) => (ending.endsWith("\n") ? "\n" : "\n".repeat(ending.length)));
}

/** "ENOENT: no such file or directory, open 'x'" is "no such file or directory". */
export function systemReason(error: unknown): string {
  const { message } = error as Error;
  return /^E[A-Z]+: ([^,]+)/.exec(message)?.[1] ?? message;
}

/** Reads in pieces, since a pipe or a device does not say how long it is. */
function readUpTo(path: string, limit: number): Buffer {
  const fd = fs.openSync(path, "r");
  try {
    const chunks: Buffer[] = [];
    const chunk = Buffer.allocUnsafe(CHUNK_BYTES);
    let size = 0;
    for (let count = fs.readSync(fd, chunk); count > 0; count = fs.readSync(fd, chunk)) {
      size += count;
      if (size > limit) throw new Error(`it is larger than the limit of ${limit / 2 ** 20} MiB`);
      chunks.push(Buffer.from(chunk.subarray(0, count)));
    }
    return Buffer.concat(chunks);
  } finally {
    fs.closeSync(fd);
  }
}

export function readTextFile(path: string, limit: number): string {
  try {
    return decodeText(readUpTo(path, limit));
  } catch (error) {
    throw new UserError(`cannot read ${path}: ${systemReason(error)}`);
  }
}

/** Where a rename would put the file, or nothing for a pipe or device such as /dev/stderr, which is written in place. */
function replaceablePath(path: string): string | undefined {
  if (path === "") throw new Error("the name is empty");
  const status = fs.statSync(path, { throwIfNoEntry: false });
  if (status?.isDirectory()) throw new Error("it is a folder");
  if (!status) return path;
  return status.isFile() && !/^\/(dev\/(std|fd\/)|proc\/)/.test(path) ? fs.realpathSync(path) : undefined;
}

function writing<T>(path: string, action: (target: string | undefined) => T): T {
  try {
    return action(replaceablePath(path));
  } catch (error) {
    throw new UserError(`cannot write ${path}: ${systemReason(error)}`);
  }
}

export const isStandardOutput = (path: string): boolean => STANDARD_OUTPUT.includes(path);

/** A pipe or a device, which cannot be replaced and may be another to another process. */
export function isStream(path: string): boolean {
  return isStandardOutput(path) || writing(path, (target) => target === undefined);
}

/** Fails now rather than after a long run. */
export function checkWritable(path: string): void {
  if (isStandardOutput(path)) return;
  writing(path, (target) => fs.accessSync(target ? dirname(target) : path, fs.constants.W_OK));
}

export function writeAtomically(path: string, text: string): void {
  if (isStandardOutput(path)) return void process.stdout.write(text);
  writing(path, (target) => {
    if (!target) return fs.appendFileSync(path, text);
    const partial = join(dirname(target), `.${basename(target).slice(0, 60)}.${process.pid}.partial`);
    try {
      fs.writeFileSync(partial, text);
      fs.renameSync(partial, target);
    } finally {
      fs.rmSync(partial, { force: true });
    }
  });
}
