import type { CallTable } from "../call.ts";
import { adviceCalls } from "./advice.ts";
import { allocationCalls } from "./allocation.ts";
import { copyCalls } from "./copies.ts";
import { fillCalls } from "./fills.ts";
import { hostFaultCalls } from "./host-faults.ts";
import { ipcCalls } from "./ipc.ts";
import { markCalls } from "./marks.ts";
import { peerCalls } from "./peers.ts";
import { pitchedCopyCalls } from "./pitched-copies.ts";
import { pointerCalls } from "./pointers.ts";
import { poolCalls } from "./pools.ts";
import { virtualCalls } from "./virtual.ts";

export const memoryCalls: CallTable = {
  ...allocationCalls,
  ...copyCalls,
  ...pitchedCopyCalls,
  ...fillCalls,
  ...pointerCalls,
  ...peerCalls,
  ...adviceCalls,
  ...virtualCalls,
  ...ipcCalls,
  ...poolCalls,
  ...hostFaultCalls,
  ...markCalls,
};
