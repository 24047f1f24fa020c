// What `ulimit -v` allows this process.
import { readFileSync } from "node:fs";

function numberIn(file: string, pattern: RegExp): number | undefined {
  try {
    const match = pattern.exec(readFileSync(`/proc/self/${file}`, "utf8"));
    return match ? Number(match[1]) : undefined;
  } catch {
    return undefined;
  }
}

/** In bytes. Nothing if there is none, or it cannot be read. */
export const addressLimit = (): number | undefined => numberIn("limits", /^Max address space +(\d+)/m);

export function addressesLeft(): number {
  const limit = addressLimit();
  return limit === undefined ? Infinity : limit - 1024 * (numberIn("status", /^VmSize:\s*(\d+)/m) ?? 0);
}
