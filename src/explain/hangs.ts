// Compares what the ranks of a job were waiting in when a collective timed out.
import { grouped, plural } from "../base/text.ts";
import type { Finding } from "../report/finding.ts";
import type { Analysis, Collective, RankState, Watchdog } from "./grammar/watchdog.ts";
import { logSite } from "./traced-process.ts";
import { type Certainty, certaintyNote } from "./verdict.ts";

/** Each rank gives these sizes of its own. */
const UNEVEN = /SEND|RECV|ALLTOALL|COALESCED|^GATHER$|^SCATTER$/;
const POINT_TO_POINT = /SEND|RECV/;
const MOST_SHOWN = 8;
const SAME_PATH_HELP =
  "every rank must call the same collectives in the same order, with matching sizes: look for a branch on the rank or on the data, an uneven number of batches, or an exception that one rank caught. TORCH_DISTRIBUTED_DEBUG=DETAIL checks each call.";
const ABSENT_HELP =
  "read that rank's own output for an earlier crash, a kill for lack of memory, or long work that only it does, such as saving or evaluating; py-spy dump shows where it is.";

type Waiting = RankState & { waitsIn: Collective };

interface Cause {
  what: string;
  certainty: Certainty;
  help: string;
}

function listRanks(ranks: number[]): string {
  const sorted = ranks.toSorted((a, b) => a - b);
  const more = sorted.length > MOST_SHOWN ? ` and ${sorted.length - MOST_SHOWN} more` : "";
  return `rank${sorted.length > 1 ? "s" : ""} ${sorted.slice(0, MOST_SHOWN).join(", ")}${more}`;
}

const nameRanks = (states: RankState[]): string => listRanks(states.map(({ rank }) => rank));

function describe({ sequence, operation, input }: Collective): string {
  return `${operation} number ${sequence}${input === undefined ? "" : ` of ${grouped(input)} element${input === 1 ? "" : "s"}`}`;
}

/** Largest first. */
function partition(states: Waiting[], key: (state: Waiting) => unknown): Waiting[][] {
  const parts = new Map<unknown, Waiting[]>();
  for (const state of states) if (!parts.get(key(state))?.push(state)) parts.set(key(state), [state]);
  return [...parts.values()].sort((a, b) => b.length - a.length);
}

const callOf = ({ waitsIn: { sequence, operation, input, output } }: Waiting): string =>
  POINT_TO_POINT.test(operation) ? "" : String([sequence, operation, UNEVEN.test(operation) || [input, output]]);

function disagreement(group: Waiting[]): Cause | undefined {
  const [most, ...others] = partition(group, callOf).filter(([state]) => callOf(state) !== "");
  if (others.length === 0) return undefined;
  const odd = others[others.length - 1];
  const [usual, unusual] = [most[0].waitsIn, odd[0].waitsIn];
  const how =
    usual.sequence !== unusual.sequence
      ? `is ${unusual.sequence < usual.sequence ? "behind" : "ahead of"} the others`
      : `called it with another ${usual.operation === unusual.operation ? "size" : "operation"}`;
  const sides = [odd, most].map((side) => `${nameRanks(side)} in ${describe(side[0].waitsIn)}`).join(", but ");
  // Ranks of different groups may differ, and older releases do not name the group.
  const certainty =
    group.some((state) => state.group === undefined) || usual.sequence !== unusual.sequence ? "possible" : "probable";
  const who =
    odd.length < most.length
      ? `${nameRanks(odd)} ${how.replace(/^is/, odd.length > 1 ? "are" : "is")}`
      : "the ranks disagree";
  return { what: `${who}: ${sides}`, certainty, help: SAME_PATH_HELP };
}

function neverQueued([{ group, waitsIn }]: Waiting[], all: RankState[]): Cause | undefined {
  const late = all.filter(
    (state) => !state.waitsIn && state.group === group && (state.lastQueued ?? waitsIn.sequence) < waitsIn.sequence,
  );
  if (late.length === 0) return undefined;
  const what = `${nameRanks(late)} never arrived: the last collective queued there was number ${late[0].lastQueued}`;
  return { what, certainty: "certain", help: ABSENT_HELP };
}

function silent(all: RankState[], count: number | undefined): Cause | undefined {
  const heard = new Set(all.map(({ rank }) => rank));
  const size = all.reduce((most, { rank }) => Math.max(most, rank + 1), count ?? 0);
  // With few ranks heard, the log is more likely an excerpt, or one process's own.
  if (heard.size * 2 < size || heard.size === size) return undefined;
  const missing = Array.from({ length: size }, (_, rank) => rank).filter((rank) => !heard.has(rank));
  const what = `${listRanks(missing)} reported no timeout, and so never arrived, unless the log lacks those lines`;
  return { what, certainty: missing.length === 1 && heard.size > 1 ? "probable" : "possible", help: ABSENT_HELP };
}

