// Gathers the lines that point at the hardware, the firmware, the driver or the machine's set-up.
import type { Finding } from "../report/finding.ts";
import type { LogLine } from "./events.ts";
import { pciIn, processIn } from "./grammar/dmesg.ts";
import type { LineSignature } from "./signatures.ts";
import { logSite } from "./traced-process.ts";
import { certaintyNote, sourceNote } from "./verdict.ts";

export interface Sign<S = LineSignature> {
  signature: S;
  at: LogLine;
  pci?: string;
  /** The driver names it on the line after a timeout. */
  process?: string;
}

/** The first line with each of some signatures. */
export class Signs<S extends LineSignature> {
  private readonly first = new Map<S, Sign<S>>();
  private readonly any: RegExp;
  private justRead?: Sign<S>;

  constructor(private readonly signatures: S[]) {
    this.any = new RegExp(signatures.map(({ pattern }) => pattern.source).join("|"));
  }

  /** Returns whether the line has one. */
  read(text: string, at: LogLine): boolean {
    if (this.justRead) this.justRead.process = processIn(text);
    this.justRead = undefined;
    if (!this.any.test(text)) return false;
    for (const signature of this.signatures) {
      if (this.first.has(signature) || !signature.pattern.test(text)) continue;
      this.justRead = { signature, at, pci: pciIn(text) };
      this.first.set(signature, this.justRead);
    }
    return true;
  }

  /** In the order of the signatures. */
  get all(): Sign<S>[] {
    return this.signatures.flatMap((signature) => this.first.get(signature) ?? []);
  }
}

export function signFinding({ signature, at, pci, process }: Sign): Finding {
  const { what, certainty, help, source, canFollowFault } = signature;
  const notes = [certaintyNote(certainty), sourceNote(source)];
  if (canFollowFault)
    notes.push("a kernel that faults or never ends can bring this about too, but the log shows none before it.");
  return {
    kind: "platform",
    severity: "error",
    message: what,
    count: 1,
    sites: [logSite(at, "fault", undefined, [pci, process].filter(Boolean).join(", ") || undefined)],
    notes,
    help,
  };
}
