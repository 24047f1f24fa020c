// The waves of a group take turns in order. The runner hands these out, but at a barrier a unit can pass one on itself.
import { br, brIf, type Code, I64, type Label } from "../wasm/code.ts";
import type { FunctionBuilder } from "../wasm/module.ts";
import { i32, i64 } from "../wasm/ops.ts";
import { BLOCK_BITS, FIXED, Status, WAVE } from "./layout.ts";

/** The addresses of i32 values. */
export const TURN = {
  /** The wave instructions that all waves may still run, and that one may before the others get their turn. */
  budget: FIXED.turn,
  waveTurn: FIXED.turn + 4,
  /** The distance between a group's waves, the wave whose turn it is, and the group's last. */
  waveBytes: FIXED.turn + 8,
  wave: FIXED.turn + 12,
  lastWave: FIXED.turn + 16,
} as const;

export const startTurn = (wave: Code): Code => [
  i64.store32(TURN.wave, 0, wave),
  i32.store(FIXED.fuel, 0, i32.load(TURN.waveTurn)),
];

export const endTurn = (wave: Code, status: Code): Code => [
  i32.store(TURN.budget, 0, i32.add(i32.load(TURN.budget), i32.sub(i32.load(FIXED.fuel), i32.load(TURN.waveTurn)))),
  i32.store(wave, WAVE.status, status),
];

/** For a wave at a barrier. Branches to `dispatch` with the next wave, or to `no` unless that is ready in this unit. */
export function passTurnOn(fn: FunctionBuilder, unit: number, dispatch: Label, no: Label): Code {
  const [wave, block] = fn.params;
  const next = fn.local(I64);
  return [
    brIf(no, i64.eq(wave.get, i64.load32U(TURN.lastWave))),
    next.set(i64.add(wave.get, i64.load32U(TURN.waveBytes))),
    brIf(no, i32.ne(i32.load(next.get, WAVE.status), i32.const(Status.ready))),
    block.set(i32.sub(i32.load(next.get, WAVE.entry), i32.const(unit << BLOCK_BITS))),
    brIf(no, i32.geU(block.get, i32.const(2 ** BLOCK_BITS))),
    endTurn(wave.get, i32.const(Status.barrier)),
    wave.set(next.get),
    startTurn(wave.get),
    br(dispatch),
  ];
}
