// The checks advise in HIP's words. Whoever came through a framework calls no HIP, and in Triton writes no C++ either.
import type { Finding, Site } from "./finding.ts";
import { isPython, mainFrame } from "./frames.ts";

/** The package `hip` is HIP's own calls, under their own names. */
const FRAMEWORK = /\/(site|dist)-packages\/(?!hip\/)/;
const HOST_CODE = /\bhip(san)?[A-Z]|\bmalloc\b/;
const KERNEL_CODE = /__\w|\batomic[A-Z]|\bmemcpy\b|\blanes?\b/;

/** What a check's help comes to. It names one where the same fix can be put in a framework's words. */
export type Advice =
  "check-index" | "keep-alive" | "fill-first" | "wait-for-event" | "use-own-gpu" | "part-blocks" | "add-barrier";

const FOR_ARRAYS: Partial<Record<Advice, string>> = {
  "check-index": "check the index against the array's size, and its dtype against the kernel's type.",
  "keep-alive": "an address does not keep its array alive. Keep a reference to the array.",
  "fill-first":
    "an array from `empty` holds arbitrary bytes. Make it with `zeros`, or read only the part that was written.",
  "wait-for-event":
    "record an event on the first stream after its use of the array, and have the second stream wait for that event.",
  "use-own-gpu": "make the array on the GPU that uses it, or copy it there.",
};

const FOR_TRITON: Partial<Record<Advice, string>> = {
  ...FOR_ARRAYS,
  "check-index": "give the load or store a mask that stops at the array's end, and check the strides.",
  "part-blocks":
    "a grid's programs run in any order. Give each its own elements, use an atomic such as tl.atomic_add, or split the kernel in two.",
  "add-barrier": "a program's threads run in any order. Put tl.debug_barrier() between the two.",
};

function callsFramework(site: Site): boolean {
  const inner = site.frames.slice(0, site.frames.indexOf(mainFrame(site) ?? {}) + 1);
  return inner.some(({ file, module }) => FRAMEWORK.test(module ?? file ?? ""));
}

/** The finding's help in the words of the code that it points at, or none if it has no such words. */
export function helpForPython({ sites, help }: Finding, advice?: Advice): string | undefined {
  const calls = sites.filter(({ frames }) => frames.some(isPython));
  if (!help || calls.length === 0 || !calls.every((site) => isPython(mainFrame(site) ?? {}))) return help;
  const frames = sites.flatMap((site) => site.frames);
  const isTriton =
    frames.some((frame) => !isPython(frame) && frame.file?.endsWith(".py")) &&
    frames.some(({ file }) => file?.includes("/triton/runtime/"));
  if (!isTriton && !calls.some(callsFramework)) return help;
  const reworded = advice && (isTriton ? FOR_TRITON : FOR_ARRAYS)[advice];
  const isForeign = HOST_CODE.test(help) || (isTriton && KERNEL_CODE.test(help));
  return reworded ?? (isForeign ? undefined : help);
}
