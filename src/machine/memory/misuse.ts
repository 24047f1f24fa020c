import type { Advice } from "../../report/python-help.ts";
import type { Call } from "../call.ts";
import { Refusal, ReportedRefusal } from "../refusal.ts";
import type { Allocation } from "./allocation.ts";
import type { Breach } from "./rules.ts";

export interface Misuse extends Breach<Allocation> {
  advice?: Advice;
  /** Other calls that belong in the story. */
  related?: { call: Call; role: string; label: string }[];
  /** The bytes that were asked for, if the misuse is an access. */
  access?: { address: bigint; bytes: number };
  notes?: string[];
}

/** False if no check takes it. */
export function reportMisuse(call: Call, misuse: Misuse): boolean {
  return call.thread.process.machine.events.emit("memoryMisuse", call, misuse);
}

/** Reports the misuse and fails the call. */
export function refuseMisuse(call: Call, misuse: Misuse, reason = "InvalidValue"): never {
  const isReported = reportMisuse(call, misuse);
  throw new (isReported ? ReportedRefusal : Refusal)(reason, misuse.message);
}
