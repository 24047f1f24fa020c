// Which frames of a stack matter to a reader, and how to name them briefly.
import { basename } from "node:path";
import type { Finding, Frame, Site } from "./finding.ts";

const SYSTEM_FILE = /^\/usr\/(include|lib)\/|^\/opt\/rocm|\/include\/(hip|c\+\+)\/|\/lib\/clang\//;
/** Installed packages, the standard library, and the scripts that pip writes to start a tool. */
const PYTHON_LIBRARY =
  /\/(site|dist)-packages\/|\/lib(64)?\/python3\.\d+t?\/|^<frozen |\/bin\/(py\.?test|torchrun|ipython3?)$/;
const SYSTEM_MODULE = /^(libc|libstdc\+\+|libpthread|libffi|ld-linux-x86-64)[.-]/;
const PLUMBING = /__device_stub__|^_start$|^__libc_start/;

function isPlumbing(frame: Frame): boolean {
  return PLUMBING.test(frame.function ?? "") || SYSTEM_MODULE.test(basename(frame.module ?? ""));
}

const isInstalled = (path = ""): boolean => SYSTEM_FILE.test(path) || PYTHON_LIBRARY.test(path);

export const isPython = ({ language }: Frame): boolean => language === "python";

const hasNoFile = ({ file = "" }: Frame): boolean => file.startsWith("<");

/** Frameworks generate code that is in no file, but that is also all that `python -c` and a prompt have. */
function writtenByUser(python: Frame[]): Frame[] {
  const own = python.filter(({ file }) => !isInstalled(file));
  const isGenerated = (frame: Frame): boolean =>
    frame.file === "<string>" || (hasNoFile(frame) && isInstalled(python[python.indexOf(frame) + 1]?.file));
  return own.every(hasNoFile) ? own : own.filter((frame) => !isGenerated(frame));
}

/** Native code that has no source is the user's only if the user's Python calls it. */
function ownAmongPython(frames: Frame[]): Frame[][] {
  const python = frames.filter(isPython);
  const written = writtenByUser(python);
  const isOwnNative = ({ file, module }: Frame) =>
    (file || written[0] === python[0]) && ![file, module].some(isInstalled);
  return [frames.filter((frame) => (isPython(frame) ? written.includes(frame) : isOwnNative(frame))), python];
}

/** Leaves out start-up code, launch stubs, system headers and Python's frameworks, unless nothing else is left. */
export function ownFrames({ frames }: Site): Frame[] {
  const useful = frames.filter((frame) => !isPlumbing(frame));
  const own = useful.some(isPython) ? ownAmongPython(useful) : [useful.filter(({ file }) => !isInstalled(file))];
  return [...own, useful].find((each) => each.length > 0) ?? frames;
}

const MAX_SHOWN = 12;
const ALWAYS_SHOWN = { inner: 5, outer: 3 };

/** Those whose file lies outside the folder that holds all the frames before them. */
function leavingFolders(frames: Frame[]): Frame[] {
  let common: string[] | undefined;
  return frames.filter(({ file }) => {
    if (!file) return false;
    const folders = file.split("/").slice(0, -1);
    common ??= folders;
    const fork = common.findIndex((name, depth) => name !== folders[depth]);
    if (fork >= 0) common = common.slice(0, fork);
    return fork >= 0;
  });
}

/**
 * A stack cut down for the terminal, with a count in place of each run of frames that is left out. Where one binary
 * calls another both sides stay, since that is the library's entry point and the user's call of it. A library of
 * templates is in its user's binary, and that call is known by leaving the library's folder.
 */
export function abridge(frames: Frame[]): (Frame | number)[] {
  const shown: (Frame | number)[] = [];
  const callers = leavingFolders(frames);
  frames.forEach((frame, index) => {
    const [inner, outer] = [frames[index - 1], frames[index + 1]];
    const isAtEdge = frame.module !== inner?.module || frame.module !== outer?.module || callers.includes(frame);
    const isNearEnd = index < ALWAYS_SHOWN.inner || index >= frames.length - ALWAYS_SHOWN.outer;
    const isNamed = frame.function !== undefined || frame.file !== undefined;
    const last = shown.at(-1);
    if (isAtEdge || (isNamed && (isNearEnd || frames.length <= MAX_SHOWN))) shown.push(frame);
    else if (typeof last === "number") shown[shown.length - 1] = last + 1;
    else shown.push(1);
  });
  return shown;
}

/**
 * The sites that make a finding's place. A missing wait belongs to a launch, not to the kernel that it runs. So does
 * whatever goes wrong in a framework's kernel, which serves every line of Python that adds or indexes.
 */
export function placeSites({ kind, sites }: Pick<Finding, "kind" | "sites">): Site[] {
  const launch = sites.slice(1).find(({ role }) => role === "launch");
  if (launch && kind === "stream-race") return [sites[0], launch];
  const [own, caller = {}] = [mainFrame(sites[0]), mainFrame(launch)];
  const hasOwnLine = own?.line !== undefined && !isInstalled(own.file);
  return launch && isPython(caller) && !hasOwnLine ? [sites[0], { ...launch, frames: [caller] }] : sites.slice(0, 1);
}

/** The frame that a site is reported at. */
export function mainFrame(site: Site | undefined): Frame | undefined {
  return site && ownFrames(site)[0];
}

/** A path, and each of its ends that starts at a folder. */
export function endings(path?: string): string[] {
  const parts = path?.replace(/(?<!\/)\/+$/, "").split("/") ?? [];
  return parts.map((_, index) => parts.slice(index).join("/"));
}

/** The C++ library demangles no name of over 1,024 characters, and templated kernels often have one. */
function startOfMangled(name: string): string {
  const parts: string[] = [];
  const length = /L?(\d+)/y;
  length.lastIndex = name.startsWith("_ZN") ? 3 : 2;
  for (let match = length.exec(name); match; match = length.exec(name)) {
    parts.push(name.slice(length.lastIndex, length.lastIndex + Number(match[1])));
    length.lastIndex += Number(match[1]);
  }
  return parts.filter((part) => part !== "_GLOBAL__N_1").join("::") || name;
}

/** "void ns::f<int>(float*) const" is "ns::f". */
export function shortName(name: string): string {
  if (name.startsWith("_Z")) return startOfMangled(name);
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

/** "void ns::run<&ns::add(float*), ns::View<2> >(int)" is "run<&add, View<2> >". Nothing for a function that is no template. */
export function instanceName(name: string): string | undefined {
  let depth = 0;
  let kept = "";
  let last = "";
  for (const character of name.replaceAll("(anonymous namespace)::", "")) {
    if (character === "(" && (depth > 0 || /[\w>]/.test(last))) depth++;
    else if (depth === 0) kept += character;
    else if (character === ")") depth--;
    last = character;
  }
  return kept.endsWith(">") ? kept.replace(/\b(void (?=\w)|\w+::(?=\w))/g, "") : undefined;
}
