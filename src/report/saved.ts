// Reports read back from their JSON, and several merged into one.
import { basename } from "node:path";
import { Ajv, type ValidateFunction } from "ajv";
import schema from "../../schema/report.schema.json" with { type: "json" };
import { printable } from "../base/text.ts";
import { UserError } from "../base/user-error.ts";
import type { Finding, Report } from "./finding.ts";
import { ownFrames, placeSites } from "./frames.ts";

export const MAX_REPORT_BYTES = 128 * 2 ** 20;

/** `hipsan explain` adds the faults. */
export type SavedReport = Report & { faults?: object[] };

const MAX_DEPTH = 32;

let validate: ValidateFunction<SavedReport> | undefined;

/** Unknown fields are kept, and writing them out again must not overflow the stack. */
function isTooDeep(value: unknown, depth = 0): boolean {
  if (typeof value !== "object" || value === null) return false;
  return depth > MAX_DEPTH || Object.values(value).some((child) => isTooDeep(child, depth + 1));
}

export function parseReport(text: string, path: string): SavedReport {
  const refusal = (why: string): UserError => new UserError(printable(`${path} is not a hipsan report: ${why}`));
  if (text.trim() === "") throw refusal("it is empty");
  let data: unknown;
  try {
    data = JSON.parse(text);
  } catch (error) {
    throw refusal((error as Error).message);
  }
  if (isTooDeep(data)) throw refusal(`it is nested more than ${MAX_DEPTH} deep`);
  validate ??= new Ajv().compile<SavedReport>(schema);
  if (validate(data)) return data;
  const { version, runs } = Object(data);
  if (runs) throw refusal("it is SARIF; give the file that --json wrote");
  if (typeof version === "number" && version > 1) throw refusal(`it has version ${version}, and this hipsan reads 1`);
  const [error] = validate.errors ?? [];
  throw refusal(`${error.instancePath || "it"} ${error.message}`);
}

/** Leaves out folders, which differ between the machines of a CI matrix. */
function placeOf({ kind, severity, sites, message }: Finding): string {
  const frames = placeSites({ kind, sites })
    .flatMap(ownFrames)
    .map((frame) => [basename(frame.file ?? frame.module ?? ""), frame.function, frame.line ?? frame.offset]);
  // One place can have several findings of these kinds, told apart only by what they say.
  const bySubject = frames.length === 0 || ["unavailable", "advisory", "unsupported", "no-code-object"].includes(kind);
  const callName = sites[0]?.role === "call" && sites[0].detail;
  return JSON.stringify([kind, severity, frames, callName, bySubject && message]);
}

function combine([first, ...rest]: Finding[]): Finding {
  const all = [first, ...rest];
  const commands = new Set(all.flatMap(({ process, otherCommands = [] }) => [process?.command, ...otherCommands]));
  const otherCommands = [...commands].flatMap((command) =>
    command && command !== first.process?.command ? command : [],
  );
  const count = all.reduce((sum, finding) => Math.min(sum + finding.count, Number.MAX_SAFE_INTEGER), 0);
  return otherCommands.length > 0 ? { ...first, count, otherCommands } : { ...first, count };
}

function distinct<T>(values: T[]): T[] {
  return [...new Map(values.map((value) => [JSON.stringify(value), value])).values()];
}

/** Findings of one kind and place become one, with their counts added. A report that comes twice counts once. */
export function mergeReports(all: SavedReport[]): SavedReport {
  const reports = distinct(all);
  const byPlace = new Map<string, Finding[]>();
  for (const finding of reports.flatMap(({ findings }) => findings)) {
    const place = placeOf(finding);
    if (!byPlace.get(place)?.push(finding)) byPlace.set(place, [finding]);
  }
  const faults = distinct(reports.flatMap((report) => report.faults ?? []));
  return {
    version: 1,
    findings: [...byPlace.values()].map(combine),
    notes: reports.flatMap(({ notes = [] }) => notes),
    suppressed: reports.reduce((sum, { suppressed = 0 }) => sum + suppressed, 0),
    suppressions: reports.flatMap(({ suppressions = [] }) => suppressions),
    faults: reports.some((report) => report.faults) ? faults : undefined,
  };
}
