import { basename } from "node:path";
import { printable } from "../base/text.ts";
import type { OnProgress } from "./explain.ts";

const REDRAW_MS = 200;
const BAR_CELLS = 24;
const ERASE_LINE = "\r\x1b[K";

/** Draws nothing unless the output is a terminal and the work lasts. */
export function progressBar(output: NodeJS.WriteStream): { update: OnProgress; erase(): void } {
  let due = Date.now() + REDRAW_MS;
  let drawn = false;
  return {
    update(name, done, total) {
      if (!output.isTTY || Date.now() < due) return;
      due = Date.now() + REDRAW_MS;
      drawn = true;
      const share = Math.min(1, done / (total || 1));
      const bar = total ? `[${"#".repeat(share * BAR_CELLS).padEnd(BAR_CELLS, "-")}] ${Math.floor(share * 100)}% ` : "";
      const line = `${bar}${Math.round(done / 1e6)} MB of ${printable(basename(name))}`;
      output.write(ERASE_LINE + line.slice(0, (output.columns || 80) - 1));
    },
    erase() {
      if (drawn) output.write(ERASE_LINE);
    },
  };
}
