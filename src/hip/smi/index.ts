// The rocm-smi and amd-smi libraries, as far as they tell what the GPUs are and how they are joined.
import { callSite } from "../../machine/call.ts";
import { Refusal, UnsupportedCall } from "../../machine/refusal.ts";
import { type Call, type CallDefinition, type CallTable, defineValue, reportGap } from "../call.ts";
import { BadAddress } from "../program.ts";
import { amdSmiCalls } from "./amd-smi.ts";
import { INVALID_ARGUMENTS, NOT_SUPPORTED } from "./queries.ts";
import { rocmSmiCalls } from "./rocm-smi.ts";

const QUERY = /_(get|is)(_|$)|_status$|_supported$/;

const CALLS: CallTable = {
  ...rocmSmiCalls,
  ...amdSmiCalls,
  hipsanOldAmdSmi: defineValue("", () => {
    throw new UnsupportedCall("the program asks amd-smi for a struct in its layout from before ROCm 7.0");
  }),
};

/** Real GPUs lack one sensor or another too, so programs expect this answer, and are no less checked for it. */
function unmodelledQuery(call: Call): number {
  call.machine.findings.add({
    kind: "unsupported",
    severity: "warning",
    place: "smi",
    process: call.process,
    describe: () => ({
      message: `${call.name} is not modelled, and answers "not supported"; so do the queries counted with it`,
      sites: [callSite(call, "call")],
    }),
  });
  return NOT_SUPPORTED;
}

export function smiDefinition(name: string): CallDefinition | undefined {
  if (Object.hasOwn(CALLS, name)) return CALLS[name];
  return QUERY.test(name) ? defineValue("", unmodelledQuery) : undefined;
}

/** The status that an error stands for, if any. A null output is how these libraries are asked what they support. */
export function settleSmi(call: Call, error: unknown): number | undefined {
  if (error instanceof Refusal || error instanceof BadAddress) return INVALID_ARGUMENTS;
  if (!(error instanceof UnsupportedCall)) return undefined;
  reportGap(call, error.message);
  return NOT_SUPPORTED;
}
