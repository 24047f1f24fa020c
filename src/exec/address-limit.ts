// What `ulimit -v` allows this process.
import { readProc } from "../os/proc.ts";

function numberIn(file: string, pattern: RegExp): number | undefined {
  const match = pattern.exec(readProc(`self/${file}`));
  return match ? Number(match[1]) : undefined;
}

/** In bytes. Nothing if there is none, or it cannot be read. */
export const addressLimit = (): number | undefined => numberIn("limits", /^Max address space +(\d+)/m);

export function addressesLeft(): number {
  const limit = addressLimit();
  return limit === undefined ? Infinity : limit - 1024 * (numberIn("status", /^VmSize:\s*(\d+)/m) ?? 0);
}
