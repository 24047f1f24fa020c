import { detached } from "../../base/text.ts";
import type { KernelArgument, Speaker, TraceEvent } from "../events.ts";
import { dispatchOf, numberOf, speakerOf } from "./text.ts";

/** `:LEVEL:FILE:LINE: TIME us: IDS`, in every spelling from ROCm 4 to 7. */
const HEAD = new RegExp(
  String.raw`:[0-5]:[\w.\\/:-]{0,60}?\.[ch](?:pp)?\s*:\s*\d{1,6}\s*:\s*(?:[\d,]{1,26}d? us:\s*)?` +
    String.raw`(?:\[pid:\s*(\d{1,10})\s*tid:\s*(\w+)\]|(\d{1,10})\s*:\s*\[(?:tid:\s*)?(\w+)\]|\[([0-9a-f]{4,16})\]!?)?\s*`,
);

export interface TraceLine {
  before: string;
  message: string;
  speaker: Speaker;
}

export function splitTraceLine(text: string): TraceLine | undefined {
  const head = HEAD.exec(text);
  if (!head) return undefined;
  const before = text.slice(0, head.index);
  const speaker = speakerOf(before);
  const pid = head[1] ?? head[3];
  if (pid !== undefined) speaker.pid = Number(pid);
  // ROCm 4 prints the thread on some lines that have no pid; such a line belongs to the call in progress.
  speaker.thread = head[2] ?? head[4] ?? head[5];
  return { before, message: text.slice(head.index + head[0].length), speaker };
}

const API_LINE = /^(_{0,2}hip\w+)(?: ?\((.*)\)\s*$|: Returned (\w+)(?: ?: ?(\S*?):?(?:\s|$))?)/;
const ARGUMENT = /^Arg(\d+):(.*?)= (?:val:|ptr:(\S+)(?: obj:\[(0x[0-9a-f]+)-(0x[0-9a-f]+)\])?)/i;
const KERNEL = /^(?:ShaderName|Graph shader name) ?: ?(\S.*)/i;
const HSA_ALLOCATE = /^Allocate hsa (host|device) memory (0x[0-9a-f]+), size (0x[0-9a-f]+)/i;
const BLOCK = /^(Pool AllocMem:|Free hsa memory) (0x[0-9a-f]+)/i;
const DISPATCH = /^(?:[SH]Wq=\w+, |id=\d+, )*Dispatch Header/;

export function traceEventOf(message: string): TraceEvent | undefined {
  const api = API_LINE.exec(message);
  if (api) {
    const [, name, args, status, value] = api;
    return args !== undefined ? { type: "call", name, args } : { type: "return", name, status, value: value ?? "" };
  }
  const argument = ARGUMENT.exec(message);
  if (argument) return { type: "argument", argument: argumentOf(argument) };
  const kernel = KERNEL.exec(message);
  if (kernel) return { type: "kernel", name: kernel[1].trimEnd() };
  if (DISPATCH.test(message)) return { type: "dispatch", dispatch: dispatchOf(message) };
  const allocated = HSA_ALLOCATE.exec(message);
  if (allocated) {
    return {
      type: "hsa-allocate",
      host: allocated[1] === "host",
      base: Number(allocated[2]),
      size: Number(allocated[3]),
    };
  }
  const block = BLOCK.exec(message);
  if (block) return { type: block[1].startsWith("Pool") ? "pool-block" : "hsa-free", base: Number(block[2]) };
  return /^Initi?ali[sz]ing (?:HSA|runtime) stack/i.test(message) ? { type: "start" } : undefined;
}

function argumentOf([text, index, name, pointer, base, end]: RegExpExecArray): KernelArgument {
  const argument: KernelArgument = { index: Number(index) };
  if (text.endsWith("val:")) return argument;
  argument.name = name.trim() ? detached(name.trim()) : undefined;
  argument.pointer = numberOf(pointer);
  const size = Number(end) - Number(base);
  if (size > 0) argument.object = { base: Number(base), size };
  return argument;
}

/** Digits may be grouped with commas, so only a comma and a blank part two arguments. */
export function splitArguments(args: string): string[] {
  return args.trim().split(", ");
}
