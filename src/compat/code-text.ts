// C and C++ text without what the compiler does not read as code.

const INTERESTING = /\/[/*]|["']|\\[ \t]*\n/g;
const LINE_COMMENT_END = /(?<!\\[ \t]{0,8})\n/g;
const STRING_STOP = /\\.|["\n]/gs;
const CHARACTER = /'(?:[^'\\\n]|\\.){1,12}'/y;
const RAW_STRING = /(?<=(?:^|\W)(?:u8|[uUL])?R)"([^\s()\\]{0,16})\(/y;
const DIGIT_SEPARATOR = /(?<=(?:^|[^\w'])\d[\w'.]{0,40})'/y;
const INCLUDED_NAME = /(?<=#[ \t]{0,20}include(?:_next)?[ \t]{0,20})"/y;

function matchAt(pattern: RegExp, text: string, at: number): RegExpExecArray | null {
  pattern.lastIndex = at;
  return pattern.exec(text);
}

function after(text: string, closer: string, from: number): number {
  const at = text.indexOf(closer, from);
  return at < 0 ? text.length : at + closer.length;
}

/** One that is never closed ends with its line, as in a block under `#if 0`. */
function endOfString(text: string, start: number): number {
  let stop = matchAt(STRING_STOP, text, start + 1);
  while (stop?.[0].startsWith("\\")) stop = STRING_STOP.exec(text);
  return stop ? stop.index + Number(stop[0] === '"') : text.length;
}

/** Where the comment, literal or line splice that `opener` starts ends; `start` itself if it starts none. */
function endOf(opener: string, text: string, start: number): number {
  if (opener === "/*") return after(text, "*/", start + 2);
  if (opener === "//") return matchAt(LINE_COMMENT_END, text, start)?.index ?? text.length;
  if (opener === "'") {
    return matchAt(DIGIT_SEPARATOR, text, start) ? start : start + (matchAt(CHARACTER, text, start)?.[0].length ?? 0);
  }
  if (opener !== '"') return start + opener.length;
  const raw = matchAt(RAW_STRING, text, start);
  return raw ? after(text, `)${raw[1]}"`, start + raw[0].length) : endOfString(text, start);
}

/**
 * Turns comments, literals and line splices into blanks, so that offsets stay as they are and a directive is one line.
 * The name after `#include` stays. Lines must end in "\n".
 */
export function codeOf(text: string): string {
  let code = "";
  let copied = 0;
  for (let found = matchAt(INTERESTING, text, 0); found; ) {
    const { 0: opener, index } = found;
    const end = endOf(opener, text, index);
    if (opener !== '"' || !matchAt(INCLUDED_NAME, text, index)) {
      code += text.slice(copied, index) + " ".repeat(end - index);
      copied = end;
    }
    found = matchAt(INTERESTING, text, Math.max(end, index + 1));
  }
  return code + text.slice(copied);
}
