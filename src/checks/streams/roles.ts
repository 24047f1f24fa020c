// What each memory instruction may have to do with flags, as far as its code tells.
import type { Site } from "../../exec/access/site.ts";
import type { Launch } from "../../exec/launch.ts";
import type { Line, Listing } from "../../flow/listing.ts";
import { mayPoll } from "../../flow/polls.ts";
import { fencesBeyondGroup, isWordSized, mayBeGlobal, maySignal } from "../../flow/signals.ts";
import type { Target } from "../../isa/instruction.ts";
import type { MemoryStep } from "../../isa/step.ts";
import { atomicityOf } from "../order/accesses.ts";
import { reachOf } from "../order/model.ts";
import { instructionKey } from "../order/pollers.ts";
import type { TouchKind, Way } from "./events.ts";
import { Role } from "./phases.ts";

/** "streams" is a non-temporal load in code that polls with such, as RCCL's low-latency protocols do. */
type Mark = "signals" | "polls" | "streams";

function kindOf({ operation, coherent, result }: MemoryStep): TouchKind {
  if (operation === "load") return coherent ? "flag" : "read";
  if (operation === "store") return "write";
  return result === undefined ? "atomic" : "exchange";
}

/** Stands for all of a code object's functions where a kernel's descriptor would. */
const FUNCTIONS = 0;

export class Roles {
  private readonly marks = new Map<number, Mark>();
  private readonly synchronising = new Set<number>();
  private readonly calling = new Set<number>();

  /** Returns whether the code has a polling loop. */
  study(code: Listing, launch: Launch, isKernel: boolean): boolean {
    const mark = (lines: Line[], mark: Mark): void => {
      for (const { offset } of lines) this.marks.set(instructionKey(launch, offset), mark);
    };
    const accesses = code.lines.filter(({ accesses }) => accesses.some(mayBeGlobal));
    const loads = (test: (step: MemoryStep) => unknown): Line[] =>
      accesses.filter(({ accesses: [step] }) => step.operation === "load" && test(step));
    const [coherent, streaming] = [loads((it) => it.coherent && isWordSized(it)), loads((it) => it.streaming)];
    const polls = coherent.some((line) => mayPoll(line, code));
    mark(accesses.filter(maySignal), "signals");
    // The first read of a loop may have been peeled off, and in unoptimised code the loop may be a caller's.
    if (polls || !isKernel)
      mark(polls ? coherent : coherent.filter(({ accesses }) => accesses[0].space === "flat"), "polls");
    if (streaming.some((line) => mayPoll(line, code))) mark(streaming, "streams");
    if (polls || code.lines.some(fencesBeyondGroup)) {
      this.synchronising.add(instructionKey(launch, isKernel ? launch.descriptor : FUNCTIONS));
    }
    if (isKernel && code.leaves) this.calling.add(instructionKey(launch, launch.descriptor));
    return polls;
  }

  /** Whether the kernel has a fence or a polling loop, or may call a function that has. This can change as it runs. */
  synchronises(launch: Launch): boolean {
    const kernel = instructionKey(launch, launch.descriptor);
    return (
      this.synchronising.has(kernel) ||
      (this.calling.has(kernel) && this.synchronising.has(instructionKey(launch, FUNCTIONS)))
    );
  }

  mayPoll(launch: Launch, { offset }: Site): boolean {
    return this.marks.get(instructionKey(launch, offset)) === "polls";
  }

  of(launch: Launch, { step, offset }: Site, target: Target): { way: Way; role: Role } {
    const [mark, kind] = [this.marks.get(instructionKey(launch, offset)), kindOf(step)];
    const polled = mark === "streams" && kind === "read";
    const way = { kind, reach: reachOf(step, target), atomic: atomicityOf(step, target), polled };
    if (kind === "flag" || kind === "exchange") return { way, role: kind === "flag" ? Role.reads : Role.exchanges };
    return { way, role: mark === "signals" ? Role.sets : Role.data };
  }
}
