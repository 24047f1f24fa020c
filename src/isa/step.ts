// What an instruction means, as a short list of steps that know nothing of encodings or of WebAssembly.
import type { Target } from "./instruction.ts";
import type { Product } from "./matrix/product.ts";
import type { Value } from "./value.ts";

/** What is known about a wave when its code is compiled. */
export interface LiftContext {
  target: Target;
  waveSize: 32 | 64;
  /** The MODE register under `STATIC_MODE_MASK`. */
  mode: number;
  /** Where the instruction lies in its code object. Steps are shared unless their lifter reads this before it returns. */
  offset: number;
  /** Its address is `codeBase` plus `offset`, and plus this in code that was copied from another code object. */
  shift?: number;
}

/** The instruction's address, less `codeBase`. */
export const addressIn = ({ offset, shift = 0 }: LiftContext): number => offset + shift;

/**
 * A wave's registers, as one step sees them. Every read gives the state from before the step, so reads and writes
 * may come in any order. Registers are i32 values; scalar registers take only uniform ones.
 */
export interface Wave {
  sgpr(index: number): Value;
  setSgpr(index: number, value: Value): void;
  vgpr(index: number): Value;
  /** Writes the lanes that are on in EXEC. */
  setVgpr(index: number, value: Value): void;
  /** Each lane's bit of the lane mask at `index` (a pair in wave64), as a bool. */
  laneBit(index: number): Value;
  /** Gathers a bool from each lane into the lane mask at `index`; lanes that are off in EXEC give 0. */
  setLaneMask(index: number, bit: Value): void;
  /** 0 to the wave size less one. */
  laneId(): Value;
  /** Reads lane `lane % waveSize`, whether or not it is on in EXEC. Uniform if `lane` is. */
  vgprOfLane(index: number, lane: Value): Value;
  /** Writes one lane, whatever EXEC says. Both values are uniform. */
  setVgprOfLane(index: number, lane: Value, value: Value): void;
  /** Register `index + offset`, for a uniform offset. */
  indexedVgpr(index: number, offset: Value): Value;
  setIndexedVgpr(index: number, offset: Value, value: Value): void;
  indexedSgpr(index: number, offset: Value): Value;
  setIndexedSgpr(index: number, offset: Value, value: Value): void;
  /** The i64 device address of offset 0 of the code object. */
  codeBase(): Value;
  /** The i64 virtual time, in ticks of 10 ns. It advances on every read. */
  clock(): Value;
  /** The i32 numbers of the compute unit that holds the wave, and of the wave within its workgroup. */
  computeUnit(): Value;
  waveInGroup(): Value;
  /** True only if the two are known to be the same expression, which lets a step recognise what led up to it. */
  isSame?(a: Value, b: Value): boolean;
}

/** Arithmetic. `run` may be called more than once, and must have no effect beyond `wave`. */
export interface ComputeStep {
  kind: "compute";
  run(wave: Wave): void;
}

export interface RegisterRange {
  first: number;
  count: number;
}

export function registerRun(first: number | undefined, count: number): number[] {
  const registers: number[] = [];
  for (let index = 0; first !== undefined && index < count; index++) registers.push(first + index);
  return registers;
}

/** A matrix product, which works on all lanes, whatever EXEC says. */
export interface WholeWaveStep {
  kind: "whole-wave";
  reads: RegisterRange[];
  writes: RegisterRange[];
  product: Product;
}

export type AtomicOperation =
  | "swap"
  | "cmpswap"
  | "add"
  | "sub"
  | "rsub"
  | "smin"
  | "smax"
  | "umin"
  | "umax"
  | "and"
  | "or"
  | "xor"
  | "mskor"
  | "inc"
  | "dec"
  | "csub"
  | "condsub"
  | "fadd"
  | "fmin"
  | "fmax"
  | "fcmpswap"
  | "pk_add_f16"
  | "pk_add_bf16";

/** The threads that an access or a fence reaches, from the narrowest to the widest. */
export const Scope = { wave: 0, group: 1, device: 2, system: 3 } as const;
export type Scope = (typeof Scope)[keyof typeof Scope];

