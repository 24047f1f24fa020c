// The counters of a wave's unfinished memory operations: which instruction counts on which, and what a wait asks for.
import type { Instruction, Target } from "./instruction.ts";
import type { Counter, WaitStep } from "./step.ts";

const EVERYTHING: WaitStep["left"] = { load: 0, store: 0, lds: 0, scalar: 0 };

/** The most that a counter can hold. A wave stalls before it would exceed that. */
export const capacityOf = (counter: Counter, { generation }: Target): number =>
  counter === "lds" && generation === 9 ? 15 : 63;

/** The assembly that waits until at most so many operations are left on a counter. */
export function waitFor(counter: Counter, left: number, { generation }: Target): string {
  if (generation === 12)
    return `s_wait_${{ load: "load", store: "store", lds: "ds", scalar: "km" }[counter]}cnt ${left}`;
  return `s_waitcnt ${counter === "lds" || counter === "scalar" ? "lgkm" : "vm"}cnt(${left})`;
}

/** gfx9 counts stores with loads, in one order. A flat access counts on "lds" too, but in no order. */
export function counterOf({ encoding, mnemonic }: Instruction, target: Target, returns: boolean): Counter | undefined {
  if (encoding === "ds") return "lds";
  if (encoding === "smem" || mnemonic.startsWith("s_sendmsg_rtn")) return "scalar";
  if (!["flat", "global", "scratch", "mubuf", "mtbuf", "mimg", "vimage"].includes(encoding)) return undefined;
  return returns || target.generation === 9 || mnemonic === "global_inv" ? "load" : "store";
}

function combinedWait(bits: number, target: Target): WaitStep["left"] {
  const { generation } = target;
  if (generation === 12) return EVERYTHING;
  const load = generation === 11 ? bits >> 10 : (bits & 15) | ((bits >> 14) << 4);
  const lds = (bits >> (generation === 11 ? 4 : 8)) & capacityOf("lds", target);
  return { load, lds, scalar: lds, ...(generation === 9 && { store: load }) };
}

/** Nothing for a wait that concerns no memory operation. */
export function waitOf({ mnemonic, operands }: Instruction, target: Target): WaitStep | undefined {
  if (!mnemonic.startsWith("s_wait")) return undefined;
  const last = operands.at(-1);
  const bits = last && "value" in last ? last.value & 0xffff : 0;
  const [low, high] = [bits & 63, (bits >> 8) & 63];
  const waits: Record<string, WaitStep["left"] | undefined> = {
    s_waitcnt: combinedWait(bits, target),
    s_waitcnt_vmcnt: { load: low },
    s_waitcnt_vscnt: { store: low },
    s_waitcnt_lgkmcnt: { lds: low, scalar: low },
    s_wait_loadcnt: { load: low },
    s_wait_storecnt: { store: low },
    s_wait_dscnt: { lds: low },
    s_wait_kmcnt: { scalar: low },
    s_wait_loadcnt_dscnt: { load: high, lds: low },
    s_wait_storecnt_dscnt: { store: high, lds: low },
    s_wait_idle: EVERYTHING,
  };
  const left = waits[mnemonic];
  return left && { kind: "wait", left };
}
