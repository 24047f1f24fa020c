import { hex, plural } from "../../base/text.ts";
import type { Poll } from "../../exec/survey/survey.ts";
import { callSite } from "../../machine/call.ts";
import type { Sighting } from "../../machine/findings.ts";
import type { OutsideThread } from "../../machine/host-activity.ts";
import { LaunchTask } from "../../machine/launch-task.ts";
import type { Machine } from "../../machine/machine.ts";
import { allocationSites } from "../../machine/memory/allocation.ts";
import { nameSpan } from "../../machine/memory/span.ts";
import type { Operation } from "../../machine/operation.ts";
import type { Process } from "../../machine/process.ts";
import { readWord, WaitValueTask } from "../../machine/value-tasks.ts";
import type { Finding, Site, Timeline } from "../../report/finding.ts";
import type { Stall } from "./stall.ts";
import { blockedThreadSites, type Crowd, crowdSites, crowdsOf, launchName, operationName, whose } from "./standing.ts";
import type { Write, Writers } from "./writers.ts";

const MAX_WORDS = 3;
const QUEUED_SHOWN = 3;

export interface Deadlock {
  machine: Machine;
  stall: Stall;
  writers: Writers;
  threads: OutsideThread[];
  certain: boolean;
  seconds: number;
}

/** An operation that waits for a word of global memory. */
interface Wait {
  operation: Operation;
  who: string;
  process: Process;
  address: number;
  value: bigint | undefined;
  /** The one value that would end it, if that is known. */
  awaited: bigint | undefined;
  writes: Write[];
  /** It waits by an exchange or a compare-and-swap. */
  takesLock?: boolean;
}

const number = (value: bigint | undefined): string =>
  value === undefined || value < 2n ** 31n ? `${value}` : hex(value);

const awaitedBy = ({ comparison, value }: Poll): bigint | undefined =>
  comparison?.exact && comparison.value !== value ? comparison.value : undefined;

function describePoll(poll: Poll): string {
  const { space, address, value, comparison } = poll;
  const word = space === "lds" ? `shared memory at offset ${address}` : hex(address);
  if (!comparison) return `polls ${word}, which is ${number(value)}`;
  if (comparison.exact && comparison.value === value) return `waits for ${word} to change from ${number(value)}`;
  return `waits for ${word} to ${comparison.exact ? "be" : "pass"} ${number(comparison.value)}; it is ${number(value)}`;
}

function describeCrowd({ polls, atBarrier }: Crowd): string {
  if (atBarrier) return "waits at a barrier";
  if (polls.length === 0) return "loops without reading anything that could end the loop";
  const more = polls.length > 1 ? ` (and polls ${plural(polls.length - 1, "more word")})` : "";
  return describePoll(polls[0]) + more;
}

const writerName = ({ launch, operation }: Write): string =>
  launch ? launchName(launch) : `${operationName(operation)}${whose(operation.stream.process)}`;

/** The value that a write left, if the write says. */
const storedBy = ({ flag }: Write): bigint | undefined =>
  flag && ["store", "swap", "cmpswap"].includes(flag.operation) ? flag.value : undefined;

function writeSite(address: number, write: Write): Site {
  const { launch, flag, operation, instruction } = write;
  const stored = storedBy(write);
  const deed =
    stored === undefined
      ? flag
        ? `atomic ${flag.operation} of ${number(flag.value)}`
        : "written"
      : `set to ${number(stored)}`;
  const label = `${hex(address)} ${deed}`;
  const stack = flag?.place.stack ?? (instruction === undefined ? undefined : [instruction]);
  if (!launch || !stack) return callSite(operation.call, "write", label, writerName(write));
  return { role: "write", label, detail: writerName(write), frames: launch.task.kernel.code.framesAt(stack) };
}

const kernelOf = (write: Write | undefined): string | undefined => write?.launch?.kernelName;

/** Another kernel, earlier in the same order of work, left a value that the waiting kernel did not expect. */
function dirtiedBy({ operation, writes, value, takesLock }: Wait): Write | undefined {
  const last = writes.at(-1);
  if (takesLock || !value || !last?.launch || !(operation.task instanceof LaunchTask)) return undefined;
  const isEarlier = last.operation.done && last.operation.stream.context === operation.stream.context;
  const own = operation.task.kernel.name;
  const isForeign = kernelOf(last) !== own && (!last.flag || writes.some((write) => kernelOf(write) === own));
  return isEarlier && last.operation.id < operation.id && isForeign ? last : undefined;
}

/** A count that must be met exactly has been passed. */
const hasOvershot = ({ awaited, value, writes }: Wait): boolean =>
  awaited !== undefined && value !== undefined && value > awaited && writes.at(-1)?.flag?.operation === "add";

