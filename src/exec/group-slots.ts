// The thread's memory for resident workgroups. A slot is a group's header, its waves, its LDS and its private memory.
import { AGPR_BASE } from "../isa/registers.ts";
import { GROUP, VGPR_BYTES, vgprOffset, WAVE } from "../jit/layout.ts";
import { type Arena, CACHE_LINE } from "./arena.ts";
import type { KernelDescriptor } from "./kernel-descriptor.ts";
import { alignUp } from "./range-allocator.ts";

export interface SlotShape {
  waves: number;
  waveBytes: number;
  ldsStorage: number;
  privateStorage: number;
}

export interface Slot {
  address: number;
  bytes: number;
  shape: SlotShape;
}

/** Slots are kept for the next launches, up to this many. */
const SPARE_SLOTS = 16;

const toLines = (bytes: number): number => alignUp(bytes, CACHE_LINE);

/** The odd lines keep the same register of different waves out of the same cache set. */
export const waveBytesOf = (kernel: KernelDescriptor): number => vgprOffset(kernel.vectorRegisters) + 37 * CACHE_LINE;

export const waveAt = ({ address, shape }: Slot, index: number): number =>
  address + GROUP.bytes + index * shape.waveBytes;

/** A library sizes one kernel's LDS anew for each launch. */
const serves = (slot: SlotShape, wanted: SlotShape): boolean =>
  slot.waves === wanted.waves &&
  slot.waveBytes === wanted.waveBytes &&
  slot.ldsStorage >= wanted.ldsStorage &&
  slot.privateStorage === wanted.privateStorage;

export class GroupSlots {
  private readonly spare: Slot[] = [];

  constructor(private readonly arena: Arena) {}

  /** Nothing if the thread's memory is full. */
  take(shape: SlotShape): Slot | undefined {
    for (let index = this.spare.length - 1; index >= 0; index--) {
      if (serves(this.spare[index].shape, shape))
        return index === this.spare.length - 1 ? this.spare.pop() : this.spare.splice(index, 1)[0];
    }
    const slot = this.create(shape);
    if (slot) return slot;
    for (const unused of this.spare.splice(0)) this.destroy(unused);
    return this.create(shape);
  }

  giveBack(slot: Slot): void {
    if (this.spare.push(slot) > SPARE_SLOTS) this.destroy(this.spare.shift() as Slot);
  }

  /** Gives a wave register shadow that says "all written". The shadow stays with the wave's place in its slot. */
  startTracking(wave: number, kernel: KernelDescriptor): void {
    const { i32: words, bulk } = this.arena;
    if (words[(wave + WAVE.tracking) / 4]) return;
    words[(wave + WAVE.tracking) / 4] = 1;
    for (const field of [WAVE.shadowBits, WAVE.shadowOrigins]) {
      words[(wave + field) / 4] ||= this.arena.requireLocal(waveBytesOf(kernel));
      const plane = words[(wave + field) / 4];
      const used = Math.min(kernel.usedVectorRegisters, AGPR_BASE);
      bulk.fill(plane, vgprOffset(used), 0);
      if (kernel.vectorRegisters >= 2 * AGPR_BASE) bulk.fill(plane + vgprOffset(AGPR_BASE), used * VGPR_BYTES, 0);
    }
  }

  private create(shape: SlotShape): Slot | undefined {
    const privateBytes = toLines(shape.privateStorage);
    const ldsOffset = GROUP.bytes + shape.waves * shape.waveBytes;
    const privateOffset = ldsOffset + toLines(shape.ldsStorage);
    const bytes = privateOffset + shape.waves * privateBytes;
    const address = this.arena.allocateLocal(bytes);
    if (address === undefined) return undefined;
    const slot = { address, bytes, shape };
    const { i32: words, u8 } = this.arena;
    u8.fill(0, address, address + GROUP.bytes);
    for (let index = 0; index < shape.waves; index++) {
      const wave = waveAt(slot, index);
      u8.fill(0, wave, wave + WAVE.sgprs);
      words[(wave + WAVE.indexInGroup) / 4] = index;
      words[(wave + WAVE.group) / 4] = address;
      words[(wave + WAVE.lds) / 4] = address + ldsOffset;
      words[(wave + WAVE.private) / 4] = address + privateOffset + index * privateBytes;
    }
    return slot;
  }

  private destroy(slot: Slot): void {
    for (let index = 0; index < slot.shape.waves; index++) {
      for (const field of [WAVE.shadowBits, WAVE.shadowOrigins]) {
        const plane = this.arena.i32[(waveAt(slot, index) + field) / 4];
        if (plane) this.arena.freeLocal(plane, slot.shape.waveBytes);
      }
    }
    this.arena.freeLocal(slot.address, slot.bytes);
  }
}
