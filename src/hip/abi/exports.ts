// The functions that the stand-in libraries export. The build reads this too, so both ends number them alike.

import smi from "../smi/exports.generated.json" with { type: "json" };
import table from "./exports.generated.json" with { type: "json" };

export const HIP_ABIS = [5, 6, 7];

export interface Export {
  readonly name: string;
  /** Its symbol version, such as "hip_4.2" or "ROCR_1"; empty for the calls that the transport makes itself. */
  readonly version: string;
}

const SMI_VERSION = "AMDSMI_1";
const OLD_AMD_SMI = "hipsanOldAmdSmi";
const CHANGED_IN_AMD_SMI_26 = ["amdsmi_get_gpu_asic_info", "amdsmi_get_lib_version", "amdsmi_topo_get_p2p_status"];

/** By call number. */
export const EXPORTS: readonly Export[] = [
  { name: "hipsanExit", version: "" },
  { name: "hipsanHostFault", version: "" },
  { name: "hipsanTensor", version: "" },
  ...Object.entries(table.versions).flatMap(([version, names]) => names.map((name) => ({ name, version }))),
  // What include/hipsan.h looks for.
  { name: "hipsanSubAllocate", version: "hip_4.2" },
  { name: "hipsanSubFree", version: "hip_4.2" },
  // For python/_hipsan.
  { name: "hipsanLendArray", version: "hip_4.2" },
  { name: "hipsanTakeBackArray", version: "hip_4.2" },
  ...[...smi.names, OLD_AMD_SMI].map((name) => ({ name, version: SMI_VERSION })),
];

/** They are answered inside the program, and need no handler. */
export const LOCAL_EXPORTS = new Set([
  ...["FatBinary", "Function", "Var", "Texture", "Surface"].map((what) => `__hipRegister${what}`),
  "__hipPushCallConfiguration",
  "__hipPopCallConfiguration",
  "__gnu_f2h_ieee",
  "__gnu_h2f_ieee",
]);

/** They go to the real library where one is installed. */
export const isHiprtc = (name: string): boolean => name.startsWith("hiprtc") || name === "__hipGetPCH";

export const isHsaExport = ({ version }: Export): boolean => version.startsWith("ROCR");

export const isSmiExport = ({ version }: Export): boolean => version === SMI_VERSION;

/** The export that answers for this one in the stand-in for amd-smi from before ROCm 7.0. */
export const inOldAmdSmi = (name: string): string => (CHANGED_IN_AMD_SMI_26.includes(name) ? OLD_AMD_SMI : name);

/** Whether libamdhip64.so.`abi` has it. */
export function isInHip({ name, version }: Export, abi: number): boolean {
  if (!version.startsWith("hip_") || (abi >= 7 && name.startsWith("hiprtc"))) return false;
  // There is no version hip_7.0: that release's additions are in hip_6.5.
  return (version === "hip_6.5" ? 7 : Number.parseInt(version.slice(4), 10)) <= abi;
}

/** The name in the table of calls: without `_spt`, and for a C++ function outside any namespace, without mangling. */
export function handlerName(name: string): string {
  const mangled = /^_Z(\d+)(.*)/.exec(name);
  return mangled ? mangled[2].slice(0, Number(mangled[1])) : name.replace(/_spt$/, "");
}

/** The function in native/client that an export jumps to. */
export function entersAt({ name }: Export): string {
  if (isHiprtc(name)) return "hipsan_forward";
  return LOCAL_EXPORTS.has(name) || name === "__hipUnregisterFatBinary" ? `hipsan_${name}` : "hipsan_enter";
}
