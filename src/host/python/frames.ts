// Python's frames as native/client/python.c writes them. A test suite has many deep stacks that differ in a frame or two,
// so each frame is kept once, and a stack is a list of numbers.
import { join } from "node:path";
import { NATIVE_FOLDER } from "../../os/system.ts";
import type { Frame } from "../../report/finding.ts";

const OWN_FOLDER = join(NATIVE_FOLDER, "../../python/");
const LINE_BYTES = 4;
const INTERPRETER_FILE = /^<(shim|frozen (importlib|runpy).*)>$/;

export class PythonFrames {
  private readonly numbers = new Map<string, number>();
  private readonly frames: Frame[] = [];

  intern(records: Buffer): number[] {
    const stack: number[] = [];
    for (let start = 0, end = 0; start < records.length; start = end + 1) {
      end = records.indexOf(0, records.indexOf(0, start + LINE_BYTES) + 1);
      if (end < start + LINE_BYTES) break;
      const key = records.toString("latin1", start, end);
      if (!this.numbers.has(key)) {
        const [name, file] = records.toString("utf8", start + LINE_BYTES, end).split("\0");
        this.numbers.set(key, this.frames.length);
        this.frames.push({ function: name, file, line: records.readUInt32LE(start), language: "python" });
      }
      stack.push(this.numbers.get(key) ?? 0);
    }
    return stack;
  }

  /** Without the interpreter's own, and hipsan's. */
  framesOf(stack: number[]): Frame[] {
    return stack
      .map((number) => ({ ...this.frames[number] }))
      .filter(({ file = "" }) => !INTERPRETER_FILE.test(file) && !file.startsWith(OWN_FOLDER));
  }
}
