import { PAGE_BYTES } from "../exec/arena.ts";
import { BadAddress, type ProgramMemory } from "../hip/program.ts";
import { readArray } from "../hip/struct.ts";

const MAX_VARIABLES = 2 ** 16;

/** A process's environment as it is now, given the address of its `environ`. Empty once the process has gone. */
export function readEnvironment(memory: ProgramMemory, environ: number): Record<string, string> {
  const settings: string[] = [];
  try {
    let [next] = readArray(memory, environ, "ptr", 1);
    while (next !== 0 && settings.length < MAX_VARIABLES) {
      const pointers = readArray(memory, next, "ptr", Math.ceil((PAGE_BYTES - (next % PAGE_BYTES)) / 8));
      const end = pointers.indexOf(0);
      for (const pointer of end < 0 ? pointers : pointers.slice(0, end)) settings.push(memory.string(pointer));
      next = end < 0 ? next + 8 * pointers.length : 0;
    }
  } catch (error) {
    if (!(error instanceof BadAddress)) throw error;
  }
  // As for getenv, the first setting of a name counts.
  return Object.fromEntries(settings.reverse().map((setting) => setting.split(/=(.*)/s, 2)));
}
