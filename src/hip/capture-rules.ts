// The calls that may not be made while a stream is under capture, whatever their arguments.
import { refuseBesideAnyCapture, refuseDuringCapture } from "../machine/capture.ts";
import { Refusal } from "../machine/refusal.ts";
import type { Call } from "./call.ts";
import { compareVersions } from "./releases.ts";

type Rule = (call: Call) => void;

const BLOCKING_TRANSFERS = `hipMemcpy hipMemcpyToSymbol hipMemcpyFromSymbol hipMemcpyHtoD hipMemcpyDtoH hipMemcpyDtoD
  hipMemcpy2D hipMemcpyParam2D hipMemcpy3D hipDrvMemcpy3D hipMemset hipMemsetD8 hipMemsetD16 hipMemsetD32 hipMemset2D
  hipMemset3D hipMemcpyToArray hipMemcpyFromArray hipMemcpy2DToArray hipMemcpy2DFromArray hipMemcpy2DArrayToArray
  hipMemcpyHtoA hipMemcpyAtoH hipMemcpyAtoA hipMemcpyDtoA`;

function refuseBesideGlobalCapture({ process, name }: Call): void {
  if (![...process.captures].some(({ mode }) => mode === "global")) return;
  throw new Refusal("StreamCaptureImplicit", `${name} is not allowed while a stream is under capture`);
}

const refuseBlockingTransfer: Rule = (call) => refuseBesideAnyCapture(call, "StreamCaptureImplicit");

const RULES: [since: string, rule: Rule, names: string][] = [
  [
    "5.0",
    refuseDuringCapture,
    `hipMalloc hipMallocPitch hipMemAllocPitch hipMalloc3D hipHostMalloc hipHostAlloc hipMallocHost
    hipMemAllocHost hipFree hipHostFree hipFreeHost hipHostRegister hipHostUnregister hipDeviceSynchronize
    hipMallocArray hipMalloc3DArray hipArrayCreate hipArray3DCreate hipFreeArray hipArrayDestroy`,
  ],
  ["5.0", refuseBesideGlobalCapture, BLOCKING_TRANSFERS],
  ["6.2", refuseBlockingTransfer, BLOCKING_TRANSFERS],
  ["6.2", (call) => refuseBesideAnyCapture(call, "StreamCaptureUnsupported"), "hipDeviceSynchronize"],
  [
    "7.0",
    refuseDuringCapture,
    `hipMallocManaged hipMemAdvise hipMemAdvise_v2 hipMemcpyWithStream hipDeviceSetMemPool hipMemPoolCreate
    hipMemPoolDestroy hipMemPrefetchAsync hipMemPrefetchAsync_v2 hipDeviceSetCacheConfig hipDeviceSetSharedMemConfig`,
  ],
  ["7.2", refuseDuringCapture, "hipModuleUnload"],
  ["7.2", refuseBlockingTransfer, "hipMemcpyPeer"],
];

/** By call, oldest first. */
const rulesOf = new Map<string, [string, Rule][]>();
for (const [since, rule, names] of RULES) {
  for (const name of names.split(/\s+/)) rulesOf.set(name, [...(rulesOf.get(name) ?? []), [since, rule]]);
}

/** Throws if a capture forbids the call. */
export function checkCaptureRules(call: Call): void {
  rulesOf
    .get(call.name)
    ?.findLast(([since]) => compareVersions(call.release.name, since) >= 0)?.[1](call);
}
