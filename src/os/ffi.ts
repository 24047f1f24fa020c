import { createRequire } from "node:module";
import type * as Koffi from "koffi";

/** Loaded at the first call, so that commands that call no C do not wait for it. */
export const ffi = (): typeof Koffi => createRequire(import.meta.url)("koffi");
