// Whether the host can be ruled out: no thread that could end a stall will ever run again by itself.
import { closeSync, openSync, readSync } from "node:fs";
import { hasLoadedHip, type OutsideThread } from "../../machine/host-activity.ts";
import type { Machine } from "../../machine/machine.ts";
import type { Process } from "../../machine/process.ts";
import { linkInProc, mappedFiles, readProc } from "../../os/proc.ts";
import type { Stall } from "./stall.ts";

const signals = (...numbers: number[]): bigint => numbers.reduce((set, it) => set | (1n << BigInt(it - 1)), 0n);

/** SIGALRM, which a program sends itself. */
const TIMER_SIGNALS = signals(14);
/** Those that a user or a timer sends, from SIGHUP to SIGIO, and the real-time ones. */
const SENT_SIGNALS = signals(1, 2, 3, 10, 12, 14, 15, 26, 27, 29) | (-1n << 33n);

/** What MPI's own threads run, which listen for as long as a job lasts. */
const MPI_PLUMBING = /\/lib(pmix|open-pal|open-rte|ucs|fabric)[.-][^/]*$/;
const STACK_BYTES = 2 ** 16;

function catches(pid: number, wanted: bigint): boolean {
  const caught = /^SigCgt:\s*(\w+)/m.exec(readProc(`${pid}/status`))?.[1] ?? "0";
  return (BigInt(`0x${caught}`) & wanted) !== 0n;
}

/** Return addresses among them. */
function wordsOnStack({ pid, stackPointer }: OutsideThread): number[] {
  const words = new BigUint64Array(STACK_BYTES / 8);
  try {
    const memory = openSync(`/proc/${pid}/mem`, "r");
    try {
      const bytes = readSync(memory, words, 0, STACK_BYTES, stackPointer - (stackPointer % 8));
      return Array.from(words.subarray(0, bytes / 8), Number);
    } finally {
      closeSync(memory);
    }
  } catch {
    return [];
  }
}

/** It belongs to the launcher, to MPI or to an idle pool, and so will not run the program's code by itself. */
function isPlumbing(thread: OutsideThread): boolean {
  if (thread.process) return false;
  if (thread.state === "parked" || !hasLoadedHip(thread.pid)) return true;
  const words = wordsOnStack(thread);
  const met = mappedFiles(thread.pid)
    .filter(({ permissions }) => permissions.includes("x"))
    .filter(({ low, high }) => words.some((word) => word >= low && word < high));
  const program = linkInProc(`${thread.pid}/exe`);
  return met.some(({ path }) => MPI_PLUMBING.test(path)) && !met.some(({ path }) => path === program);
}

export class Certainty {
  /** Those that may hold memory of an exporter that has ended. */
  private readonly heirs = new WeakSet<Process>();

  constructor(private readonly machine: Machine) {
    machine.events.on("processEnded", ({ hasExportedMemory }) => {
      if (hasExportedMemory) for (const process of machine.processes.values()) this.heirs.add(process);
    });
  }

  /** `stirs` says whether a thread runs, sleeps, or has run since the last look. */
  holds(stall: Stall, threads: OutsideThread[], stirs: (thread: OutsideThread) => boolean): boolean {
    if (stall.verdict !== "stuck") return false;
    const { processes, hostPids } = stall;
    const all = [...this.machine.processes.values()];
    const isShared = hostPids.size > 0 || all.some((it) => it.hasExportedMemory || this.heirs.has(it));
    const inside = threads.filter(({ pid }) => processes.some((process) => process.pid === pid));
    // Then other processes can neither reach the words nor wake a thread that can.
    const isSealed = !isShared && inside.every(({ state }) => state === "parked");
    const relevant = isSealed ? inside : threads;
    if (relevant.some(stirs) || (!isSealed && this.machine.roots.expectsMore())) return false;
    const hosted = processes.filter(({ space }) => space.host);
    if (hosted.some(({ pid }) => catches(pid, hostPids.has(pid) ? SENT_SIGNALS : TIMER_SIGNALS))) return false;
    if (!relevant.some(({ state }) => state === "listening")) return true;
    // Whoever listens may hear something, and wake any other. But under a launcher some always listen.
    return processes.every(({ rank }) => rank !== undefined) && relevant.every(isPlumbing);
  }
}
