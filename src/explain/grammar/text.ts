import { detached } from "../../base/text.ts";
import type { Dispatch, Speaker, Triple } from "../events.ts";

export const PAGE = 4096;

/** Colour codes, also as they look once a browser, syslog or JSON has mangled the escape character. */
const COLOUR =
  // biome-ignore lint/suspicious/noControlCharactersInRegex: the escape character is what it looks for
  /(?:\x1b|\^\[|\\(?:u001[bB]|x1[bB]|033|e)|#033|[\ufffd\u241b\u2190])\[[0-9;?]*[A-Za-z]|\[[0-9;]{1,12}m(?![a-z]*\])/g;
const ODD = /[^ -~\t]|&(?:lt|gt|amp|quot|nbsp);|^\{"/;
const INVISIBLE = /[\0\ufeff\u200b-\u200f\u2060]/g;
const ENTITIES: Record<string, string> = { lt: "<", gt: ">", amp: "&", quot: '"', nbsp: " " };

/** The lines that a terminal would have shown for this one, without what transport and pasting added. */
export function cleanLines(raw: string): string[] {
  const text = raw.replace(COLOUR, "");
  if (!ODD.test(text)) return [text];
  return unwrapJson(text.replace(INVISIBLE, ""))
    .replace(/[\u00a0\u2007\u202f]/g, " ")
    .replace(/&(lt|gt|amp|quot|nbsp);/g, (_, name: string) => ENTITIES[name])
    .split(/[\r\n]+/)
    .filter((piece, index) => piece !== "" || index === 0);
}

/** Docker and journald can store each line as a JSON record. */
function unwrapJson(text: string): string {
  if (!text.startsWith('{"')) return text;
  try {
    const record = JSON.parse(text) as Record<string, unknown>;
    const message = record.log ?? record.MESSAGE ?? record.message ?? record.msg;
    return typeof message === "string" ? message : text;
  } catch {
    return text;
  }
}

const RANK = /\[(?:rank ?|\d+,)(\d+)\]|\brank (\d+): *$/i;
const TAG = /^(?:[> ]*|\S*\d\d:\d\d:\d\d\S* +(?:std(?:err|out) [FP] +)?)(\d{1,7}): /;
/** vLLM prefixes only what Python prints, so a runtime message after its prefix may be another process's. */
const PREFIX_PID =
  /\((?!Worker|VllmWorker|EngineCore|APIServer)[^()]{0,80}pid=(\d{1,10})\b[^()]{0,40}\) *$|\[[\w.-]{1,80}:(\d{3,8})\] *$/;

/** Reads whatever stands before a message on its line. */
export function speakerOf(prefix: string): Speaker {
  if (prefix === "") return {};
  const short = prefix.slice(0, 200);
  const rank = RANK.exec(short);
  const pid = prefix === short ? PREFIX_PID.exec(short) : null;
  return {
    pid: numberOf(pid?.[1] ?? pid?.[2]),
    tag: numberOf(rank ? (rank[1] ?? rank[2]) : TAG.exec(short)?.[1]),
    tagIsRank: rank !== null,
  };
}

/** Drops the quoting from a line that carries on from the one before. */
export function withoutQuoting(text: string): string {
  return text.replace(/^\s*(?:(?:>|\/\/|\d{1,7}:(?= ))\s*){0,8}/, "");
}

/** Reads `384`, `1,536,000`, `0x7fb,b93,400,000`, `0x0x7f00`, `stream:0x10`, `(nil)` and `char array:<null>`. */
export function numberOf(text: string | undefined): number | undefined {
  if (text === undefined || text === "") return undefined;
  const plain = Number(text);
  if (Number.isFinite(plain) && !text.includes(".")) return plain;
  if (/<null>|\(nil\)/.test(text)) return 0;
  const digits = text.replace(/^[a-z]+:|[,.'’ ]/g, "").replace(/^0x0x/, "0x");
  return /^(?:0x[0-9a-f]{1,16}|\d{1,20})$/i.test(digits) ? Number(digits) : undefined;
}

export function tripleOf(text: string | undefined): Triple | undefined {
  const parts = text?.split(",").map(Number);
  return parts?.length === 3 && parts.every(Number.isFinite) ? (parts as Triple) : undefined;
}

const DISPATCH_FIELD =
  /\b(?:(grid|workgroup)=\[([\d, ]{5,40})\]|(private_seg_size|group_seg_size|rptr|wptr)=(\d{1,20}))/g;
const DISPATCH_NAMES = {
  private_seg_size: "privateBytes",
  group_seg_size: "ldsBytes",
  rptr: "rptr",
  wptr: "wptr",
} as const;

export function dispatchOf(text: string): Dispatch {
  const dispatch: Dispatch = {};
  for (const [, shape, triple, name, value] of text.matchAll(DISPATCH_FIELD)) {
    if (shape) dispatch[shape as "grid" | "workgroup"] = tripleOf(triple);
    else dispatch[DISPATCH_NAMES[name as keyof typeof DISPATCH_NAMES]] = Number(value);
  }
  return dispatch;
}

/** The process that a framework's own prefix names. */
export interface Printer {
  /** Equal for the lines of one process. */
  key: string;
  pid?: number;
  /** Its role, such as "EngineCore_DP0" or "TP3". */
  process?: string;
  rank?: number;
}

export function printerOf(text: string): Printer {
  const start = text.slice(0, 200);
  const [, role, pid] = /\((\w[\w:.-]{0,60})(?: rank=\d{1,7})? pid=(\d{1,10})\b/.exec(start) ?? [];
  const process = role ?? /\[[\d: .-]{19,23} ((?:[A-Z]{2}\d+ ?){1,4})\]/.exec(start)?.[1];
  const rank = /\[rank ?(\d{1,7})\]| rank=(\d{1,7}) pid=/.exec(start)?.findLast(Boolean);
  return {
    key: detached(`${pid} ${process} ${rank}`),
    pid: numberOf(pid),
    process: process && detached(process),
    rank: numberOf(rank),
  };
}
