// Infers a hang from a run that did not hang. A wave or a stream waited for one exact value and got it, and then something
// stored another, which nothing orders after that read. A slower waiter would have missed the value, and waited for ever.
import { contains } from "../../base/byte-set.ts";
import { Intervals } from "../../base/intervals.ts";
import { callSite } from "../../machine/call.ts";
import type { RunningLaunch } from "../../machine/launches.ts";
import type { Machine } from "../../machine/machine.ts";
import { allocationSites } from "../../machine/memory/allocation.ts";
import { nameByte } from "../../machine/memory/span.ts";
import { readWord } from "../../machine/value-tasks.ts";
import type { Position } from "../order/model.ts";
import type { ExactWait } from "./events.ts";
import { laneName, nameOf, sitesOf } from "./sites.ts";
import type { Step, Use } from "./steps.ts";

/** By a wave of a launch, or by a stream, which may compare only some bits. */
export interface Wait extends Omit<ExactWait, "place"> {
  step: Step;
  wave?: { running: RunningLaunch; place: ExactWait["place"] };
  mask?: bigint;
}

interface Ended extends Position {
  wait: Wait;
}

interface Overrun {
  write: Use;
  value: bigint;
}

export class Overruns {
  /** By block, the waits that no write has been ordered after. */
  private readonly waits = new Map<number, Intervals<Ended>>();
  /** A later write can still bring the value back. */
  private readonly suspected = new Map<Ended, Overrun>();

  constructor(private readonly machine: Machine) {}

  waited(wait: Wait, time: number): void {
    const { block, offset, bytes } = wait;
    const { actor } = wait.step;
    const waits = this.waits.get(block) ?? new Intervals();
    this.waits.set(block, waits);
    waits.visit(offset, offset + bytes, (earlier) => earlier.actor !== actor || this.suspected.has(earlier));
    waits.add(offset, offset + bytes, { actor, time, wait });
  }

  /** Memory holds what the write left only if it is the latest news. */
  written(write: Use, isLatest: boolean): void {
    this.waits.get(write.blockId)?.visit(write.bytes.low, write.bytes.high, (ended) => {
      const { wait } = ended;
      if (!contains(write.bytes, wait.offset)) return true;
      if (write.view.judge(ended) === "ordered") return false;
      // Whoever takes a lock by an exchange will give it back.
      const isKnown = isLatest && write.kind !== "exchange" && write.kind !== "free";
      const value = isKnown ? readWord(wait.step.call.thread.process, wait.address, wait.bytes) : undefined;
      if (value === undefined || (value & (wait.mask ?? -1n)) === wait.value) this.suspected.delete(ended);
      else if (!this.suspected.has(ended)) this.suspected.set(ended, { write, value });
      return value !== undefined;
    });
  }

  /** For when no work is left that could bring a value back. */
  report(): void {
    if (this.suspected.size === 0) return;
    for (const [ended, overrun] of this.suspected) this.tell(ended, overrun);
    this.suspected.clear();
  }

  /** All later writes follow all waits. */
  clear(): void {
    if (this.waits.size > 0) this.waits.clear();
  }

  private tell({ wait }: Ended, { write, value }: Overrun): void {
    const { step: waiter, wave } = wait;
    const { process } = waiter.call.thread;
    const who = wave ? "wave" : "stream";
    this.machine.findings.add({
      kind: "deadlock",
      place: wave?.running.placeKey(wave.place) ?? waiter.call.stack.id,
      process,
      describe() {
        const allocation = process.space.current(wait.address);
        const writer = `${nameOf(write.step)} on ${laneName(write.step, waiter)}`;
        return {
          message: `${nameOf(waiter)} on ${laneName(waiter, write.step)} can wait for ever: it waits for exactly ${wait.value}, and ${writer} can overwrite that with ${value} before this ${who} reads it`,
          kernel: wave?.running.kernelName,
          sites: [
            ...(wave
              ? [wave.running.siteAt(wave.place, "access"), wave.running.launchSite()]
              : [callSite(waiter.call, "access", "waits")]),
            ...sitesOf(write, wait.offset, "conflict", waiter),
            ...(allocation ? allocationSites(allocation).slice(0, 1) : []),
          ],
          notes: [
            `it polls ${nameByte(allocation, wait.address)}`,
            `in this run the ${who} read the value in time, but nothing makes the writer wait for that`,
          ],
          help:
            value > wait.value
              ? "wait until the value is at least the one expected (>=), or keep the writer back until all have read it."
              : "reset the flag only after all that wait for it have said that they have read it, or count up and wait with >=.",
        };
      },
    });
  }
}
