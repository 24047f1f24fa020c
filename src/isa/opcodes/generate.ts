// Writes opcodes.generated.ts: `npm run generate:opcodes`. For each opcode number it finds bits that LLVM accepts,
// then changes one field at a time to see which operand moves, and how wide it is.
import { writeFileSync } from "node:fs";
import { type Encoding, patternOf } from "../encodings/encoding.ts";
import { encodingsOf } from "../encodings/index.ts";
import type { Target } from "../instruction.ts";
import { representativeTargets } from "../targets.ts";
import { encodeOpcode, type Setting } from "./encode.ts";
import { disassemble, type Listed, type Printed, parseOperation } from "./llvm.ts";

interface Probe {
  encoding: Encoding;
  number: number;
  setting: Setting;
}

/** Added to a field to move its operand; a multiple of every alignment. */
const STEP = 8;
const SIGNED_IMMEDIATES = /branch|call|loop|k_\w*i32$/;

const encode = ({ encoding, number, setting }: Probe): Uint32Array => encodeOpcode(encoding, number, setting);

const printed = (listed: Listed | undefined): Printed | undefined =>
  listed && parseOperation(listed.text.split(" :: ").at(-1) ?? "");

/** Dual issue exists only in wave32, so RDNA is probed in that. */
const usualWaveSize = (target: Target): 32 | 64 => (target.generation >= 10 ? 32 : 64);

function run(target: Target, waveSize: 32 | 64, probes: Probe[]): (Listed | undefined)[] {
  return disassemble(target, waveSize, probes.map(encode));
}

/** For each opcode that exists, the first of its encoding's settings that shows the most operands without complaint. */
function findOpcodes(target: Target): { probe: Probe; shown: Printed }[] {
  const encodings = encodingsOf(target);
  const patterns = encodings.map(patternOf);
  const probes = encodings.flatMap((outer) => {
    const encoding = outer.partner ?? outer;
    const count = 2 ** encoding.opcode.reduce((bits, [, width]) => bits + width, 0);
    return Array.from({ length: count }, (_, number) =>
      (encoding.probes ?? [{}]).map((setting): Probe => ({ encoding, number, setting })),
    ).flat();
  });
  const owned = probes.filter((probe) => {
    const [word] = encode(probe);
    return (
      encodings[patterns.findIndex(({ mask, match }) => (word & mask) === match)]?.prefix === probe.encoding.prefix
    );
  });
  const best = new Map<string, { probe: Probe; shown: Printed; score: number }>();
  for (const [at, listed] of run(target, usualWaveSize(target), owned).entries()) {
    const probe = owned[at];
    const shown = printed(listed);
    if (!listed || !shown || probe.encoding.mnemonics?.test(shown.mnemonic) === false) continue;
    const score = shown.operands.length - listed.text.split("/*").length;
    const key = `${probe.encoding.name} ${probe.number}`;
    if (score > (best.get(key)?.score ?? -Infinity)) best.set(key, { probe, shown, score });
  }
  return [...best.values()];
}

function registerIn(text: string | undefined): { bank: string; first: number; width: string } | undefined {
  const [, bank, single, half, first, last] = /^([sva])(?:(\d+)(\.[lh])?|\[(\d+):(\d+)\])$/.exec(text ?? "") ?? [];
  if (!bank) return undefined;
  const width = half ? "h" : single ? "1" : String(Number(last) - Number(first) + 1);
  return { bank, first: Number(single ?? first), width };
}

/** The operands as "field:type", given what LLVM printed with each field moved, and for wave64. */
function describe({ encoding }: Probe, shown: Printed, moved: (Printed | undefined)[], wave64?: Printed): string[] {
  const fields = Object.entries(encoding.operands);
  const immediate = SIGNED_IMMEDIATES.test(shown.mnemonic) ? "i1" : "u1";
  if (fields.length === 0) return [];
  if (encoding.name === "sopp") return moved[0]?.operands.length ? [`simm16:${immediate}`] : [];
  return shown.operands.map((text, at) => {
    if (text === "vcc" || text === "vcc_lo") return "vcc:c1/2";
    const wide = wave64?.operands[at] === text ? undefined : registerIn(wave64?.operands[at]);
    for (const [index, [name, [, bits, scale = 1]]] of fields.entries()) {
      const after = moved[index]?.operands[at];
      if (after === undefined || after === text) continue;
      const register = registerIn(after);
      if (!register) return `${name}:${name === "literal" ? "u1" : immediate}`;
      if (register.first !== STEP * scale) continue;
      const holds = register.bank === "s" ? "c" : bits < 9 ? register.bank : register.bank === "a" ? "C" : "c";
      return `${name}:${holds}${register.width}${wide ? `/${wide.width}` : ""}`;
    }
    // gfx9 and gfx10 have no scratch form with both parts of the address.
    if (encoding.name === "scratch" && text === "off") return "vaddr:v1";
    throw new Error(`no field moves operand ${at} of ${shown.mnemonic} ${shown.operands.join(", ")}`);
  });
}

/** Rows of the target's table, as encoding, number and the rest of the line. */
function probeTarget(target: Target): [string, number, string][] {
  const opcodes = findOpcodes(target);
  const variations = opcodes.map(({ probe }) =>
    Object.keys(probe.encoding.operands).map((name) => ({
      ...probe,
      setting: { ...probe.setting, [name]: (probe.setting[name] ?? 0) + STEP },
    })),
  );
  const moved = run(target, usualWaveSize(target), variations.flat()).map(printed);
  const bases = opcodes.map(({ probe }) => probe);
  const wave64 = target.generation >= 10 ? run(target, 64, bases).map(printed) : [];
  return opcodes.map(({ probe, shown }, at) => {
    const operands = describe(probe, shown, moved.splice(0, variations[at].length), wave64[at]);
    return [probe.encoding.name, probe.number, [shown.mnemonic, ...operands].join(" ")];
  });
}

const tables = new Map<string, Map<string, { number: number; rest: string; sets: number }>>();
for (const [opcodeSet, target] of representativeTargets().entries()) {
  for (const [encoding, number, rest] of probeTarget(target)) {
    const table = tables.get(encoding) ?? new Map();
    const row = table.get(`${number} ${rest}`) ?? { number, rest, sets: 0 };
    row.sets |= 1 << opcodeSet;
    tables.set(encoding, table.set(`${number} ${rest}`, row));
  }
}

const sections = [...tables].map(([encoding, table]) => {
  const rows = [...table.values()].sort((a, b) => a.number - b.number);
  return `  ${encoding}: \`\n${rows.map(({ number, sets, rest }) => `${number} ${sets.toString(16)} ${rest}\n`).join("")}\`,\n`;
});
const names = representativeTargets().map(({ name }) => name);
writeFileSync(
  "src/isa/opcodes/opcodes.generated.ts",
  `// Generated by generate.ts from LLVM 22's disassembler. Do not edit.
// A row is: opcode, targets, mnemonic, operands (see Slot; 1/2 is the size in wave32 and in wave64).
// The targets are a hexadecimal mask, from bit 0:
// ${names.join(", ")}.
export const OPCODES: Readonly<Record<string, string>> = {\n${sections.join("")}};\n`,
);
