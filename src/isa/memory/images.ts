// Loads, stores and samples of images with one level, as accesses to the typed buffer of their texels.
import type { Instruction, Target } from "../instruction.ts";
import { TEMP_SGPR, TEMP_VGPR, VCC } from "../registers.ts";
import { field } from "../semantics/bits.ts";
import type { LiftContext, Step, Wave } from "../step.ts";
import { f32, i32, lookup, type Value } from "../value.ts";
import { compute, indexOf } from "./common.ts";
import { ADDRESS_MODES, type DescriptorField, IMAGE, SAMPLER } from "./image-descriptor.ts";
import { TypedBuffer } from "./typed.ts";

/** The texel is in the four temporary registers before these. Positions are in 256ths of a texel, as in hardware. */
const OFFSET = TEMP_VGPR + 4;
const POSITION = TEMP_VGPR + 5;
const CORNER = TEMP_SGPR + 2;
const AXES = [0, 1, 2];
const SIDES = [IMAGE.lastColumn, IMAGE.lastRow, IMAGE.lastSlice];
/** Beyond the buffer's range, where loads give zero and stores are dropped. */
const OUTSIDE = -1;
/** By the `dim` field: how many coordinates there are, and how many of them have derivatives. There are no cubes. */
const DIMENSIONS = [[1, 1], [2, 2], [3, 3], undefined, [2, 1], [3, 2]];
/** Which register of a gather each corner goes to. */
const GATHER_ORDER = [2, 3, 1, 0];

/** The bits of the linear value of each sRGB byte. */
const SRGB = new Int32Array(
  Float32Array.from({ length: 256 }, (_, byte) =>
    byte <= 10 ? byte / 255 / 12.92 : ((byte / 255 + 0.055) / 1.055) ** 2.4,
  ).buffer,
);
const ALPHA = 3;

class Image {
  readonly data: number;
  readonly texels: TypedBuffer;
  /** Those that the instruction moves, each in a register of its own. */
  readonly channels: number[];
  private readonly descriptors: { image: number; sampler: number };

  constructor(
    private readonly instruction: Instruction,
    target: Target,
  ) {
    const [data, image, sampler] = instruction.operands.map(indexOf);
    this.data = data;
    this.descriptors = { image, sampler };
    this.texels = new TypedBuffer(image, target);
    this.channels = [0, 1, 2, 3].filter((channel) => ((instruction.modifiers.dmask ?? 0) >> channel) & 1);
  }

  read(wave: Wave, from: "image" | "sampler", [word, start, width]: DescriptorField): Value {
    const bits = wave.sgpr(this.descriptors[from] + word);
    return width === 32 ? bits : field(bits, start, width);
  }

  /** A channel of the texel that was loaded last. */
  texel(wave: Wave, channel: number): Value {
    const stored = this.texels.unpack(wave, channel);
    if (channel === ALPHA) return stored;
    const byte = stored.as("f32").mul(255).nearest().convertS("i32").and(255);
    return this.read(wave, "image", IMAGE.isSrgb).eq(0).select(stored, lookup(SRGB, byte));
  }

  side(wave: Wave, axis: number): Value {
    return this.read(wave, "image", SIDES[axis]).add(1);
  }

  /** Its bits, or 0 if the instruction or the image has no such axis. On gfx9 only the image tells. */
  coordinate(wave: Wave, axis: number): Value {
    const { mnemonic, operands, modifiers } = this.instruction;
    const [count, derived] = DIMENSIONS[modifiers.dim ?? -1] ?? [3];
    if (axis >= count) return i32(0);
    const after = (skipped: number): Value => wave.vgpr(indexOf(operands[3 + skipped + axis]));
    const filtered = this.read(wave, "image", IMAGE.filteredAxes);
    let bits: Value;
    if (!mnemonic.endsWith("_d")) bits = after(Number(mnemonic.endsWith("_b")));
    else if (derived) bits = after(2 * derived);
    else bits = filtered.eq(1).select(after(2), filtered.eq(2).select(after(4), after(6)));
    return this.read(wave, "image", IMAGE.axes).gtU(axis).select(bits, 0);
  }

  offsetOf(wave: Wave, indices: Value[]): Value {
    const pitches = [IMAGE.pitch, IMAGE.slicePitch].map((pitch) => this.read(wave, "image", pitch));
    const steps = [this.texels.size(wave), ...pitches];
    const offset = indices.map((index, axis) => index.mul(steps[axis])).reduce((sum, part) => sum.add(part));
    const inside = indices.map((index, axis) => index.ltU(this.side(wave, axis))).reduce((all, one) => all.and(one));
    return inside.select(offset, OUTSIDE);
  }

  access(operation: "load" | "store"): Step {
    const descriptor = { index: this.descriptors.image };
    const vectorAddress = { index: OFFSET, wide: false };
    return this.texels.access(
      { kind: "memory", space: "buffer", descriptor, vectorAddress, offset: 0, indivisible: true },
      operation,
    );
  }
}

function transferSteps(image: Image, operation: "load" | "store"): Step[] {
  const { texels, data, channels } = image;
  const prepare = compute((wave) => {
    texels.setSize(wave);
    wave.setVgpr(
      OFFSET,
      image.offsetOf(
        wave,
        AXES.map((axis) => image.coordinate(wave, axis)),
      ),
    );
    if (operation === "store")
      texels.pack(
        wave,
        channels.map((channel, at) => [channel, wave.vgpr(data + at)]),
      );
  });
  const unpack = compute((wave) => {
    for (const [at, channel] of channels.entries()) wave.setVgpr(data + at, image.texel(wave, channel));
  });
  return operation === "store" ? [prepare, image.access("store")] : [prepare, image.access("load"), unpack];
}

