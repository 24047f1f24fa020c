import type { Finding } from "./finding.ts";

export const EXIT_FINDINGS = 66;
/** hipsan could not do its job: a bad option, something unsupported, a limit. */
export const EXIT_CANNOT_RUN = 125;

/** A gap of hipsan's own is not the program's error. */
export function isProgramError({ kind, severity }: Finding): boolean {
  return severity === "error" && kind !== "unsupported";
}

/** The status that findings call for, if any. */
export function statusForFindings(findings: readonly Finding[], onError = EXIT_FINDINGS): number | undefined {
  if (findings.some(isProgramError)) return onError;
  return findings.some(({ kind, severity }) => kind === "unsupported" && severity === "error")
    ? EXIT_CANNOT_RUN
    : undefined;
}
