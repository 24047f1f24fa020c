import { setFlagsFromString } from "node:v8";

const v8Major = Number.parseInt(process.versions.v8, 10);
let enabled = false;
let isTuned = false;

/** Optimising a function costs milliseconds, which most templates and cold units would never repay. */
const BYTES_RUN = { hot: 200_000, cold: 13_000_000 };
const optimiseAfter = (bytes: number): void => setFlagsFromString(`--wasm-tiering-budget=${bytes}`);

/** Makes a module that V8 optimises late. The flag is put back, since a worker's saved bytecode depends on all flags. */
export function coldModule(bytes: Uint8Array<ArrayBuffer>): WebAssembly.Module {
  if (isTuned) optimiseAfter(BYTES_RUN.cold);
  const module = new WebAssembly.Module(bytes);
  if (isTuned) optimiseAfter(BYTES_RUN.hot);
  return module;
}

/** Turns on what older releases of V8 keep behind flags. Newer ones reject the flags' names. */
export function enableWasmFeatures(): void {
  if (enabled) return;
  enabled = true;
  if (v8Major < 13) setFlagsFromString("--experimental-wasm-memory64");
  if (v8Major < 12) setFlagsFromString("--experimental-wasm-relaxed-simd");
}

/** These settings hold for the whole process, so they are for processes that run nobody else's WebAssembly. */
export function tuneWasmCompiler(): void {
  isTuned = true;
  // Generated code checks every address that a kernel makes, so V8's own checks only repeat that work.
  setFlagsFromString("--no-wasm-bounds-checks");
  setFlagsFromString("--no-wasm-stack-checks");
  // The JIT unrolls what gains from it, and V8's own copies only take time to compile.
  setFlagsFromString("--no-wasm-loop-unrolling");
  setFlagsFromString("--no-wasm-loop-peeling");
  // V8 checks a function again as it compiles it, at its first call.
  setFlagsFromString("--wasm-lazy-validation");
  optimiseAfter(BYTES_RUN.hot);
  // Optimising the JIT itself takes a core from the kernels, and half as long with less inlining.
  setFlagsFromString("--max-inlined-bytecode-size-cumulative=200");
  // Compiling makes much short-lived garbage, which a young generation that grows slowly would copy again and again.
  setFlagsFromString("--semi-space-growth-factor=16");
}
