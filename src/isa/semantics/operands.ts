// Reads an instruction's sources and writes its results. Constants, halves, SDWA, DPP and register indexing end here.
import type { Instruction, Modifiers, Operand } from "../instruction.ts";
import { EXEC, LDS_APERTURE, M0, PRIVATE_APERTURE, SCC, VCC } from "../registers.ts";
import type { LiftContext, Wave } from "../step.ts";
import { bool, f32, f64, i32, pack, type Value } from "../value.ts";
import { field, insertField, signExtend, signedField, toBit } from "./bits.ts";
import { dppRoute, type LaneRoute } from "./dpp.ts";
import { changeSignBit, decode, encode, type Format, widthOf } from "./formats.ts";
import { isIndexed } from "./mode.ts";

/** The destination's place in `opSel` and among the indexing enables. */
const DESTINATION = 3;
const SDWA_DWORD = 6;
const sdwaField = (select: number): [offset: number, width: number] =>
  select < 4 ? [select * 8, 8] : [(select - 4) * 16, 16];

export const isMaskZero = (wave: Wave, { waveSize }: LiftContext, index: number): Value =>
  (waveSize === 32 ? wave.sgpr(index) : wave.sgpr(index).or(wave.sgpr(index + 1))).eq(0);

type Special = (wave: Wave, context: LiftContext) => [low: Value, high: Value];
const address =
  (value: number): Special =>
  () => [i32(value % 2 ** 32), i32(Math.floor(value / 2 ** 32))];

export const SPECIAL_OPERANDS: Record<string, Special | undefined> = {
  null: address(0),
  src_scc: (wave) => [wave.sgpr(SCC), i32(0)],
  src_vccz: (wave, context) => [toBit(isMaskZero(wave, context, VCC)), i32(0)],
  src_execz: (wave, context) => [toBit(isMaskZero(wave, context, EXEC)), i32(0)],
  src_shared_base: address(LDS_APERTURE),
  src_shared_limit: address(LDS_APERTURE + 2 ** 32 - 1),
  src_private_base: address(PRIVATE_APERTURE),
  src_private_limit: address(PRIVATE_APERTURE + 2 ** 32 - 1),
};

function inlineFloatWord(value: number, format: Format, word: number): Value {
  const isInverseTwoPi = !Number.isInteger(value * 2);
  if (widthOf(format) === 64) {
    if (isInverseTwoPi) return i32(word === 0 ? 0x6dc9c882 : 0x3fc45f30);
    return word === 0 ? i32(0) : f64(value).high();
  }
  if (word > 0) return i32(0);
  if (format === "bf16") return f32(value).as("i32").shrU(16);
  if (format !== "f16") return f32(value).as("i32");
  return i32(isInverseTwoPi ? 0x3118 : (value < 0 ? 0x8000 : 0) | ((Math.log2(Math.abs(value)) + 15) << 10));
}

function literalWord(value: Value, format: Format, word: number): Value {
  if (format === "f64") return word === 0 ? i32(0) : value;
  return word === 0 ? value : format === "i64" ? value.shrS(31) : i32(0);
}

/** Sources are numbered from 0, and start at operand `firstSource`. The destination is operand 0. */
export class Operands {
  readonly modifiers: Modifiers;
  private readonly route: LaneRoute | undefined;

  constructor(
    readonly wave: Wave,
    readonly instruction: Instruction,
    readonly context: LiftContext,
    private readonly firstSource = 1,
  ) {
    this.modifiers = instruction.modifiers;
    this.route = dppRoute(wave, context, this.modifiers);
  }

  operand(source: number): Operand {
    return this.instruction.operands[this.firstSource + source];
  }

  /** A source's value, with its modifiers and the denormal mode applied. */
  read(source: number, format: Format): Value {
    return decode(this.context, this.selectedBits(source, format), format, this.operand(source));
  }

  /** A source's bits, with its modifiers applied. */
  readBits(source: number, format: Format): Value {
    return changeSignBit(this.selectedBits(source, format), format, this.operand(source));
  }

  /** A source's dwords as they stand. `format` says only what a constant looks like. */
  readWords(source: number, count: number, format: Format = count === 2 ? "b64" : "b32"): Value[] {
    return Array.from({ length: count }, (_, word) => this.word(this.operand(source), source, format, word));
  }

  /** Each lane's bit of a lane mask. Some encodings leave VCC unnamed. */
  readMask(source: number): Value {
    const operand: Operand | undefined = this.operand(source);
    if (!operand || operand.kind === "sgpr") return this.wave.laneBit(operand?.index ?? VCC);
    if (operand.kind === "special" && operand.name === "null") return bool(false);
    return this.read(source, "b64").shrU(this.wave.laneId()).low().and(1).ne(0);
  }

  /** The destination's value before the instruction. */
  readDestination(format: Format): Value {
    const [destination] = this.instruction.operands;
    let bits = this.destinationWord(0);
    if (widthOf(format) === 64) bits = pack(bits, this.destinationWord(1));
    else if (widthOf(format) === 16 && this.isHigh(destination, DESTINATION)) bits = bits.shrU(16);
    return decode(this.context, bits, format);
  }

