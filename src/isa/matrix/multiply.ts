// MFMA, SMFMAC, WMMA and SWMMAC: from the mnemonic and modifiers to a `Product`.
import type { Instruction, Operand } from "../instruction.ts";
import { smallFormat } from "../semantics/small-floats.ts";
import type { LiftContext, RegisterRange, Step } from "../step.ts";
import { type Element, F32, F64, resultElement, smallFloat, smallInteger, XF32 } from "./elements.ts";
import { type InputLayout, mfmaInput, mfmaOutput, type Shape, wmmaInput, wmmaOutput } from "./layouts.ts";
import { type Product, placesOf, productStep, SCALE_BLOCK, type Stored } from "./product.ts";

const PRODUCT = /^v_(mfma|smfmac|wmma|swmmac)_(?:scale_)?(\w+?)_(\d+)x\d+x(\d+)_?(?:\d+b_)?(\w+?)(?:_(fp8|bf8)|_1k)?$/;
const SELECTABLE_FLOATS = ["fp8", "bf8", "fp6", "bf6", "fp4"];

const bitOf = (bits: number | undefined, at: number): number => ((bits ?? 0) >> at) & 1;
const registersOf = (operand: Operand): RegisterRange | undefined =>
  operand.kind === "vgpr" ? { first: operand.index, count: operand.count } : undefined;

/** Kernels repeat a few forms thousands of times, with different registers. */
const knownPlaces = new Map<string, Int32Array>();

export function liftProduct(instruction: Instruction, context: LiftContext): Step[] | undefined {
  const { mnemonic, operands, modifiers } = instruction;
  const [, kind, resultName, side, depth, typeA, typeB = typeA] = PRODUCT.exec(mnemonic) ?? [];
  if (!kind) return undefined;
  const [d, a, b, third] = operands.map(registersOf);
  if (!d || !a || !b) return undefined;
  const isMfma = instruction.encoding === "mfma";
  const sparse = kind.startsWith("s");
  const result = resultElement(resultName, Boolean(modifiers.clamp));
  const m = Number(side);
  const shape: Shape = { m, k: Number(depth), blocks: isMfma ? (d.count * 64 * 32) / (result.bits * m * m) : 1 };
  const storedK = sparse ? shape.k / 2 : shape.k;
  const types = [typeA, typeB].map((name, source) => inputElement(name, source, instruction, context));

  const form = `${context.target.generation} ${context.waveSize} ${mnemonic} ${Object.values(modifiers)}`;
  const stored = <Type extends Element>(
    role: string,
    registers: RegisterRange,
    type: Type,
    length: number,
    layout: InputLayout,
  ): Stored<Type> => {
    const places = knownPlaces.get(form + role) ?? placesOf([shape.blocks, m, length], type.bits, layout);
    knownPlaces.set(form + role, places);
    return { registers, type, places };
  };

  const [layoutA, layoutB] = [storedK, shape.k].map((k, source) => {
    if (!isMfma) return wmmaInput({ ...shape, k }, types[source].bits, context);
    const layout = mfmaInput({ ...shape, k }, types[source].bits);
    return sparse || /^f(64|8f6f4)$/.test(typeA) ? layout : broadcast(layout, source, instruction);
  });
  const output = isMfma ? mfmaOutput(shape, result.bits) : wmmaOutput(result.bits, bitOf(modifiers.opSel, 2), context);
  const addend = sparse ? d : third;
  const c = addend ? stored("d", addend, result, m, output) : constantAddend(operands[3], resultName, result);
  if (c === undefined) return undefined;
  const product: Product = {
    shape,
    a: stored("a", a, types[0], storedK, layoutA),
    b: stored("b", b, types[1], shape.k, layoutB),
    c,
    d: stored("d", d, result, m, output),
    ...signsOf(instruction, context, result),
  };

  if (sparse) {
    if (!third) return undefined;
    const perLane = layoutA(0, 0, storedK - 1)[1] + 1;
    const chosen = isMfma ? ((modifiers.cbsz ?? 0) & 3 ? 0 : modifiers.abid) : modifiers.opSel;
    const first = ((chosen ?? 0) * perLane) % 16;
    product.indices = stored("i", third, smallInteger(2, false), storedK, (...element) => {
      const [lane, position] = layoutA(...element);
      return [lane, first + position];
    });
  }
  if (operands.length > 4) {
    const [scaleA, scaleB] = operands.slice(4).map((operand, source) => {
      const byte = bitOf(modifiers.opSel, source) | (bitOf(modifiers.opSelHi, source) << 1);
      const registers = registersOf(operand);
      if (!registers) return constantScale(operand, byte);
      const layout: InputLayout = (_, line, group) => [line + m * group, byte];
      return stored(`s${source}`, registers, smallInteger(8, false), shape.k / SCALE_BLOCK, layout);
    });
    if (scaleA === undefined || scaleB === undefined) return undefined;
    product.scales = [scaleA, scaleB];
  }
  return [productStep(product)];
}