/** The awaited value came and went. */
function overrun(wait: Wait): string | undefined {
  const { who, awaited, writes, value, takesLock } = wait;
  if (takesLock || dirtiedBy(wait)) return undefined;
  const at = awaited === undefined ? -1 : writes.findLastIndex((write) => storedBy(write) === awaited);
  const next = at < 0 ? undefined : writes[at + 1];
  if (!next) return undefined;
  const left = storedBy(next) ?? (next === writes.at(-1) ? value : undefined);
  const overwrote = `${writerName(next)} overwrote it${left === undefined ? "" : ` with ${number(left)}`}`;
  return `${who} waits for a value that is gone: the value was ${number(awaited)}, and ${overwrote} before this wave read it`;
}

function waitsOf({ writers }: Deadlock, crowds: Crowd[], heads: Operation[]): Wait[] {
  const wait = (operation: Operation, who: string, address: number, bytes: number, awaited?: bigint): Wait => {
    const { process } = operation.stream;
    const value = readWord(process, address, Math.min(bytes, 8));
    return { operation, who, process, address, value, awaited, writes: writers.of(process, address) };
  };
  const ofWaves = crowds.flatMap(({ launch, polls }) =>
    polls
      .filter(({ space }) => space === "global")
      .map((poll) => ({
        ...wait(launch.operation, launchName(launch), poll.address, poll.bytes, awaitedBy(poll)),
        takesLock: poll.exchanges,
      })),
  );
  const ofStreams = heads.flatMap((head) =>
    head.task instanceof WaitValueTask ? [wait(head, head.stream.name, head.task.address, head.task.bytes)] : [],
  );
  return [...ofWaves, ...ofStreams];
}

function streamSite(operation: Operation): Site[] {
  const { task, stream, call, state, after } = operation;
  const label = `${stream.name}${whose(stream.process)}`;
  if (state === "queued") {
    const blocker = after.find(({ done }) => !done) as Operation;
    return [callSite(call, "wait", label, `${operationName(operation)} waits for ${blocker.stream.name}`)];
  }
  if (task.kind === "callback") return [callSite(call, "wait", label, "its host function has not returned")];
  if (!(task instanceof WaitValueTask)) return [];
  const now = number(readWord(stream.process, task.address, task.bytes));
  return [
    callSite(
      call,
      "wait",
      label,
      `waits until ${hex(task.address)} ${task.condition} ${number(task.value)}; it is ${now}`,
    ),
  ];
}

function queuedBehind(operation: Operation): Operation[] {
  const queued: Operation[] = [];
  for (let next = operation.next; next && queued.length < QUEUED_SHOWN; next = next.next) {
    if (next.task.kind !== "marker") queued.push(next);
  }
  return queued;
}

function timelineOf(heads: Operation[], waits: Wait[]): Timeline {
  const writers = waits.flatMap(({ writes }) => writes.slice(-2).map(({ operation }) => operation));
  const shown = [...new Set([...writers, ...heads.flatMap((head) => [head, ...queuedBehind(head)])])];
  shown.sort((a, b) => a.id - b.id);
  const edges: Timeline["edges"] = shown.flatMap(({ after }, to) =>
    after.filter((it) => shown.includes(it)).map((it) => ({ from: shown.indexOf(it), to, kind: "wait" as const })),
  );
  for (const { operation, writes, value } of waits) {
    const writer = writes.at(-1)?.operation;
    if (!writer || writer === operation) continue;
    edges.push({
      from: shown.indexOf(writer),
      to: shown.indexOf(operation),
      kind: "stuck",
      label: `left ${number(value)}`,
    });
  }
  const operations = shown.map((operation) => ({
    lane: `${operation.stream.name}${whose(operation.stream.process)}`,
    label: operationName(operation),
    state: operation.state,
    blamed: operation.state === "running",
  }));
  return { operations, edges };
}

/** One kernel waits on several GPUs, or for a word that it writes from another. */
function isCollective(crowds: Crowd[], waits: Wait[]): boolean {
  const parts = [...crowds.flatMap(({ launches }) => [...launches]), ...waits.flatMap(({ writes }) => writes)];
  const devices = new Map<string, Set<object>>();
  for (const { task, stream } of parts.map(({ operation }) => operation)) {
    if (!(task instanceof LaunchTask)) continue;
    devices.set(task.kernel.name, (devices.get(task.kernel.name) ?? new Set()).add(stream.device));
  }
  return [...devices.values()].some(({ size }) => size > 1);
}

