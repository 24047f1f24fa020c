// One cause, one finding: decides which of the failures in the logs only followed from another, and ends each with advice.
import type { Finding, Site } from "../report/finding.ts";
import { type Evidence, runCommand, sentences } from "./advice.ts";
import { abortSites, complaintFinding, isAsynchronous, noticedSites, ONLY_NOTICED } from "./complaint-report.ts";
import type { LogLine } from "./events.ts";
import { hangOf } from "./hangs.ts";
import { meansMissingCode } from "./missing-code.ts";
import { signFinding } from "./platform.ts";
import type { PrintedOutput } from "./printed-output.ts";
import { MEMORY_IN_USE } from "./signatures.ts";
import { certaintyNote } from "./verdict.ts";

export interface Failures {
  /** Of faults that the runtime or the driver reported. */
  stated: Finding[];
  /** Of faults that only a framework's error tells of. */
  mentioned: Finding[];
  /** Of what a trace's calls alone show. */
  traced: Finding[];
  missingCode?: Finding;
}

const isError = ({ severity }: Finding): boolean => severity === "error";
const isPlatforms = ({ kind }: Finding): boolean => kind === "platform";
const OUT_OF_MEMORY = /OutOfMemory|OUT_OF_RESOURCES|ALLOC_FAILED/;

const placeOf = ({ sites }: Finding): Partial<LogLine> =>
  (sites.find(({ role }) => role === "log" && sites[0].frames.length > 1) ?? sites[0]).frames[0] ?? {};

/** Lines of different files are taken to be in either order. */
const mayPrecede = (first: Partial<LogLine>, second: Partial<LogLine>): boolean =>
  first.file !== second.file || Number(first.line) <= Number(second.line);

function absorb(cause: Finding, effects: Finding[]): void {
  const asSite = (effect: Finding): Site => ({
    role: "log",
    label: "also",
    detail: effect.message,
    frames: [placeOf(effect)],
  });
  cause.sites.push(...effects.map(asSite));
}

/** The faults, with all that points at the platform made one finding, or part of the fault that led to it. */
function withPlatform({ stated, mentioned }: Failures, { signs }: PrintedOutput): Finding[] {
  const own = stated.filter((finding) => !isPlatforms(finding));
  const [definite, ambiguous] = [false, true].map((follows) =>
    signs.filter(({ signature }) => Boolean(signature.canFollowFault) === follows).map(signFinding),
  );
  const isKnown = ({ notes }: Finding): boolean => notes?.[0] === certaintyNote("probable");
  const faults = stated.filter(isPlatforms);
  const platform = [...definite, ...faults.filter(isKnown), ...ambiguous, ...faults.filter((it) => !isKnown(it))];
  const [lead, ...rest] = platform;
  if (!lead) return [...own, ...mentioned];
  const isFirst = (fault: Finding): boolean => platform.every((each) => mayPrecede(placeOf(fault), placeOf(each)));
  const cause = definite.length === 0 && !faults.some(isKnown) && own.find(isFirst);
  if (cause) absorb(cause, platform);
  else absorb(lead, [...rest, ...mentioned]);
  return cause ? own : [lead, ...own];
}

/** Returns the findings of complaints that no other finding explains. */
function placeComplaints(
  { complaints: { all: complaints }, signs }: PrintedOutput,
  faults: Finding[],
  { traced, missingCode }: Failures,
  evidence: Evidence,
): Finding[] {
  const found: Finding[] = [];
  const fault = faults.find(isError);
  for (const complaint of complaints) {
    // RCCL gives the reason two lines after the status.
    const end = { ...complaint.at, line: complaint.at.line + (complaint.lastError ? 2 : 0) };
    const stands = signs.some(({ signature }) => signature.isStanding && signature.onlyWith?.test(complaint.status));
    const earlier = [...faults, ...(missingCode && isError(missingCode) ? [missingCode] : []), ...found].find(
      (finding) => (stands && isPlatforms(finding)) || mayPrecede(placeOf(finding), end),
    );
    const refused = traced.find(({ message }) => message.includes(` returned ${complaint.status}: `));
    // A failed call is only a warning until the program complains of it.
    if (refused) refused.severity = "error";
    const cause =
      refused ?? (meansMissingCode(complaint.status) ? missingCode : isAsynchronous(complaint) ? fault : earlier);
    if (!cause) {
      found.push(complaintFinding(complaint, complaints, evidence));
      continue;
    }
    const isSameLine = placeOf(cause).line === complaint.at.line && placeOf(cause).file === complaint.at.file;
    const [own, ...stack] = noticedSites(complaint, `then ${complaint.status}`);
    if (isSameLine) cause.sites[0].detail = own.detail ?? cause.sites[0].detail;
    const hasStack = cause.sites.some(({ role, frames }) => role === "noticed" && frames[0].function);
    cause.sites.push(...(isSameLine ? [] : [own]), ...(hasStack ? [] : stack));
    if (isAsynchronous(complaint) && !cause.notes?.includes(ONLY_NOTICED)) cause.notes?.push(ONLY_NOTICED);
  }
  return found;
}

