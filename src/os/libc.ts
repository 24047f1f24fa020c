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
const MADV_DONTDUMP = 16;
const MAP_SHARED = 1;
const MREMAP_MAYMOVE_FIXED = 3;
const SYS_FUTEX = 202;
const FUTEX_WAIT = 0;
const SEEK_DATA = 3;
const RLIMIT_FSIZE = 1;

/** An array, or memory of this process that no array can reach. */
export type Bytes = Uint8Array | { readonly pointer: number; readonly length: number };

export const pointerTo = (bytes: Bytes): Uint8Array | number => ("pointer" in bytes ? bytes.pointer : bytes);

function bind() {
  const koffi = ffi();
  const libc = koffi.load("libc.so.6");
  return {
    koffi,
    memfdCreate: libc.func("memfd_create", "int", ["str", "uint"]),
    mmap: libc.func("mmap", "int64", ["uint64", "uint64", "int", "int", "int", "int64"]),
    munmap: libc.func("munmap", "int", ["uint64", "uint64"]),
    mremap: libc.func("mremap", "int64", ["uint64", "uint64", "uint64", "int", "uint64"]),
    futex: libc.func("syscall", "int64", ["int64", "uint64", "int64", "int64", "void *"]),
    memmove: libc.func("memmove", "void", ["void *", "void *", "uint64"]),
    memset: libc.func("memset", "void", ["uint64", "int", "uint64"]),
    lseek: libc.func("lseek", "int64", ["int", "int64", "int"]),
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

function fileLimits(): BigUint64Array {
  const limits = new BigUint64Array(2);
  checked("getrlimit", libc().getrlimit(RLIMIT_FSIZE, limits));
  return limits;
}

export const largestMemoryFile = (): number => Number(fileLimits()[1]);

/** `ulimit -f` holds for memory files too. A soft limit is lifted for the moment, and the program still inherits it. */
export function sizeMemoryFile(fd: number, bytes: number): void {
  const limits = fileLimits();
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

/** A core dump would give every page RAM, so it leaves these out. */
export function mapFileAt(address: number, bytes: number, fd: number, offset: number): void {
  checked("mmap", libc().mmap(address, bytes, READ_WRITE, MAP_SHARED_FIXED, fd, offset));
  checked("madvise", libc().madvise(address, bytes, MADV_DONTDUMP));
}

/** The same anywhere. Nothing if no range of addresses is that large. */
export function mapFile(fd: number, bytes: number, offset = 0): number | undefined {
  const address = Number(libc().mmap(0, bytes, READ_WRITE, MAP_SHARED, fd, offset));
  if (address === -1) return undefined;
  checked("madvise", libc().madvise(address, bytes, MADV_DONTDUMP));
  return address;
}

/** Maps pages that are mapped shared at `source` a second time. */
export function mapAgainAt(address: number, bytes: number, source: number): void {
  checked("mremap", libc().mremap(source, 0, bytes, MREMAP_MAYMOVE_FIXED, address));
}

/** Sleeps while a word that is shared with another process has this value, for less than a second. */
export function waitOnWord(pointer: number, value: number, milliseconds: number): void {
  libc().futex(SYS_FUTEX, pointer, FUTEX_WAIT, value, BigInt64Array.of(0n, BigInt(1e6 * milliseconds)));
}

export function unmap(address: number, bytes: number): void {
  checked("munmap", libc().munmap(address, bytes));
}

/** Takes as many bytes as the target holds. The two may overlap. */
export const moveBytes = (target: Bytes, source: Bytes): void =>
  libc().memmove(pointerTo(target), pointerTo(source), target.length);

export const setBytes = (pointer: number, bytes: number, value: number): void => libc().memset(pointer, value, bytes);

/** V8 counts the bytes as its own and collects garbage sooner, so this is for short ranges. */
export const viewBytes = (pointer: number, bytes: number): Uint8Array =>
  new Uint8Array(libc().koffi.view(pointer, bytes));

/** The first position from `offset` on that lies in no hole. */
export function nextData(fd: number, offset: number): number {
  const found = Number(libc().lseek(fd, offset, SEEK_DATA));
  return found < 0 ? Infinity : found;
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
