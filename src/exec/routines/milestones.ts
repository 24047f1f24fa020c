// What the checks do when a group or a wave starts, at a barrier and at a fence.
import { FIXED, GROUP, WAVE } from "../../jit/layout.ts";
import { br, brIf, type Code, I32, I64, loop, when } from "../../wasm/code.ts";
import type { FunctionBuilder } from "../../wasm/module.ts";
import { f64, i8x16, i32, i64, memory, v128 } from "../../wasm/ops.ts";
import { ENTERED, GROUP_STATE, RACE_CLOCK, RELEASES, WAVE_BITS, WAVE_STATE } from "../access/layout.ts";
import { WRITTEN } from "../access/shadow-words.ts";
import type { EngineOptions } from "../launch.ts";
import { releasesOf, serialOf } from "./cell-checks.ts";
import { fillBytes } from "./marks.ts";
import { isNonzero, long, plus } from "./shape.ts";

/** Shadow comes in multiples of this. */
export const SHADOW_LINE = 64;

function clearShadow(fn: FunctionBuilder, storage: Code, distanceField: number, sizeField: number): Code {
  const [at, end] = [fn.local(I64), fn.local(I64)];
  return when(isNonzero(i64.load(sizeField)), [
    end.set(i64.add(at.tee(i64.add(storage, i64.load(distanceField))), i64.load(sizeField))),
    loop((next) => [
      fillBytes(at.get, 0, SHADOW_LINE, 0),
      brIf(next, i64.ltU(at.tee(plus(at.get, SHADOW_LINE)), end.get)),
    ]),
  ]);
}

const markBarrierTime = (group: Code): Code => [
  i64.store(RACE_CLOCK, 0, plus(i64.load(RACE_CLOCK), 1)),
  i64.store(group, GROUP_STATE.barrierTime, i64.load(RACE_CLOCK)),
];

export function groupStart({ init, races }: EngineOptions, fn: FunctionBuilder, group: Code, lds: Code): Code {
  const zero = (field: number): Code => i64.store(group, field, long(0));
  return [
    init ? [zero(GROUP_STATE.ldsWritten), clearShadow(fn, lds, ENTERED.ldsShadow, ENTERED.ldsShadowBytes)] : [],
    races ? [markBarrierTime(group), zero(GROUP_STATE.horizon), zero(GROUP_STATE.nextHorizon)] : [],
  ];
}

export function waveStart({ init, races }: EngineOptions, fn: FunctionBuilder, wave: Code): Code {
  const number = i32.wrap(i64.truncF64S(f64.load(i64.load(wave, WAVE.group), GROUP.number)));
  const serial = i32.add(number, i32.load(ENTERED.firstSerial));
  const actor = i32.or(i32.shl(serial, i32.const(WAVE_BITS)), i32.load(wave, WAVE.indexInGroup));
  const horizons = [WAVE_STATE.horizon, WAVE_STATE.groupHorizon].map((field) => i64.store(wave, field, long(0)));
  return [
    init ? clearShadow(fn, i64.load(wave, WAVE.private), ENTERED.privateShadow, ENTERED.privateShadowBytes) : [],
    races ? [i32.store(wave, WAVE_STATE.actor, actor), horizons] : [],
  ];
}

/** The shadow goes on past the LDS, unwritten, which ends the search. */
function extendWrittenLds(fn: FunctionBuilder, group: Code): Code {
  const [shadow, written, dwords] = [fn.local(I64), fn.local(I64), fn.local(I32)];
  const states = v128.load(i64.add(shadow.get, i64.shrU(written.get, long(2))));
  const unwritten = i8x16.bitmask(i8x16.ne(states, v128.const(WRITTEN * 0x01010101)));
  return when(i64.ltU(written.tee(i64.load(group, GROUP_STATE.ldsWritten)), i64.load(FIXED.ldsBytes)), [
    shadow.set(i64.add(i64.load(group, GROUP.bytes + WAVE.lds), i64.load(ENTERED.ldsShadow))),
    loop((next) => [
      dwords.set(i32.ctz(i32.or(unwritten, i32.const(1 << 16)))),
      when(i32.eq(dwords.get, i32.const(16)), [written.set(plus(written.get, 64)), br(next)]),
    ]),
    i64.store(group, GROUP_STATE.ldsWritten, i64.add(written.get, i64.extendU(i32.shl(dwords.get, i32.const(2))))),
  ]);
}

export function barrierPassed({ init, races }: EngineOptions, fn: FunctionBuilder, group: Code): Code {
  return [
    init ? extendWrittenLds(fn, group) : [],
    races
      ? [markBarrierTime(group), i64.store(group, GROUP_STATE.horizon, i64.load(group, GROUP_STATE.nextHorizon))]
      : [],
  ];
}

export function fence({ races, threads }: EngineOptions, releases: number, wave: Code): Code {
  const group = releasesOf(releases, serialOf(i32.load(wave, WAVE_STATE.actor)));
  return [races ? i64.store(group, RELEASES.fence, i64.load(RACE_CLOCK)) : [], threads > 1 ? memory.fence : []];
}
