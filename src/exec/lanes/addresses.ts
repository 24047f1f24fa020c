// Works out where each lane of a memory step points, for the slow path.
import { ON_NUMBERS, RANGE, readDescriptor } from "../../isa/memory/buffer-descriptor.ts";
import { LDS_APERTURE, PRIVATE_APERTURE } from "../../isa/registers.ts";
import type { MemoryStep } from "../../isa/step.ts";
import { sgprOffset, vgprOffset } from "../../jit/layout.ts";
import { GENERATION, getLong } from "../access/layout.ts";
import type { Space } from "../launch.ts";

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

  /** For a step with a descriptor. */
  bufferOf({ descriptor }: MemoryStep, wave: number, scalarOffset: number, waveSize: number) {
    const { words } = this;
    const at = (wave + sgprOffset(descriptor?.index ?? 0)) / 4;
    const use = {
      generation: words[GENERATION / 4],
      scalarOffset,
      hasIndex: descriptor?.recordIndex !== undefined,
      waveSize,
    };
    const read = readDescriptor(ON_NUMBERS, [words[at], words[at + 1], words[at + 2], words[at + 3]], use);
    return { read, base: read.baseHigh * 2 ** 32 + (read.baseLow >>> 0), records: read.records >>> 0 };
  }

  private locateInBuffer(
    step: MemoryStep,
    wave: number,
    lane: number,
    waveSize: number,
    offset: number,
    scalar: number,
  ): string | undefined {
    const { descriptor, bytes, indivisible } = step;
    const { read, base, records } = this.bufferOf(step, wave, scalar, waveSize);
    if (read.isScratch) {
      this.space = "private";
      this.address = (read.scratchOffset + offset) >>> 0;
      return undefined;
    }
    if (!read.isLinear) return "a buffer that is swizzled or adds the lane's number, and is not private memory";
    const { range, stride } = read;
    const recordIndex = descriptor?.recordIndex;
    const index = recordIndex === undefined ? 0 : this.words[(wave + vgprOffset(recordIndex)) / 4 + lane] >>> 0;
    let room: number;
    if (range === RANGE.raw) room = records - scalar - offset;
    else if (range === RANGE.none) room = records > 0 ? bytes : 0;
    else room = index >= records ? 0 : range === RANGE.index ? bytes : stride - offset;
    if (room < this.bytes) this.bytes = indivisible ? 0 : Math.max(room - (room % Math.min(bytes, 4)), 0);
    this.space = "global";
    this.address = base + scalar + stride * index + offset;
    return undefined;
  }
}
