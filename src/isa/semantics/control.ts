// Branches, calls, barriers, messages, and the hints that mean nothing here.
import type { Instruction } from "../instruction.ts";
import { EXEC, SCC, TEMP_SGPR, VCC } from "../registers.ts";
import { addressIn, type ControlStep, type LiftContext, type Wave } from "../step.ts";
import type { Value } from "../value.ts";
import { toBit } from "./bits.ts";
import { computes, immediateOf, type Lifter, type Lifters, registerOf, unsupported } from "./definition.ts";
import { isMaskZero, type Operands } from "./operands.ts";

/** Waits for anything but memory, and hints about scheduling, prefetching and tracing. */
export const WITHOUT_EFFECT =
  /^(?:[sv]_nop|s_wait.*|s_delay_alu|s_clause|s_setprio|s_wakeup|s_version|s_icache_inv|s_(?:inc|dec)perflevel|s_ttracedata.*|s_inst_prefetch|s_set_inst_prefetch_distance|s_prefetch_inst.*|s_cbranch_cdbg.*|v_clrexcp|v_pipeflush)$/;

const MESSAGE_INTERRUPT = 1;
const MESSAGE_FREE_REGISTERS = 3;
const MESSAGE_REAL_TIME = 0x83;

const only =
  (step: ControlStep): Lifter =>
  () => [step];

/** From the instruction's own start. */
function branchDistance({ operands, size }: Instruction): number {
  const words = (immediateOf(operands[operands.length - 1]) << 16) >> 16;
  return size + words * 4;
}

const branchTarget = (instruction: Instruction, { offset }: LiftContext): number =>
  offset + branchDistance(instruction);

const branchIf =
  (condition: (wave: Wave, context: LiftContext) => Value): Lifter =>
  (instruction, context) => [
    { kind: "branch", target: branchTarget(instruction, context), condition: (wave) => condition(wave, context) },
  ];

/** Writes the next instruction's address to the destination. `before` gets this one's, less `codeBase`. */
const linking =
  (before?: (operands: Operands, own: number) => void): Lifter =>
  (instruction, context) => {
    const own = addressIn(context);
    return computes((operands) => {
      before?.(operands, own);
      operands.write("b64", operands.wave.codeBase().add(own + instruction.size));
    })(instruction, context);
  };

/** The target is copied first, since the link may overwrite it. */
const call =
  (target: (operands: Operands, own: number) => Value[]): Lifter =>
  (instruction, context) => {
    const prepare = linking((operands, own) => {
      for (const [word, bits] of target(operands, own).entries()) operands.wave.setSgpr(TEMP_SGPR + word, bits);
    });
    const [link] = instruction.operands;
    const jump: ControlStep = { kind: "jump", address: TEMP_SGPR, link: link.kind === "sgpr" ? link.index : undefined };
    return [...prepare(instruction, context), jump];
  };

const readClock = (format: "b32" | "b64"): Lifter =>
  computes((operands) =>
    operands.write(format, format === "b64" ? operands.wave.clock() : operands.wave.clock().low()),
  );

const sendMessage: Lifter = ({ operands }, { target }) => {
  const message = immediateOf(operands[0]) & 0xff;
  if (message === MESSAGE_INTERRUPT) return [{ kind: "interrupt" }];
  return message === MESSAGE_FREE_REGISTERS && target.generation >= 11 ? [] : unsupported(`s_sendmsg ${message}`);
};

const askMessage =
  (format: "b32" | "b64"): Lifter =>
  (instruction, context) => {
    const message = immediateOf(instruction.operands[1]) & 0xff;
    if (message !== MESSAGE_REAL_TIME) return unsupported(`${instruction.mnemonic} ${message}`);
    return readClock(format)(instruction, context);
  };

/** gfx12 splits the workgroup's barrier, number -1, into a signal and a wait. The wait does the work of both. */
const splitBarrier =
  (lifter: Lifter): Lifter =>
  (instruction, context) => {
    const [barrier] = instruction.operands;
    const isWorkgroup = "value" in barrier && (barrier.value & 0xffff) === 0xffff;
    return isWorkgroup ? lifter(instruction, context) : unsupported(`${instruction.mnemonic} on a named barrier`);
  };

export const controlLifters = (): Lifters => ({
  s_endpgm: only({ kind: "end" }),
  s_trap({ operands }) {
    const code = immediateOf(operands[0]) & 0xff;
    // That one is __builtin_debugtrap, which does nothing without a debugger.
    return code === 3 ? [] : [{ kind: "trap", code }];
  },
  s_sleep: only({ kind: "sleep" }),
  s_sleep_var: only({ kind: "sleep" }),
  s_barrier: only({ kind: "barrier" }),
  s_barrier_wait: splitBarrier(only({ kind: "barrier" })),
  s_barrier_signal: splitBarrier(() => []),
  s_barrier_signal_isfirst: splitBarrier(computes(({ wave }) => wave.setSgpr(SCC, toBit(wave.waveInGroup().eq(0))), 0)),

  s_branch: (instruction, context) => [{ kind: "branch", target: branchTarget(instruction, context) }],
  s_cbranch_scc0: branchIf((wave) => wave.sgpr(SCC).eq(0)),
  s_cbranch_scc1: branchIf((wave) => wave.sgpr(SCC).ne(0)),
  s_cbranch_vccz: branchIf((wave, context) => isMaskZero(wave, context, VCC)),
  s_cbranch_vccnz: branchIf((wave, context) => isMaskZero(wave, context, VCC).not()),
  s_cbranch_execz: branchIf((wave, context) => isMaskZero(wave, context, EXEC)),
  s_cbranch_execnz: branchIf((wave, context) => isMaskZero(wave, context, EXEC).not()),

  s_getpc_b64: linking(),
  s_setpc_b64: ({ operands }) => [{ kind: "jump", address: registerOf(operands[0]) }],
  s_swappc_b64: call((operands) => operands.readWords(0, 2)),
  s_call_b64: call(({ wave, instruction }, own) => {
    const address = wave.codeBase().add(own + branchDistance(instruction));
    return [address.low(), address.high()];
  }),

  s_sendmsg: sendMessage,
  s_sendmsg_rtn_b32: askMessage("b32"),
  s_sendmsg_rtn_b64: askMessage("b64"),
});
