// Scalar loads, which make one access for the whole wave.

import { block, brIf, type Code, loop, ret } from "../../wasm/code.ts";
import { i32, i64, v128 } from "../../wasm/ops.ts";
import { isMisaligned } from "./bytes.ts";
import { type Exits, long, type RoutineBuilder, times } from "./shape.ts";
import { Window } from "./window.ts";

/** Its base is the whole address. */
export function scalarRoutine(routine: RoutineBuilder): Code {
  const window = new Window(routine);
  const { bytes } = routine.shape;
  const load = (exits: Exits): Code => [
    window.admit(long(0), bytes, exits),
    copyScalars(routine.register("result"), 0, window.pointer, bytes),
    window.quieten(bytes),
    ret(i32.const(0)),
  ];
  return [
    window.begin(),
    block((doubt) => [
      brIf(doubt, isMisaligned(routine.base, bytes)),
      loop((restart) => [window.open(), block((miss) => load({ miss, doubt })), brIf(restart, window.aim(long(0)))]),
    ]),
    routine.refused.set(long(1)),
    routine.finish(),
  ];
}

export function copyScalars(registers: Code, offset: number, memory: Code, bytes: number): Code {
  if (bytes % 16 === 0)
    return times(bytes / 16, (at) => v128.store(registers, offset + 16 * at, v128.load(memory, 16 * at)));
  if (bytes === 8) return i64.store(registers, offset, i64.load(memory));
  return times(bytes / 4, (at) => i32.store(registers, offset + 4 * at, i32.load(memory, 4 * at)));
}