function advise({ stall }: Deadlock, crowds: Crowd[], waits: Wait[], isOverrun: boolean): string {
  if (isOverrun) return "wait for at least the expected value, or keep a peer from getting a whole call ahead.";
  for (const wait of waits) {
    const write = dirtiedBy(wait);
    if (!write) continue;
    const where = wait.operation.stream.inGraph
      ? "inside the graph, so that every replay does it"
      : "before each launch";
    return `the word was already ${number(wait.value)} when this launch began: ${operationName(write.operation)} had written to the same memory. If it must start at zero, give it memory of its own, or clear it ${where}.`;
  }
  if (waits.some(hasOvershot)) {
    return "the count has passed the value that is awaited. Reset it before each launch, or wait for at least that value.";
  }
  if (stall.surveys.some(({ groupsWait }) => groupsWait)) {
    return "some blocks cannot start until these end, since the GPU is full. Size the grid by hipOccupancyMaxActiveBlocksPerMultiprocessor.";
  }
  if (crowds.some(({ polls, atBarrier }) => !atBarrier && polls.length === 0)) {
    return "if the loop waits for a flag, the compiler has moved the load out of it: use an atomic load.";
  }
  if (waits.some(({ takesLock }) => takesLock)) {
    return "if this is a lock, it starts taken or its holder never releases it. Check early returns, and let one lane of a wave take it at a time: a lane that wins cannot go on while its neighbours spin.";
  }
  if (stall.callsHost && waits.length === 0) return "a host function must not wait for work that is queued behind it.";
  if (isCollective(crowds, waits)) {
    return "these launches wait for flags that other GPUs set. If this is a collective, every rank must make the same calls in the same order, with the same counts and types.";
  }
  const [behind] = waits.flatMap(({ operation }) => queuedBehind(operation));
  if (behind) {
    return `${operationName(behind)} is queued behind the wait on ${behind.stream.name} and cannot start. If it sets the flag, queue it first or on another stream.`;
  }
  return "make sure that whatever sets the flag runs, and does not itself wait for this kernel or for a lane of this wave.";
}

function doubts({ stall, threads, certain, seconds }: Deadlock): string[] {
  if (certain) return ["every host thread that could end the wait is blocked in HIP, or waits for one that is"];
  const notes = threads
    .filter(({ state }) => state !== "parked" && state !== "waiting")
    .sort((a, b) => Number(!a.process) - Number(!b.process))
    .slice(0, MAX_WORDS)
    .map(
      ({ pid, tid, process, state }) =>
        `thread ${tid}${(process && whose(process)) || ` of process ${pid}`} is ${state} outside HIP`,
    );
  if (stall.verdict === "counting") notes.push("a counter decides a branch of the loop, and might yet end it");
  return [...notes, `nothing has moved for ${seconds} s`];
}

function describe(
  deadlock: Deadlock,
  crowds: Crowd[],
  heads: Operation[],
): Omit<Finding, "kind" | "severity" | "count"> {
  const allWaits = waitsOf(deadlock, crowds, heads);
  const lost = allWaits.find(overrun);
  // A word of each launch comes before the further words of any.
  const firsts = allWaits.filter(({ operation }, at) => allWaits[at - 1]?.operation !== operation);
  const ranked = [...(lost ? [lost] : []), ...allWaits.filter(hasOvershot), ...firsts, ...allWaits];
  const distinct = new Map<string, Wait>();
  for (const wait of ranked) {
    const word = `${wait.process.id} ${wait.address}`;
    if (!distinct.has(word)) distinct.set(word, wait);
  }
  const waits = [...distinct.values()].slice(0, MAX_WORDS);
  const streams = heads
    .toSorted((a, b) => Number(a.state === "queued") - Number(b.state === "queued"))
    .flatMap(streamSite);
  const [first] = crowds;
  const stuck = first
    ? `${launchName(first.launch)} ${describeCrowd(first)}`
    : `${streams[0].label}: ${streams[0].detail}`;
  const homes = waits.map(({ process, address }) => process.space.current(address));
  return {
    message: `${deadlock.certain ? "" : "probable deadlock: "}${lost ? overrun(lost) : `nothing can go on: ${stuck}`}`,
    kernel: first?.launch.kernelName,
    sites: [
      ...crowdSites(crowds, describeCrowd),
      ...streams,
      ...waits.flatMap(({ address, writes }) => writes.map((write) => writeSite(address, write))),
      ...[...new Set(homes)].flatMap((home) => (home ? allocationSites(home) : [])),
      ...blockedThreadSites(deadlock.machine),
    ],
    notes: [
      ...waits.flatMap(({ address }, at) => {
        const home = homes[at];
        return home ? [`${hex(address)} is at offset ${address - home.low} of ${nameSpan(home)}`] : [];
      }),
      ...doubts(deadlock),
    ],
    help: advise(deadlock, crowds, waits, lost !== undefined),
    timeline: timelineOf(heads, waits),
  };
}

export function deadlockSighting(deadlock: Deadlock): Sighting {
  const { machine, stall } = deadlock;
  const crowds = crowdsOf(machine, stall.surveys);
  const { heads } = stall;
  const [lost] = waitsOf(deadlock, crowds, heads).filter(overrun);
  crowds.sort(
    (a, b) => Number(b.launch.operation === lost?.operation) - Number(a.launch.operation === lost?.operation),
  );
  const { id, stream } = crowds[0]?.launch.operation ?? heads[0];
  return { kind: "deadlock", place: id, process: stream.process, describe: () => describe(deadlock, crowds, heads) };
}
