import type { Site } from "./finding.ts";
import { ownFrames, shortName } from "./frames.ts";

/**
 * For a call from inside libraries that have no source lines, the function by which the program entered them:
 * rocsolver_dgetrf, and not the function of rocBLAS that it went on to call.
 */
export function libraryCall(site: Site): string | undefined {
  const frames = ownFrames(site);
  const caller = frames.findIndex(({ module = "", line }) => line !== undefined || !/\.so\b/.test(module));
  const inside = caller < 0 ? frames : frames.slice(0, caller);
  const entries = inside.filter((frame, depth) => frame.function && frame.module !== frames[depth + 1]?.module);
  const name = entries.at(-1)?.function;
  return name && shortName(name);
}
