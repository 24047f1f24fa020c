import { returnsOldValue } from "../encodings/memory.ts";
import type { Instruction } from "../instruction.ts";
import { TEMP_SGPR } from "../registers.ts";
import { cachePolicy } from "../scopes.ts";
import { cycleCount } from "../semantics/hardware-registers.ts";
import { addressIn, isAtomic, type LiftContext, type MemoryStep, type Step } from "../step.ts";
import { i32, pack } from "../value.ts";
import { compute, dataRegisters, registerOf } from "./common.ts";
import { accessNamed } from "./mnemonics.ts";

export function liftScalarMemory(instruction: Instruction, context: LiftContext): Step[] | undefined {
  const { mnemonic, operands, modifiers } = instruction;
  if (/prefetch|^s_atc_probe|^s_dcache_discard/.test(mnemonic)) return [];
  const [data, scalarBase, scalarOffset] = operands.map(registerOf);
  if (data === undefined) return mnemonic.includes("_load_") ? [] : undefined;
  if (mnemonic === "s_memtime" || mnemonic === "s_memrealtime") {
    return [
      compute((wave) => {
        const time = mnemonic === "s_memtime" ? cycleCount(wave) : wave.clock();
        wave.setSgpr(data, time.low());
        wave.setSgpr(data + 1, time.high());
      }),
    ];
  }
  const access = accessNamed(mnemonic.replace(/^s_(buffer_)?/, ""));
  if (!access || scalarBase === undefined) return undefined;
  const step: MemoryStep = {
    kind: "memory",
    space: "scalar",
    ...access,
    ...dataRegisters(access, data, !isAtomic(access) || returnsOldValue(instruction) ? data : undefined),
    scalarBase,
    scalarOffset,
    offset: modifiers.offset ?? 0,
    ...cachePolicy(instruction, context.target, access),
  };
  if (!mnemonic.startsWith("s_buffer_")) return [step];
  return access.operation === "load" ? boundedLoad(step, scalarBase, data, addressIn(context)) : undefined;
}

/** Dwords past the end of the descriptor's range read as zero. */
function boundedLoad(load: MemoryStep, descriptor: number, result: number, instructionAt: number): Step[] {
  const remaining = TEMP_SGPR + 2;
  return [
    compute((wave) => {
      const [low, high, records] = [0, 1, 2].map((word) => wave.sgpr(descriptor + word));
      const size = records.mul(high.shrU(16).and(0x3fff).maxU(1));
      const offset = (load.scalarOffset === undefined ? i32(0) : wave.sgpr(load.scalarOffset)).add(load.offset);
      const inside = offset.ltU(size);
      // The instruction itself stands in for an address that must not be touched.
      const address = inside.select(
        pack(low, high.and(0xffff)).add(offset.extendU()),
        wave.codeBase().add(instructionAt),
      );
      wave.setSgpr(TEMP_SGPR, address.low());
      wave.setSgpr(TEMP_SGPR + 1, address.high());
      wave.setSgpr(remaining, inside.select(size.sub(offset), 0));
    }),
    { ...load, scalarBase: TEMP_SGPR, scalarOffset: undefined, offset: 0 },
    compute((wave) => {
      for (let word = 0; word * 4 < load.bytes; word++) {
        const inside = wave.sgpr(remaining).gtU(word * 4);
        wave.setSgpr(result + word, inside.select(wave.sgpr(result + word), 0));
      }
    }),
  ];
}
