import type { Code } from "../wasm/code.ts";
import type { Callee, FunctionBuilder, ModuleBuilder, SavedModule, Signature } from "../wasm/module.ts";
import type { JitHooks } from "./hooks.ts";

/** What generated code needs from the thread that will run it. */
export interface Environment extends JitHooks {
  fusedMultiplyAdd: boolean;
  /** The code is small and slow, and may be saved for other runs if it holds no address of this one. */
  avoidsAddresses?: boolean;
  /** The address of a lasting copy of these words. */
  constant(words: readonly number[] | Int32Array): number;
  /** The same, of a copy that is not shared. */
  variable(words: readonly number[]): number;
  instantiate(module: ModuleBuilder | SavedModule): Callee;
  /** A function that is built the first time that its name is asked for. */
  routine(name: string, signature: Signature, build: (fn: FunctionBuilder) => Code): Callee;
}
