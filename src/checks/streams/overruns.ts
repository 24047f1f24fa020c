// Infers a hang from a run that did not hang. A wave waited for one exact value and got it, and then something stored
// another, which nothing orders after the wave's read. A slower wave would have missed the value, and waited for ever.
import { contains } from "../../base/byte-set.ts";
import { Intervals } from "../../base/intervals.ts";
import type { RunningLaunch } from "../../machine/launches.ts";
import type { Machine } from "../../machine/machine.ts";
import { allocationSites } from "../../machine/memory/allocation.ts";
import { nameByte } from "../../machine/memory/span.ts";
import { readWord } from "../../machine/value-tasks.ts";
import type { Position } from "../order/model.ts";
import type { ExactWait } from "./events.ts";
import { laneName, nameOf, sitesOf } from "./sites.ts";
import type { Step, Use } from "./steps.ts";

interface Ended extends Position {
  wait: ExactWait;
  running: RunningLaunch;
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

  waited(wait: ExactWait, running: RunningLaunch, position: Position): void {
    const { block, offset, bytes } = wait;
    const waits = this.waits.get(block) ?? new Intervals();
    this.waits.set(block, waits);
    waits.visit(offset, offset + bytes, (earlier) => earlier.actor !== position.actor || this.suspected.has(earlier));
    waits.add(offset, offset + bytes, { ...position, wait, running });
  }

  /** Memory holds what the write left only if it is the latest news. */
  written(write: Use, isLatest: boolean): void {
    this.waits.get(write.blockId)?.visit(write.bytes.low, write.bytes.high, (ended) => {
      const { wait, running } = ended;
      if (!contains(write.bytes, wait.offset)) return true;
      if (write.view.judge(ended) === "ordered") return false;
      // Whoever takes a lock by an exchange will give it back.
      const isKnown = isLatest && write.kind !== "exchange" && write.kind !== "free";
      const value = isKnown ? readWord(running.operation.stream.process, wait.address, wait.bytes) : undefined;
      if (value === undefined || value === wait.value) this.suspected.delete(ended);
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

  private tell({ wait, running }: Ended, { write, value }: Overrun): void {
    const { process } = running.operation.stream;
    const waiter = running.operation.step as Step;
    this.machine.findings.add({
      kind: "deadlock",
      place: running.placeKey(wait.place),
      process,
      describe() {
        const allocation = process.space.current(wait.address);
        const writer = `${nameOf(write.step)} on ${laneName(write.step, waiter)}`;
        return {
          message: `${nameOf(waiter)} on ${laneName(waiter, write.step)} can wait for ever: it waits for exactly ${wait.value}, and ${writer} can overwrite that with ${value} before this wave reads it`,
          kernel: running.kernelName,
          sites: [
            running.siteAt(wait.place, "access"),
            running.launchSite(),
            ...sitesOf(write, wait.offset, "conflict", waiter),
            ...(allocation ? allocationSites(allocation).slice(0, 1) : []),
          ],
          notes: [
            `it polls ${nameByte(allocation, wait.address)}`,
            "in this run the wave read the value in time, but nothing makes the writer wait for that",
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
