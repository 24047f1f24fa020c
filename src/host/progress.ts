// Tells a terminal which kernel is taking long.

import { printable } from "../base/text.ts";
import type { RunningLaunch } from "../machine/launches.ts";
import type { Machine } from "../machine/machine.ts";
import { shortName } from "../report/frames.ts";
import type { TextOutput } from "../report/reporter.ts";

const REDRAW_MS = 250;
const LONG_MS = 1000;
const ERASE = "\x1b[K";

/** Right of the cursor, which stays where it is, and without wrapping: the program's own output shares the terminal. */
const overlay = (text: string): string => `\x1b7\x1b[?7l${text}${ERASE}\x1b[?7h\x1b8`;

export class ProgressLine {
  private readonly firstSeen = new WeakMap<RunningLaunch, number>();
  private readonly timer: NodeJS.Timeout | undefined;
  private drawn = false;

  constructor(
    private readonly machine: Machine,
    private readonly output: TextOutput,
  ) {
    if (output.isTTY && process.env.TERM !== "dumb") this.timer = setInterval(this.draw, REDRAW_MS).unref();
  }

  readonly erase = (): void => {
    if (this.drawn) this.output.write(ERASE);
    this.drawn = false;
  };

  close(): void {
    clearInterval(this.timer);
    this.erase();
  }

  private readonly draw = (): void => {
    const { running } = this.machine.launches;
    const [oldest] = running.values();
    if (!oldest) return;
    const { operation } = oldest;
    const since = this.firstSeen.get(oldest);
    if (since === undefined) {
      this.firstSeen.set(oldest, performance.now() - REDRAW_MS / 2);
      operation.whenDone(this.erase);
      return;
    }
    const elapsed = performance.now() - since;
    if (elapsed < LONG_MS) return;
    const percent = Math.floor(100 * (operation.execution?.shareStarted?.() ?? 0));
    const others = running.size > 1 ? ` (and ${running.size - 1} more)` : "";
    const kernel = `${printable(shortName(oldest.kernelName))} on GPU ${operation.stream.context.ordinal}`;
    this.output.write(overlay(`hipsan: ${Math.round(elapsed / 1000)} s, ${percent}% of blocks: ${kernel}${others}`));
    this.drawn = true;
  };
}
