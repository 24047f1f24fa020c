// A race within one launch, in LDS or in global memory, and its finding.
import { coordinatesIn, groupCounts } from "../../exec/grid.ts";
import type { AccessKind, DevicePlace } from "../../exec/launch.ts";
import { Scope } from "../../isa/step.ts";
import type { Help } from "../../machine/findings.ts";
import type { RunningLaunch } from "../../machine/launches.ts";
import { allocationSites } from "../../machine/memory/allocation.ts";
import type { LoadedCode } from "../../machine/module.ts";
import { STEERS } from "../../report/causes.ts";
import { readLines } from "../../report/excerpts.ts";
import type { Frame } from "../../report/finding.ts";
import { nameAddress } from "../places.ts";
import { PERHAPS_ATOMIC } from "./accesses.ts";
import { FAULTS, type Fault, fenceAdvice } from "./model.ts";

export interface DataRace {
  type: "data-race";
  place: DevicePlace;
  space: "global" | "lds";
  /** For LDS, an offset in the segment. */
  address: number;
  access: AccessKind;
  threads: number;
  /** `stack` has at most one caller, and `group` counts x fastest. With a lane, it is in the same instruction. */
  earlier: { stack: number[]; access: AccessKind; group: number; wave: number; lane?: number };
  order: Fault;
  /** The later side follows something else that the earlier one's block did. */
  followsEarlierFlag?: boolean;
  /** Both are atomics, or loads and stores that the target's atomic ones look like. */
  mayBeAtomic?: boolean;
  /** The stacks of a load and a write that order the two, if they are atomic. */
  possibleFlag?: number[][];
  /** One side is a load that the compiler may have moved out of an `if` which this wave does not pass. */
  mayBeGuarded?: boolean;
  /** One side is a load whose value is compared. */
  steers?: boolean;
}

const PERHAPS_GUARDED =
  "it is no race if the load is the `x` of a test such as `a && x`, and `a` was false for this whole wave: compilers load it anyway. `a` had held for so many waves that hipsan had stopped looking at it. It looks at all later ones, so a race that repeats is an error";

const PERHAPS_FLAG =
  "it is no race if a word that this thread tested before is an atomic flag. Within a block, atomic loads and stores are the same instructions as plain ones; with -g and the source, hipsan tells them apart";

const VERBS: Record<AccessKind, { does: string; did: string; done: string }> = {
  read: { does: "reads", did: "read", done: "read" },
  write: { does: "writes", did: "wrote", done: "written" },
  atomic: { does: "atomically updates", did: "atomically updated", done: "updated" },
};

function advise({ order, access, earlier, followsEarlierFlag }: DataRace, inOneBlock: boolean, thread: number): Help {
  if (order !== "unordered") return { help: fenceAdvice(order, Scope.device) };
  if (earlier.lane !== undefined) {
    const masks =
      (thread % 64) - earlier.lane === 32 && earlier.wave === Math.floor(thread / 64)
        ? " A ballot or lane mask has 64 bits on a wave of 64."
        : "";
    return { help: `only one of the values stays. Give each thread a place of its own, or use an atomic.${masks}` };
  }
  if (inOneBlock) {
    return {
      help: "the waves of a block run in any order: put __syncthreads() between the two, or if they update one value, use an atomic.",
      advice: "add-barrier",
    };
  }
  if (followsEarlierFlag) {
    return {
      help: `a flag or counter from the other block orders only what came before it, and this was ${VERBS[earlier.access].done} after it or by another wave. Signal afterwards, with __syncthreads() between if one thread signals for the block.`,
    };
  }
  const fix =
    access === "write" && earlier.access === "write"
      ? "Give each block its own elements, or use an atomic such as atomicAdd."
      : "Use atomics on both sides, write to a second buffer, or split the kernel in two.";
  return {
    help: `blocks run in any order, and __syncthreads() joins only one block's threads. ${fix}`,
    advice: "part-blocks",
  };
}

