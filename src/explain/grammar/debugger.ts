import { detached, hex } from "../../base/text.ts";
import type { Frame } from "../../report/finding.ts";
import { apertureOf } from "../apertures.ts";
import type { DebuggerPointer, Emit, FaultFacts, LogLine } from "../events.ts";
import { PAGE, tripleOf, withoutQuoting } from "./text.ts";

const STOP =
  /(?:Thread [\d.]+(?: "([^"]*)")?|Program) (?:received|terminated with) signal (SIG(?:SEGV|BUS|ILL|ABRT|FPE|TRAP))/;
const FOCUS =
  /(?:Switching to|Current thread is) .{0,40}?AMDGPU (?:Lane|Wave|Thread)\b.*?(?:\(([\d,]+)\)(?:\[([\d,]+)\])?|$)/;
const GPU_SIGN = /HSA_STATUS_ERROR|precise memory violation/;
const FRAME = /^(?:#(\d+)\s+)?(?:0x[0-9a-f]+ in )?([^\s(].*)/;
const FIRST_FRAME = /^[> ]*#0 +\S/;
const POINTER = /(?:(\w{1,80}) ?= ?(?:\([^()]{1,80}\) )?@?)?(?:generic#|(?<![#\w]))(0x[0-9a-f]{1,16})\b/g;
/** How many lines after a stop can still be about it. */
const REACH = 400;
const MOST_FRAMES = 64;
const MOST_POINTERS = 32;

interface Stop {
  facts: FaultFacts & { frames: Frame[]; pointers: DebuggerPointer[] };
  at: LogLine;
  threadName?: string;
  /** A signal in a host thread, such as the runtime's own abort, says nothing about a kernel. */
  onGpu: boolean;
  /** A frame whose arguments run on over several lines. */
  partial?: string;
  numbered: number;
  backtraceOver: boolean;
}

/** Reads what rocgdb prints when a wave stops on a signal. */
export class DebuggerGrammar {
  private stop?: Stop;
  private focus?: { match: RegExpExecArray; line: number };

  constructor(private readonly emit: Emit) {}

  /** Returns whether the line was the debugger's own announcement. */
  read(text: string, at: LogLine): boolean {
    const signal = STOP.exec(text);
    const focus = FOCUS.exec(text);
    if (signal || at.line > (this.stop?.at.line ?? at.line) + REACH) this.flush();
    // People paste a backtrace without the stop before it.
    if (signal || (!this.stop && FIRST_FRAME.test(text))) {
      const error = /HSA_STATUS_ERROR\w+/.exec(text)?.[0];
      const facts = { signal: signal?.[2], error, frames: [], pointers: [] };
      this.stop = { facts, at, threadName: signal?.[1], onGpu: false, numbered: 0, backtraceOver: false };
    }
    if (focus) this.focus = { match: focus, line: at.line };
    const { stop } = this;
    if (!stop) return focus !== null;
    // The focus line comes before the signal line or after it, depending on the debugger's version.
    if (this.focus && Math.abs(this.focus.line - stop.at.line) <= 8 && stop.facts.frames.length === 0) {
      stop.onGpu = true;
      stop.facts.block = tripleOf(this.focus.match[1]);
      stop.facts.thread = tripleOf(this.focus.match[2]);
    }
    if (at.line - stop.at.line <= 3 && stop.facts.frames.length === 0 && GPU_SIGN.test(text)) stop.onGpu = true;
    if (/precise memory violation signal reporting is not enabled/.test(text)) stop.facts.imprecise = true;
    if (signal || focus) return true;
    if (/Switching to [Tt]hread/.test(text)) stop.backtraceOver ||= stop.facts.frames.length > 0;
    const body = withoutQuoting(text.slice(0, 8192)).trimEnd();
    const inFrame = readFrame(stop, body);
    if (inFrame || /^\$\d* = |^\w+ = /.test(body)) readPointers(stop, body, at.line);
    return false;
  }

  flush(): void {
    const { stop } = this;
    this.stop = undefined;
    if (!stop) return;
    const { facts } = stop;
    if (!stop.onGpu && !facts.pointers.some((pointer) => pointer.space !== "null")) return;
    if (stop.partial) facts.frames.push(frameOf(stop.partial));
    const outermost = facts.frames.at(-1)?.function;
    if (stop.numbered > (facts.signal ? 0 : 1) || outermost === stop.threadName) facts.kernel = outermost;
    this.emit({ type: "fault", source: "debugger", facts }, stop.at, {});
  }
}

function readFrame(stop: Stop, body: string): boolean {
  if (stop.backtraceOver) return false;
  const { frames } = stop.facts;
  const [, number, call] = FRAME.exec(body) ?? [];
  const startsFrame = number !== undefined;
  if (stop.partial !== undefined && (startsFrame || /^$|^\((?:roc)?gdb\)|^\d+\s/.test(body))) {
    frames.push(frameOf(stop.partial));
    stop.partial = undefined;
  }
  if (stop.partial !== undefined) {
    stop.partial = `${stop.partial} ${body}`.slice(-16384);
  } else if (startsFrame) {
    if (Number(number) < stop.numbered) stop.backtraceOver = true;
    if (stop.backtraceOver) return false;
    // A backtrace repeats the frame that the stop showed.
    if (stop.numbered === 0 && number === "0") frames.length = 0;
    stop.numbered = Number(number) + 1;
    stop.partial = call;
  } else if (frames.length === 0 && call && /^0x[0-9a-f]+ in |^[\w:~]\S* \(.*(?:=|\) at )/.test(body)) {
    stop.partial = call;
  } else {
    return false;
  }
  if (/ at \S.*:\d+| from \S/.test(stop.partial.slice(-1000))) {
    // The outermost frame names the kernel, so an overlong backtrace loses its middle.
    if (frames.length >= MOST_FRAMES) frames.pop();
    frames.push(frameOf(stop.partial));
    stop.partial = undefined;
  }
  return true;
}

function frameOf(text: string): Frame {
  const place = /\)\s+at (\S[^()]*?):([1-9]\d{0,8})\b/.exec(text.slice(-1000));
  const args = text.search(/ ?\((?:[\w@]+=|\.\.\.\)|\)(?: at | from |$))/);
  const name = (args < 0 ? text : text.slice(0, args)).slice(0, 1000).trim();
  return {
    function: name === "??" ? undefined : detached(name),
    file: place ? detached(place[1]) : undefined,
    line: place ? Number(place[2]) : undefined,
  };
}

function readPointers({ facts }: Stop, body: string, line: number): void {
  for (const [, name, digits] of body.matchAll(POINTER)) {
    const address = BigInt(digits);
    const space = apertureOf(address)?.space ?? (name && address < PAGE ? "null" : undefined);
    const value = hex(address);
    const known = facts.pointers.some((pointer) => pointer.value === value && pointer.name === name);
    if (space && !known && facts.pointers.length < MOST_POINTERS) facts.pointers.push({ name, value, space, line });
  }
}
