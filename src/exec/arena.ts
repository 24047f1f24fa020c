// The memory that kernels work on. The first 16 GiB are one WebAssembly memory:
//   0 to 2 GiB       private to each thread: wave state, LDS, private memory, tables
//   2 to 2.25 GiB    shared by all threads: control words, and tables that checks share
//   2.25 to 5 GiB    shared: one shadow byte for each dword of the heap
//   5 to 16 GiB      shared: the heap, for code, kernel arguments and channels
// WebAssembly has no larger memory, but code without bounds checks reaches any address. A *vast* arena goes on:
//   1 to 4 TiB       the shadow of the data
//   4 to 16 TiB      the data: what programs allocate, which otherwise lies in the heap
// All that is shared is one sparse file, at the same offsets, and programs map parts of it too.
import { closeSync, fchmodSync, fstatSync } from "node:fs";
import { UserError } from "../base/user-error.ts";
import { FIXED_BYTES } from "../jit/layout.ts";
import {
  addressOf,
  createMemoryFile,
  discardPages,
  largestMemoryFile,
  mapAgainAt,
  mapFile,
  mapFileAt,
  mapZerosAt,
  nextData,
  punchHole,
  setBytes,
  sizeMemoryFile,
  unmap,
  viewBytes,
} from "../os/libc.ts";
import { enableWasmFeatures } from "../wasm/features.ts";
import { createMemory, MEMORY_BYTES } from "../wasm/module.ts";
import { addressesLeft } from "./address-limit.ts";
import { BulkBytes } from "./bulk-bytes.ts";
import { alignUp, RangeAllocator } from "./range-allocator.ts";

const GIB = 2 ** 30;
export const PAGE_BYTES = 4096;
export const CACHE_LINE = 64;
export const SHARED_START = 2 * GIB;
/** The engine's control words take the first 16 MiB of the shared part; the rest, up to the shadow, is the checks'. */
export const CHECK_TABLES_START = SHARED_START + 2 ** 24;
/** The shadow byte of heap offset `n` is at `SHADOW_BIAS + n / 4`. */
export const SHADOW_BIAS = GIB;
const FUEL_LIMIT = CHECK_TABLES_START - 64;
const HEAP_START = 5 * GIB;
const VAST_BYTES = 2 ** 44;
/** The shadow of earlier data would lie in the heap. */
const LEAST_DATA_START = 4 * (MEMORY_BYTES - SHADOW_BIAS);
const LEAST_VAST_BYTES = LEAST_DATA_START + MEMORY_BYTES;
/** The addresses that a thread may yet reserve for its code, stack and heaps. V8 aborts if it cannot have them. */
const THREAD_BYTES = GIB;

const localAllocator = (): RangeAllocator => new RangeAllocator(FIXED_BYTES, SHARED_START, 64);

