// The `coherence` check: a hardware floating-point atomic on memory where this GPU drops it. gfx90a carries those out only
// in its L2 cache, which holds no fine-grained memory, and RDNA before gfx12 cannot send them over PCIe. Handshakes on
// memory that cannot carry them are found by the `streams` check, which knows who wrote a flag.
import type { LaunchState } from "../../exec/access/launch-state.ts";
import type { Site } from "../../exec/access/site.ts";
import type { Instrument, Workbench } from "../../exec/instrument.ts";
import type { Region } from "../../exec/launch.ts";
import type { MemoryStep } from "../../isa/step.ts";
import { targetNamed } from "../../isa/targets.ts";
import type { RunningLaunch } from "../../machine/launches.ts";
import type { Machine } from "../../machine/machine.ts";
import { allocationSites } from "../../machine/memory/allocation.ts";
import { grainAt } from "../../machine/memory/grain.ts";
import { nameSpan } from "../../machine/memory/span.ts";
import type { Check } from "../check.ts";

/** The first that an instruction has made in a block, in one thread's part of a launch. */
interface FloatAtomic {
  type: "float-atomic";
  launch: number;
  instruction: number;
  block: number;
  offset: number;
}

declare module "../../exec/launch.ts" {
  interface EngineEvents {
    floatAtomic: FloatAtomic;
  }
}

const isFloatAtomic = ({ operation }: MemoryStep): boolean => /^(f|pk_)/.test(operation);

function instrument(bench: Workbench): Instrument {
  const newTold = (): Set<string> => new Set();
  let state: LaunchState;
  const tell = ({ step, offset: instruction }: Site, region: Region | undefined, at: number): void => {
    if (step.operation === "load" || step.operation === "store" || !region || !isFloatAtomic(step)) return;
    const [told, key] = [state.own(newTold), `${instruction} ${region.block}`];
    if (told.has(key)) return;
    told.add(key);
    const [launch, { block, blockOffset }] = [state.launch.id, region];
    bench.emit({ type: "float-atomic", launch, instruction, block, offset: at - blockOffset });
  };
  return {
    enter(entered) {
      state = entered;
    },
    openWindow: (site, offset, moved) => moved && tell(site, site.region, offset),
    touch: ({ site, region, dword }) => tell(site, region, dword),
  };
}

function judge({ memory, findings }: Machine, event: FloatAtomic, launch: RunningLaunch): void {
  const { device, process, context } = launch.operation.stream;
  const block = memory.block(event.block);
  const grain = block && grainAt(block, event.offset);
  const family = targetNamed(device.model.target)?.family;
  const isOverPcie = (family === "gfx10" || family === "gfx11") && !device.model.integrated && block?.home !== device;
  if (!block?.origin || !grain || grain === "coarse" || !(family === "gfx90a" || isOverPcie)) return;
  const { origin } = block;
  const fixes: Record<string, string> = {
    managed: "make the range coarse-grained with hipMemAdvise and hipMemAdviseSetCoarseGrain",
    pinned: "allocate it with hipHostMallocNonCoherent",
  };
  findings.add({
    kind: "not-coherent",
    place: `${launch.launch.image.codeId} ${event.instruction}`,
    process,
    describe: () => ({
      message: `GPU ${context.ordinal} makes a hardware floating-point atomic on fine-grained memory, which ${device.model.target} drops`,
      kernel: launch.kernelName,
      sites: [
        { role: "access", frames: launch.task.kernel.code.framesAt([event.instruction]) },
        launch.launchSite(),
        ...allocationSites(origin).slice(0, 1),
      ],
      notes: [`it updates offset ${event.offset - origin.offset} of ${nameSpan(origin)}`],
      help: `${fixes[origin.kind] ?? "use memory from hipMalloc"}, or use atomicAdd built without -munsafe-fp-atomics, which is a compare-and-swap loop.`,
    }),
  });
}

function listen(machine: Machine): void {
  machine.events.on("kernelEvent", (event, launch) => {
    if (event.type === "float-atomic") judge(machine, event, launch);
  });
}

export const coherence = { byDefault: true, listen, instrument } satisfies Check;
