import type { Emit, LogLine, Speaker } from "../events.ts";
import { DebuggerGrammar } from "./debugger.ts";
import { DmesgGrammar } from "./dmesg.ts";
import { QueueDumpGrammar } from "./queue-dump.ts";
import { findMessages, type Rule } from "./runtime.ts";
import { cleanLines, speakerOf, withoutQuoting } from "./text.ts";
import { splitTraceLine, traceEventOf } from "./trace.ts";

const MOST_WRAPS = 3;
/** The start of a second message, printed by another thread or process before the first one's newline. */
const INTRUDER = /:[0-5]:[\w.-]{1,40} *: *\d+ *: |Memory access fault by GPU/;
const MOST_INTRUDERS = 500;

interface Unfinished {
  rule: Rule;
  /** The message so far, once for each way in which its lines can be joined. */
  texts: string[];
  wraps: number;
  at: LogLine;
  speaker: Speaker;
}

/** Turns the lines of one log into events, whichever formats are mixed in it. */
export class LogReader {
  private readonly dmesg: DmesgGrammar;
  private readonly debugger: DebuggerGrammar;
  private readonly queueDump: QueueDumpGrammar;
  private unfinished?: Unfinished;

  constructor(
    private readonly file: string,
    private readonly emit: Emit,
  ) {
    this.dmesg = new DmesgGrammar(emit);
    this.debugger = new DebuggerGrammar(emit);
    this.queueDump = new QueueDumpGrammar(emit);
  }

  read(raw: string, line: number): void {
    const at = { file: this.file, line };
    for (const text of cleanLines(raw)) {
      let rest: string | undefined = text;
      for (let i = 0; rest !== undefined && i < MOST_INTRUDERS; i++) rest = this.readPiece(rest, at);
    }
  }

  finish(): void {
    this.settleMessage();
    this.queueDump.flush();
    this.debugger.flush();
    this.dmesg.flush();
  }

  /** Returns the rest of the line if another message follows a trace line. */
  private readPiece(text: string, at: LogLine): string | undefined {
    const trace = splitTraceLine(text);
    if (!trace) {
      this.readPlain(text, at);
      return undefined;
    }
    this.settleMessage();
    if (trace.before.length > 20) this.readMessages(trace.before, at);
    const intruder = trace.message.search(INTRUDER);
    const message = intruder < 0 ? trace.message : trace.message.slice(0, intruder);
    const event = traceEventOf(message);
    this.emit(event ?? { type: "other" }, at, trace.speaker);
    if (!event) this.emit({ type: "text", text: message }, at, trace.speaker);
    if (!event && !this.queueDump.read(message, at)) this.readMessages(message, at, trace.speaker);
    return intruder < 0 ? undefined : trace.message.slice(intruder);
  }

  private readPlain(text: string, at: LogLine): void {
    this.emit({ type: "text", text }, at, {});
    if (this.continueWrapped(text)) return;
    if (this.dmesg.read(text, at) || this.queueDump.read(text, at) || this.debugger.read(text, at)) return;
    if (this.readMessages(text, at)) return;
    // People trim the prefix from trace lines that they quote. Only forms that source code never takes are trusted.
    const bare = /(?:ShaderName ?: |Arg\d+: .*= ptr:|hip\w+ \( .* \)\s*$|hip\w+: Returned hip)/y;
    const body = withoutQuoting(text);
    const event = bare.test(body) ? traceEventOf(body) : undefined;
    if (event) this.emit(event, at, {});
  }

  private readMessages(text: string, at: LogLine, known?: Speaker): boolean {
    const messages = findMessages(text);
    for (const [position, { rule, index, text: message }] of messages.entries()) {
      this.settleMessage();
      const speaker = known ?? (position === 0 ? speakerOf(text.slice(0, index)) : {});
      this.unfinished = { rule, texts: [message.trimEnd()], wraps: 0, at, speaker };
      if (!rule.whole || rule.whole.test(message)) this.settleMessage();
    }
    return messages.length > 0;
  }

  /** A line that was wrapped, by hand at a blank or by a terminal anywhere, is joined if that makes it whole. */
  private continueWrapped(text: string): boolean {
    const { unfinished } = this;
    if (!unfinished) return false;
    const next = withoutQuoting(text).slice(0, 1000).trimEnd();
    const startsAnother = findMessages(next).some(({ text }) => !text.startsWith("HSA_STATUS"));
    if (startsAnother || ++unfinished.wraps > MOST_WRAPS) {
      this.settleMessage();
      return false;
    }
    const latest = unfinished.texts.slice(-(2 ** (unfinished.wraps - 1)));
    const joined = latest.flatMap((start) => {
      const midNumber = /0x[0-9a-f]*$/.test(start) && /^[0-9a-f]+\b/.test(next);
      return midNumber ? [start + next, start + next] : [`${start} ${next}`, start + next];
    });
    const whole = joined.find((candidate) => unfinished.rule.whole?.test(candidate));
    if (whole === undefined) {
      unfinished.texts.push(...joined);
      return false;
    }
    unfinished.texts = [whole];
    this.settleMessage();
    return true;
  }

  private settleMessage(): void {
    const { unfinished } = this;
    if (!unfinished) return;
    this.unfinished = undefined;
    const event = unfinished.rule.read(unfinished.texts[0]);
    if (event) this.emit(event, unfinished.at, unfinished.speaker);
  }
}
