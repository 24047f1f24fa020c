import type { Operand, Target } from "../instruction.ts";
import { AGPR_BASE, EXEC, FLAT_SCRATCH, M0, TTMP0, VCC, XNACK_MASK } from "../registers.ts";

export const LITERAL_CODE = 255;
export const FIRST_VECTOR_CODE = 256;

// The last is 1/(2 pi) as the hardware has it for doubles, one unit below the nearest.
const INLINE_FLOATS = [0.5, -0.5, 1, -1, 2, -2, 4, -4, 0.15915494309189532];

const SPECIAL_SOURCES: Readonly<Record<number, string>> = {
  235: "src_shared_base",
  236: "src_shared_limit",
  237: "src_private_base",
  238: "src_private_limit",
  239: "src_pops_exiting_wave_id",
  251: "src_vccz",
  252: "src_execz",
  253: "src_scc",
  254: "src_lds_direct",
};

export const special = (name: string): Operand => ({ kind: "special", name });
export const vectorRegister = (index: number, count: number): Operand => ({ kind: "vgpr", index, count });

/** The code of the register that reads as zero and drops writes, which gfx9 lacks. */
export const nullCode = (target: Target): number => (target.generation >= 11 ? 124 : 125);

/** The register or constant that a source code names. Reserved codes, and those that announce a dword, are "reserved". */
export function sourceOperand(target: Target, code: number, count: number): Operand {
  if (code >= FIRST_VECTOR_CODE) return vectorRegister(code - FIRST_VECTOR_CODE, count);
  if (code < 128) return scalarRegister(target, code, count);
  if (code <= 208) return { kind: "integer", value: code <= 192 ? code - 128 : 192 - code };
  if (code >= 240 && code <= 248) return { kind: "float", value: INLINE_FLOATS[code - 240] };
  return special(SPECIAL_SOURCES[code] ?? "reserved");
}

function scalarRegister(target: Target, code: number, count: number): Operand {
  if (code === nullCode(target)) return special(target.generation >= 10 ? "null" : "reserved");
  let index = code;
  if (code === 124 || code === 125) index = M0;
  else if (target.generation === 9 && code >= 102 && code < VCC) {
    index = (code < 104 ? FLAT_SCRATCH : XNACK_MASK) + (code & 1);
  }
  return { kind: "sgpr", index, count };
}

/** Refuses reserved codes, misaligned scalar tuples, and tuples that run off the end of their bank. */
export function isValid(operand: Operand): boolean {
  if (operand.kind === "special") return operand.name !== "reserved";
  if (operand.kind === "vgpr") return (operand.index % AGPR_BASE) + operand.count <= AGPR_BASE;
  if (operand.kind !== "sgpr" || operand.count === 1) return true;
  const { index, count } = operand;
  if (index % (count === 2 ? 2 : 4) !== 0) return false;
  if (index < VCC) return index + count <= VCC;
  if (index >= TTMP0 && index < M0) return index + count <= M0;
  return count === 2 && (index === VCC || index >= EXEC);
}

/** Moves a vector register to the accumulator bank. */
export function toAccumulator(operand: Operand | undefined): void {
  if (operand?.kind === "vgpr" && operand.index < AGPR_BASE) operand.index += AGPR_BASE;
}