/** A load, store or atomic. Its address is `scalarBase + scalarOffset + vectorAddress + offset`. */
export interface MemoryStep {
  kind: "memory";
  /**
   * "scalar" makes one access for the wave, and its `data` and `result` are scalar registers. "lds" and "private"
   * addresses wrap at 32 bits, and a private one counts from the lane's own segment. "buffer" takes its base, stride,
   * bounds and swizzle from `descriptor`.
   */
  space: "scalar" | "global" | "flat" | "lds" | "private" | "buffer";
  operation: "load" | "store" | AtomicOperation;
  /** For each lane: 1, 2, 4, 8, 12 or 16, and for scalar accesses up to 64. */
  bytes: number;
  /** For a typed buffer access: the scalar register with the real size, from 0 (no access) up to `bytes`. */
  bytesIn?: number;
  /** For a buffer: a lane that is partly out of range is wholly so. Otherwise each dword is judged alone. */
  indivisible?: boolean;
  /** A pair of scalar registers. */
  scalarBase?: number;
  /** One scalar register, unsigned. */
  scalarOffset?: number;
  /** A pair of vector registers if `wide`, else one, unsigned. */
  vectorAddress?: { index: number; wide: boolean };
  offset: number;
  /** The first of four scalar registers, and the vector register with each lane's record index. */
  descriptor?: { index: number; recordIndex?: number };
  /** What is stored, or the atomic's operand; for a compare-and-swap, the new value; for "mskor", the bits to set. */
  data?: number;
  /** What a compare-and-swap expects; for "mskor", the bits to clear. */
  compare?: number;
  /** Where a load's value or an atomic's old value goes. */
  result?: number;
  signExtend?: boolean;
  /** The access uses this half of its register and leaves the other alone. */
  half?: "low" | "high";
  /** It bypasses the caches, as atomic and volatile loads and stores do. */
  coherent?: boolean;
  /** With whom it needs no fence, by its cache bits. Absent in LDS, which has no cache. */
  scope?: Scope;
  /** It is non-temporal, and so leaves no copy in the nearest cache. */
  streaming?: boolean;
  /** For a store to LDS: it is the end of a load from global memory, and done only when that is. */
  endsLoad?: boolean;
}

/** A cache write-back, which releases, or an invalidation, which acquires. */
export interface FenceStep {
  kind: "fence";
  releases: boolean;
  acquires: boolean;
  scope: Scope;
}

/** The operations on one counter finish in order, except the scalar ones. `counters.ts` says which count where. */
export type Counter = "load" | "store" | "lds" | "scalar";

/** Waits until at most so many operations are left on each counter. Here they have all finished at once. */
export interface WaitStep {
  kind: "wait";
  left: Partial<Record<Counter, number>>;
}

/**
 * Only announces that the next step takes each lane's value from lane `(addresses + offset) / 4`, within its aligned
 * stretch of `reach` lanes, or from `OFF_LANE` if that lane is off.
 */
export interface ShuffleStep {
  kind: "shuffle";
  /** A vector register. */
  addresses: number;
  offset: number;
  reach: number;
}

export const isAtomic = ({ operation }: Pick<MemoryStep, "operation">): boolean =>
  operation !== "load" && operation !== "store";

/** Positions are offsets in the code object. A step that may leave the instruction stands last. */
export type ControlStep =
  | { kind: "branch"; target: number; condition?: (wave: Wave) => Value }
  /** Goes to the device address in the scalar pair `address`. For a call, an earlier step has filled the pair `link`. */
  | { kind: "jump"; address: number; link?: number }
  /** The static bits of MODE become `value`, or if that is absent, whatever an earlier step left in the register. */
  | { kind: "mode"; value?: number }
  | { kind: "end" }
  | { kind: "barrier" }
  | { kind: "sleep" }
  /** Asks the host for attention, as printf does. */
  | { kind: "interrupt" }
  | { kind: "trap"; code: number }
  | { kind: "unsupported"; what: string };

/** An instruction has at most four; one that does nothing here, such as s_nop, has none. */
export type Step = ComputeStep | WholeWaveStep | MemoryStep | FenceStep | WaitStep | ShuffleStep | ControlStep;
