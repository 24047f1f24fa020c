import type { Instruction } from "../instruction.ts";
import { M0, TEMP_VGPR } from "../registers.ts";
import { isAtomic, type LiftContext, type MemoryStep, type Step } from "../step.ts";
import { i32 } from "../value.ts";
import { compute, indexOf, ofFirstLane } from "./common.ts";
import { type AccessForm, atomicNamed, transferNamed } from "./mnemonics.ts";
import { liftPermute } from "./permute.ts";
import { transposed } from "./transpose.ts";
import { liftGridBarrier } from "./wave-sync.ts";

const at = (access: AccessForm, address: number, offset: number): MemoryStep => ({
  kind: "memory",
  space: "lds",
  ...access,
  vectorAddress: { index: address, wide: false },
  offset,
  coherent: isAtomic(access),
});

function accessOf(name: string): AccessForm | undefined {
  const [, verb, rest] = /^(read|load|write|store)_(.*)$/.exec(name) ?? [];
  if (!verb) return atomicNamed(name.replace("_rtn", ""));
  return transferNamed(verb === "read" || verb === "load" ? "load" : "store", rest);
}

export function liftLds(instruction: Instruction, context: LiftContext): Step[] | undefined {
  const { mnemonic, modifiers } = instruction;
  if (mnemonic === "ds_gws_barrier") return liftGridBarrier(instruction, context);
  if (modifiers.gds) return undefined;
  if (mnemonic === "ds_nop") return [];
  if (/swizzle|permute/.test(mnemonic)) return liftPermute(instruction, context);
  const registers = instruction.operands.map(indexOf);
  const offset = modifiers.offset ?? 0;
  if (mnemonic === "ds_append" || mnemonic === "ds_consume") return count(mnemonic, registers[0], offset, context);
  const [, bits, elementBits] = /^ds_read_b(\d+)_tr_b(\d+)$/.exec(mnemonic) ?? [];
  if (elementBits) {
    const load = at({ operation: "load", bytes: Number(bits) / 8 }, registers[1], offset);
    return transposed(load, registers[0], Number(elementBits), 16);
  }

  const pair = /(?<=read|write|wrxchg)2(st64)?|_2addr(_stride64)?/.exec(mnemonic);
  const access = accessOf(mnemonic.slice("ds_".length).replace(pair?.[0] ?? "_addtid", ""));
  if (!access) return undefined;
  const result = access.operation === "load" || mnemonic.includes("_rtn") ? registers.shift() : undefined;
  if (mnemonic.includes("_addtid")) {
    return [
      compute((wave) => wave.setVgpr(TEMP_VGPR, wave.laneId().shl(2).add(wave.sgpr(M0).and(0xffff)))),
      { ...at(access, TEMP_VGPR, offset), data: registers[0], result },
    ];
  }
  const [address, first, second] = registers;
  if (pair) {
    const scale = access.bytes * (pair[0].endsWith("64") ? 64 : 1);
    const offsets = [modifiers.offset0, modifiers.offset1].map((units) => (units ?? 0) * scale);
    return twoPlaces(access, address, offsets, [first, second], result);
  }
  // ds_cmpstore names the new value first; ds_cmpst and ds_mskor name it second.
  const [data, compare] = /cmpst_|mskor/.test(mnemonic) ? [second, first] : [first, second];
  return [{ ...at(access, address, offset), data, compare, result }];
}

function twoPlaces(access: AccessForm, address: number, offsets: number[], data: number[], result?: number): Step[] {
  const dwords = access.bytes / 4;
  const steps = offsets.map((offset, part) => ({ ...at(access, address, offset), data: data[part], result }));
  const adjacent = offsets[1] === offsets[0] + access.bytes && (data[0] === undefined || data[1] === data[0] + dwords);
  if (adjacent && !isAtomic(access)) return [{ ...steps[0], bytes: access.bytes * 2 }];
  if (result === undefined) return steps;
  steps[1].result = result + dwords;
  // The load that overwrites the address goes last.
  if (!isAtomic(access)) return address >= result && address < result + dwords ? steps.reverse() : steps;
  steps[0].result = TEMP_VGPR;
  return [
    ...steps,
    compute((wave) => {
      for (let word = 0; word < dwords; word++) wave.setVgpr(result + word, wave.vgpr(TEMP_VGPR + word));
    }),
  ];
}

/** Counts the active lanes into or out of one word. Lanes take turns in order, so the first sees the old value. */
function count(mnemonic: string, result: number, offset: number, context: LiftContext): Step[] {
  const [address, one, old] = [TEMP_VGPR, TEMP_VGPR + 1, TEMP_VGPR + 2];
  const operation = mnemonic === "ds_append" ? "add" : "sub";
  return [
    compute((wave) => {
      wave.setVgpr(address, wave.sgpr(M0).and(0xffff));
      wave.setVgpr(one, i32(1));
    }),
    { ...at({ operation, bytes: 4 }, address, offset), data: one, result: old },
    compute((wave) => wave.setVgpr(result, ofFirstLane(wave, old, context))),
  ];
}
