import type { CallTable } from "./call.ts";

/** Every call that has a handler, one line an area. */
export const CALLS: CallTable = {
  // areas
};
