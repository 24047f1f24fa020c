// The `races` check. The access unit finds races between the waves of a launch; this turns them into findings.

import { coordinatesIn, groupCounts } from "../../exec/grid.ts";
import type { AccessKind } from "../../exec/launch.ts";
import type { RunningLaunch } from "../../machine/launches.ts";
import type { Machine } from "../../machine/machine.ts";
import { allocationSites } from "../../machine/memory/allocation.ts";
import type { Finding } from "../../report/finding.ts";
import type { Check } from "../check.ts";
import { nameAddress } from "../places.ts";
import type { DataRace } from "./events.ts";
import { RaceInstrument } from "./instrument.ts";

const VERBS: Record<AccessKind, { does: string; did: string; done: string }> = {
  read: { does: "reads", did: "read", done: "read" },
  write: { does: "writes", did: "wrote", done: "written" },
  atomic: { does: "atomically updates", did: "atomically updated", done: "updated" },
};

function advise({ unfenced, access, earlier }: DataRace, inOneBlock: boolean): string {
  if (unfenced) {
    return "a flag leads from one block to the other, but no fence does. Call __threadfence() before setting the flag and after reading it, or make those a release and an acquire.";
  }
  const barrier = "put __syncthreads() between the two";
  if (inOneBlock)
    return `the waves of a block run in any order: ${barrier}, or if they update one value, use an atomic.`;
  const fix =
    access === "write" && earlier.access === "write"
      ? "Give each block its own elements, or use an atomic such as atomicAdd."
      : "Use atomics on both sides, write to a second buffer, or split the kernel in two.";
  return `blocks run in any order, and __syncthreads() joins only one block's threads. ${fix}`;
}

function describe(race: DataRace, running: RunningLaunch): Omit<Finding, "kind" | "severity" | "count"> {
  const { place, space, address, access, earlier } = race;
  const block = coordinatesIn(groupCounts(running.launch), earlier.group).join();
  const inOneBlock = block === place.group.join();
  const allocation = space === "global" ? running.operation.stream.process.space.current(address) : undefined;
  const memory = space === "lds" ? "shared memory" : "memory";
  const other = inOneBlock ? "another wave of its block" : "another block";
  return {
    message: `a thread ${VERBS[access].does} ${memory} that ${other} ${VERBS[earlier.access].did}, and nothing orders them`,
    kernel: running.kernelName,
    sites: [
      running.siteAt(place, "access"),
      {
        role: "conflict",
        label: `${VERBS[earlier.access].done} earlier`,
        detail: `block (${block}) wave ${earlier.wave}`,
        frames: running.task.kernel.code.framesAt(earlier.stack),
      },
      running.launchSite(),
      ...(allocation && allocation.kind !== "variable" ? allocationSites(allocation).slice(0, 1) : []),
    ],
    notes: [`both touch ${nameAddress(space, allocation, address)}`],
    help: advise(race, inOneBlock),
  };
}

function listen({ events, findings }: Machine): void {
  events.on("kernelEvent", (event, running) => {
    if (event.type !== "data-race") return;
    findings.add({
      kind: "data-race",
      place: running.placeKey(event.place),
      process: running.operation.stream.process,
      count: event.threads,
      describe: () => describe(event, running),
    });
  });
}

export const races = {
  byDefault: false,
  listen,
  instrument: (bench) => new RaceInstrument(bench),
  // It keeps one clock for all of a launch's waves.
  needsOneThread: true,
} satisfies Check;
