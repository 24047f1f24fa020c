// The one WebAssembly memory that kernels work on:
//   0 to 2 GiB       private to each thread: wave state, LDS, private memory, tables
//   2 to 2.25 GiB    shared by all threads: control words, and tables that checks share
//   2.25 to 5 GiB    shared: one shadow byte for each dword of the heap
//   5 to 16 GiB      shared: the heap, which programs map too
// The shared part is one file, at the same offsets.
import { closeSync, fchmodSync } from "node:fs";
import { UserError } from "../base/user-error.ts";
import { FIXED_BYTES } from "../jit/layout.ts";
import {
  addressOf,
  createMemoryFile,
  discardPages,
  mapFileAt,
  mapZerosAt,
  punchHole,
  sizeMemoryFile,
} from "../os/libc.ts";
import { enableWasmFeatures } from "../wasm/features.ts";
import { createMemory, MEMORY_BYTES } from "../wasm/module.ts";
import { addressesLeft } from "./address-limit.ts";
import { BulkBytes } from "./bulk-bytes.ts";
import { alignUp, RangeAllocator } from "./range-allocator.ts";

const GIB = 2 ** 30;
export const PAGE_BYTES = 4096;
export const SHARED_START = 2 * GIB;
/** The engine's control words take the first 16 MiB of the shared part; the rest, up to the shadow, is the checks'. */
export const CHECK_TABLES_START = SHARED_START + 2 ** 24;
/** The shadow byte of heap offset `n` is at `SHADOW_BIAS + n / 4`. */
export const SHADOW_BIAS = GIB;
const HEAP_START = 5 * GIB;
export const HEAP_BYTES = MEMORY_BYTES - HEAP_START;
/** The addresses that a thread may yet reserve for its code, stack and heaps. V8 aborts if it cannot have them. */
const THREAD_BYTES = GIB;

const localAllocator = (): RangeAllocator => new RangeAllocator(FIXED_BYTES, SHARED_START, 64);

/** One thread's memory, with the shared file mapped into it. Addresses are those of offset 0 in this process. */
export interface Mapping {
  memory: WebAssembly.Memory;
  fd: number;
  address: number;
  mainAddress: number;
}

export class Arena {
  readonly memory: WebAssembly.Memory;
  readonly fd: number;
  /** Views of the first 4 GiB, of the first 16 GiB, and (for any access at all) of everything. */
  readonly u8: Uint8Array;
  readonly i32: Int32Array;
  readonly view: DataView;
  /** Where offset 0 lies in this process. */
  readonly address: number;
  /**
   * What generated code adds to an offset in the shared part. Where it can, a worker goes through the main thread's
   * mapping, so that each page is faulted in, and counted as resident, only once.
   */
  readonly sharedBias: number;
  private readonly buffer: ArrayBufferLike;
  private readonly heap = new RangeAllocator(HEAP_START, MEMORY_BYTES, PAGE_BYTES);
  private readonly mappings: Mapping[];
  private local = localAllocator();
  private bulkBytes: BulkBytes | undefined;

  /** A worker passes what `mapForWorker` gave, and leaves the heap's allocation to the main thread. */
  constructor(mapping = mapMainArena()) {
    this.mappings = [mapping];
    this.memory = mapping.memory;
    this.buffer = this.memory.buffer;
    this.fd = mapping.fd;
    this.address = mapping.address;
    this.u8 = new Uint8Array(this.buffer, 0, 4 * GIB);
    this.i32 = new Int32Array(this.buffer);
    this.view = new DataView(this.buffer);
    const bias = mapping.mainAddress - this.address;
    this.sharedBias = bias !== 0 && this.reaches(SHARED_START + bias) ? bias : 0;
  }

  get bulk(): BulkBytes {
    this.bulkBytes ??= new BulkBytes(this.memory);
    return this.bulkBytes;
  }

  get usedBytes(): number {
    return this.heap.used;
  }

  /**
   * Nothing if the process has too few addresses left. A worker cannot do this itself: Node aborts if it ends one that
   * is loading a native module.
   */
  mapForWorker(): Mapping | undefined {
    if (addressesLeft() < MEMORY_BYTES + THREAD_BYTES * (this.mappings.length + 1)) return undefined;
    const memory = reserveMemory();
    if (!memory) return undefined;
    this.mappings.push({ ...mapFile(memory, this.fd), mainAddress: this.address });
    return this.mappings.at(-1);
  }

  /** Whole pages of zeros that count as never written, or nothing when the heap is full. */
  allocate(bytes: number): number | undefined {
    return bytes > HEAP_BYTES ? undefined : this.heap.allocate(bytes);
  }

  free(offset: number, bytes: number): void {
    const size = this.heap.rounded(bytes);
    this.zero(offset, size);
    this.zero(SHADOW_BIAS + offset / 4, size / 4);
    this.heap.free(offset, size);
  }

  /** Zeroes shared memory, and gives back its whole pages. */
  zero(offset: number, bytes: number): void {
    punchHole(this.fd, offset, bytes);
  }

  /** This thread's own memory, aligned to 64 bytes and holding anything. */
  allocateLocal(bytes: number): number | undefined {
    return bytes > SHARED_START ? undefined : this.local.allocate(bytes);
  }

  requireLocal(bytes: number): number {
    const offset = this.allocateLocal(bytes);
    if (offset === undefined) throw new Error("the 2 GiB that a thread has for waves and tables are used up");
    return offset;
  }

  freeLocal(offset: number, bytes: number): void {
    this.local.free(offset, bytes);
    if (bytes < 2 ** 23) return;
    const first = alignUp(offset, PAGE_BYTES);
    discardPages(this.address + first, Math.floor((offset + bytes - first) / PAGE_BYTES) * PAGE_BYTES);
  }

  /** Frees all that this thread has allocated for itself, and leaves zeros there. */
  resetLocal(): void {
    this.local = localAllocator();
    discardPages(this.address + FIXED_BYTES, SHARED_START - FIXED_BYTES);
  }

  /** A view of at most 4 GiB. */
  bytes(offset: number, length: number): Uint8Array {
    return new Uint8Array(this.buffer, offset, length);
  }

  /** Gives all memory back. Only the thread that made the file calls this, once the workers have ended. */
  close(): void {
    for (const { address } of this.mappings) mapZerosAt(address, MEMORY_BYTES);
    closeSync(this.fd);
  }

  /** Only code that V8 does not check for bounds reaches past its own memory: see `tuneWasmCompiler`. */
  private reaches(offset: number): boolean {
    try {
      this.bulk.countEqual(offset, 1, 0);
      return true;
    } catch (error) {
      if (error instanceof WebAssembly.RuntimeError) return false;
      throw error;
    }
  }
}

function reserveMemory(): WebAssembly.Memory | undefined {
  enableWasmFeatures();
  try {
    return createMemory();
  } catch (error) {
    if (error instanceof RangeError) return undefined;
    throw error;
  }
}

function mapFile(memory: WebAssembly.Memory, fd: number): Mapping {
  const address = addressOf(memory.buffer);
  mapFileAt(address + SHARED_START, MEMORY_BYTES - SHARED_START, fd, SHARED_START);
  return { memory, fd, address, mainAddress: address };
}

function mapMainArena(): Mapping {
  const memory = reserveMemory();
  if (memory) return mapFile(memory, createSharedFile());
  throw new UserError("cannot reserve 16 GiB of addresses, which take no memory until used; lift `ulimit -v`");
}

function createSharedFile(): number {
  const fd = createMemoryFile("hipsan");
  fchmodSync(fd, 0o600);
  sizeMemoryFile(fd, MEMORY_BYTES);
  return fd;
}
