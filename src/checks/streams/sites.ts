// Steps and their uses of memory, in words and as the sites of findings.
import { callSite } from "../../machine/call.ts";
import { LaunchTask } from "../../machine/launch-task.ts";
import type { Allocation, Block } from "../../machine/memory/allocation.ts";
import { sizeOf } from "../../machine/memory/span.ts";
import type { Site } from "../../report/finding.ts";
import { instructionsAt } from "./footprints.ts";
import { type Step, type Use, writes } from "./steps.ts";

/** Of the instructions that may have touched a byte, where a footprint no longer tells. */
const MAX_CANDIDATES = 4;

export function launchOf({ what }: Step): LaunchTask | undefined {
  return typeof what !== "string" && what.task instanceof LaunchTask ? what.task : undefined;
}

export const nameOf = (step: Step): string => launchOf(step)?.kernel.shortName ?? step.call.name;

export function laneName({ stream, call }: Step, other: Step): string {
  const { process } = call.thread;
  const whose = process === other.call.thread.process ? "" : ` in process ${process.pid}`;
  return `${stream?.name ?? "the host"}${whose}`;
}

/** Whether two threads of one process submitted them. */
export const comeFromTwoThreads = ({ call: a }: Step, { call: b }: Step): boolean =>
  a.thread !== b.thread && a.thread.process === b.thread.process;

export function sitesOf(use: Use, offset: number, role: string, other: Step): Site[] {
  const { step, kind, sources } = use;
  const { stream, call } = step;
  const done = kind === "free" ? "released" : writes(use) ? "written" : "read";
  const label = `${done} on ${stream ? `GPU ${stream.context.ordinal}` : "the host"}`;
  const thread = comeFromTwoThreads(step, other) ? `, by host thread ${call.thread.tid}` : "";
  const detail = `${nameOf(step)}${stream ? ` on ${laneName(step, other)}` : ""}${thread}`;
  const launch = launchOf(step);
  if (!launch) return [callSite(call, role, label, detail)];
  const stacks = instructionsAt(sources ?? [], offset)
    .slice(0, MAX_CANDIDATES)
    .map((it) => launch.kernel.code.framesAt([it]));
  const [frames, ...others] = new Map(stacks.map((stack) => [stack.map(({ line }) => line).join(), stack])).values();
  if (!frames) return [callSite(call, role, label, detail)];
  const candidates = others.map((frames) => ({ role, label: "or here", frames }));
  return [{ role, label, frames }, ...candidates, callSite(call, "launch", "launched", detail)];
}

export function locate(
  block: Block | undefined,
  offset: number,
): { allocation: Allocation; offset: number } | undefined {
  for (const allocation of [...(block?.views.toReversed() ?? []), block?.origin]) {
    if (!allocation) continue;
    const inside = offset - allocation.offset;
    if (inside >= 0 && inside < sizeOf(allocation)) return { allocation, offset: inside };
  }
  return undefined;
}
