// What the machine gives the engine, and what the engine tells it back. Both cross threads, so all of it is plain data.
// Device addresses are numbers, except where a kernel made them up and they may need all 64 bits.
import type { Guest } from "../jit/region.ts";
import type { Update } from "./remote-updates.ts";

export type Dim3 = [x: number, y: number, z: number];

/** A code object whose segments lie in the arena at their ELF virtual addresses. */
export interface CodeImage {
  /** Equal for equal code, wherever it is loaded, and never reused: compiled code is cached under it. */
  codeId: number;
  /** LLVM's processor name, without features. */
  target: string;
  /** Where virtual address 0 lies, in the arena and for the device. */
  arenaOffset: number;
  address: number;
  size: number;
  guests?: readonly Guest[];
}

export interface Launch {
  /** Positive and never reused. */
  id: number;
  /** The address space, which is the process, and the device that runs the kernel. */
  space: number;
  device: number;
  image: CodeImage;
  /** The virtual address of the kernel descriptor in the image. */
  descriptor: number;
  /** In work-items, so the last group of a row may be partial. */
  grid: Dim3;
  group: Dim3;
  /** Static and dynamic LDS together. */
  ldsBytes: number;
  /** For each lane, with the dynamic stack if the kernel has one. */
  privateBytes: number;
  kernargAddress: number;
  /** Where the kernel arguments lie in the arena, for kernels that have them preloaded into registers. */
  kernargOffset: number;
  dispatchPacketAddress: number;
  queueAddress: number;
  /** The zeroed counters of the 64 global wave sync barriers, which only a cooperative launch has; otherwise 0. */
  waveSyncAddress: number;
  computeUnits: number;
  /** How many workgroups the device holds at once. Later ones wait for earlier ones to end. */
  residentGroups: number;
  /** Set under a seeded schedule, where it decides which waves are held back. */
  schedule?: number;
}

/** A run of device addresses that one device may use, and where its bytes lie. */
export interface Region {
  /** Exact to the byte; `high` is one past the end. */
  low: number;
  high: number;
  writable: boolean;
  /** The physical memory behind it, the same for all aliases and processes; never reused. */
  block: number;
  /** The block's bytes in the arena, and where `low` lies among them. */
  blockOffset: number;
  blockSize: number;
  offset: number;
  /** False where bytes count as written from the start: host, managed and runtime memory, code and variables. */
  hasShadow: boolean;
  /** The host can read it without a copy: pinned, managed or registered memory. */
  hostVisible: boolean;
  /** It is meant for more than this GPU: another's or the host's, mapped twice, or fine-grained. */
  isShared?: boolean;
  /** The runtime's own memory, such as a hostcall buffer. The program's own synchronisation does not concern it. */
  internal?: boolean;
  /** A buffer that the program's own allocator has cut from an allocation. */
  isPart?: boolean;
  /** Set where the bytes are not in the arena but in this process, `remoteShift` further on. The offsets then only name them. */
  remotePid?: number;
  remoteShift?: number;
  /** Registered memory at the program's own address for it, which not every machine lets its GPUs use. */
  isHostAddress?: boolean;
}

/** A thread at an instruction. */
export interface DevicePlace {
  launch: number;
  /** Virtual addresses in the image: the instruction, then each call instruction that led to it. */
  stack: number[];
  group: Dim3;
  thread: Dim3;
}

export type AccessKind = "read" | "write" | "atomic";
export type Space = "global" | "lds" | "private";

export interface BadAccess {
  type: "bad-access";
  place: DevicePlace;
  space: Space;
  access: AccessKind | "execute";
  /** The first offending thread's. For LDS and private memory, an offset in the segment. */
  address: bigint;
  bytes: number;
  threads: number;
  /** Addresses that hint at where a wild pointer came from: its scalar base, and the last good one at this place. */
  hints: bigint[];
}

/** A wave has stopped, and its launch with it. */
export interface WaveStop {
  type: "trap" | "unsupported";
  place: DevicePlace;
  what: string;
}

/** A kernel wants its hostcall buffer looked at. */
export interface Interrupt {
  type: "interrupt";
  launch: number;
}

/** A check adds its own with `declare module`. Each has a `place` or a `launch`. */
export interface EngineEvents {
  badAccess: BadAccess;
  stop: WaveStop;
  interrupt: Interrupt;
}

export type EngineEvent = EngineEvents[keyof EngineEvents];

/** `refreshShadow` looks at the whole aligned window of this many bytes around its address. */
export const HOST_WRITE_WINDOW = 2 ** 21;

/** The engine's view of the machine. Always called on the main thread. */
export interface EngineHost {
  /** The region around an address, or nothing if this launch's device may not read it. */
  resolve(launch: Launch, address: number): Region | undefined;
  /** Brings the shadow at this address up to date with what the program itself may have stored there. */
  refreshShadow(launch: Launch, address: number): void;
  /** Has the program carry out atomics on remote memory. Returns what the last one found, unless the program has ended. */
  updateRemote(launch: Launch, updates: readonly Update[]): bigint | undefined;
  onEvent(event: EngineEvent): void;
}

/**
 * - "running": there is more to do here.
 * - "spinning": every wave that ran here spent its turn polling or sleeping.
 * - "waiting": only other threads have work left; the engine's `wait` returns when that may have changed.
 * - "stopped": a wave trapped or met something unsupported, or the launch was cancelled, and nothing runs any more.
 */
export type Progress = "running" | "spinning" | "waiting" | "done" | "stopped";

export interface Execution {
  /** Runs on the calling thread for about `fuel` wave instructions. All of a launch's events precede its end. */
  advance(fuel: number): Progress;
  /** Abandons the launch; keep advancing until it is "stopped" before releasing its memory. */
  cancel(): void;
  /** For a launch: what its plain loads read from now on need not be recorded. */
  stopRecordingReads?(): void;
  /** For a launch: roughly what part of its groups have started. */
  shareStarted?(): number;
  /** For a launch: whether in its last turn it polled or was held back, and so may be waiting for other work. */
  mayBeWaiting?(): boolean;
}

/** The `fuel` for a turn of the usual length, and for a long one. */
export const FUEL = 20_000;
export const LONG_FUEL = 8 * FUEL;
