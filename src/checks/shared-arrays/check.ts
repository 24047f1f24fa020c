// Finds an index that runs from one __shared__ variable into another. Machine code does not say which variable an
// address was made from. But an instruction whose address is one constant plus an index (index-flow.ts) means one
// variable, so if it touches two (instrument.ts), one of those accesses is out of bounds. Their extents come from the
// debug information (layout.ts).

import { byteCount } from "../../base/text.ts";
import type { Story } from "../../machine/findings.ts";
import type { RunningLaunch } from "../../machine/launches.ts";
import type { Machine } from "../../machine/machine.ts";
import type { Check } from "../check.ts";
import { accessSites, reportEach } from "../kernel-findings.ts";
import { explainArguments } from "../memory/arguments.ts";
import { PAST_TENSE } from "../places.ts";
import { type Crossing, SharedArraysInstrument, variableAt } from "./instrument.ts";
import { type SharedVariable, sharedVariablesOf } from "./layout.ts";

const layouts = new WeakMap<object, SharedVariable[] | undefined>();

function addVariables({ launch, task: { kernel, dynamicLds } }: RunningLaunch): void {
  const { metadata, code } = kernel;
  if (metadata.ldsBytes === 0) return;
  if (!layouts.has(kernel)) layouts.set(kernel, sharedVariablesOf(code.object, metadata));
  const declared = layouts.get(kernel);
  const extern = { name: "the extern array", offset: metadata.ldsBytes, bytes: dynamicLds };
  const variables = declared && dynamicLds > 0 ? [...declared, extern] : declared;
  if (variables && variables.length > 1) launch.sharedVariables = variables;
}

function describe({ place, access, bytes, address, earlier }: Crossing, running: RunningLaunch): Story {
  const variables = running.launch.sharedVariables ?? [];
  const [lower, upper] = [Math.min(address, earlier), Math.max(address, earlier)].map((at) => {
    const { name, offset, bytes } = variables[variableAt(variables, at)];
    return { whole: `${name} (${byteCount(bytes)})`, part: `offset ${at - offset} of ${name}` };
  });
  const gpu = `GPU ${running.operation.stream.context.ordinal}`;
  return {
    message: `${gpu} ${PAST_TENSE[access]} shared memory across the border between ${lower.whole} and ${upper.whole}`,
    sites: accessSites(running, place, bytes),
    notes: [`one indexed access reaches both ${lower.part} and ${upper.part}`, ...explainArguments(running, place)],
    help: "check the index against the length of the __shared__ array, for this size of block and of wave.",
  };
}

function listen(machine: Machine): void {
  machine.events.on("launching", addVariables);
  reportEach(machine, "lds-crossing", "out-of-bounds", describe);
}

export const sharedArrays = {
  partOf: "memory",
  listen,
  instrument: (bench) => new SharedArraysInstrument(bench),
} satisfies Check;
