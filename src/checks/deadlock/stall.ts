// Whether the devices, left to themselves, would get any further.
import { type Depth, type Outlook, type Survey, type WordUse, worse } from "../../exec/survey/survey.ts";
import type { Machine } from "../../machine/machine.ts";
import { isHostMemory } from "../../machine/memory/allocation.ts";
import type { Operation } from "../../machine/operation.ts";
import type { Process } from "../../machine/process.ts";
import { readWord, WaitValueTask } from "../../machine/value-tasks.ts";

const WATCHED_WORDS = 8;

export interface Stall {
  verdict: Exclude<Outlook, "running">;
  surveys: Survey[];
  /** The first operation of each stream that has work, and whose they are. */
  heads: Operation[];
  processes: Process[];
  /** Equal for as long as the same operations wait for words with the same values. */
  signature: string;
  /** The processes whose host memory is polled, or whose host function is awaited. */
  hostPids: ReadonlySet<number>;
  /** A stream waits for a host function to return. */
  callsHost: boolean;
  /** Whether the host has since changed a word that is polled. */
  hostHasAnswered(): boolean;
  /** Whether anyone has. */
  wasAnswered(): boolean;
}

interface Word {
  process: Process;
  address: number;
  bytes: number;
}

/** Names a byte of physical memory, whichever process and alias it is reached through. */
export function physicalPlace({ space, id }: Process, address: number): string {
  const allocation = space.current(address);
  return allocation
    ? `${allocation.block.id} ${allocation.offset + address - allocation.low}`
    : `process ${id} ${address}`;
}

const wordStart = (address: number): number => address - (address % 4);

/** Each group was surveyed alone, so one's stores may be what another waits for. */
function groupsSignal(surveys: Survey[], processOf: (survey: Survey) => Process): boolean {
  const written = new Map<string, [Survey, WordUse][]>();
  for (const survey of surveys) {
    for (const write of survey.writes) {
      const place = physicalPlace(processOf(survey), wordStart(write.address));
      const known = written.get(place);
      if (known) known.push([survey, write]);
      else written.set(place, [[survey, write]]);
    }
  }
  if (written.size === 0) return false;
  return surveys.some((survey) =>
    survey.reads.some((read) => {
      const writes = written.get(physicalPlace(processOf(survey), wordStart(read.address))) ?? [];
      const own = writes.filter(([writer, { group }]) => writer === survey && group === read.group);
      // A word that a group itself keeps changing decides nothing in that group, or it would not be stuck.
      if (own.some(([, { value }]) => value === undefined)) return false;
      return writes.some(
        (it) => !own.includes(it) && (it[1].value !== read.value || (it[1].address - read.address) % 4 !== 0),
      );
    }),
  );
}

export function findStall(machine: Machine, depth: Depth): Stall | undefined {
  const heads = [...machine.scheduler.busy].flatMap(({ head }) => head ?? []);
  const canStart = heads.some(({ state, after }) => state === "queued" && after.every(({ done }) => done));
  if (canStart || heads.some(({ stream }) => stream.process.halted)) return undefined;
  const surveys = machine.engine.survey(depth);
  const { launches } = machine;
  const surveyed = new Set(surveys?.map(({ launch }) => launch));
  if (!surveys || launches.running.values().some(({ launch }) => !surveyed.has(launch.id))) return undefined;
  const verdict = surveys.reduce<Outlook>((sum, survey) => worse(sum, survey.verdict), "stuck");
  const processOf = ({ launch }: Survey): Process => launches.withId(launch)?.operation.stream.process as Process;
  if (verdict === "running" || groupsSignal(surveys, processOf)) return undefined;

  const polled = new Map<string, Word>();
  const add = (process: Process, { address, bytes }: Omit<Word, "process">): void =>
    void polled.set(`${process.id} ${address}`, { process, address, bytes: Math.min(bytes, 8) });
  for (const { task, state, stream } of heads) {
    if (!(task instanceof WaitValueTask) || state !== "running") continue;
    const place = physicalPlace(stream.process, wordStart(task.address));
    const changes = (survey: Survey): boolean =>
      survey.writes.some(
        (it) => it.value === undefined && physicalPlace(processOf(survey), wordStart(it.address)) === place,
      );
    if (task.isMet(stream.process) || surveys.some(changes)) return undefined;
    add(stream.process, task);
  }
  for (const survey of surveys) {
    const own = new Set(survey.writes.map(({ address }) => address));
    for (const poll of survey.waves.flatMap(({ polls }) => polls)) {
      if (poll.space === "global" && !own.has(poll.address)) add(processOf(survey), poll);
    }
  }
  const callbacks = heads.filter(({ task, state }) => task.kind === "callback" && state === "running");
  const callsHost = callbacks.length > 0;
  if (surveys.length === 0 && polled.size === 0 && !callsHost) return undefined;
  const valuesOf = (words: Word[]): string => words.map((it) => readWord(it.process, it.address, it.bytes)).join();
  const onHost = [...polled.values()].filter(({ process, address }) => {
    const allocation = process.space.current(address);
    return !allocation || isHostMemory(allocation);
  });
  const watch = (words: Word[]): (() => boolean) => {
    const watched = words.slice(0, WATCHED_WORDS);
    const values = valuesOf(watched);
    return () => valuesOf(watched) !== values;
  };
  return {
    verdict,
    surveys,
    heads,
    processes: [...new Set(heads.map(({ stream }) => stream.process))],
    signature: `${heads.map(({ id }) => id).join()} ${valuesOf([...polled.values()])}`,
    hostPids: new Set([...onHost, ...callbacks.map(({ stream }) => stream)].map(({ process }) => process.pid)),
    callsHost,
    hostHasAnswered: watch(onHost),
    wasAnswered: watch([...polled.values()]),
  };
}
