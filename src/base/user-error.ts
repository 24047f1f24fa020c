/** Ends a command with its message, no stack trace, and `EXIT_CANNOT_RUN`. */
export class UserError extends Error {}

/** What the system's errors mean wherever they strike. */
const LIMITS: Record<string, string> = {
  EMFILE: "hipsan has too many open files; raise `ulimit -n`",
  ENFILE: "the system has too many open files",
  EFBIG: "a file has grown past `ulimit -f`",
};

/** For the last line of a run that failed. */
export function describeFailure(error: unknown): string {
  if (error instanceof UserError) return error.message;
  const { code = "", stack } = error as NodeJS.ErrnoException;
  return LIMITS[code] ?? `internal error: ${stack ?? error}`;
}
