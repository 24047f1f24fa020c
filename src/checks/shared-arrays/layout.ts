// Where a kernel's __shared__ variables lie. Debug information has their sizes but not their places, so these are worked
// out as LLVM chooses them, and believed only if they add up to the kernel's LDS in exactly one way.
import type { CodeObject, Kernel } from "../../code/code-object.ts";
import { AT, type Entry, readFunction, TAG } from "../../code/dwarf/entries.ts";
import { layersOf, sizeOf } from "../../code/dwarf/types.ts";
import { alignUp } from "../../exec/range-allocator.ts";

export interface SharedVariable {
  name: string;
  offset: number;
  bytes: number;
}

interface Candidate {
  name: string;
  bytes: number;
  alignment: number;
}

/** LLVM writes a static variable's type before its line, and an automatic one's after. */
const isStatic = (entry: Entry): boolean =>
  entry.tag === TAG.variable && entry.indexOf(AT.type) >= 0 && entry.indexOf(AT.type) < entry.indexOf(AT.declLine);

function outsideFunctions(scope: Entry): Entry[] {
  return scope.children.flatMap((child) => (child.tag === TAG.namespace ? outsideFunctions(child) : child));
}

const globals = new WeakMap<CodeObject, Map<number, Entry[]>>();

/** Those of the unit that have no symbol, as a __device__ variable would. */
function globalsOf(object: CodeObject, root: Entry): Entry[] {
  const byUnit = globals.get(object) ?? new Map<number, Entry[]>();
  if (!byUnit.has(root.offset)) {
    const symbols = new Set(object.outline.variables.map(({ name }) => name));
    const lacksSymbol = (entry: Entry): boolean => !symbols.has(entry.text(AT.linkageName) ?? entry.name ?? "");
    globals.set(object, byUnit.set(root.offset, outsideFunctions(root).filter(isStatic).filter(lacksSymbol)));
  }
  return byUnit.get(root.offset) as Entry[];
}

function candidateOf(variable: Entry): Candidate | [] {
  const layers = layersOf(variable.type);
  const bytes = sizeOf(variable.type);
  if (bytes === 0 || layers.some(({ tag }) => tag === TAG.constant) || variable.indexOf(AT.declaration) >= 0) return [];
  // LLVM raises the alignment to suit the widest access that fits.
  const raised = Math.min(16, 2 ** Math.ceil(Math.log2(bytes)));
  const declared = [variable, ...layers].map((entry) => entry.number(AT.alignment) ?? 1);
  return { name: variable.name ?? "", bytes, alignment: Math.max(raised, ...declared) };
}

/** Each place goes to the variable that needs least padding there, then to the most aligned, then to the largest. */
function layOut(candidates: Candidate[]): SharedVariable[] {
  const mangled = ({ name }: Candidate): string => `${name.length}${name}`;
  const left = candidates.toSorted(
    (a, b) => b.alignment - a.alignment || b.bytes - a.bytes || (mangled(a) < mangled(b) ? -1 : 1),
  );
  const placed: SharedVariable[] = [];
  for (let end = 0; left.length > 0; ) {
    const offsets = left.map(({ alignment }) => alignUp(end, alignment));
    const offset = Math.min(...offsets);
    const [{ name, bytes }] = left.splice(offsets.indexOf(offset), 1);
    placed.push({ name, offset, bytes });
    end = offset + bytes;
  }
  return placed;
}

/** Nothing unless these variables take just the kernel's LDS. */
function fittingLayout(chosen: Candidate[], ldsBytes: number): SharedVariable[] | undefined {
  const layout = layOut(chosen);
  const { offset = 0, bytes = 0 } = layout.at(-1) ?? {};
  // An extern array rounds the size up to its own alignment.
  return [1, 2, 4, 8, 16].some((alignment) => alignUp(offset + bytes, alignment) === ldsBytes) ? layout : undefined;
}

/** The choices among the candidates that fill the LDS but for padding. Of those that are alike, the first are taken. */
function* choices(candidates: Candidate[], ldsBytes: number): Generator<Candidate[]> {
  const sorted = candidates.toSorted((a, b) => b.alignment - a.alignment || b.bytes - a.bytes);
  const isAlike = (a: Candidate, b: Candidate): boolean => a.bytes === b.bytes && a.alignment === b.alignment;
  const deadEnds = new Set<string>();
  function* from(first: number, chosen: Candidate[], left: number, padding: number): Generator<Candidate[], boolean> {
    const key = `${first} ${left} ${padding}`;
    if (left < 0 || deadEnds.has(key)) return false;
    let found = left <= padding;
    if (found) yield chosen;
    for (let at = first; at < sorted.length; at++) {
      const { bytes } = sorted[at];
      if (at > first && isAlike(sorted[at], sorted[at - 1])) continue;
      const gap = alignUp(bytes, sorted[at + 1]?.alignment ?? 1) - bytes;
      if (yield* from(at + 1, [...chosen, sorted[at]], left - bytes, padding + gap)) found = true;
    }
    if (!found) deadEnds.add(key);
    return found;
  }
  yield* from(0, [], ldsBytes, 16);
}

/** Unused variables are described too, so unless all fit, every choice among them is tried. */
function chooseLayout(candidates: Candidate[], ldsBytes: number): SharedVariable[] | undefined {
  let only = fittingLayout(candidates, ldsBytes);
  const startsOf = (layout: SharedVariable[]): string => layout.map(({ offset }) => offset).join();
  for (const chosen of only ? [] : choices(candidates, ldsBytes)) {
    const layout = fittingLayout(chosen, ldsBytes);
    if (layout && only && startsOf(layout) !== startsOf(only)) return undefined;
    only ??= layout;
  }
  return only;
}

/** In order of address. Nothing where the binary does not show them. */
export function sharedVariablesOf(object: CodeObject, { name, ldsBytes }: Kernel): SharedVariable[] | undefined {
  if (ldsBytes === 0) return undefined;
  return readFunction(object.elf, object.symbol(name)?.address, (kernel) => {
    const inlined = [...kernel.descendants()].filter(({ tag }) => tag === TAG.inlined);
    const functions = new Map([kernel, ...inlined].map(({ origin }) => [origin.offset, origin]));
    const own = [...functions.values()].flatMap((entry) => [...entry.descendants()].filter(isStatic));
    const all = [...own, ...globalsOf(object, kernel.root)];
    return chooseLayout(all.flatMap(candidateOf), ldsBytes) ?? fittingLayout(own.flatMap(candidateOf), ldsBytes);
  });
}
