// Findings at different places that one change to the source would mend.
import type { Finding, Frame, Site } from "./finding.ts";
import { mainFrame, ownFrames, placeSites } from "./frames.ts";

export const withoutNumbers = (message: string): string => message.replace(/\b\d[\w,.]*/g, "*");

/** A line leaves out its function, which differs for each instance of a template. */
const lineOf = ({ file, line, module, offset, function: name }: Frame): string =>
  JSON.stringify(line ? [file, line] : [module, name, offset]);

const linesOf = (site: Site): string[] => ownFrames(site).map(lineOf);

const allocationsOf = (sites: Site[]): string[][] => sites.filter(({ role }) => role === "allocation").map(linesOf);

/** One wait before a launch, of a kernel or of a whole graph, orders all that it does. */
function missingWait({ sites, help = "" }: Finding): unknown[] | undefined {
  const call = sites[sites.findIndex(({ role }) => role === "conflict") - 1];
  return mainFrame(call) && [linesOf(call), allocationsOf(sites), withoutNumbers(help)];
}

/**
 * A fence goes in the function where the ways to the two accesses part, as in a reduction that calls its user's
 * operator. What that function calls, and what calls it, makes no difference.
 */
function missingFence({ sites }: Finding): unknown[] | undefined {
  const conflict = sites.find(({ role }) => role === "conflict");
  if (!conflict) return undefined;
  const [later, earlier] = [sites[0], conflict].map((site) => ownFrames(site).toReversed());
  const fork = later.findIndex((frame, depth) => !earlier[depth] || lineOf(frame) !== lineOf(earlier[depth]));
  const [frame, other] = [later[fork], earlier[fork]];
  return frame?.line && frame.function === other?.function ? [lineOf(frame)] : undefined;
}

const MISSING: Partial<Record<Finding["kind"], (finding: Finding) => unknown[] | undefined>> = {
  "stream-race": missingWait,
  "missing-fence": missingFence,
};

/**
 * Equal for findings with one cause. An unwritten value's cause is its load, wherever it is used. In a kernel without
 * lines, where each step of an unrolled loop is a place, it is the same misuse. Memory that was allocated
 * elsewhere has a cause of its own, but for a race within a launch.
 */
function ownCause(finding: Finding): string | undefined {
  const { kind, severity, message, kernel, sites, process } = finding;
  const missing = MISSING[kind]?.(finding);
  if (missing) return JSON.stringify([kind, severity, process?.command, missing]);
  const load = kind === "uninitialized" ? sites.find(({ role }) => role === "origin") : undefined;
  const [access, ...more] = load ? [load] : placeSites(finding);
  const frame = mainFrame(access);
  if (!frame || (!load && (kernel === undefined || access.role !== "access"))) return undefined;
  const allocations = kind === "data-race" ? [] : allocationsOf(sites);
  const what = load ? "" : withoutNumbers(message);
  const place = frame.line ? linesOf(access) : [frame.module, frame.function ?? kernel, what];
  return JSON.stringify([kind, severity, process?.command, place, allocations, more.map(linesOf)]);
}

/** The note of a race whose load decides what its wave does. */
export const STEERS =
  "the value is tested, so the block's waves may part ways. The kernel's later races within a block, and its uses of unwritten values, are counted with this one";

/** Waves that have parted ways meet at the wrong barriers, which orders nothing else in their block as it should. */
const mayFollow = ({ kind, message }: Finding): boolean =>
  kind === "uninitialized" || (kind === "data-race" && !message.includes("another block"));

/** Gives findings, in the order found, a text that is equal for those with one cause. */
export class Causes {
  /** By program and kernel. */
  readonly #steering = new Map<string, string | undefined>();

  of(finding: Finding): string | undefined {
    const kernel = `${finding.process?.command} ${finding.kernel}`;
    if (!this.#steering.has(kernel) && finding.notes?.includes(STEERS)) this.#steering.set(kernel, ownCause(finding));
    return (mayFollow(finding) && this.#steering.get(kernel)) || ownCause(finding);
  }
}
