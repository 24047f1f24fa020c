import type { Call } from "./call.ts";
import type { Operation } from "./operation.ts";

/** A wait that the program has asked for. Unlike those inside copies and frees, it lets pools give memory back. */
export async function synchronise(call: Call, operations: readonly Operation[]): Promise<void> {
  const { machine, space } = call.thread.process;
  await machine.scheduler.wait(call, operations);
  space.pools.trimToThresholds();
}
