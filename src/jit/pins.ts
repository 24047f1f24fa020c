// V8 keeps loads in order but puts arithmetic as late as it can, so a long stretch loads all its inputs first and spills
// most of them. Storing a result, even where nothing reads it, makes V8 work it out before the loads that follow.
import type { Code } from "../wasm/code.ts";
import type { Local } from "../wasm/module.ts";
import { i8x16, i16x8, v128 } from "../wasm/ops.ts";
import { FIXED } from "./layout.ts";
import { eagerArguments, type Node } from "./node.ts";

/** About half of the processor's vector registers. */
const LOADS_BETWEEN_PINS = 8;

export const pin = (vector: Code): Code => v128.store(FIXED.discarded, 0, vector);

/** The i32 with a bit for each lane of four vectors of bools, worked out before any later load. */
export const maskOfSixteen = ([a, b, c, d]: Code[], spare: Local): Code => [
  pin(spare.tee(i8x16.narrowS(i16x8.narrowS(a, b), i16x8.narrowS(c, d)))),
  i8x16.bitmask(spare.get),
];

const isLoad = ({ varying, operator }: Node): boolean => varying && operator === "leaf";

/** The same nodes, with each load just before its first use. */
export function withLateLoads(nodes: readonly Node[]): Node[] {
  const waiting = new Set(nodes.filter((node) => isLoad(node) && node.args.length === 0));
  const others = nodes.filter((node) => !waiting.has(node));
  return [
    ...others.flatMap((node) => [...eagerArguments(node).filter((arg) => waiting.delete(arg)), node]),
    ...waiting,
  ];
}

/** For some loads among `nodes`, which are in order, the results to pin before them. */
export function planPins(nodes: readonly Node[], roots: readonly Node[]): Map<Node, Node[]> {
  const pins = new Map<Node, Node[]>();
  const lastUsers = new Map<Node, Node>();
  for (const node of nodes) for (const arg of eagerArguments(node)) lastUsers.set(arg, node);
  for (const root of roots) lastUsers.delete(root);
  let loadsLeft = nodes.filter(isLoad).length;
  let loads = 0;
  const unpinned = new Set<Node>();
  for (const node of nodes) {
    if (isLoad(node)) {
      if (loads >= LOADS_BETWEEN_PINS && unpinned.size < Math.min(loads, loadsLeft)) {
        pins.set(node, [...unpinned]);
        unpinned.clear();
        loads = 0;
      }
      loads++;
      loadsLeft--;
    } else if (node.varying) {
      for (const arg of eagerArguments(node)) if (lastUsers.get(arg) === node) unpinned.delete(arg);
      unpinned.add(node);
    }
  }
  return pins;
}
