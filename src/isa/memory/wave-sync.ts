// ds_gws_barrier, with which a cooperative grid synchronises. A wave takes a ticket from a counter in memory, then
// repeats the instruction, adding nothing, until its round is full.
import type { Instruction } from "../instruction.ts";
import { M0, TEMP_SGPR, TTMP0, WAVE_SYNC } from "../registers.ts";
import type { LiftContext, Step } from "../step.ts";
import { compute, indexOf, ofFirstLane } from "./common.ts";

/** The count that the wave waits for, or 0 before it arrives. Only a trap handler would use this register. */
const AWAITED = TTMP0;
const [PLACE, ARRIVING, TICKET] = [TEMP_SGPR, TEMP_SGPR + 1, TEMP_SGPR + 2];

export function liftGridBarrier({ operands, modifiers }: Instruction, context: LiftContext): Step[] {
  return [
    compute((wave) => {
      const barrier = wave
        .sgpr(M0)
        .shrU(16)
        .add(modifiers.offset ?? 0);
      wave.setSgpr(PLACE, barrier.and(63).shl(2));
      wave.setSgpr(ARRIVING, wave.sgpr(AWAITED).eq(0).select(1, 0));
    }),
    {
      kind: "memory",
      space: "scalar",
      operation: "add",
      bytes: 4,
      scalarBase: WAVE_SYNC,
      scalarOffset: PLACE,
      offset: 0,
      data: ARRIVING,
      result: TICKET,
      coherent: true,
    },
    compute((wave) => {
      const [ticket, arriving] = [wave.sgpr(TICKET), wave.sgpr(ARRIVING)];
      const waves = ofFirstLane(wave, indexOf(operands[0]), context).add(1);
      const round = ticket.convertU("f64").div(waves.convertU("f64")).convertU("i32");
      const awaited = arriving.eq(1).select(round.add(1).mul(waves), wave.sgpr(AWAITED));
      wave.setSgpr(AWAITED, ticket.add(arriving).geU(awaited).select(0, awaited));
    }),
    { kind: "branch", target: context.offset, condition: (wave) => wave.sgpr(AWAITED).ne(0) },
  ];
}
