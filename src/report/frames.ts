// Which frames of a stack matter to a reader, and how to name them briefly.
import { basename } from "node:path";
import type { Frame, Site } from "./finding.ts";

const SYSTEM_FILE = /^\/usr\/(include|lib)\/|^\/opt\/rocm|\/include\/(hip|c\+\+)\/|\/lib\/clang\//;
const SYSTEM_MODULE = /^(libc|libstdc\+\+|libpthread|libffi|ld-linux-x86-64)[.-]/;
const PLUMBING = /__device_stub__|^_start$|^__libc_start/;

function isPlumbing(frame: Frame): boolean {
  return PLUMBING.test(frame.function ?? "") || SYSTEM_MODULE.test(basename(frame.module ?? ""));
}

/** Leaves out start-up code, launch stubs and system headers, unless nothing else is left. */
export function ownFrames({ frames }: Site): Frame[] {
  const useful = frames.filter((frame) => !isPlumbing(frame));
  const own = useful.filter((frame) => !SYSTEM_FILE.test(frame.file ?? ""));
  return [own, useful].find((each) => each.length > 0) ?? frames;
}

/** The frame that a site is reported at. */
export function mainFrame(site: Site | undefined): Frame | undefined {
  return site && ownFrames(site)[0];
}

/** "void ns::f<int>(float*) const" is "ns::f". */
export function shortName(name: string): string {
  if (/\boperator(?!\(\))\W/.test(name)) return name.replace(/\([^()]*\)( const)?$/, "");
  let depth = 0;
  let outside = "";
  for (const character of name.replaceAll("(anonymous namespace)::", "")) {
    if ("<(".includes(character)) depth++;
    else if (">)".includes(character)) depth--;
    else if (depth === 0) outside += character;
  }
  const words = outside.replace(/ (const|volatile|&&?|\[clone [^\]]*\])/g, "").trim();
  return words.slice(words.lastIndexOf(" ") + 1).replace(/operator$/, "operator()") || name;
}
