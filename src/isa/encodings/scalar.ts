import type { Encoding, Field } from "./encoding.ts";

const sdst: Field = [16, 7];
const ssrc0: Field = [0, 8];
const ssrc1: Field = [8, 8];
const simm16: Field = [0, 16];
const literal: Field = [32, 32];
const common = { dwords: 1, allowsLiteral: true };

/** The scalar ALU's encodings, which all targets share. */
export const scalarEncodings = (): Encoding[] => [
  { ...common, name: "sop1", prefix: "101111101", opcode: [[8, 8]], operands: { sdst, ssrc0 } },
  { ...common, name: "sopc", prefix: "101111110", opcode: [[16, 7]], operands: { ssrc0, ssrc1 } },
  { ...common, name: "sopp", prefix: "101111111", opcode: [[16, 7]], operands: { simm16 } },
  { ...common, name: "sopk", prefix: "1011", opcode: [[23, 5]], operands: { sdst, simm16, literal } },
  { ...common, name: "sop2", prefix: "10", opcode: [[23, 7]], operands: { sdst, ssrc0, ssrc1, literal } },
];
