// What the JIT leaves to others: memory steps, fences, branches, and the rules of register shadow.
import type { FenceStep, MemoryStep, ShuffleStep } from "../isa/step.ts";
import type { Code, WasmType } from "../wasm/code.ts";
import type { FunctionBuilder, Local } from "../wasm/module.ts";
import type { Graph } from "./graph.ts";
import type { Node } from "./node.ts";

/** A step whose address is kept as rows. A second word of the address has the stride 0. */
export interface RowAccess {
  stride: number;
  /** It is a load that may overwrite the lanes that are off. */
  ignoresExec: boolean;
  /** It is such a load with the stride 0, and leaves its result as rows too. */
  keepsResult: boolean;
}

/** A place in generated code. All registers that the step reads, and EXEC, are in the wave's memory there. */
export interface HookSite {
  fn: FunctionBuilder;
  /** A local that is the step's own until it ends. */
  temporary(type: WasmType): Local;
  /** The i64 address of the wave's state. */
  wave: Code;
  waveSize: 32 | 64;
  /** The instruction's offset in its code object. */
  offset: number;
  /** The position of the step that follows. */
  after: number;
  /** This is the variant that keeps register shadow. */
  tracking: boolean;
  /** The code has run so often that speed matters more than size. It was compiled once before, without this. */
  hot: boolean;
  /** A step that always runs shortly before this one, in the same space, with the same lanes and vector addresses. */
  sameAddressesAs?: MemoryStep;
  rows?: RowAccess;
}

/** One of the two ways out of a conditional branch. */
export type BranchSite = Pick<HookSite, "fn" | "wave" | "waveSize" | "offset"> & { taken: boolean };

/** What a tracking wave keeps beside a value. */
export interface ValueShadow {
  /** An integer or bool as wide as the value, with the bits set that are marked. */
  unwritten: Node;
  origin: Node;
}

export interface ShadowRules {
  /** Gives the expressions for the shadow of any value in the graph. */
  derive(graph: Graph): (value: Node) => ValueShadow;
  /** Code that may mark `OFF_LANE`, and leaves an i32 as `JitHooks.access` does. */
  shuffle(step: ShuffleStep, site: HookSite): Code;
  /** Marked bits have decided a branch, in the given lanes. Both masks are halves of one lane mask. */
  decided(wave: number, offset: number, origin: number, lanesLow: number, lanesHigh: number): void;
}

export interface JitHooks {
  /**
   * Code that carries out the step and leaves an i32. In the variant without tracking, nonzero means that the step has
   * made the wave a tracking one; otherwise it is ignored. Outside that variant the step keeps the registers' shadow.
   */
  access(step: MemoryStep, site: HookSite): Code;
  fence(step: FenceStep, site: HookSite): Code;
  branch?(site: BranchSite): Code;
  /** Without them no wave ever tracks. */
  shadowRules?: ShadowRules;
}