function modulo(value: Value, period: Value): Value {
  const turns = value.convertS("f64").div(period.convertS("f64")).floor().convertS("i32");
  return value.sub(turns.mul(period));
}

/** The steps go round once for each texel that the filter mixes. */
function sampleSteps(image: Image, isGather: boolean, start: number): Step[] {
  const { texels, data, channels } = image;
  const mixes = (wave: Wave): Value => (isGather ? i32(1) : image.read(wave, "sampler", SAMPLER.linear)).ne(0);
  const isFiltered = (wave: Wave, axis: number): Value => image.read(wave, "image", IMAGE.filteredAxes).gtU(axis);
  const corners = (wave: Wave): Value =>
    mixes(wave).select(i32(1).shl(image.read(wave, "image", IMAGE.filteredAxes)), 1);

  function positionOf(wave: Wave, axis: number): Value {
    const filtered = isFiltered(wave, axis);
    const scales = filtered.and(image.read(wave, "sampler", SAMPLER.unnormalised).eq(0));
    const texel = image
      .coordinate(wave, axis)
      .as("f32")
      .mul(scales.select(image.side(wave, axis).convertU("f32"), f32(1)));
    // Far from the limits of an integer, so that nothing below wraps.
    const position = texel
      .mul(256)
      .nearest()
      .convertS("i32")
      .maxS(-(2 ** 30))
      .minS(2 ** 30);
    return filtered.and(mixes(wave)).select(position.sub(128), position);
  }

  function indexOfCorner(wave: Wave, axis: number, position: Value, corner: Value): Value {
    const side = image.side(wave, axis);
    const index = position.shrS(8).add(field(corner, axis, 1));
    const given = image.read(wave, "sampler", SAMPLER.addressMode);
    const mode = isFiltered(wave, axis)
      .and(side.gtU(1).or(given.eq(ADDRESS_MODES.border)))
      .select(given, ADDRESS_MODES.clamp);
    const folded = modulo(index, side.shl(1));
    const repeated = mode.eq(ADDRESS_MODES.wrap).select(folded.sub(side), side.shl(1).sub(1).sub(folded));
    const bounded = mode.eq(ADDRESS_MODES.clamp).select(index.maxS(0).minS(side.sub(1)), index);
    return mode.and(1).ne(0).select(bounded, folded.ltU(side).select(folded, repeated));
  }

  function goToCorner(wave: Wave, positions: Value[], corner: Value): void {
    wave.setSgpr(CORNER, corner);
    wave.setVgpr(
      OFFSET,
      image.offsetOf(
        wave,
        positions.map((at, axis) => indexOfCorner(wave, axis, at, corner)),
      ),
    );
  }

  const begin = compute((wave) => {
    const positions = AXES.map((axis) => positionOf(wave, axis));
    for (const axis of AXES) wave.setVgpr(POSITION + axis, positions[axis]);
    for (let at = 0; at < (isGather ? 4 : channels.length); at++) wave.setVgpr(data + at, i32(0));
    texels.setSize(wave);
    goToCorner(wave, positions, i32(0));
  });
  const mix = compute((wave) => {
    const corner = wave.sgpr(CORNER);
    const positions = AXES.map((axis) => wave.vgpr(POSITION + axis));
    const weight = positions
      .map((position, axis) => {
        const fraction = isFiltered(wave, axis).select(position.and(255), 0);
        return field(corner, axis, 1).eq(1).select(fraction, i32(256).sub(fraction)).convertS("f32").div(256);
      })
      .reduce((product, factor) => product.mul(factor));
    for (const [at, channel] of (isGather ? GATHER_ORDER.map(() => channels[0]) : channels).entries()) {
      const [texel, sum] = [image.texel(wave, channel), wave.vgpr(data + at)];
      // A texel that has no weight may be unwritten, or not a number.
      const mixed = weight.eq(0).select(
        sum,
        sum
          .as("f32")
          .add(weight.mul(texel.as("f32")))
          .as("i32"),
      );
      wave.setVgpr(
        data + at,
        isGather ? corner.eq(GATHER_ORDER[at]).select(texel, sum) : mixes(wave).select(mixed, texel),
      );
    }
    goToCorner(wave, positions, corner.add(1));
  });
  const again: Step = { kind: "branch", target: start + 1, condition: (wave) => wave.sgpr(CORNER).ltU(corners(wave)) };
  return [begin, image.access("load"), mix, again];
}

export function liftImage(instruction: Instruction, { target, offset }: LiftContext): Step[] | undefined {
  const { mnemonic, modifiers, operands } = instruction;
  if (["a16", "d16", "r128", "tfe", "lwe"].some((flag) => modifiers[flag])) return undefined;
  if (!modifiers.dmask || (modifiers.dim !== undefined && !DIMENSIONS[modifiers.dim])) return undefined;
  const isSample = /^image_(sample|gather4)(_lz|_l|_b|_d)?$/.test(mnemonic);
  const operation = /^image_(load|store)(_mip)?$/.exec(mnemonic)?.[1] as "load" | "store" | undefined;
  if (operands.slice(1, isSample ? 3 : 2).some((operand) => indexOf(operand) + 4 > VCC)) return undefined;
  const image = new Image(instruction, target);
  if (isSample) return sampleSteps(image, mnemonic.includes("gather"), offset);
  return operation && transferSteps(image, operation);
}
