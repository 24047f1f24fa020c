// Routines that sort a step's lanes among other routines.

import { RANGE, readDescriptor } from "../../isa/memory/buffer-descriptor.ts";
import { LDS_APERTURE, PRIVATE_APERTURE } from "../../isa/registers.ts";
import { isAtomic } from "../../isa/step.ts";
import { VGPR_BYTES, WAVE } from "../../jit/layout.ts";
import { type Code, I32, I64, ret, select, V128, when } from "../../wasm/code.ts";
import { i32, i32x4, i64, joined, v128 } from "../../wasm/ops.ts";
import { GENERATION, SITE } from "../access/layout.ts";
import { wordsOf } from "../access/site.ts";
import { isNonzero, lanesWhere, long, type RoutineBuilder, times } from "./shape.ts";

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

/** Serves private memory, and the lanes of a raw buffer that are wholly in its range. The base is the scalar offset. */
export function bufferRoutine(routine: RoutineBuilder): Code {
  const { fn, lanes, refused, shape, base, wave, site } = routine;
  const [descriptor, room, addresses] = times(3, () => fn.local(I64));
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
  return [
    descriptor.set(i64.add(wave, i64.load32U(site, SITE.descriptor))),
    when(
      read.isScratch,
      ret(routine.delegate({ space: "private" }, lanes.get, i64.add(i64.extendS(read.scratchOffset), offset))),
    ),
    room.set(i64.sub(i64.extendU(read.records), i64.add(i64.add(base, offset), long(shape.bytes)))),
    refused.set(lanes.get),
    when(i32.and(isRaw, i64.geS(room.get, long(0))), [
      addresses.set(routine.register("addresses")),
      limit.set(i32x4.splat(i32.wrap(room.get))),
      refused.set(i64.xor(lanes.get, i64.and(lanes.get, inRange))),
    ]),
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
