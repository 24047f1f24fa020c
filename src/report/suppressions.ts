// Rules that hide known findings, one a line:  KIND [kernel=GLOB] [library=GLOB] [function=GLOB] [file=GLOB] [message=GLOB]
import { basename } from "node:path";
import { printable } from "../base/text.ts";
import { UserError } from "../base/user-error.ts";
import { withoutNumbers } from "./causes.ts";
import { FINDING_KINDS, type Finding } from "./finding.ts";
import { endings, mainFrame, shortName } from "./frames.ts";

export const MAX_SUPPRESSION_BYTES = 2 ** 20;

const spellings = (name?: string): string[] => (name ? [name, shortName(name)] : []);

/** The texts of a finding that each key is matched against. */
const SUBJECTS = new Map<string, (finding: Finding) => string[]>([
  ["kernel", ({ kernel }) => spellings(kernel)],
  ["library", ({ sites }) => sites[0]?.frames.flatMap((frame) => endings(frame.module)) ?? []],
  ["function", ({ sites }) => sites[0]?.frames.flatMap((frame) => spellings(frame.function)) ?? []],
  ["file", ({ sites }) => sites[0]?.frames.flatMap((frame) => endings(frame.file)) ?? []],
  ["message", ({ message }) => [message]],
]);

export interface Suppression {
  text: string;
  kind: string;
  conditions: { key: string; glob: string }[];
}

/** `*` is any run of characters. Takes the leftmost match of each piece, so it never backtracks. */
export function matchesGlob(glob: string, text: string): boolean {
  const [start, ...pieces] = glob.split("*");
  const end = pieces.pop();
  if (end === undefined) return text === start;
  let at = start.length;
  for (const piece of pieces) {
    const found = text.indexOf(piece, at);
    if (found < 0) return false;
    at = found + piece.length;
  }
  return text.startsWith(start) && text.endsWith(end) && at <= text.length - end.length;
}

function parseRule(text: string): Suppression {
  const [kind] = text.split(/\s/, 1);
  if (kind !== "*" && !FINDING_KINDS.some((each) => each === kind)) {
    throw new Error(`"${kind.slice(0, 40)}" is not a kind of finding; use * or one of ${FINDING_KINDS.join(", ")}`);
  }
  const conditions: Suppression["conditions"] = [];
  for (let rest = text.slice(kind.length).trimStart(); rest !== "" && !rest.startsWith("#"); ) {
    const match = /^(\w+)=(?:"([^"]+)"|([^\s"]+))(?:\s+|$)/.exec(rest);
    if (!match) throw new Error(`expected KEY=PATTERN or KEY="PATTERN WITH SPACES" at: ${rest.slice(0, 40)}`);
    const [whole, key, quoted, bare] = match;
    if (!SUBJECTS.has(key)) throw new Error(`"${key}" is not one of ${[...SUBJECTS.keys()].join(", ")}`);
    conditions.push({ key, glob: quoted ?? bare });
    rest = rest.slice(whole.length);
  }
  return { text, kind, conditions };
}

export function parseSuppressions(text: string, path: string): Suppression[] {
  return text.split("\n").flatMap((raw, index) => {
    const rule = raw.trim();
    try {
      return rule === "" || rule.startsWith("#") ? [] : [parseRule(rule)];
    } catch (error) {
      throw new UserError(printable(`${path}:${index + 1}: ${(error as Error).message}`));
    }
  });
}

export function suppresses({ kind, conditions }: Suppression, finding: Finding): boolean {
  // A wildcard must not hide that part of the program went unchecked.
  if (kind === "*" ? finding.kind === "unsupported" : kind !== finding.kind) return false;
  return conditions.every(({ key, glob }) => SUBJECTS.get(key)?.(finding).some((text) => matchesGlob(glob, text)));
}

function condition(key: string, text: string): string {
  const glob = text.replace(/["\p{Cc}\p{Cs}\u2028-\u202e\u2066-\u2069]/gu, "*");
  return /\s/.test(glob) ? `${key}="${glob}"` : `${key}=${glob}`;
}

/** What a message says before its reason, without its numbers: the call and its status, for one. */
const gist = (message: string): string => withoutNumbers(message.replace(/: .*/, ":*")) || "*";

/** Names rather than line numbers, so that the rule outlives edits. A place alone would hide every failure of a library. */
function ruleFor(finding: Finding): string {
  const { kind, kernel, message, sites } = finding;
  const frame = mainFrame(sites[0]) ?? {};
  const conditions = kernel ? [condition("kernel", shortName(kernel))] : [];
  if (frame.function && !kernel) conditions.push(condition("function", shortName(frame.function)));
  const file = basename(frame.file ?? "");
  const library = basename(frame.module ?? "");
  if (file) conditions.push(condition("file", file));
  else if (library) conditions.push(condition("library", library.replace(/\.so\b.*/, ".so*")));
  if (conditions.length === 0) conditions.push(condition("message", message || "*"));
  else if (!kernel && (kind === "api-error" || !file)) conditions.push(condition("message", gist(message)));
  return [kind, ...conditions].join(" ");
}

export function generateSuppressions(findings: readonly Finding[]): string {
  const rules = new Map(findings.map((finding) => [ruleFor(finding), finding.message]));
  return [...rules].map(([rule, message]) => `# ${printable(message)}\n${rule}\n`).join("\n");
}