  destinationWord(word: number): Value {
    return this.word(this.instruction.operands[0], DESTINATION, "b32", word);
  }

  /** On gfx9 a 16-bit result clears the upper half of its register, unless the operation `keepsOtherHalf`. */
  write(format: Format, result: Value, keepsOtherHalf = false): void {
    const bits = encode(this.context, result, format, this.modifiers);
    const width = widthOf(format);
    const { dstSel } = this.modifiers;
    if (width === 64) this.writeWords([bits.low(), bits.high()]);
    else if (dstSel !== undefined) this.writeSdwa(width === 16 ? bits.and(0xffff) : bits, dstSel);
    else if (width === 16) this.writeHalf(bits, keepsOtherHalf);
    else this.writeWords([bits]);
  }

  /** Leaves the rest of the register alone. */
  writeField(bits: Value, offset: number, width: number): void {
    this.writeWords([insertField(this.destinationWord(0), bits, offset, width)]);
  }

  writeWords(words: Value[]): void {
    const [destination] = this.instruction.operands;
    words.forEach((word, offset) => {
      if (destination.kind === "sgpr") this.wave.setSgpr(destination.index + offset, word);
      if (destination.kind !== "vgpr") return;
      const index = destination.index + offset;
      const value = this.route?.writes.select(word, this.destinationWord(offset)) ?? word;
      if (isIndexed(this.context, DESTINATION)) this.wave.setIndexedVgpr(index, this.registerIndex(), value);
      else this.wave.setVgpr(index, value);
    });
  }

  writeMask(destination: Operand, bit: Value): void {
    if (destination.kind === "sgpr") this.wave.setLaneMask(destination.index, this.route?.writes.and(bit) ?? bit);
  }

  /** Whether a 16-bit operand is the upper half of its register. */
  isHigh(operand: Operand, position: number): boolean {
    if (operand.kind === "vgpr" && operand.half) return operand.half === "high";
    return (((this.modifiers.opSel ?? 0) >> position) & 1) === 1;
  }

  private writeHalf(bits: Value, keepsOtherHalf: boolean): void {
    const [destination] = this.instruction.operands;
    const keeps = destination.kind === "vgpr" && (keepsOtherHalf || this.context.target.generation > 9);
    if (this.isHigh(destination, DESTINATION)) this.writeField(bits, 16, 16);
    else if (keeps) this.writeField(bits, 0, 16);
    else this.writeWords([bits.and(0xffff)]);
  }

  private writeSdwa(bits: Value, select: number): void {
    const [offset, width] = sdwaField(select);
    const unused = (["pad", "extend", "keep"] as const)[this.modifiers.dstUnused ?? 0];
    if (select === SDWA_DWORD) this.writeWords([bits]);
    else if (unused === "keep") this.writeField(bits, offset, width);
    else this.writeWords([(unused === "extend" ? signExtend(bits, width) : field(bits, 0, width)).shl(offset)]);
  }

  private selectedBits(source: number, format: Format): Value {
    const operand = this.operand(source);
    const word = this.word(operand, source, format, 0);
    if (widthOf(format) === 64) return pack(word, this.word(operand, source, format, 1));
    const select = [this.modifiers.src0Sel, this.modifiers.src1Sel][source] ?? SDWA_DWORD;
    if (select !== SDWA_DWORD) return (operand.sext ? signedField : field)(word, ...sdwaField(select));
    return widthOf(format) === 16 && this.isHigh(operand, source) ? word.shrU(16) : word;
  }

  private word(operand: Operand, position: number, format: Format, word: number): Value {
    switch (operand.kind) {
      case "sgpr":
        return this.wave.sgpr(operand.index + word);
      case "vgpr":
        return this.vgpr(operand.index + word, position);
      case "integer":
      case "immediate":
        return word === 0 ? this.constant(operand) : this.constant(operand).shrS(31);
      case "float":
        return inlineFloatWord(operand.value, format, word);
      case "literal":
        return literalWord(this.constant(operand), format, word);
      case "special": {
        const special = SPECIAL_OPERANDS[operand.name];
        if (!special) throw new Error(`${this.instruction.mnemonic} cannot read ${operand.name}`);
        return special(this.wave, this.context)[word];
      }
    }
  }

  private constant(operand: Operand & { value: number }): Value {
    return operand.heldIn === undefined ? i32(operand.value) : this.wave.sgpr(operand.heldIn);
  }

  private vgpr(index: number, position: number): Value {
    const { wave, route } = this;
    if (route && position === 0) return route.readable.select(wave.vgprOfLane(index, route.lane), 0);
    return isIndexed(this.context, position) ? wave.indexedVgpr(index, this.registerIndex()) : wave.vgpr(index);
  }

  private registerIndex(): Value {
    return this.wave.sgpr(M0).and(0xff);
  }
}
