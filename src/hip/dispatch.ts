// Runs one call's handler, and turns whatever comes of it into the value that the program gets.

import { UnsupportedCall } from "../machine/refusal.ts";
import { EXPORTS, handlerName, isHsaExport, isSmiExport } from "./abi/exports.ts";
import { type Parameter, parseSignature } from "./arguments.ts";
import { type Call, type CallDefinition, reportGap } from "./call.ts";
import { HSA_ERROR, settleHsa } from "./hsa/status.ts";
import { admit, settle, statusOf } from "./last-error.ts";
import { withNumaQuestion } from "./numa.ts";
import { BadAddress } from "./program.ts";
import { settleSmi, smiDefinition } from "./smi/index.ts";
import { SUCCESS, statusCode } from "./status.ts";
import { CALLS } from "./table.ts";

export interface Entry {
  readonly name: string;
  readonly perThread: boolean;
  readonly isHsa: boolean;
  readonly isSmi: boolean;
  /** It leaves the last error alone. */
  readonly returnsValue: boolean;
  readonly parameters: readonly Parameter[];
  readonly handler: CallDefinition["handler"];
}

function missingHandler(call: Call): never {
  throw new UnsupportedCall(`${call.name} is not implemented`);
}

const entries: (Entry | undefined)[] = [];

/** By call number, or nothing if there is no such number. */
export function entryOf(number: number): Entry | undefined {
  if (entries[number] || number >= EXPORTS.length) return entries[number];
  const exported = EXPORTS[number];
  const name = handlerName(exported.name);
  const isSmi = isSmiExport(exported);
  const definition = isSmi
    ? smiDefinition(name)
    : Object.hasOwn(CALLS, name)
      ? withNumaQuestion(name, CALLS[name])
      : undefined;
  const isHsa = isHsaExport(exported);
  entries[number] = {
    name,
    perThread: exported.name.endsWith("_spt"),
    isHsa,
    isSmi,
    returnsValue: isHsa || isSmi || exported.version === "" || definition?.returnsValue === true,
    parameters: parseSignature(definition?.signature ?? ""),
    handler: definition?.handler ?? missingHandler,
  };
  return entries[number];
}

function failed(call: Call, entry: Entry, error: unknown): number {
  // It ended in the middle of the call, which is no fault of the call.
  if (call.process.ended) return HSA_ERROR;
  const ownStatus = entry.isHsa ? settleHsa(call, error) : entry.isSmi ? settleSmi(call, error) : undefined;
  if (ownStatus !== undefined) return ownStatus;
  const { message, stack } = error as Error;
  const status = error instanceof BadAddress ? statusCode("InvalidValue") : statusOf(error);
  if (status !== undefined && !entry.returnsValue) return settle(call, status, error as Error);
  if (error instanceof UnsupportedCall) {
    reportGap(call, message.includes(call.name) ? message : `${call.name}: ${message}`);
  } else if (status === undefined) {
    reportGap(call, `internal error in ${call.name}: ${stack?.split("\n", 3).join("") ?? error}`);
  }
  if (entry.isHsa) return HSA_ERROR;
  if (entry.returnsValue && error instanceof UnsupportedCall && entry.handler !== missingHandler) return 0;
  const result = status ?? statusCode("NotSupported");
  if (!entry.returnsValue) call.thread.lastError = result;
  return result;
}

const finished = (call: Call, entry: Entry, result: number = SUCCESS): number =>
  entry.returnsValue ? result : settle(call, result);

/** The call's words start at `halves[at]`, and are not read once this has returned. It never throws or rejects. */
export function dispatch(call: Call, entry: Entry, halves: Uint32Array, at: number): number | Promise<number> {
  try {
    if (!entry.returnsValue) admit(call);
    const args = entry.parameters.map(({ read, word }) => read(halves, at + 2 * word, call));
    const outcome = entry.handler(call, ...(args as never[]));
    if (!(outcome instanceof Promise)) return finished(call, entry, outcome as number | undefined);
    return outcome.then(
      (result) => finished(call, entry, result as number | undefined),
      (error) => failed(call, entry, error),
    );
  } catch (error) {
    return failed(call, entry, error);
  }
}
