// Finds a kernel that polls coarse-grained memory for what another GPU or the host writes while it runs. Such memory is
// coherent only at the ends of launches, so on hardware the kernel can go on reading its own cache's copy.
import { firstOverlap } from "../../base/byte-set.ts";
import { Scope } from "../../isa/step.ts";
import type { Machine } from "../../machine/machine.ts";
import { allocationSites } from "../../machine/memory/allocation.ts";
import { grainAt } from "../../machine/memory/grain.ts";
import { nameSpan } from "../../machine/memory/span.ts";
import { distanceOf } from "./conflicts.ts";
import { laneName, launchOf, locate, nameOf, sitesOf } from "./sites.ts";
import type { Step, Use } from "./steps.ts";

export const isCoarse = ({ block, bytes }: Use): boolean =>
  block !== undefined && grainAt(block, bytes.low) === "coarse";

export class Handshakes {
  /** By launch and place, its polls of host memory that no kernel or copy has been seen to write. */
  private readonly unanswered = new Map<Step, Map<string, Use>>();

  constructor(private readonly machine: Machine) {}

  /** Comes before `read`, for each flag. */
  polled(flag: Use): void {
    if (!flag.polled || flag.block?.home !== undefined || flag.reach < Scope.system || !isCoarse(flag)) return;
    const polls = this.unanswered.get(flag.step) ?? new Map();
    this.unanswered.set(flag.step, polls.set(`${flag.blockId} ${flag.bytes.low}`, flag));
  }

  read(flag: Use, source: Use): void {
    if (!flag.polled) return;
    this.written(source);
    const isNew = flag.step.view.judge(source) === "unordered";
    if (isNew && distanceOf(source, flag) === Scope.system && isCoarse(flag)) this.report(flag, source);
  }

  written({ blockId, bytes }: Use): void {
    if (this.unanswered.size === 0) return;
    for (const polls of this.unanswered.values()) {
      for (const [place, poll] of polls)
        if (poll.blockId === blockId && firstOverlap(poll.bytes, bytes)) polls.delete(place);
    }
  }

  finished(step: Step): void {
    if (this.unanswered.size === 0) return;
    for (const poll of this.unanswered.get(step)?.values() ?? []) this.report(poll, undefined);
    this.unanswered.delete(step);
  }

  private report(poll: Use, source: Use | undefined): void {
    const { step, block, sources } = poll;
    const offset = (source && firstOverlap(poll.bytes, source.bytes)?.offset) ?? poll.bytes.low;
    this.machine.findings.add({
      kind: "not-coherent",
      place: `${step.call.stack.id} ${sources?.[0].instruction}`,
      process: step.call.thread.process,
      describe() {
        const found = locate(block, offset);
        const writer = source ? `${nameOf(source.step)} on ${laneName(source.step, step)}` : "the host";
        const fix = block?.home
          ? "hipExtMallocWithFlags and hipDeviceMallocFinegrained or hipDeviceMallocUncached"
          : "hipHostMalloc and hipHostMallocCoherent";
        return {
          message: `${nameOf(step)} on ${laneName(step, source?.step ?? step)} polls coarse-grained memory for a value from ${writer}, which it need never see`,
          kernel: launchOf(step)?.kernel.name,
          sites: [
            ...sitesOf(poll, offset, "access", source?.step ?? step),
            ...(source ? sitesOf(source, offset, "conflict", step) : []),
            ...(found ? allocationSites(found.allocation).slice(0, 1) : []),
          ],
          notes: found && [`the flag is at offset ${found.offset} of ${nameSpan(found.allocation)}`],
          help: `coarse-grained memory is coherent only where a launch starts or ends, whatever an atomic's scope. Allocate the flag with ${fix}.`,
        };
      },
    });
  }
}
