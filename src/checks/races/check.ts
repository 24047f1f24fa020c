// The `races` check: two waves of one launch touch the same bytes of global memory, one writes, they are not both atomic,
// and nothing orders them or a fence is missing (../order/model.ts); or two lanes of one store give the same bytes
// different values. A word that is read as a flag never races.
//
// All threads keep the last accesses to each dword in shared cells. Each logs the conflicts that no barrier explains, and
// its waves' flags and fences. Only if there is a conflict does the main thread work out what those order.
import { groupCount } from "../../exec/grid.ts";
import type { RunningLaunch } from "../../machine/launches.ts";
import type { Machine } from "../../machine/machine.ts";
import type { Operation } from "../../machine/operation.ts";
import type { Check } from "../check.ts";
import { reportDataRace } from "../order/data-race.ts";
import { CellStore } from "./cell-store.ts";
import type { WaveLog } from "./events.ts";
import { RaceInstrument } from "./instrument.ts";
import { Verdicts } from "./verdicts.ts";

const INCOMPLETE =
  "a launch touched more memory than the races check has room for, so races in the rest were not looked for";

function listen(machine: Machine): void {
  const { events, launches, options } = machine;
  const cells = new CellStore(machine.arena);
  const waiting = new Map<Operation, { running: RunningLaunch; logs: WaveLog[] }>();
  let hasWarned = false;
  const judge = (operation: Operation): void => {
    const { running, logs = [] } = waiting.get(operation) ?? {};
    waiting.delete(operation);
    if (!hasWarned && logs.some((log) => log.isIncomplete)) {
      hasWarned = true;
      options.onNote?.(INCOMPLETE);
    }
    if (!running || !logs.some((log) => log.happenings.some(({ kind }) => kind === "conflict"))) return;
    for (const race of new Verdicts(machine, running, logs).find()) reportDataRace(race, running);
  };
  cells.create();
  events.on("kernelEvent", (event, running) => {
    if (event.type !== "wave-log") return;
    const logs = [...(waiting.get(running.operation)?.logs ?? []), event];
    waiting.set(running.operation, { running, logs });
    // As early as can be, so that a race comes before the unwritten values that it leads to.
    if (logs.reduce((sum, log) => sum + log.groupsEnded, 0) === groupCount(running.launch)) judge(running.operation);
  });
  events.on("finished", (operation) => {
    if (operation.task.kind !== "launch") return;
    judge(operation);
    if (launches.running.size === 0) cells.tidy();
  });
}

export const races = { byDefault: false, listen, instrument: (bench) => new RaceInstrument(bench) } satisfies Check;
