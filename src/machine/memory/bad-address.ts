// Words for an address that leads to no usable memory, whether a kernel, a copy or the host used it.

import { hex } from "../../base/text.ts";
import type { Help } from "../findings.ts";
import type { Process } from "../process.ts";
import type { Allocation } from "./allocation.ts";
import { type Diagnosis, describePosition, diagnose } from "./diagnose.ts";
import type { Misuse } from "./misuse.ts";
import { OVERRUN_REACH } from "./placement.ts";
import { LENDER, nameSpan, SPAN_WORDS, type SpanKind } from "./span.ts";

const AFTER_END_HELP: Partial<Record<SpanKind, Help>> = {
  pool: {
    help: "hipFreeAsync takes effect at its place in the stream. Queue it after the last use, and make its stream wait for uses on other streams.",
    advice: "keep-alive",
  },
  mapping: { help: "unmap the range only after its last use, or map memory there again first." },
  part: {
    help: "the pointer has outlived its buffer. Keep the buffer until the last work that uses it has been queued.",
    advice: "keep-alive",
  },
  ipc: { help: "close the handle only after the last use of its pointer." },
  registered: { help: "unregister the range only after its last use." },
  variable: { help: "addresses from a module are valid only until it is unloaded." },
  runtime: { help: "addresses from a module or a launch are valid only while that lasts." },
};

/** As `diagnose`, but for the moment that the streams have reached. */
export function diagnoseNow(
  { space }: Process,
  address: number,
  bytes: number,
  reach = OVERRUN_REACH,
): Diagnosis<Allocation> {
  const diagnosis = diagnose(space.map, address, bytes, reach);
  const tenancy = diagnosis.span?.tenancy;
  if (!tenancy) return diagnosis;
  const span = { ...tenancy.tenant, ended: tenancy.vacatedBy };
  if (address < span.low || address + bytes > span.high) return { type: "outside", span };
  return { type: span.ended ? "ended" : "inside", span };
}

/** The process that a pointer does mean something in. */
function otherOwner(process: Process, address: number): Allocation | undefined {
  for (const other of process.machine.processes.values()) {
    const allocation = other === process ? undefined : other.space.map.at(address);
    if (allocation) return allocation;
  }
  return undefined;
}

/** `subject` ends in a verb: "GPU 0 read". The diagnosis must not be "inside". */
export function explainAddress(
  process: Process,
  subject: string,
  diagnosis: Diagnosis<Allocation>,
  address: bigint,
  bytes: number,
): Misuse {
  const access = { address, bytes };
  const foreign =
    diagnosis.type === "outside" || diagnosis.type === "unknown" ? otherOwner(process, Number(address)) : undefined;
  if (foreign) {
    return {
      kind: "invalid-address",
      message: `${subject} ${hex(address)}, an address in ${nameSpan(foreign)} of process ${foreign.context.process.pid}`,
      help: "a pointer means nothing in another process. Share the memory with hipIpcGetMemHandle or hipMemExportToShareableHandle, and use the address that opening it gives.",
      spans: [foreign],
      access,
    };
  }
  const { span } = diagnosis;
  if (!span)
    return { kind: "invalid-address", ...explainWild(process, subject, diagnosis.type, address), spans: [], access };
  const position = describePosition(span, address, bytes);
  if (diagnosis.type === "unmapped") {
    return {
      kind: "invalid-address",
      message: `${subject} memory ${position}, where nothing is mapped`,
      help: "a reservation is only addresses. Map memory there with hipMemMap, and grant access with hipMemSetAccess.",
      spans: [span],
      access,
    };
  }
  if (diagnosis.type === "unassigned") {
    const message = `${subject} memory ${position}, which the program's allocator has not handed out`;
    return {
      kind: "out-of-bounds",
      message,
      help: "check the index, and that hipsanMarkAllocated was called.",
      spans: [span],
      access,
    };
  }
  if (span.ended) {
    const { release } = SPAN_WORDS[span.kind];
    return {
      kind: "use-after-free",
      message: `${subject} memory ${position}`,
      ...(AFTER_END_HELP[span.made.name === LENDER ? "part" : span.kind] ?? {
        help: `call ${release} only after the last use, and keep no copy of the pointer beyond it.`,
        advice: "keep-alive",
      }),
      spans: [span],
      access,
    };
  }
  return {
    kind: "out-of-bounds",
    message: `${subject} memory ${position}`,
    ...adviseOnOffset(Number(address) - span.low),
    spans: [span],
    access,
  };
}

function adviseOnOffset(offset: number): Help {
  if (offset < 0) {
    return { help: "the offset is negative. Check the first elements, and signed arithmetic that can overflow." };
  }
  const shortfall = Math.ceil(offset / 2 ** 32) * 2 ** 32 - offset;
  if (shortfall > 0 && shortfall <= 2 ** 16) {
    return {
      help: "the offset is just under a multiple of 2^32, as when an unsigned index goes below zero. Check the first elements.",
    };
  }
  return {
    help: "check the index or the length against the size that was asked for, and that sizes are in bytes, not elements.",
    advice: "check-index",
  };
}

function explainWild(
  { space, machine }: Process,
  subject: string,
  type: Diagnosis<Allocation>["type"],
  address: bigint,
): Help & { message: string } {
  const at = Number(address);
  if (space.isPageable(at)) {
    const xnack = machine.model.hasXnack ? ", or run with HSA_XNACK=1" : "";
    return {
      message: `${subject} pageable host memory at ${hex(address)}`,
      help: `the GPU cannot reach memory from malloc, new or the stack. Pass the device copy, use hipHostMalloc, hipHostRegister or hipMallocManaged${xnack}.`,
    };
  }
  if (type === "null") {
    return {
      message: `${subject} through a null pointer${address > 0n ? `, at offset ${address}` : ""}`,
      help: "check that the pointer was set, and that its allocation succeeded: one of 0 bytes gives null.",
    };
  }
  return {
    message: `${subject} ${hex(address)}, which lies in no allocation`,
    help: "the pointer was never set, was overwritten, or had a very large offset added.",
  };
}