function undecided(groups: Waiting[][], count: number | undefined): Cause {
  const waiting = groups.flat();
  const named = groups.filter(([{ group }]) => group !== undefined);
  if (named.length > 1) {
    const sides = named.slice(0, MOST_SHOWN).map((side) => `${nameRanks(side)} in group ${side[0].group}`);
    return {
      what: `ranks wait in different process groups: ${sides.join("; ")}`,
      certainty: "possible",
      help: SAME_PATH_HELP,
    };
  }
  if (waiting.length === count) {
    const what = `all ${count} ranks made matching calls, so suspect the links between the GPUs, RCCL, or an earlier kernel that never ended`;
    return {
      what,
      certainty: "possible",
      help: "run again with NCCL_DEBUG=INFO, and try the same GPUs with rccl-tests.",
    };
  }
  const what = `the log shows ${nameRanks(waiting)} waiting, and not whether there are others or where they were`;
  const help = "give hipsan explain the output of every rank: one with no timeout of its own is the one to look at.";
  return { what, certainty: "unknown", help };
}

function stuckWatchdog({ at, rank, isWatchdog }: NonNullable<Watchdog["stuck"]>): Finding {
  return {
    kind: "deadlock",
    severity: "error",
    message: isWatchdog
      ? "PyTorch's watchdog is itself stuck, behind a call of HIP or RCCL that has not returned"
      : "a server's worker did not finish its step in time: it is stuck, or in long work such as compiling",
    count: 1,
    sites: [logSite(at, "wait", undefined, rank === undefined ? undefined : `rank ${rank}`)],
    notes: [certaintyNote("unknown")],
    help: "py-spy dump --native on each rank shows the call. It often waits for a collective, or the making of a communicator, that another rank has not joined.",
  };
}

function analysed({ at, operation, ranks, mismatch, values }: Analysis): Finding {
  const subject = mismatch?.replace(/^COLLECTIVE_|(?:_OR_SYNTAX)?_MISMATCH$/g, "").toLowerCase();
  const how = subject
    ? `differed from the others in the ${subject} of ${operation}${values ? `: ${values[1]}, not ${values[0]}` : ""}`
    : `never called ${operation}`;
  return {
    kind: "deadlock",
    severity: "error",
    message: `PyTorch's flight recorder shows that ${listRanks(ranks)} ${how}`,
    count: 1,
    sites: [logSite(at, "wait")],
    notes: [certaintyNote("certain")],
    help: subject ? SAME_PATH_HELP : ABSENT_HELP,
  };
}

/** `count` is the size of the job, if the log states it. */
export function hangOf({ ranks, stuck, analysis }: Watchdog, count: number | undefined): Finding | undefined {
  if (analysis) return analysed(analysis);
  const all = [...ranks.values()];
  const waiting = all.filter((state): state is Waiting => state.waitsIn !== undefined);
  if (waiting.length === 0) return stuck && stuckWatchdog(stuck);
  // A rank may be killed before it names its group.
  const [sole, ...others] = new Set(waiting.flatMap(({ group }) => group ?? []));
  const groups = partition(waiting, ({ group }) => group ?? (others.length === 0 ? sole : undefined));
  const parts = partition(waiting, (state) => String([state.group, describe(state.waitsIn)]));
  const [cause = silent(all, count) ?? undecided(groups, count)] = groups.flatMap(
    (group) => neverQueued(group, all) ?? disagreement(group) ?? [],
  );
  const [[{ waitsIn }]] = parts;
  const after = waitsIn.seconds ? ` after ${plural(waitsIn.seconds, "second")}` : "";
  const sites = parts.slice(0, MOST_SHOWN).map((part, index) => {
    const [{ at, group, waitsIn }] = part;
    const detail = `${nameRanks(part)} in ${describe(waitsIn)}${group === undefined ? "" : `, process group ${group}`}`;
    return logSite(at, "wait", index > 0 ? "also waiting" : undefined, detail);
  });
  return {
    kind: "deadlock",
    severity: "error",
    message: `a collective, ${describe(waitsIn)}, timed out${after}; ${cause.what}`,
    count: 1,
    sites,
    notes: [certaintyNote(cause.certainty), "a longer timeout helps only if the late rank is slow, and not stuck."],
    help: cause.help,
  };
}
