// Routines that sort a step's lanes among other routines.

import { RANGE, readDescriptor } from "../../isa/memory/buffer-descriptor.ts";
import { LDS_APERTURE, PRIVATE_APERTURE } from "../../isa/registers.ts";
import { isAtomic } from "../../isa/step.ts";
import { VGPR_BYTES, WAVE } from "../../jit/layout.ts";
import { laneMask } from "../../jit/leaves.ts";
import { brIf, type Code, I32, I64, loop, ret, select, V128, when } from "../../wasm/code.ts";
import type { Local } from "../../wasm/module.ts";
import { i32, i32x4, i64, joined, v128 } from "../../wasm/ops.ts";
import { GENERATION, SITE } from "../access/layout.ts";
import { wordsOf } from "../access/site.ts";
import { isNonzero, lanesWhere, larger, long, type RoutineBuilder, times } from "./shape.ts";

export const slowRoutine = (routine: RoutineBuilder): Code => [
  routine.refused.set(routine.lanes.get),
  routine.finish(),
];

export function flatRoutine(routine: RoutineBuilder): Code {
  const { fn, lanes, shape } = routine;
  const [addresses, chosen, result] = [fn.local(I64), fn.local(I64), fn.local(I32)];
  const highs = (at: number): Code => v128.load(addresses.get, VGPR_BYTES + at);
  const serve = (space: "lds" | "private", aperture: number): Code => {
    const inside = lanesWhere(routine, (at) => i32x4.eq(highs(at), v128.const(aperture / 2 ** 32)));
    return when(isNonzero(chosen.tee(i64.and(inside, lanes.get))), [
      // The load may overwrite the address, but only in the lanes that are done with.
      result.set(i32.or(result.get, routine.delegate({ space }, chosen.get))),
      when(i64.eqz(lanes.tee(i64.xor(lanes.get, chosen.get))), ret(result.get)),
    ]);
  };
  const anyHigh = times(shape.waveSize / 4, (quad) => highs(16 * quad)).reduce((a, b) => v128.or(a, b));
  return [
    addresses.set(routine.register("addresses")),
    when(v128.anyTrue(v128.and(anyHigh, v128.const(LDS_APERTURE / 2 ** 32 + PRIVATE_APERTURE / 2 ** 32))), [
      serve("private", PRIVATE_APERTURE),
      serve("lds", LDS_APERTURE),
    ]),
    i32.or(result.get, routine.delegate({ space: "global" }, lanes.get)),
  ];
}

/** Gives some lanes a result of 0. */
function clearResults(routine: RoutineBuilder, lanes: Local): Code {
  const { fn, shape } = routine;
  const [at, cleared] = [fn.local(I64), fn.local(V128)];
  const bits = v128.const(shape.half === "high" ? ~0xffff : shape.half ? 0xffff : -1);
  return [
    at.set(routine.register("result")),
    loop((next) => [
      cleared.set(v128.and(laneMask(i64.and(lanes.get, long(15))), bits)),
      times(wordsOf(shape), (word) =>
        v128.store(at.get, VGPR_BYTES * word, v128.andNot(v128.load(at.get, VGPR_BYTES * word), cleared.get)),
      ),
      at.set(i64.add(at.get, long(16))),
      brIf(next, isNonzero(lanes.tee(i64.shrU(lanes.get, long(4))))),
    ]),
  ];
}

/** Serves private memory, and the lanes of a raw buffer that are wholly in its range or out of it. The base is the scalar offset. */
export function bufferRoutine(routine: RoutineBuilder): Code {
  const { fn, lanes, refused, shape, base, wave, site } = routine;
  const [descriptor, room, addresses, outside] = times(4, () => fn.local(I64));
  const limit = fn.local(V128);
  const words = times(4, (index) => i32.load(descriptor.get, 4 * index));
  const use = {
    generation: i32.load(GENERATION),
    scalarOffset: i32.wrap(base),
    hasIndex: false,
    waveSize: shape.waveSize,
  };
  const read = readDescriptor<Code>({ ...i32, select }, words, use);
  const offset = i64.load32U(site, SITE.offset);
  const isRaw = i32.and(read.isLinear, i32.eq(read.range, i32.const(RANGE.raw)));
  const start = joined(i64.extendU(read.baseLow), i64.extendU(read.baseHigh));
  const inRange = lanesWhere(routine, (at) => i32x4.leU(v128.load(addresses.get, at), limit.get));
  // The instruction's offset is added in 32 bits.
  const offsets = (at: number): Code => i32x4.add(v128.load(addresses.get, at), v128.load32Splat(site, SITE.offset));
  const dropOutside = [
    limit.set(i32x4.splat(i32.wrap(larger(i64.sub(i64.extendU(read.records), base), long(0))))),
    outside.set(
      i64.and(
        refused.get,
        lanesWhere(routine, (at) => i32x4.geU(offsets(at), limit.get)),
      ),
    ),
    refused.set(i64.xor(refused.get, outside.get)),
    lanes.set(i64.xor(lanes.get, outside.get)),
    shape.returns ? clearResults(routine, outside) : [],
  ];
  return [
    addresses.set(routine.register("addresses")),
    descriptor.set(i64.add(wave, i64.load32U(site, SITE.descriptor))),
    when(
      read.isScratch,
      ret(routine.delegate({ space: "private" }, lanes.get, i64.add(i64.extendS(read.scratchOffset), offset))),
    ),
    room.set(i64.sub(i64.extendU(read.records), i64.add(i64.add(base, offset), long(shape.bytes)))),
    refused.set(lanes.get),
    when(i32.and(isRaw, i64.geS(room.get, long(0))), [
      limit.set(i32x4.splat(i32.wrap(room.get))),
      refused.set(i64.xor(lanes.get, i64.and(lanes.get, inRange))),
    ]),
    shape.movesShadow ? [] : when(isNonzero(refused.get), when(isRaw, dropOutside)),
    routine.delegate({ space: "global" }, i64.xor(lanes.get, refused.get), i64.add(i64.add(start, base), offset)),
    i32.or(routine.finish()),
  ];
}

/** In a wave that keeps register shadow, only lanes with no shadow in any of the step's registers go fast. */
export function trackingRoutine(routine: RoutineBuilder): Code {
  const { fn, lanes, refused, shape, wave } = routine;
  const words = wordsOf(shape);
  const counts = {
    addresses: shape.addressWords,
    data: shape.operation === "load" ? 0 : words,
    compare: /cmpswap|mskor/.test(shape.operation) ? words : 0,
    result: shape.returns ? words : 0,
  };
  const used = (["addresses", "data", "compare", "result"] as const).filter((field) => counts[field] > 0);
  const pointers = used.map(() => fn.local(I64));
  const bits = (at: number): Code =>
    used
      .flatMap((field, index) => times(counts[field], (word) => v128.load(pointers[index].get, VGPR_BYTES * word + at)))
      .reduce((a, b) => v128.or(a, b));
  const unwritten = lanesWhere(routine, (at) => i32x4.ne(bits(at), v128.const(0)));
  return [
    used.map((field, index) => pointers[index].set(routine.register(field, i64.load(wave, WAVE.shadowBits)))),
    refused.set(i64.and(lanes.get, unwritten)),
    // Lanes take their turns at an atomic in order.
    isAtomic(shape) ? when(isNonzero(refused.get), refused.set(lanes.get)) : [],
    routine.delegate({ tracking: false }, i64.xor(lanes.get, refused.get)),
    i32.or(routine.finish()),
  ];
}
