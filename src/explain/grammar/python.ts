// Python's tracebacks, and the stacks that its fault handler prints when a process aborts.
import { detached } from "../../base/text.ts";
import type { Frame } from "../../report/finding.ts";
import type { LogLine } from "../events.ts";
import { printerOf } from "./text.ts";

const FRAME = /File "([^"]{1,500})", line (\d{1,7})(,?) in (\S{1,200})/;
const START = /Traceback \(most recent call last\)|(Current t|T)hread 0x[0-9a-f]+ .{0,40}\(most recent call first\)/;
const MOST_FRAMES = 100;
const MOST_PRINTERS = 256;

export interface AbortedThread {
  at: LogLine;
  /** Innermost first. */
  frames: Frame[];
  /** The thread that aborted, which is rarely one of Python's. */
  isCurrent: boolean;
}

export class PythonStacks {
  /** Processes that share a terminal interleave their tracebacks. */
  private readonly tracebacks = new Map<string, Frame[]>();
  private readonly threads: AbortedThread[] = [];

  read(text: string, at: LogLine): void {
    const frame = FRAME.exec(text);
    const start = frame ? null : START.exec(text);
    if (!frame && !start) return;
    const printer = printerOf(text).key;
    if (start && !start[1]) this.tracebacks.delete(printer);
    if (start?.[1] && this.threads.length < MOST_PRINTERS)
      this.threads.push({ at, frames: [], isCurrent: start[1] !== "T" });
    if (!frame) return;
    const [, file, line, isTraceback, name] = frame;
    const found: Frame = { file: detached(file), line: Number(line), function: detached(name), language: "python" };
    const stack = this.threads.at(-1)?.frames;
    if (!isTraceback && stack && stack.length < MOST_FRAMES) stack.push(found);
    if (isTraceback && (this.tracebacks.has(printer) || this.tracebacks.size < MOST_PRINTERS))
      this.tracebacks.set(printer, [found, ...(this.tracebacks.get(printer) ?? []).slice(0, MOST_FRAMES)]);
  }

  /** The traceback that this line ends, innermost first. */
  endedBy(text: string): Frame[] {
    return /(?:Error|Exception)\w*: /.test(text) ? (this.tracebacks.get(printerOf(text).key) ?? []) : [];
  }

  /** The aborting thread, or else the main one. Helper threads, such as a watchdog, say nothing of the cause. */
  get aborted(): AbortedThread | undefined {
    const shown = this.threads.filter(({ frames }) => frames.length > 0);
    const isMain = ({ frames }: AbortedThread): boolean => !frames.some(({ file }) => file?.endsWith("/threading.py"));
    return shown.find(({ isCurrent }) => isCurrent) ?? shown.find(isMain);
  }
}
