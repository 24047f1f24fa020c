// What the host's threads are doing when they are not waiting for the machine, as far as /proc tells.
import { readdirSync, readFileSync, readlinkSync } from "node:fs";
import type { Machine } from "./machine.ts";
import type { Process } from "./process.ts";

export interface OutsideThread {
  pid: number;
  tid: number;
  /** Set if the thread has called HIP. */
  process: Process | undefined;
  /**
   * "waiting" is for another thread or process of the run, and "listening" for what may come from outside it.
   * "sleeping" ends by itself or by a user's typing.
   */
  state: "running" | "sleeping" | "listening" | "waiting";
  /** Grows whenever the thread has run. */
  switches: number;
}

const SYSTEM_CALL = { read: 0, poll: 7, select: 23, sleep: 35, futex: 202, clockSleep: 230, pselect: 270, ppoll: 271 };

/** futex, wait4 and waitid. */
const RUN_WAITS = [202, 61, 247];

/** Empty once the process has gone, or where the system does not say. */
function readProc(path: string): string {
  try {
    return readFileSync(`/proc/${path}`, "latin1");
  } catch {
    return "";
  }
}

export function threadsOf(pid: number): number[] {
  try {
    return readdirSync(`/proc/${pid}/task`).map(Number);
  } catch {
    return [];
  }
}

function isPipe(task: string, descriptor: number): boolean {
  try {
    return readlinkSync(`/proc/${task}/fd/${descriptor}`).startsWith("pipe:");
  } catch {
    return false;
  }
}

function stateOf(task: string, status: string): OutsideThread["state"] {
  if (/^State:\s+[ZX]/m.test(status)) return "waiting";
  const [number, ...args] = readProc(`${task}/syscall`).split(" ").map(Number);
  if (!/^State:\s+S/m.test(status) || !(number >= 0)) return "running";
  const { read, poll, select, sleep, futex, clockSleep, pselect, ppoll } = SYSTEM_CALL;
  const sleeps =
    number === sleep ||
    number === clockSleep ||
    (number === futex && args[3] !== 0) ||
    ((number === read || number === select || number === pselect) && args[0] === 0) ||
    ((number === poll || number === ppoll) && args[1] === 0);
  if (sleeps) return "sleeping";
  return RUN_WAITS.includes(number) || (number === read && isPipe(task, args[0])) ? "waiting" : "listening";
}

/** The threads of all the run's processes, even those that have yet to call HIP, less those that are blocked in HIP. */
export function outsideThreads({ processes, rootPid }: Machine): OutsideThread[] {
  const hosted = [...processes.values()].filter(({ space }) => space.host);
  const known = new Map(hosted.flatMap(({ threads }) => [...threads].map((thread) => [thread.tid, thread] as const)));
  const pids = new Set([...hosted.map(({ pid }) => pid), ...(rootPid ? [rootPid] : [])]);
  // A process that the `Machine` API made is this one, which is busy unless it awaits the machine.
  const found = [...processes.values()]
    .filter(({ space, threads }) => !space.host && ![...threads].some(({ blocked }) => blocked))
    .map((process): OutsideThread => ({ pid: process.pid, tid: process.pid, process, state: "running", switches: 0 }));
  for (const pid of pids) {
    for (const tid of threadsOf(pid)) {
      const task = `${pid}/task/${tid}`;
      for (const child of readProc(`${task}/children`).match(/\d+/g) ?? []) pids.add(Number(child));
      const thread = known.get(tid);
      if (thread?.blocked || hosted.some((process) => process.isIdleHelper(tid))) continue;
      const status = readProc(`${task}/status`);
      const switches = [...status.matchAll(/ctxt_switches:\s+(\d+)/g)].reduce(
        (sum, [, count]) => sum + Number(count),
        0,
      );
      if (status) found.push({ pid, tid, process: thread?.process, state: stateOf(task, status), switches });
    }
  }
  return found;
}

/** Grows when a process touches new memory or reads a file, as one that only waits in a loop does not. */
export function workDone(pid: number): number {
  const stat = readProc(`${pid}/stat`);
  const pageFaults = Number(stat.slice(stat.lastIndexOf(")") + 2).split(" ")[7] ?? 0);
  return pageFaults + Number(/^rchar: (\d+)/m.exec(readProc(`${pid}/io`))?.[1] ?? 0) / 4096;
}
