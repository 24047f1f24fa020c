// Where generated code finds things in the executing thread's own memory.
import { SGPR_COUNT, TEMP_VGPR } from "../isa/registers.ts";

/** Fixed addresses. The `i64` sizes and the code base are those of the launch that is running. */
export const FIXED = {
  /** i32: wave instructions left in this turn. */
  fuel: 64,
  /** i32: polling loads, atomics and sleeps in this turn. */
  polls: 68,
  /** i64 */
  codeBase: 72,
  clock: 80,
  ldsBytes: 88,
  privateBytes: 96,
  /** i32: which compiled program the running launch uses. */
  program: 104,
  /** i64: the size of its code object. */
  codeBytes: 112,
  /** i64: where a wave with the status `badJump` wanted to go. */
  jumpTarget: 120,
  /** 32 bytes for turn.ts. */
  turn: 160,
  /** A v128 that nothing reads. */
  discarded: 128,
  /** Entry `m` of sixteen is a v128 whose lane `l` is all ones if bit `l` of `m` is set. */
  laneMasks: 256,
  /** The i32 values 0 to 63. */
  laneIds: 512,
  /** 1 KiB that tells the runner how to start the running launch's waves. */
  launch: 2048,
  /** From here to `staged` belongs to the access unit. */
  access: 4096,
  /** Vectors with a value for each row, which the running loop hands out to the lanes. */
  staged: 8192,
  /** Copies of registers that a loop reads across lanes while it overwrites them, or a matrix product's inputs. */
  snapshots: 65536,
} as const;
export const FIXED_BYTES = 131072;

/** An entry is a unit's number, shifted left by this, plus the number of one of its blocks. */
export const BLOCK_BITS = 8;

/** A position (see `WAVE.position`) under some static MODE bits, as one number. */
export type Place = number;

/** A wave's state. Pointers are i64 values and the rest i32. */
export const WAVE = {
  status: 0,
  /** Where it resumes, as the code cache numbers entries; 0 if that must be looked up from the position. */
  entry: 4,
  /** An offset in the code object, plus the number of the step within that instruction. */
  position: 8,
  /** 1 once any register holds unwritten bits: from then on the wave runs code that tracks them. */
  tracking: 12,
  indexInGroup: 16,
  callDepth: 20,
  group: 24,
  lds: 32,
  private: 40,
  /**
   * While tracking, two copies of the register layout: one with a bit set for each unwritten bit, and one with the
   * origin of each word that has any.
   */
  shadowBits: 48,
  shadowOrigins: 56,
  /** 64 bytes for instruments. */
  access: 64,
  /** The return positions of the outermost `CALL_STACK_DEPTH` calls. */
  callStack: 128,
  sgprs: 256,
} as const;
export const CALL_STACK_DEPTH = 32;
/** A call instruction lies this far before the position that it returns to. */
export const CALL_BYTES = 4;

/** Each vector register holds 64 lanes in either wave size. */
export const VGPR_BYTES = 256;
/** A row has this many lanes, which is the narrowest that workgroups commonly are. */
export const ROW = 16;
/** A bit for each of them. */
export const WHOLE_ROW = 2 ** ROW - 1;
/** The vector registers below this can be kept as rows. */
export const KEPT_REGISTERS = 128;
export const ROWS_BYTES = 16;

export const sgprOffset = (index: number): number => WAVE.sgprs + 4 * index;
/** Where a register that is kept as rows has each row's first value. A wave of 32 has its two rows twice. */
export const rowsOffset = (index: number): number => sgprOffset(SGPR_COUNT) + ROWS_BYTES * (index - TEMP_VGPR);
const FIRST_VGPR = Math.ceil(rowsOffset(KEPT_REGISTERS) / VGPR_BYTES) * VGPR_BYTES - TEMP_VGPR * VGPR_BYTES;
export const vgprOffset = (index: number): number => FIRST_VGPR + VGPR_BYTES * index;

/**
 * An origin is 0 for a word that is all written. Otherwise its low 31 bits name the load that brought the unwritten
 * bits, and this bit says that they were computed with, not only moved. Origins merge by unsigned maximum.
 */
export const COMPUTED = 0x80000000 | 0;

/** A resident workgroup. All are i32 values. */
export const GROUP = {
  /** Its number in the grid, counting x fastest; an f64. */
  number: 0,
  x: 8,
  y: 12,
  z: 16,
  /** How many barriers it has passed. */
  barriers: 20,
  waveCount: 24,
  computeUnit: 28,
  /** 64 bytes for instruments. */
  access: 64,
  bytes: 128,
} as const;

/** Why a wave's code returned. */
export const Status = {
  /** It can go on at once, from its position. */
  ready: 0,
  barrier: 1,
  ended: 2,
  /** Its turn is over: out of fuel, or asleep. */
  yielded: 3,
  /** The rest ask the executor for help. */
  needsCode: 4,
  interrupt: 5,
  stopped: 6,
  badJump: 7,
  /** Never returned: a seeded schedule keeps the wave from running. */
  held: 8,
} as const;
