// What a kernel descriptor says about how its waves start. The layout is in LLVM's "User Guide for AMDGPU Backend".
import type { Target } from "../isa/instruction.ts";
import { AGPR_BASE } from "../isa/registers.ts";

export type UserRegister =
  "scratchDescriptor" | "dispatchPacket" | "queue" | "kernarg" | "dispatchId" | "flatScratch" | "privateSize";

/** In the order of their enable bits and of their registers, with their sizes in registers. */
const USER_REGISTERS: [UserRegister, number][] = [
  ["scratchDescriptor", 4],
  ["dispatchPacket", 2],
  ["queue", 2],
  ["kernarg", 2],
  ["dispatchId", 2],
  ["flatScratch", 2],
  ["privateSize", 1],
];

/** Code for firmware that cannot preload kernel arguments stands before the kernel's own. */
const PRELOAD_PROLOGUE_BYTES = 256;

export interface KernelDescriptor {
  /** An offset in the code object. */
  entry: number;
  waveSize: 32 | 64;
  mode: number;
  userRegisters: Partial<Record<UserRegister, number>>;
  /** Kernel arguments that start in registers, in dwords. */
  preload: { register: number; first: number; count: number };
  /** The registers for the workgroup's x, y and z. */
  groupIdRegisters: (number | undefined)[];
  /** All three thread ids share v0; otherwise they have this many registers. */
  packedThreadIds: boolean;
  threadIdRegisters: number;
  /** As many as an instruction of the target can name, so that no code can reach past a wave's state. */
  vectorRegisters: number;
  /** How many the kernel says it uses, accumulators included. */
  usedVectorRegisters: number;
}

export function readKernelDescriptor(code: DataView, at: number, target: Target): KernelDescriptor {
  const resources1 = code.getUint32(at + 48, true);
  const resources2 = code.getUint32(at + 52, true);
  const properties = code.getUint16(at + 56, true);
  const preload = code.getUint16(at + 58, true);
  const hasAccumulators = target.family === "gfx90a" || target.family === "gfx940";

  let next = 0;
  const userRegisters: KernelDescriptor["userRegisters"] = {};
  USER_REGISTERS.forEach(([name, size], bit) => {
    if (!((properties >> bit) & 1)) return;
    userRegisters[name] = next;
    next += size;
  });
  const preloaded = { register: next, first: preload >> 7, count: Math.min(preload & 0x7f, 32 - next) };

  next = (resources2 >> 1) & 31;
  const clampAndIeee = target.generation >= 12 ? 3 : ((resources1 >> 21) & 1) | ((resources1 >> 22) & 2);
  const packedThreadIds = hasAccumulators || target.generation >= 11;
  const waveSize = target.generation >= 10 && (properties >> 10) & 1 ? 32 : 64;
  return {
    entry: at + Number(code.getBigInt64(at + 16, true)) + (preloaded.count > 0 ? PRELOAD_PROLOGUE_BYTES : 0),
    waveSize,
    mode: ((resources1 >> 12) & 0xff) | (clampAndIeee << 8) | (((resources1 >> 26) & 1) << 23),
    userRegisters,
    preload: preloaded,
    groupIdRegisters: [7, 8, 9].map((bit) => ((resources2 >> bit) & 1 ? next++ : undefined)),
    packedThreadIds,
    threadIdRegisters: packedThreadIds ? 1 : Math.min(3, 1 + ((resources2 >> 11) & 3)),
    vectorRegisters: (hasAccumulators || target.name === "gfx908" ? 2 * AGPR_BASE : AGPR_BASE) + 32,
    usedVectorRegisters: ((resources1 & 63) + 1) * (hasAccumulators || waveSize === 32 ? 8 : 4),
  };
}
