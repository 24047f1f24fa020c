// Calls about the library itself.

import { UnsupportedCall } from "../machine/refusal.ts";
import { EXPORTS, isHiprtc } from "./abi/exports.ts";
import { type Call, type CallTable, define, defineValue, type Out, reportGap } from "./call.ts";
import { expect } from "./handles.ts";

const PER_THREAD_DEFAULT_STREAM = 2;
const HIPRTC_INTERNAL_ERROR = 11;
const SYMBOL_FOUND = 0;
const SYMBOL_NOT_FOUND = 1;

const isPerThread = (call: Call, flags: number): boolean =>
  flags === PER_THREAD_DEFAULT_STREAM || (flags === 0 && call.perThread);

async function findExport(call: Call, name: string | undefined, suffixes: string[], address: Out, status: Out) {
  expect(name, "the symbol's name is null or empty");
  const numbers = [...suffixes, ""].map((suffix) => EXPORTS.findIndex((entry) => entry.name === name + suffix));
  const number = numbers.find((candidate) => candidate >= 0);
  const found = number === undefined ? 0 : await call.exportAddress(number);
  address(found);
  status(found ? SYMBOL_FOUND : SYMBOL_NOT_FOUND);
  expect(found, `the library has no function ${name}`);
}

/** The stand-ins send these here only when they find no real library. */
const withoutHiprtc = defineValue("", (call) => {
  reportGap(
    call,
    `${call.name} needs ROCm's own libhiprtc or libamdhip64, and neither is on the program's library path`,
  );
  if (call.name === "hiprtcGetErrorString") return call.program.constantString("hiprtc is not installed");
  return HIPRTC_INTERNAL_ERROR;
});

export const libraryCalls: CallTable = {
  ...Object.fromEntries(EXPORTS.filter(({ name }) => isHiprtc(name)).map(({ name }) => [name, withoutHiprtc])),
  // The version is major x 100 + minor.
  hipGetProcAddress: define("string &ptr int size &int?", (call, name, address, version, flags, status) => {
    expect(flags <= PER_THREAD_DEFAULT_STREAM, `${flags} is not a flag of hipGetProcAddress`);
    const suffixes = [...(version >= 600 ? ["R0600"] : []), ...(isPerThread(call, flags) ? ["_spt"] : [])];
    return findExport(call, name, suffixes, address, status);
  }),
  hipGetDriverEntryPoint: define("string &ptr size &int?", (call, name, address, flags, status) => {
    expect(flags <= PER_THREAD_DEFAULT_STREAM, `${flags} is not a flag of hipGetDriverEntryPoint`);
    return findExport(call, name, isPerThread(call, flags) ? ["R0600", "_spt"] : ["R0600"], address, status);
  }),
  hipApiName: defineValue("", () => {
    throw new UnsupportedCall("hipApiName is not implemented: hipsan has no profiler interface");
  }),
  amd_dbgapi_get_build_name: defineValue("", (call) => call.program.constantString("hipsan")),
  amd_dbgapi_get_git_hash: defineValue("", (call) => call.program.constantString(call.release.gitHash ?? "")),
  amd_dbgapi_get_build_id: defineValue("", (call) => call.release.hipVersion % 100_000),
};
