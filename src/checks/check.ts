import type { InstrumentMaker } from "../exec/instrument.ts";
import type { Machine } from "../machine/machine.ts";

/** What a folder of checks/ gives the rest. */
export interface Check {
  /** Whether a run has it without `--check`. Left out, it has no name there, and unless it is part of another, every run has it. */
  byDefault?: boolean;
  /** A check whose name asks for this one too. */
  partOf?: string;
  /** Subscribes to the machine's events, among them those of its instrument, and makes findings. */
  listen(machine: Machine): void;
  /** What to do instead in a run that does not have it. */
  unchecked?(machine: Machine): void;
  /** Its part inside kernels. */
  instrument?: InstrumentMaker;
}