type Form = "atomic" | "plain" | "unknown";

/** A race is seen again in every launch. */
const forms = new WeakMap<LoadedCode, Map<number, Form>>();

/** Debug information puts the store of an assignment at its `=`, and an atomic at the call's name. So it does all of a macro. */
function formInSource([frame]: Frame[]): Form {
  if (!frame?.file || !frame.line || !frame.column || frame.approximate) return "unknown";
  const text = readLines(frame.file)[frame.line - 1]?.slice(frame.column - 1);
  if (!text) return "unknown";
  return /^\w*atomic\w*\s*\(/i.test(text)
    ? "atomic"
    : /^\w*(atomic|store|load|read|write|once)/i.test(text)
      ? "unknown"
      : "plain";
}

function formAt(code: LoadedCode, stack: number[]): Form {
  const known = forms.get(code) ?? new Map<number, Form>();
  const form = known.get(stack[0]) ?? formInSource(code.framesAt(stack));
  forms.set(code, known.set(stack[0], form));
  return form;
}

/** Within a block an atomic load or store is a plain instruction, so two that the source shows to be atomic are no race. */
export function reportDataRace(race: DataRace, running: RunningLaunch): void {
  const { place, space, address, access, earlier, order } = race;
  const { process } = running.operation.stream;
  const { code } = running.task.kernel;
  const block = coordinatesIn(groupCounts(running.launch), earlier.group).join();
  const inOneBlock = block === place.group.join();
  const areAtomic = (stacks?: number[][]) => stacks?.every((stack) => formAt(code, stack) === "atomic");
  const mayBeAtomic = (stacks?: number[][]) => stacks?.every((stack) => formAt(code, stack) !== "plain");
  const sides = [place.stack, earlier.stack];
  if (inOneBlock && (areAtomic(sides) || areAtomic(race.possibleFlag))) return;
  const doubts = [
    ...(race.mayBeAtomic && mayBeAtomic(sides) ? [PERHAPS_ATOMIC] : []),
    ...(mayBeAtomic(race.possibleFlag) ? [PERHAPS_FLAG] : []),
    ...(race.mayBeGuarded ? [PERHAPS_GUARDED] : []),
  ];
  const describe = () => {
    const allocation = space === "global" ? process.space.current(address) : undefined;
    const memory = space === "lds" ? "shared memory" : "memory";
    const other = inOneBlock ? "another wave of its block" : "another block";
    const [[x, y, z], [width, height]] = [place.thread, running.launch.group];
    const inOneWave = earlier.lane !== undefined;
    return {
      message: inOneWave
        ? `two threads of one wave store different values to the same ${memory}`
        : `a thread ${VERBS[access].does} ${memory} that ${other} ${VERBS[earlier.access].did}, and ${FAULTS[order]}`,
      kernel: running.kernelName,
      sites: [
        running.siteAt(place, "access"),
        {
          role: "conflict",
          label: inOneWave ? "also written" : `${VERBS[earlier.access].done} earlier`,
          detail: `block (${block}) wave ${earlier.wave}${inOneWave ? ` lane ${earlier.lane}` : ""}`,
          frames: code.framesAt(earlier.stack),
        },
        running.launchSite(),
        ...(allocation && allocation.kind !== "variable" ? allocationSites(allocation).slice(0, 1) : []),
      ],
      notes: [
        `both touch ${nameAddress(space, allocation, address)}`,
        ...(race.steers && doubts.length === 0 ? [STEERS] : doubts),
      ],
      ...advise(race, inOneBlock, x + width * (y + height * z)),
    };
  };
  const kind = order === "unordered" ? "data-race" : "missing-fence";
  process.machine.findings.add({
    kind,
    severity: doubts.length > 0 ? "warning" : "error",
    place: running.placeKey(place),
    process,
    count: race.threads,
    describe,
  });
}
