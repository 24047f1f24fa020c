// The checks advise in HIP's words. Whoever came through a framework calls no HIP, and in Triton writes no C++ either.
import type { Finding, FindingKind, Site } from "./finding.ts";
import { isPython, mainFrame } from "./frames.ts";

/** The package `hip` is HIP's own calls, under their own names. */
const FRAMEWORK = /\/(site|dist)-packages\/(?!hip\/)/;
const HOST_CODE = /\bhip(san)?[A-Z]|\bmalloc\b/;
const KERNEL_CODE = /__\w|\batomic[A-Z]|\bmemcpy\b|\blanes?\b/;

/** Advice of that kind and with that word, as it reads for arrays. The first that fits is taken. */
type Rewording = [kind: FindingKind, word: RegExp, help: string];

const FOR_ARRAYS: Rewording[] = [
  ["out-of-bounds", /in bytes/, "check the index against the array's size, and its dtype against the kernel's type."],
  ["use-after-free", /hipFree|outlived/, "an address does not keep its array alive. Keep a reference to the array."],
  [
    "uninitialized",
    /hipMemset/,
    "an array from `empty` holds arbitrary bytes. Make it with `zeros`, or read only the part that was written.",
  ],
  [
    "stream-race",
    /hipStreamWaitEvent/,
    "record an event on the first stream after its use of the array, and have the second stream wait for that event.",
  ],
  ["wrong-device", /PeerAccess/, "make the array on the GPU that uses it, or copy it there."],
];

const FOR_TRITON: Rewording[] = [
  ["out-of-bounds", /in bytes/, "give the load or store a mask that stops at the array's end, and check the strides."],
  [
    "data-race",
    /^blocks/,
    "a grid's programs run in any order. Give each its own elements, use an atomic such as tl.atomic_add, or split the kernel in two.",
  ],
  ["data-race", /__syncthreads/, "a program's threads run in any order. Put tl.debug_barrier() between the two."],
];

function callsFramework(site: Site): boolean {
  const inner = site.frames.slice(0, site.frames.indexOf(mainFrame(site) ?? {}) + 1);
  return inner.some(({ file, module }) => FRAMEWORK.test(module ?? file ?? ""));
}

/** The finding's help in the words of the code that it points at, or none if it has no such words. */
export function helpForPython({ kind, sites, help }: Finding): string | undefined {
  const calls = sites.filter(({ frames }) => frames.some(isPython));
  if (!help || calls.length === 0 || !calls.every((site) => isPython(mainFrame(site) ?? {}))) return help;
  const frames = sites.flatMap((site) => site.frames);
  const isTriton =
    frames.some((frame) => !isPython(frame) && frame.file?.endsWith(".py")) &&
    frames.some(({ file }) => file?.includes("/triton/runtime/"));
  if (!isTriton && !calls.some(callsFramework)) return help;
  const rewordings = [...(isTriton ? FOR_TRITON : []), ...FOR_ARRAYS];
  const fitting = rewordings.find(([forKind, word]) => forKind === kind && word.test(help));
  const isForeign = HOST_CODE.test(help) || (isTriton && KERNEL_CODE.test(help));
  return fitting?.[2] ?? (isForeign ? undefined : help);
}
