// How a process ended, for processes whose parent is someone else, such as mpirun.
import { closeSync } from "node:fs";
import { constants } from "node:os";
import type { Process } from "../machine/process.ts";
import { statField } from "../os/proc.ts";
import { system } from "../os/system.ts";

const PF_EXITING = 4;
const MAX_COMMAND_LENGTH = 300;

export const signalOf = (waitStatus: number): number => waitStatus & 0x7f;

/** As a shell gives it. */
export const shellStatus = (waitStatus: number): number =>
  signalOf(waitStatus) ? 128 + signalOf(waitStatus) : (waitStatus >> 8) & 0xff;

export const signalName = (signal: number): string =>
  Object.entries(constants.signals).find(([, number]) => number === signal)?.[0] ?? `signal ${signal}`;

export function describeProcess({ pid, command, rank }: Process): string {
  const brief = command.length > MAX_COMMAND_LENGTH ? `${command.slice(0, MAX_COMMAND_LENGTH)}...` : command;
  return rank === undefined ? `process ${pid} (${brief})` : `rank ${rank} (process ${pid}, ${brief})`;
}

export class Fate {
  private readonly descriptor: number;

  constructor(private readonly pid: number) {
    this.descriptor = system().openProcess(pid);
  }

  /** Asked once, when its connection has closed: a wait status, or "alive" after an exec. */
  learn(): number | "alive" | "unknown" {
    const [flags, status] = [statField(this.pid, 9), statField(this.pid, 52)];
    // Asked last, because the process may be reaped at any moment.
    const reaped = system().statusOfReaped(this.descriptor);
    if (this.descriptor >= 0) closeSync(this.descriptor);
    if (reaped >= 0) return reaped;
    if (flags === undefined || status === undefined) return "unknown";
    return flags & PF_EXITING ? status : "alive";
  }
}
