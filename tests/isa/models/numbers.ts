// The bits of numbers that a type holds exactly, for the models of instructions.

/** Exponent bits and fraction bits. */
const FLOATS = {
  f64: [11, 52],
  f32: [8, 23],
  xf32: [8, 23],
  f16: [5, 10],
  bf16: [8, 7],
  fp8: [4, 3],
  bf8: [5, 2],
  fp6: [2, 3],
  bf6: [3, 2],
  fp4: [2, 1],
};

export const isFloat = (type: string) => type in FLOATS;
export const widthOf = (type: string) => Number(/\d+/.exec(type)[0]);

/** `type` is one of the above, or an integer such as "i8". gfx942's 8-bit floats have a bias one larger. */
export function bitsOf(type: string, value: number, processor = ""): bigint {
  if (!isFloat(type)) return BigInt.asUintN(widthOf(type), BigInt(value));
  const [exponentBits, fractionBits] = FLOATS[type];
  const bias = 2 ** (exponentBits - 1) - Number(processor !== "gfx942" || widthOf(type) !== 8);
  const sign = BigInt(value < 0 || Object.is(value, -0)) << BigInt(exponentBits + fractionBits);
  const top = BigInt(2 ** exponentBits - 1) << BigInt(fractionBits);
  if (!Number.isFinite(value)) return sign | top | (BigInt(Number.isNaN(value)) << BigInt(fractionBits - 1));
  const exponent = Math.max(Math.floor(Math.log2(Math.abs(value))), 1 - bias);
  // BigInt throws if the value does not fit exactly.
  const units = value ? BigInt(Math.abs(value) * 2 ** (fractionBits - exponent)) : 0n;
  return sign | ((BigInt(exponent + bias - 1) << BigInt(fractionBits)) + units);
}
