// The few system calls that Node lacks.
import { ftruncateSync } from "node:fs";
import { UserError } from "../base/user-error.ts";
import { ffi } from "./ffi.ts";

const MFD_CLOEXEC = 1;
const READ_WRITE = 3;
const MAP_SHARED_FIXED = 0x11;
const MAP_PRIVATE_FIXED_ANONYMOUS_NORESERVE = 0x4032;
const PUNCH_HOLE_KEEP_SIZE = 3;
const MADV_DONTNEED = 4;
const RLIMIT_FSIZE = 1;

function bind() {
  const koffi = ffi();
  const libc = koffi.load("libc.so.6");
  return {
    koffi,
    memfdCreate: libc.func("memfd_create", "int", ["str", "uint"]),
    mmap: libc.func("mmap", "int64", ["uint64", "uint64", "int", "int", "int", "int64"]),
    fallocate: libc.func("fallocate", "int", ["int", "int", "int64", "int64"]),
    snprintf: libc.func("int snprintf(void *out, size_t size, const char *format, ...)"),
    getrlimit: libc.func("getrlimit", "int", ["int", "void *"]),
    setrlimit: libc.func("setrlimit", "int", ["int", "void *"]),
    madvise: libc.func("madvise", "int", ["uint64", "uint64", "int"]),
  };
}

let bound: ReturnType<typeof bind> | undefined;
function libc(): ReturnType<typeof bind> {
  bound ??= bind();
  return bound;
}

function checked(call: string, result: number | bigint): number {
  if (Number(result) === -1) throw new Error(`${call} failed with errno ${libc().koffi.errno()}`);
  return Number(result);
}

export const createMemoryFile = (name: string): number =>
  checked("memfd_create", libc().memfdCreate(name, MFD_CLOEXEC));

/** `ulimit -f` holds for memory files too. A soft limit is lifted for the moment, and the program still inherits it. */
export function sizeMemoryFile(fd: number, bytes: number): void {
  const limits = new BigUint64Array(2);
  checked("getrlimit", libc().getrlimit(RLIMIT_FSIZE, limits));
  const [, hard] = limits;
  if (hard < BigInt(bytes)) {
    throw new UserError(
      `\`ulimit -f\` limits files to ${hard} bytes, but the GPUs' memory is a sparse file of ` +
        `${Math.ceil(bytes / 2 ** 30)} GiB, which takes no disk. Lift the limit, or make it soft: \`ulimit -S -f\``,
    );
  }
  checked("setrlimit", libc().setrlimit(RLIMIT_FSIZE, BigUint64Array.of(hard, hard)));
  ftruncateSync(fd, bytes);
  checked("setrlimit", libc().setrlimit(RLIMIT_FSIZE, limits));
}

export const addressOf = (buffer: ArrayBufferLike): number =>
  Number(libc().koffi.address(new Uint8Array(buffer, 0, 1)));

export function mapFileAt(address: number, bytes: number, fd: number, offset: number): void {
  checked("mmap", libc().mmap(address, bytes, READ_WRITE, MAP_SHARED_FIXED, fd, offset));
}

export function mapZerosAt(address: number, bytes: number): void {
  checked("mmap", libc().mmap(address, bytes, READ_WRITE, MAP_PRIVATE_FIXED_ANONYMOUS_NORESERVE, -1, 0));
}

/** Zeroes part of a file, and gives back its whole pages. */
export function punchHole(fd: number, offset: number, bytes: number): void {
  checked("fallocate", libc().fallocate(fd, PUNCH_HOLE_KEEP_SIZE, offset, bytes));
}

/** Zeroes whole private pages, and gives them back. */
export function discardPages(address: number, bytes: number): void {
  checked("madvise", libc().madvise(address, bytes, MADV_DONTNEED));
}

/** Formats one value of a C type, and returns the length. */
export const snprintf = (out: Uint8Array, specification: string, type: string, value: unknown): number =>
  libc().snprintf(out, out.length, specification, type, value);
