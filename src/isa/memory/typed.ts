// Buffer loads and stores that convert between a format in memory and one 32-bit or 16-bit value a channel.
import type { Instruction, Target } from "../instruction.ts";
import { TEMP_SGPR, TEMP_VGPR } from "../registers.ts";
import { field, insertField, packFields } from "../semantics/bits.ts";
import type { MemoryStep, Step, Wave } from "../step.ts";
import { callPerLane, i32, lookup, type Value } from "../value.ts";
import { bytesOfFormat, channelsOf, formatTable, packChannel, startOf, unpackChannel } from "./buffer-formats.ts";
import { clearsOtherHalf, compute, indexOf } from "./common.ts";

export type BufferPlace = Omit<MemoryStep, "operation" | "bytes"> & { descriptor: { index: number } };

const SIZE = TEMP_SGPR + 1;
const FIRST_CHANNEL = 4;
let tables: { sizes: Int32Array; dwordOfChannel: Int32Array } | undefined;

function layoutTables(): NonNullable<typeof tables> {
  tables ??= {
    sizes: Int32Array.from({ length: 16 }, (_, layout) => bytesOfFormat(layout)),
    dwordOfChannel: Int32Array.from({ length: 64 }, (_, at) => (startOf(at >> 2, at & 3) >> 5) & 3),
  };
  return tables;
}

const dwordOf = (format: Value, channel: Value): Value =>
  lookup(layoutTables().dwordOfChannel, format.shl(2).or(channel.and(3)));

/** One element of a buffer, on its way through the first four temporary vector registers. */
export class TypedBuffer {
  constructor(
    private readonly descriptor: number,
    private readonly target: Target,
    /** The instruction's own format, in place of the descriptor's. */
    private readonly fixed?: number,
    private readonly registerBits = 32,
  ) {}

  size(wave: Wave): Value {
    return lookup(layoutTables().sizes, this.format(wave));
  }

  /** Must come before the access, unless the format is fixed. */
  setSize(wave: Wave): void {
    wave.setSgpr(SIZE, this.size(wave));
  }

  access(place: BufferPlace, operation: "load" | "store"): MemoryStep {
    const size = this.fixed === undefined ? { bytes: 16, bytesIn: SIZE } : { bytes: bytesOfFormat(this.fixed) };
    return { ...place, operation, ...size, [operation === "load" ? "result" : "data"]: TEMP_VGPR };
  }

  unpack(wave: Wave, channel: number): Value {
    const format = this.format(wave);
    const selector =
      this.fixed === undefined ? field(this.settings(wave), 3 * channel, 3) : i32(FIRST_CHANNEL + channel);
    const dword = dwordOf(format, selector);
    const word = [1, 2, 3].reduce(
      (chosen, at) => dword.eq(at).select(wave.vgpr(TEMP_VGPR + at), chosen),
      wave.vgpr(TEMP_VGPR),
    );
    return callPerLane("i32", unpackChannel, format, i32(this.registerBits), selector, word);
  }

  pack(wave: Wave, values: [channel: number, bits: Value][]): void {
    const format = this.format(wave);
    const parts = values.map(([channel, bits]) => ({
      dword: dwordOf(format, i32(channel)),
      bits: callPerLane("i32", packChannel, format, i32(this.registerBits), i32(channel), bits),
    }));
    for (let at = 0; at < 4; at++) {
      wave.setVgpr(
        TEMP_VGPR + at,
        parts.map(({ dword, bits }) => dword.eq(at).select(bits, 0)).reduce((all, part) => all.or(part)),
      );
    }
  }

  private settings(wave: Wave): Value {
    return wave.sgpr(this.descriptor + 3);
  }

  private format(wave: Wave): Value {
    if (this.fixed !== undefined) return i32(this.fixed);
    const { generation } = this.target;
    const bits = field(this.settings(wave), 12, generation > 10 ? 6 : 7);
    return generation === 9 ? bits.shrU(3).or(bits.and(7).shl(4)) : lookup(formatTable(this.target), bits);
  }
}

export function liftTyped(instruction: Instruction, place: BufferPlace, target: Target): Step[] | undefined {
  const { mnemonic, modifiers, encoding } = instruction;
  const data = indexOf(instruction.operands[0]);
  const channels = [...mnemonic.slice(mnemonic.lastIndexOf("_") + 1)].map((_, channel) => channel);
  const registerBits = mnemonic.includes("_d16") ? 16 : 32;
  const firstBit = mnemonic.includes("_hi") ? 16 : 0;
  const operation = mnemonic.includes("_load_") ? "load" : "store";
  const fixed = encoding === "mtbuf" ? formatTable(target)[modifiers.format ?? 0] : undefined;
  if (modifiers.lds || (fixed !== undefined && bytesOfFormat(fixed) === 0)) return undefined;

  const isPlain = fixed !== undefined && fixed >> 4 >= 4 && registerBits === 32 && channelsOf(fixed)[0] === 32;
  if (isPlain && channelsOf(fixed).length === channels.length) {
    return [{ ...place, operation, bytes: 4 * channels.length, [operation === "load" ? "result" : "data"]: data }];
  }
  const buffer = new TypedBuffer(place.descriptor.index, target, fixed, registerBits);
  const before = fixed === undefined ? [compute((wave) => buffer.setSize(wave))] : [];

  const unpack = compute((wave) => {
    const values = channels.map((channel) => buffer.unpack(wave, channel));
    if (registerBits === 16 && values.length % 2 === 1) {
      const last = data + (values.length >> 1);
      const others = clearsOtherHalf(target) ? i32(0) : wave.vgpr(last);
      wave.setVgpr(last, insertField(others, values.pop() ?? i32(0), firstBit, 16));
    }
    const words = registerBits === 16 ? packFields(values, 16) : values;
    for (const [at, word] of words.entries()) wave.setVgpr(data + at, word);
  });
  if (operation === "load") return [...before, buffer.access(place, operation), unpack];

  const pack = compute((wave) => {
    const bitsOf = (bit: number): Value => wave.vgpr(data + (bit >> 5)).shrU(bit & 31);
    buffer.pack(
      wave,
      channels.map((channel) => [channel, bitsOf(firstBit + channel * registerBits)]),
    );
  });
  return [...before, pack, buffer.access(place, operation)];
}
