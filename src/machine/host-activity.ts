// What the host's threads are doing when they are not waiting for the machine, as far as /proc tells.
import { familyOf, linkInProc, mappedFiles, namesInProc, readProc, statField, threadsOf } from "../os/proc.ts";
import type { Machine } from "./owners.ts";
import type { Process } from "./process.ts";

export interface OutsideThread {
  pid: number;
  tid: number;
  /** Set if the thread has called HIP. */
  process: Process | undefined;
  /**
   * Only a thread of its own process can wake one that is "parked". "waiting" is for another process of the run, and
   * "listening" for what may come from outside it. "sleeping" ends by itself or by a user's typing.
   */
  state: "running" | "sleeping" | "listening" | "waiting" | "parked";
  /** Grows whenever the thread has run. */
  switches: number;
  /** Unless it is running. */
  stackPointer: number;
}

const SYSTEM_CALL = {
  read: 0,
  poll: 7,
  select: 23,
  pause: 34,
  sleep: 35,
  futex: 202,
  clockSleep: 230,
  pselect: 270,
  ppoll: 271,
};

/** wait4 and waitid. */
const CHILD_WAITS = [61, 247];
const FUTEX_PRIVATE = 128;

/** One that the run was started with, so that anyone may write to it. Each root's parent still has those. */
function isOutsidePipe(pipe: string, roots: Set<number>): boolean {
  const parents = [...roots].map((pid) => statField(pid, 4));
  return parents.some((pid) => namesInProc(`${pid}/fd`).some((fd) => linkInProc(`${pid}/fd/${fd}`) === pipe));
}

function futexState(pid: number, [address, operation, , timeout]: number[]): OutsideThread["state"] {
  if (timeout !== 0) return "sleeping";
  const file =
    operation & FUTEX_PRIVATE ? undefined : mappedFiles(pid).find((it) => address >= it.low && address < it.high);
  // A semaphore with a name can be posted by anyone.
  return !file ? "parked" : file.path.endsWith("(deleted)") ? "waiting" : "listening";
}

function stateOf(pid: number, status: string, call: number[], roots: Set<number>): OutsideThread["state"] {
  if (/^State:\s+[ZX]/m.test(status)) return "parked";
  const [number, ...args] = call;
  if (!/^State:\s+S/m.test(status) || !(number >= 0)) return "running";
  const { read, poll, select, sleep, futex, clockSleep, pselect, ppoll } = SYSTEM_CALL;
  if (number === futex) return futexState(pid, args);
  const sleeps =
    number === sleep ||
    number === clockSleep ||
    ((number === read || number === select || number === pselect) && args[0] === 0) ||
    ((number === poll || number === ppoll) && args[1] === 0);
  if (sleeps) return "sleeping";
  const source = number === read ? linkInProc(`${pid}/fd/${args[0]}`) : "";
  return CHILD_WAITS.includes(number) || (source.startsWith("pipe:") && !isOutsidePipe(source, roots))
    ? "waiting"
    : "listening";
}

function lookAt(pid: number, tid: number, roots: Set<number>) {
  const status = readProc(`${pid}/task/${tid}/status`);
  if (!status) return undefined;
  const switches = [...status.matchAll(/ctxt_switches:\s+(\d+)/g)].reduce((sum, [, count]) => sum + Number(count), 0);
  const call = readProc(`${pid}/task/${tid}/syscall`).split(" ").map(Number);
  const awaitsSignal = call[0] === SYSTEM_CALL.pause;
  return { pid, tid, state: stateOf(pid, status, call, roots), awaitsSignal, switches, stackPointer: call[7] };
}

/** Whether all of these threads of a process wait, at one moment, for another of its threads or for a signal. */
export function areDormant({ pid, machine }: Process, tids: readonly number[]): boolean {
  const look = (tid: number): number | undefined => {
    const thread = lookAt(pid, tid, machine.roots.pids);
    return thread?.state === "parked" || thread?.awaitsSignal ? thread.switches : undefined;
  };
  const before: number[] = [];
  for (const tid of tids) {
    const switches = look(tid);
    if (switches === undefined) return false;
    before.push(switches);
  }
  // One may wake another that has been looked at, and then wait itself.
  return tids.every((tid, at) => look(tid) === before[at]);
}

/** The threads of all the run's processes, even those that have yet to call HIP, less those that are blocked in HIP. */
export function outsideThreads({ processes, roots }: Pick<Machine, "processes" | "roots">): OutsideThread[] {
  const hosted = [...processes.values()].filter(({ space }) => space.host);
  const known = new Map(hosted.flatMap(({ threads }) => [...threads].map((thread) => [thread.tid, thread] as const)));
  // A process that the `Machine` API made is this one, which is busy unless it awaits the machine.
  const found = [...processes.values()]
    .filter(({ space, threads }) => !space.host && ![...threads].some(({ blocked }) => blocked))
    .map(
      (process): OutsideThread => ({
        pid: process.pid,
        tid: process.pid,
        process,
        state: "running",
        switches: 0,
        stackPointer: 0,
      }),
    );
  for (const pid of familyOf([...hosted.map(({ pid }) => pid), ...roots.pids])) {
    for (const tid of threadsOf(pid)) {
      const thread = known.get(tid);
      if (thread?.blocked || hosted.some((process) => process.isIdleHelper(tid))) continue;
      const seen = lookAt(pid, tid, roots.pids);
      if (seen) found.push({ ...seen, process: thread?.process });
    }
  }
  return found;
}

export const hasLoadedHip = (pid: number): boolean =>
  mappedFiles(pid).some(({ path }) => path.endsWith("/libhipsan-client.so"));

/** Whether work is queued, or a descendant of `ancestor` that could queue some goes on by itself. */
export function hasWorkAhead({ processes, roots, scheduler }: Machine, ancestor: number): boolean {
  if (scheduler.busy.size > 0) return true;
  const threads = outsideThreads({ processes, roots: { ...roots, pids: new Set([ancestor]) } });
  return threads.some(({ pid, state }) => (state === "running" || state === "sleeping") && hasLoadedHip(pid));
}

/** Grows when a process touches new memory or reads a file, as one that only waits in a loop does not. */
export function workDone(pid: number): number {
  const pageFaults = statField(pid, 10) ?? 0;
  return pageFaults + Number(/^rchar: (\d+)/m.exec(readProc(`${pid}/io`))?.[1] ?? 0) / 4096;
}
