// Finds the native files, and binds native/system.c.
import { existsSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { UserError } from "../base/user-error.ts";
import { ffi } from "./ffi.ts";

/** Beside the bundles, or for tests that import the sources, where the build left them. */
export const NATIVE_FOLDER = fileURLToPath(
  new URL(import.meta.url.endsWith(".ts") ? "../../dist/native" : "native", import.meta.url),
);

export function nativeFile(name: string): string {
  const path = join(NATIVE_FOLDER, name);
  if (!existsSync(path)) throw new UserError(`${path} is missing; run \`npm run build\` in hipsan's folder`);
  return path;
}

interface System {
  /** The bytes copied, or minus errno if none were. */
  copyWithProcess(pid: number, address: number, bytes: Uint8Array | number, length: number, writes: number): number;
  peerOfSameUser(socket: number): number;
  sendDescriptor(socket: number, descriptor: number, word: number): number;
  wakeThread(futexAddress: number): void;
  yieldProcessor(): void;
  openProcess(pid: number): number;
  statusOfReaped(processDescriptor: number): number;
}

function bind(): System {
  const koffi = ffi();
  const library = koffi.load(nativeFile("libhipsan-system.so"));
  return {
    copyWithProcess: library.func("copy_with_process", "int64", ["int", "uint64", "void *", "uint64", "int"]),
    peerOfSameUser: library.func("peer_of_same_user", "int", ["int"]),
    sendDescriptor: library.func("send_descriptor", "int", ["int", "int", "uint64"]),
    wakeThread: library.func("wake_thread", "void", ["uint64"]),
    yieldProcessor: library.func("yield_processor", "void", []),
    openProcess: library.func("open_process", "int", ["int"]),
    statusOfReaped: library.func("status_of_reaped", "int", ["int"]),
  };
}

let bound: System | undefined;

export function system(): System {
  bound ??= bind();
  return bound;
}