/** A process that is already failing gives "Memory in use" as it ends. */
function withoutTeardown(findings: Finding[]): Finding[] {
  const teardown = findings.find(({ message }) => message === MEMORY_IN_USE.what);
  const cause =
    teardown && findings.find((it) => it !== teardown && isError(it) && mayPrecede(placeOf(it), placeOf(teardown)));
  if (!cause) return findings;
  absorb(cause, [teardown]);
  return findings.filter((finding) => finding !== teardown);
}

function settingNote({ setting, device }: Evidence): string[] {
  const { frameworks, product, release, phase } = setting;
  const target = setting.targetOf(device);
  const facts = [
    frameworks.length > 0 && frameworks.join(" over "),
    (product || target) && `on ${product ? `${product} (${target})` : target}`,
    release && `with ROCm ${release}`,
  ].filter(Boolean);
  return [
    ...(facts.length > 0 ? [`the log is of a run ${frameworks.length > 0 ? "of " : ""}${facts.join(", ")}.`] : []),
    ...(phase ? [`the last step that it shows before the failure is ${phase}.`] : []),
  ];
}

function suspectNotes({ kind, message }: Finding, { suspects }: PrintedOutput): string[] {
  return suspects
    .filter(({ signature }) => signature.beside?.test(`${kind}: ${message}`))
    .map(({ signature: { what, help, source } }) => `${sentences(`a suspect: ${what}.`, help)} See ${source}`);
}

function loneSuspect({ suspects }: PrintedOutput): Finding[] {
  const sign = suspects.find(({ signature }) => signature.alone);
  return sign?.signature.alone ? [{ ...signFinding(sign), severity: sign.signature.alone }] : [];
}

/** The findings of all failures that a trace's calls alone do not show. */
export function diagnose(failures: Failures, printed: PrintedOutput, evidence: Evidence): Finding[] {
  const { missingCode } = failures;
  const faults = withPlatform(failures, printed);
  const complaints = placeComplaints(printed, faults, failures, evidence);
  const findings = withoutTeardown([...faults, ...(missingCode ? [missingCode] : []), ...complaints]);
  const hang = hangOf(printed.watchdog, printed.setting.count);
  // A rank that has crashed leaves the others waiting.
  const crash = hang && findings.find((finding) => isError(finding) && mayPrecede(placeOf(finding), placeOf(hang)));
  if (hang && crash) absorb(crash, [hang]);
  else if (hang) findings.unshift(hang);

  const lead = findings.find(isError);
  const { aborted } = printed.stacks;
  if (lead && aborted && faults.includes(lead) && !lead.notes?.includes(ONLY_NOTICED)) {
    lead.sites.push(...abortSites(aborted));
    lead.notes?.push(ONLY_NOTICED);
  }
  const lone = lead ? [] : loneSuspect(printed);
  findings.push(...lone);
  printed.statements.addTo(
    findings,
    printed.complaints.all.map(({ library }) => library),
  );
  const first = findings.find(isError);
  if (first && !lone.includes(first)) first.notes?.splice(1, 0, ...suspectNotes(first, printed));
  first?.notes?.push(...settingNote(evidence));
  return findings;
}

/** Ends the help of a finding whose bug can be the program's with the command that would look for it. */
export function offerRun(finding: Finding, evidence: Evidence): void {
  const isElsewhere = isPlatforms(finding) || finding.kind === "no-code-object" || OUT_OF_MEMORY.test(finding.message);
  if (isError(finding) && !isElsewhere) finding.help = sentences(finding.help, runCommand(evidence));
}