function inputElement(name: string, source: number, { modifiers }: Instruction, { target }: LiftContext): Element {
  if (name === "f32" || name === "f64" || name === "xf32") return name === "f32" ? F32 : name === "f64" ? F64 : XF32;
  if (name[0] === "i") return smallInteger(Number(name.at(-1)), name === "i8" || bitOf(modifiers.negLo, source) === 1);
  const chosen = name === "f8f6f4" ? SELECTABLE_FLOATS[(source ? modifiers.blgp : modifiers.cbsz) ?? 0] : name;
  return smallFloat(smallFormat(chosen, target), target.family === "gfx90a");
}

/** MFMA can take A from one block of lanes for all blocks, and B from other lanes than its own. */
function broadcast(layout: InputLayout, source: number, { modifiers }: Instruction): InputLayout {
  const { cbsz = 0, abid = 0, blgp = 0 } = modifiers;
  const actualLane = (lane: number): number => {
    if (source === 0) return ((lane % (64 >> Math.min(cbsz, 4))) + (64 >> cbsz) * abid) % 64;
    if (blgp === 0 || blgp === 3) return (lane + (blgp ? 16 : 0)) % 64;
    return blgp < 3 ? (lane % 32) + 32 * (blgp - 1) : (lane % 16) + 16 * (blgp - 4);
  };
  return (...element) => {
    const [lane, position] = layout(...element);
    return [actualLane(lane), position];
  };
}

function signsOf(
  { modifiers }: Instruction,
  { target }: LiftContext,
  result: Element,
): Pick<Product, "signs" | "adjustC"> {
  let { negLo: even, negHi: odd } = result.isInteger ? { negLo: 0, negHi: 0 } : modifiers;
  const magnitude = bitOf(odd, 2);
  if (result === F64 && target.family === "gfx940") even = odd = modifiers.blgp;
  const sign = (bits: number | undefined, source: number): number => 1 - 2 * bitOf(bits, source);
  const signC = sign(even, 2);
  return {
    signs: [
      [sign(even, 0), sign(odd, 0)],
      [sign(even, 1), sign(odd, 1)],
    ],
    adjustC: (value) => signC * (magnitude ? Math.abs(value) : value),
  };
}

const singleBits = (value: number): number => new Int32Array(Float32Array.of(value).buffer)[0];

function constantAddend(operand: Operand, name: string, type: Element): number | undefined {
  if (operand.kind === "integer") return type.read(operand.value, operand.value >> 31, 0);
  if (operand.kind !== "float") return undefined;
  return name === "i32" ? singleBits(operand.value) : operand.value;
}

function constantScale(operand: Operand, byte: number): number | undefined {
  if (operand.kind === "float") return (singleBits(operand.value) >> 23) & 255;
  return operand.kind === "integer" ? (operand.value >> (8 * byte)) & 255 : undefined;
}
