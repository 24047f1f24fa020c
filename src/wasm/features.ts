import { setFlagsFromString } from "node:v8";

const v8Major = Number.parseInt(process.versions.v8, 10);
let enabled = false;

/** Turns on what older releases of V8 keep behind flags. Newer ones reject the flags' names. */
export function enableWasmFeatures(): void {
  if (enabled) return;
  enabled = true;
  if (v8Major < 13) setFlagsFromString("--experimental-wasm-memory64");
  if (v8Major < 12) setFlagsFromString("--experimental-wasm-relaxed-simd");
}

/**
 * Generated code checks every address that a kernel makes, so V8's own checks only repeat that work. The setting holds
 * for the whole process, so it is for processes that run nobody else's WebAssembly.
 */
export function dropRedundantWasmChecks(): void {
  setFlagsFromString("--no-wasm-bounds-checks");
  setFlagsFromString("--no-wasm-stack-checks");
}
