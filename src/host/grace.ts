// The signals that end a run, and how long the program has to act on them. native/standby.c allows for these times.
import { constants } from "node:os";

/** Node forgets that SIGHUP was to be ignored, but the shell names the command that it ran. */
export const isUnderNohup = (env: Record<string, string | undefined>): boolean => /(^|\/)nohup$/.test(env._ ?? "");

/** Whoever sends the others, such as a batch system, soon follows with SIGKILL. */
export const graceMs = (signal: NodeJS.Signals): number => (signal === "SIGINT" ? 3000 : 1000);

export const statusAfter = (signal: NodeJS.Signals): number => 128 + constants.signals[signal];

export const noteOnInterrupt = (signal: string): string =>
  `interrupted by ${signal}; the findings are those up to then`;

export interface SignalTarget {
  interrupt(signal: NodeJS.Signals): void;
  passOn(signal: NodeJS.Signals): void;
}

/** This process stands for the program. */
export function relaySignals(target: SignalTarget): void {
  for (const signal of ["SIGINT", "SIGTERM", "SIGQUIT"] as const) process.on(signal, () => target.interrupt(signal));
  process.on("SIGHUP", () => isUnderNohup(process.env) || target.interrupt("SIGHUP"));
  for (const signal of ["SIGUSR1", "SIGUSR2"] as const) process.on(signal, () => target.passOn(signal));
}
