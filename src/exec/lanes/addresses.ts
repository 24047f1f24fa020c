// Works out where each lane of a memory step points, for the slow path.
import { LDS_APERTURE, PRIVATE_APERTURE } from "../../isa/registers.ts";
import type { MemoryStep } from "../../isa/step.ts";
import { sgprOffset, vgprOffset } from "../../jit/layout.ts";
import { ENTERED, getLong } from "../access/layout.ts";
import type { Space } from "../launch.ts";

/** Fields of a buffer descriptor's second and last words. */
export const DESCRIPTOR = {
  baseHighMask: 0xffff,
  strideShift: 16,
  strideMask: 0x3fff,
  swizzleBit: 1 << 31,
  addLaneBit: 1 << 23,
  rangeShift: 28,
  /** With a data format of 0, a descriptor is unbound: nothing is in its range. */
  formatBits: 0x7f << 12,
  gfx9FormatBits: 0xf << 15,
} as const;
/** From gfx10 on, two bits choose what is tested against the range. */
export const RANGE = { indexAndOffset: 0, index: 1, none: 2, raw: 3 } as const;

export class LaneAddress {
  space: Space = "global";
  /** For LDS and private memory, the offset in the segment. Inexact only far beyond any region. */
  address = 0;
  /** How many of the step's bytes are accessed. A buffer's range cuts the rest off, which is no error. */
  bytes = 0;
  /** The low bits of a scalar access's address, which the hardware ignores. */
  ignored = 0;

  constructor(private readonly words: Int32Array) {}

  /** Returns what is not supported about the step, if anything. */
  locate(step: MemoryStep, wave: number, lane: number, waveSize: number): string | undefined {
    const { words } = this;
    const { vectorAddress, scalarBase, scalarOffset, space } = step;
    const vector = vectorAddress ? (wave + vgprOffset(vectorAddress.index)) / 4 + lane : 0;
    const low = vectorAddress ? words[vector] >>> 0 : 0;
    const high = vectorAddress?.wide ? words[vector + 64] * 2 ** 32 : 0;
    const scalar = scalarOffset === undefined ? 0 : words[(wave + sgprOffset(scalarOffset)) / 4] >>> 0;
    this.ignored = 0;
    this.bytes = step.bytesIn === undefined ? step.bytes : words[(wave + sgprOffset(step.bytesIn)) / 4];
    if (space === "buffer") return this.locateInBuffer(step, wave, lane, waveSize, (low + step.offset) >>> 0, scalar);

    if (space === "lds" || (space === "flat" && high === LDS_APERTURE)) this.space = "lds";
    else if (space === "private" || (space === "flat" && high === PRIVATE_APERTURE)) this.space = "private";
    else this.space = "global";
    const offset = low + scalar + step.offset;
    if (this.space !== "global") this.address = offset >>> 0;
    else this.address = high + offset + (scalarBase === undefined ? 0 : getLong(words, wave + sgprOffset(scalarBase)));
    if (space === "scalar") this.ignored = this.address % Math.min(step.bytes, 4);
    this.address -= this.ignored;
    return undefined;
  }

  /** The located address with all its 64 bits. */
  exact(step: MemoryStep, wave: number, lane: number): bigint {
    if (Number.isSafeInteger(this.address)) return BigInt.asUintN(64, BigInt(this.address));
    const { vectorAddress, scalarBase, scalarOffset } = step;
    const word = (offset: number): bigint => BigInt(this.words[(wave + offset) / 4] >>> 0);
    let sum = BigInt(step.offset);
    if (vectorAddress) sum += word(vgprOffset(vectorAddress.index) + 4 * lane);
    if (vectorAddress?.wide) sum += word(vgprOffset(vectorAddress.index + 1) + 4 * lane) << 32n;
    if (scalarBase !== undefined) sum += word(sgprOffset(scalarBase)) + (word(sgprOffset(scalarBase + 1)) << 32n);
    if (scalarOffset !== undefined) sum += word(sgprOffset(scalarOffset));
    return BigInt.asUintN(64, sum);
  }

  private locateInBuffer(
    { descriptor, bytes, indivisible }: MemoryStep,
    wave: number,
    lane: number,
    waveSize: number,
    offset: number,
    scalar: number,
  ): string | undefined {
    if (!descriptor) return "a buffer access without a descriptor";
    const { words } = this;
    const at = (wave + sgprOffset(descriptor.index)) / 4;
    if (words[at + 3] & DESCRIPTOR.addLaneBit) {
      // The scratch descriptor. Its base starts at 0, and scalar offsets count the bytes of all lanes.
      if (!(words[at + 1] & DESCRIPTOR.swizzleBit)) return "a buffer that adds the lane's number without a swizzle";
      if (words[at + 1] & DESCRIPTOR.baseHighMask) return "a swizzled buffer that is not private memory";
      this.space = "private";
      this.address = (Math.floor(((words[at] + scalar) | 0) / waveSize) + offset) >>> 0;
      return undefined;
    }
    if (words[at + 1] & words[ENTERED.swizzleBits / 4]) return "a swizzled buffer that is not private memory";

    const isGfx9 = words[ENTERED.rawBufferBits / 4] === 0;
    const stride = (words[at + 1] >>> DESCRIPTOR.strideShift) & DESCRIPTOR.strideMask;
    const records =
      words[at + 3] & (isGfx9 ? DESCRIPTOR.gfx9FormatBits : DESCRIPTOR.formatBits) ? words[at + 2] >>> 0 : 0;
    const { recordIndex } = descriptor;
    const index = recordIndex === undefined ? 0 : words[(wave + vgprOffset(recordIndex)) / 4 + lane] >>> 0;
    let range = (words[at + 3] >>> DESCRIPTOR.rangeShift) & 3;
    if (isGfx9) range = stride > 0 && recordIndex !== undefined ? RANGE.index : RANGE.raw;
    let room: number;
    if (range === RANGE.raw) room = records - scalar - offset;
    else if (range === RANGE.none) room = records > 0 ? bytes : 0;
    else room = index >= records ? 0 : range === RANGE.index ? bytes : stride - offset;
    if (room < this.bytes) this.bytes = indivisible ? 0 : Math.max(room - (room % Math.min(bytes, 4)), 0);
    this.space = "global";
    const base = (words[at + 1] & DESCRIPTOR.baseHighMask) * 2 ** 32 + (words[at] >>> 0);
    this.address = base + scalar + stride * index + offset;
    return undefined;
  }
}
