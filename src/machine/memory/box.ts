// The sides of a copy or a fill, and the checks on them.

import { byteCount } from "../../base/text.ts";
import type { Call } from "../call.ts";
import { type Allocation, type BackedAllocation, isBacked } from "./allocation.ts";
import { diagnoseNow, explainAddress } from "./bad-address.ts";
import { type Diagnosis, diagnose } from "./diagnose.ts";
import { refuseMisuse, reportMisuse } from "./misuse.ts";
import { NOW } from "./parts.ts";
import { inDeviceWindow, OVERRUN_REACH } from "./placement.ts";
import { nameSpan } from "./span.ts";

/** The width is in bytes. */
export interface Shape {
  width: number;
  height: number;
  depth: number;
}

export const line = (bytes: number): Shape => ({ width: bytes, height: 1, depth: 1 });

export interface Box {
  address: number;
  /** Needed when there are several rows, and several slices. */
  pitch?: number;
  slicePitch?: number;
  /** Makes `address` an index into these bytes. */
  data?: Uint8Array;
}

export interface Located {
  box: Box;
  /** In address order. Several only for mappings that adjoin; none for pageable memory and `Box.data`. */
  allocations: BackedAllocation[];
}

/** From the first byte to the last. */
export const extentOf = ({ pitch = 0, slicePitch = 0 }: Box, { width, height, depth }: Shape): number =>
  (depth - 1) * slicePitch + (height - 1) * pitch + width;

/** Finds the memory behind a box, or reports and refuses. Pool memory can differ between the call and the run. */
export function locate(
  call: Call,
  verb: string,
  box: Box,
  bytes: number,
  moment: "call" | "run",
  mayBePageable = true,
): Located {
  const allocations: BackedAllocation[] = [];
  if (box.data) return { box, allocations };
  const { process } = call.thread;
  const { space } = process;
  const { address } = box;
  for (let at = address; ; ) {
    const next = moment === "call" ? space.map.at(at) : space.current(at);
    if (!next || !isBacked(next) || at >= next.high || (at > address && next.kind !== "mapping")) break;
    allocations.push(next);
    at = next.high;
    if (at < address + bytes) continue;
    if (moment === "call") checkParts(call, verb, allocations[0], address, bytes);
    return { box, allocations };
  }
  const pageable = allocations.length === 0 && !inDeviceWindow(space.process, address);
  if (pageable && mayBePageable && (moment === "run" || space.isPageable(address, bytes))) {
    return { box, allocations };
  }
  let diagnosis: Diagnosis<Allocation> =
    moment === "call" ? diagnose(space.map, address, bytes, OVERRUN_REACH) : diagnoseNow(process, address, bytes);
  // Memory that was registered once is ordinary again.
  if (pageable && diagnosis.type !== "null") diagnosis = { type: "unknown" };
  const misuse = explainAddress(
    process,
    `${call.name} of ${byteCount(bytes)} ${verb}`,
    diagnosis,
    BigInt(address),
    bytes,
  );
  if (pageable && mayBePageable && space.isPageable(address)) {
    misuse.kind = "out-of-bounds";
    misuse.message += " and beyond the end of what the process has mapped there";
    misuse.help = "check the length against the host buffer's, and that it is in bytes, not elements.";
    misuse.advice = "check-index";
  }
  return refuseMisuse(call, misuse);
}

/** Hardware knows nothing of sub-allocations, so the call goes on. */
function checkParts(call: Call, verb: string, allocation: Allocation, address: number, bytes: number): void {
  const { process } = call.thread;
  if (!process.space.parts.divides(allocation, NOW)) return;
  const diagnosis = process.space.parts.diagnose(allocation, address, bytes, NOW, [address]);
  if (diagnosis.type === "inside") return;
  reportMisuse(
    call,
    explainAddress(process, `${call.name} of ${byteCount(bytes)} ${verb}`, diagnosis, BigInt(address), bytes),
  );
}

/** A copy runs on whichever device can do it, so only a mapping that lets none in is at fault. */
export function checkGranted(call: Call, { allocations }: Located, write: boolean): void {
  const closed = allocations.find(({ kind, grants }) => kind === "mapping" && !grants.admitsAny(write));
  if (!closed) return;
  reportMisuse(call, {
    kind: "no-access",
    message: `${call.name} ${write ? "wrote" : "read"} ${nameSpan(closed)} that no GPU may ${write ? "write" : "read"}`,
    help: "a new mapping is closed even to its owner. Grant access with hipMemSetAccess before the first use.",
    spans: [closed],
  });
}
