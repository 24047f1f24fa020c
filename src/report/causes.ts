// Findings at different places that one change to the source would mend.
import type { Finding, Site } from "./finding.ts";
import { mainFrame, ownFrames, placeSites } from "./frames.ts";

export const withoutNumbers = (message: string): string => message.replace(/\b\d[\w,.]*/g, "*");

/** A line leaves out its function, which differs for each instance of a template. */
const linesOf = (site: Site): unknown[] =>
  ownFrames(site).map(({ file, line, module, offset, function: name }) =>
    line ? [file, line] : [module, name, offset],
  );

/**
 * Equal for findings with one cause. An unwritten value's cause is its load, wherever it is used. In a kernel without
 * lines, where each step of an unrolled loop is a place, it is the same misuse. Memory that was allocated
 * elsewhere has a cause of its own, but for a race within a launch.
 */
function ownCause(finding: Finding): string | undefined {
  const { kind, severity, message, kernel, sites, process } = finding;
  const load = kind === "uninitialized" ? sites.find(({ role }) => role === "origin") : undefined;
  const [access, ...more] = load ? [load] : placeSites(finding);
  const frame = mainFrame(access);
  if (!frame || (!load && (kernel === undefined || access.role !== "access"))) return undefined;
  const allocations = sites.filter(({ role }) => role === "allocation" && kind !== "data-race").map(linesOf);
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
