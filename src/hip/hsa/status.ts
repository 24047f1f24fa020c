// hsa_status_t, and the calls that start and stop the HSA runtime.
import { Refusal, ReportedRefusal } from "../../machine/refusal.ts";
import { type Call, type CallDefinition, type CallTable, defineValue } from "../call.ts";
import { perProcess } from "../handles.ts";
import { warnOfCall } from "../last-error.ts";
import { BadAddress } from "../program.ts";

export const HSA_ERROR = 0x1000;

const STATUSES = {
  SUCCESS: [0, "The call succeeded."],
  INFO_BREAK: [1, "The callback ended the traversal."],
  ERROR: [HSA_ERROR, "The call failed."],
  ERROR_INVALID_ARGUMENT: [0x1001, "An argument is not valid."],
  ERROR_INVALID_AGENT: [0x1004, "The agent is not valid."],
  ERROR_INVALID_SIGNAL: [0x1006, "The signal is not valid."],
  ERROR_NOT_INITIALIZED: [0x100b, "The runtime has not been started."],
  ERROR_INVALID_ISA: [0x100f, "The instruction set is not valid."],
  ERROR_INVALID_MEMORY_POOL: [40, "The memory pool is not valid."],
} as const;

type StatusName = keyof typeof STATUSES;

export class HsaFailure extends Error {
  constructor(
    readonly status: StatusName,
    reason: string,
  ) {
    super(reason);
  }
}

export function expectArgument(condition: unknown, complaint: string): asserts condition {
  if (!condition) throw new HsaFailure("ERROR_INVALID_ARGUMENT", complaint);
}

/** The status that an error stands for, if any, after a warning about it. */
export function settleHsa(call: Call, error: unknown): number | undefined {
  if (!(error instanceof HsaFailure || error instanceof Refusal || error instanceof BadAddress)) return undefined;
  const status = error instanceof HsaFailure ? error.status : "ERROR_INVALID_ARGUMENT";
  if (!(error instanceof ReportedRefusal))
    warnOfCall(call, `${call.name} failed with HSA_STATUS_${status}: ${error.message}`);
  return STATUSES[status][0];
}

const runtime = perProcess(() => ({ users: 0 }));

/** Makes calls fail until the runtime has started. HIP starts it for itself. */
export function onceStarted(calls: CallTable): CallTable {
  const guard = (definition: CallDefinition): CallDefinition => ({
    ...definition,
    handler(call, ...args) {
      if (runtime(call).users > 0 || call.program.abi !== 0) return definition.handler(call, ...args);
      throw new HsaFailure("ERROR_NOT_INITIALIZED", "hsa_init has not been called");
    },
  });
  return Object.fromEntries(Object.entries(calls).map(([name, definition]) => [name, guard(definition)]));
}

export const statusCalls: CallTable = {
  hsa_init: defineValue("", (call) => {
    runtime(call).users++;
  }),
  ...onceStarted({
    hsa_shut_down: defineValue("", (call) => {
      runtime(call).users--;
    }),
  }),
  hsa_status_string: defineValue("int &ptr", (call, status, out) => {
    const known = Object.entries(STATUSES).find(([, [code]]) => code === status);
    expectArgument(known, `no call here returns the status ${status}`);
    out(call.program.constantString(`HSA_STATUS_${known[0]}: ${known[1][1]}`));
  }),
};
