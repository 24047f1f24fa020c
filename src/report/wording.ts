// Phrases that all renderings share.
import { basename, isAbsolute, relative } from "node:path";
import { plural } from "../base/text.ts";
import { isProgramError } from "./exit-status.ts";
import type { Finding, Frame, Report } from "./finding.ts";

const MAX_COMMANDS = 3;
const MAX_COMMAND_LENGTH = 200;

/** Relative where the file lies under the working folder. */
function displayPath(file: string): string {
  const path = isAbsolute(file) ? relative(process.cwd(), file) : file;
  return path.startsWith("../") ? file : path;
}

/** "fft.hip:41", or the binary's name where there is no line. */
export function location(frame: Frame, name: (path: string) => string = displayPath): string {
  if (frame.file && frame.line) return `${frame.approximate ? "near " : ""}${name(frame.file)}:${frame.line}`;
  if (frame.file) return name(frame.file);
  const offset = frame.offset && !frame.function ? `+${frame.offset}` : "";
  return basename(frame.module ?? "") + offset;
}

export function repeats({ count, kernel, sites }: Finding): string | undefined {
  if (count <= 1) return undefined;
  const byThreads = kernel !== undefined && sites[0]?.role === "access";
  return byThreads ? `${plural(count - 1, "more thread")} did the same` : `${plural(count - 1, "more time")} here`;
}

const clipped = (command: string): string =>
  command.length > MAX_COMMAND_LENGTH ? `${command.slice(0, MAX_COMMAND_LENGTH)}...` : command;

/** The process, and in a merged report the first few other commands that had the finding. */
export function whose({ process, otherCommands = [] }: Finding): string | undefined {
  if (!process) return undefined;
  const others = otherCommands.slice(0, MAX_COMMANDS).map(clipped);
  if (otherCommands.length > MAX_COMMANDS) others.push(`${otherCommands.length - MAX_COMMANDS} more`);
  return `${process.pid}, ${clipped(process.command)}${others.length > 0 ? `; also in ${others.join("; ")}` : ""}`;
}

/** "2 errors, 1 warning". */
export function summary({ findings, suppressed = 0 }: Report): string {
  const errors = findings.filter(isProgramError).length;
  const warnings = findings.filter(({ severity }) => severity === "warning").length;
  const gaps = findings.length - errors - warnings;
  const parts = [errors > 0 ? plural(errors, "error") : "no errors"];
  if (warnings > 0) parts.push(plural(warnings, "warning"));
  if (suppressed > 0) parts.push(`${suppressed} suppressed`);
  if (gaps > 0) parts.push(`${plural(gaps, "thing")} that hipsan does not support, so the check is incomplete`);
  return parts.join(", ");
}