/** One thread's memory, with the shared file mapped into it. Addresses are those of offset 0 in this process. */
export interface Mapping {
  memory: WebAssembly.Memory;
  fd: number;
  address: number;
  /** Of the mapping that all threads use for the shared part if they can, and its size. */
  commonAddress: number;
  bytes: number;
  /** Why it is not as large as can be. */
  limitedBy?: "addresses" | "files" | "bounds checks";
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
   * What generated code adds to an offset in the shared part. Where they can, all threads go through one mapping,
   * so that each page is faulted in, and counted as resident, only once.
   */
  readonly sharedBias: number;
  private readonly buffer: ArrayBufferLike;
  private readonly heap = new RangeAllocator(HEAP_START, MEMORY_BYTES, PAGE_BYTES);
  private readonly data: RangeAllocator;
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
    const bias = mapping.commonAddress - this.address;
    this.sharedBias = bias !== 0 && reaches(this.memory, SHARED_START + bias) ? bias : 0;
    this.data = this.isVast
      ? new RangeAllocator(Math.max(LEAST_DATA_START, SHADOW_BIAS + mapping.bytes / 4), mapping.bytes, PAGE_BYTES)
      : this.heap;
  }

  get bulk(): BulkBytes {
    this.bulkBytes ??= new BulkBytes(this.memory);
    return this.bulkBytes;
  }

  get isVast(): boolean {
    return this.mappings[0].bytes > MEMORY_BYTES;
  }

  get limitedBy(): Mapping["limitedBy"] {
    return this.mappings[0].limitedBy;
  }

  /** How much data there can be in all, and the most that `allocateData` can give now. */
  get dataBytes(): number {
    return this.data.capacity;
  }

  get largestData(): number {
    return this.data.largest;
  }

  get allocatedBytes(): number {
    return this.data.used;
  }

  /** The most wave instructions in a turn, for all threads. */
  get fuelLimit(): number {
    return this.i32[FUEL_LIMIT / 4] || Infinity;
  }

  set fuelLimit(fuel: number) {
    this.i32[FUEL_LIMIT / 4] = fuel < 2 ** 31 ? fuel : 0;
  }

  /** The RAM behind the shared part. */
  get residentBytes(): number {
    return 512 * fstatSync(this.fd).blocks;
  }

  /**
   * Nothing if the process has too few addresses left. A worker cannot do this itself: Node aborts if it ends one that
   * is loading a native module.
   */
  mapForWorker(): Mapping | undefined {
    if (addressesLeft() < MEMORY_BYTES + THREAD_BYTES * (this.mappings.length + 1)) return undefined;
    const memory = reserveMemory();
    if (!memory) return undefined;
    this.mappings.push({ ...this.mappings[0], memory, address: mapSharedPart(memory, this.fd) });
    return this.mappings.at(-1);
  }

  /** Whole pages of zeros that count as never written, or nothing when the heap is full. */
  allocate(bytes: number): number | undefined {
    return this.heap.allocate(bytes);
  }

  /** The same, but perhaps beyond the WebAssembly memory, where `view` and the arrays do not reach. */
  allocateData(bytes: number): number | undefined {
    return this.data.allocate(bytes);
  }

  free(offset: number, bytes: number): void {
    const size = this.heap.rounded(bytes);
    this.clear(offset, size);
    (offset < MEMORY_BYTES ? this.heap : this.data).free(offset, size);
  }

  /** Makes whole pages as they were when allocated. */
  clear(offset: number, bytes: number): void {
    this.zero(offset, bytes);
    this.zero(SHADOW_BIAS + offset / 4, bytes / 4);
  }

  /** Where an offset in the shared part lies in this process. */
  pointerTo(offset: number): number {
    return this.address + this.sharedBias + offset;
  }

  fill(offset: number, bytes: number, value: number): void {
    setBytes(this.pointerTo(offset), bytes, value);
  }

  /** In a vast arena: shows pages that this process has mapped elsewhere in the place of data. */
  overlay(offset: number, bytes: number, pointer: number): void {
    mapAgainAt(this.pointerTo(offset), bytes, pointer);
  }

  removeOverlays(offset: number, bytes: number): void {
    mapFileAt(this.pointerTo(offset), bytes, this.fd, offset);
  }

  /** The first offset from this one on whose page has been touched. */
  nextTouched(offset: number): number {
    return nextData(this.fd, offset);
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

  /** A view of at most 4 GiB. For long ranges of data, use `pointerTo`. */
  bytes(offset: number, length: number): Uint8Array {
    return offset < MEMORY_BYTES
      ? new Uint8Array(this.buffer, offset, length)
      : viewBytes(this.pointerTo(offset), length);
  }

  /** Gives all memory back. Only the thread that made the file calls this, once the workers have ended. */
  close(): void {
    for (const { address } of this.mappings) mapZerosAt(address, MEMORY_BYTES);
    if (this.isVast) unmap(this.pointerTo(0), this.mappings[0].bytes);
    closeSync(this.fd);
  }
}

/** Only code that V8 does not check for bounds reaches past its own memory: see `tuneWasmCompiler`. */
function reaches(memory: WebAssembly.Memory, offset: number): boolean {
  try {
    new BulkBytes(memory).load(offset);
    return true;
  } catch (error) {
    if (error instanceof WebAssembly.RuntimeError) return false;
    throw error;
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

function mapSharedPart(memory: WebAssembly.Memory, fd: number): number {
  const address = addressOf(memory.buffer);
  mapFileAt(address + SHARED_START, MEMORY_BYTES - SHARED_START, fd, SHARED_START);
  return address;
}

function mapMainArena(): Mapping {
  const memory = reserveMemory();
  if (!memory)
    throw new UserError("cannot reserve 16 GiB of addresses, which take no memory until used; lift `ulimit -v`");
  const fd = createMemoryFile("hipsan");
  fchmodSync(fd, 0o600);
  sizeMemoryFile(fd, MEMORY_BYTES);
  const address = mapSharedPart(memory, fd);
  const small = { memory, fd, address, commonAddress: address, bytes: MEMORY_BYTES };
  // Workers need addresses too.
  const addresses = Math.min(addressesLeft() - 2 * MEMORY_BYTES, (3 / 4) * addressesLeft());
  const bytes = GIB * Math.floor(Math.min(VAST_BYTES, addresses, largestMemoryFile()) / GIB);
  const limitedBy = largestMemoryFile() < addresses ? "files" : "addresses";
  const commonAddress = bytes >= LEAST_VAST_BYTES ? mapFile(fd, bytes) : undefined;
  if (commonAddress === undefined) return { ...small, limitedBy };
  if (!reaches(memory, SHARED_START + commonAddress - address)) {
    unmap(commonAddress, bytes);
    return { ...small, limitedBy: "bounds checks" };
  }
  sizeMemoryFile(fd, bytes);
  return { ...small, commonAddress, bytes, limitedBy: bytes < VAST_BYTES ? limitedBy : undefined };
}
