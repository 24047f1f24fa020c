// Gathers the lines that point at the hardware, the firmware or the driver.
import type { Finding } from "../report/finding.ts";
import type { LogLine } from "./events.ts";
import { pciIn } from "./grammar/dmesg.ts";
import { LINE_SIGNATURES, type LineSignature } from "./signatures.ts";
import { logSite } from "./traced-process.ts";
import { certaintyNote, sourceNote } from "./verdict.ts";

const ANY_SIGNATURE = new RegExp(LINE_SIGNATURES.map(({ pattern }) => pattern.source).join("|"));

export interface Sign {
  signature: LineSignature;
  at: LogLine;
  pci?: string;
}

export class PlatformSigns {
  private readonly first = new Map<LineSignature, Sign>();

  /** Returns whether the line tells of a failure. */
  read(text: string, at: LogLine): boolean {
    const signature = ANY_SIGNATURE.test(text) && LINE_SIGNATURES.find(({ pattern }) => pattern.test(text));
    if (signature && !this.first.has(signature)) this.first.set(signature, { signature, at, pci: pciIn(text) });
    return signature ? !signature.isHint : false;
  }

  /** The likeliest cause first. */
  get all(): Sign[] {
    return LINE_SIGNATURES.flatMap((signature) => this.first.get(signature) ?? []);
  }
}

export function signFinding({ signature, at, pci }: Sign): Finding {
  const { what, certainty, help, source, canFollowFault } = signature;
  const notes = [certaintyNote(certainty), sourceNote(source)];
  if (canFollowFault)
    notes.push("a kernel that faults or never ends can bring this about too, but the log shows none before it.");
  return {
    kind: "platform",
    severity: "error",
    message: what,
    count: 1,
    sites: [logSite(at, "fault", undefined, pci)],
    notes,
    help,
  };
}
