import type { CallTable } from "../call.ts";
import { allocationCalls } from "./allocation.ts";
import { copyCalls } from "./copies.ts";
import { hostFaultCalls } from "./host-faults.ts";

export const memoryCalls: CallTable = { ...allocationCalls, ...copyCalls, ...hostFaultCalls };
