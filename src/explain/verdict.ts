import type { FindingKind } from "../report/finding.ts";
import type { Launch, LoggedSpan } from "./traced-process.ts";

/**
 * - "certain": the log states it.
 * - "probable": the log fits it and nothing else that hipsan knows.
 * - "possible": the log fits it, and other causes too.
 * - "unknown": the log shows that something went wrong, but not why.
 */
export type Certainty = "certain" | "probable" | "possible" | "unknown";

/** What a fault is put down to. */
export interface Verdict {
  kind: FindingKind;
  certainty: Certainty;
  /** Completes a sentence about the fault: "just past the end of a 4000-byte allocation". */
  what: string;
  notes?: string[];
  help?: string;
  /** As it was at the fault. */
  span?: LoggedSpan;
  /** The launch that was given a pointer to the span. */
  launch?: Launch;
}

/** What a framework's error is taken to mean. */
export type Reading = Partial<Pick<Verdict, "what" | "certainty" | "help" | "notes">>;

const CERTAINTIES: Record<Certainty, string> = {
  certain: "The log states it.",
  probable: "The log fits this cause and no other that hipsan knows.",
  possible: "The log fits this cause, and others too.",
  unknown: "The log shows the failure but cannot settle its cause.",
};

/** The first note of a finding. */
export const certaintyNote = (certainty: Certainty): string => `certainty: ${certainty}. ${CERTAINTIES[certainty]}`;

export const sourceNote = (source: string): string => `a public report with the same signs: ${source}`;
