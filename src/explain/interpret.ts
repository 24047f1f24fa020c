// What a fault's own lines say, where no trace places it.
import { byteCount, hex, plural } from "../base/text.ts";
import { apertureOf } from "./apertures.ts";
import type { FaultFacts } from "./events.ts";
import { PAGE } from "./grammar/text.ts";
import { FAULT_SIGNATURES, MEMORY_IN_USE, type Signature } from "./signatures.ts";
import { sourceNote, type Verdict } from "./verdict.ts";

/** Nothing is mapped this low, so an address here is an offset from null. */
const NULL_REACH = 2 ** 24;
const UPPER_HALF = 2 ** 47;
const SPACES = { private: "private (stack) memory", lds: "LDS (shared memory)" };
const USUAL_CAUSES =
  "such a fault is usually a kernel's, from a bad index, a 32-bit offset that overflowed, or a freed or host pointer. If even a trivial program faults, suspect the driver and the firmware.";
const COPY_CAUSES =
  "such a fault is a copy's whose buffer was freed or unmapped before it ran, or the driver's own as it moves memory.";

const QUEUE_CAUSES: Record<string, [what: string, help?: string]> = {
  ILLEGAL_INSTRUCTION: [
    "a wave met an illegal instruction",
    "check that the code was built for this very GPU (HSA_OVERRIDE_GFX_VERSION hides a mismatch), and look for calls through a bad function pointer.",
  ],
  OUT_OF_REGISTERS: [
    "the kernel needs more registers than its block size leaves it",
    "launch smaller blocks, or add __launch_bounds__.",
  ],
  INVALID_ISA: [
    "the kernel asks for more registers than the GPU can give",
    "launch smaller blocks, or add __launch_bounds__. Code for a larger GPU of the family, run through HSA_OVERRIDE_GFX_VERSION, does this too.",
  ],
  INVALID_ALLOCATION: [
    "the launch asks for more LDS than the GPU has",
    "reduce the static and dynamic shared memory of a block.",
  ],
  OUT_OF_RESOURCES: [
    "the runtime ran out of device memory for its own needs, such as a kernel's scratch memory",
    "leave more device memory free (give a server a smaller share of it), or reduce the kernel's private arrays and stack.",
  ],
  INVALID_PACKET_FORMAT: ["the queue held a malformed packet"],
  INCOMPATIBLE_ARGUMENTS: [
    "the launch has invalid dimensions",
    "check the grid and the block for zeros and for the device's limits.",
  ],
  EXCEPTION: ["a kernel trapped, as after a failed assert or an abort, which is not a memory fault"],
};

export function isMemoryError(error: string | undefined): boolean {
  return error === undefined || /MEMORY_(?:FAULT|APERTURE)/.test(error);
}

export function isKernelDrivers({ pasid, vmid, pid }: FaultFacts): boolean {
  return pasid === 0 && vmid === 0 && pid === undefined;
}

/** Mesa names its submitting threads so. */
export function isGraphics({ processThread }: FaultFacts): boolean {
  return /:(?:cs|gdrv|gl)\d+$/.test(processThread ?? "");
}

function platform(certainty: Verdict["certainty"], what: string, help: string): Verdict {
  return { kind: "platform", certainty, what, help };
}

function knownVerdict({ certainty, what, help, source }: Signature): Verdict {
  return { ...platform(certainty, what, help), notes: [sourceNote(source)] };
}

const isCommandProcessor = (client = ""): boolean => /^(?:CP[CFG]|RLC|MES)$/.test(client);

function assertionHelp(assertion: string): string {
  return /ind(?:ex|ices)|idx|n_classes|out of bounds/i.test(assertion)
    ? "the program gave an index that is out of range, such as a token beyond the vocabulary or a label beyond the classes. The same input on the CPU names it."
    : "the kernel refused its input. Errors after this line only follow from it.";
}

/** A failure that is not an access to memory. `what` is a whole sentence. */
export function interpretFailure(facts: FaultFacts, dumpOnly: boolean): Verdict | undefined {
  const failure = (what: string, certainty: Verdict["certainty"], help?: string): Verdict => ({
    kind: "api-error",
    what,
    certainty,
    help,
  });
  const { error, code, reason, signal, assertion, address } = facts;
  if (assertion) return failure(`a kernel's assertion failed: ${assertion}`, "certain", assertionHelp(assertion));
  if (!isMemoryError(error)) {
    const [what, help] = QUEUE_CAUSES[error?.replace("HSA_STATUS_ERROR_", "") ?? ""] ?? [];
    const name = code ? `${error}, ${code}` : error;
    return failure(
      what ? `${what} (${name})` : `a GPU queue was aborted (${name})`,
      help ? "probable" : "unknown",
      help,
    );
  }
  if (reason && /hang/i.test(reason)) {
    const what =
      "the GPU hung, and the driver reset it: a fault of the driver or the firmware, or a kernel that never ends";
    return platform("possible", what, "if other programs hang too, update the Linux kernel and the GPU's firmware.");
  }
  if (reason?.includes("ECC")) {
    const help = "check the card with amd-smi: this is no bug of the program's.";
    return platform("certain", `the GPU reported a hardware memory error (${reason})`, help);
  }
  if (reason === "Memory in use") return knownVerdict(MEMORY_IN_USE);
  if (signal && !/SEGV|BUS/.test(signal) && !address) return failure(`a wave stopped with ${signal}`, "unknown");
  return dumpOnly
    ? failure("the runtime dumped a queue that had failed or hung, and the log does not show which", "unknown")
    : undefined;
}

export function interpretAccess(facts: FaultFacts): Verdict {
  const invalid = (certainty: Verdict["certainty"], what: string, help?: string): Verdict => ({
    kind: "invalid-address",
    certainty,
    what,
    help,
  });
  const known = FAULT_SIGNATURES.find(({ fits }) => fits(facts));
  if (known) return knownVerdict(known);
  if (isKernelDrivers(facts)) {
    return platform(
      "certain",
      "which was not an access by a user's kernel: vmid 0 and pasid 0 belong to no process",
      "look at the driver, the firmware and any earlier reset, not at the program's kernels.",
    );
  }
  if (isCommandProcessor(facts.client)) {
    return platform(
      "possible",
      "by the command processor, which reads the runtime's queues and signals and runs no kernel",
      "update the Linux kernel, the GPU's firmware and ROCm. A program brings this about only by freeing a stream, an event or a word that queued work still waits on.",
    );
  }
  if (isGraphics(facts)) {
    return platform(
      "probable",
      `for ${facts.process}, a graphics process and not a HIP program`,
      "this is one for the graphics driver (Mesa) or that application.",
    );
  }
  if (facts.address === undefined) {
    const nulls = facts.pointers?.filter(({ space }) => space === "null") ?? [];
    if (facts.error?.includes("APERTURE") || facts.signal === "SIGBUS") {
      return invalid(
        "unknown",
        "outside every legal range (an aperture violation), at an address that the log does not show",
        "such an address usually comes from a garbage pointer or index, or a private array or the stack that overflowed.",
      );
    }
    const hint = nulls.length > 0 ? `; ${nulls[0].name} is ${nulls[0].value}, null or an offset from it` : "";
    const what = `at an address that the log does not show${hint}`;
    return hint ? invalid("possible", what) : { ...invalid("unknown", what), notes: [USUAL_CAUSES] };
  }
  const aperture = apertureOf(BigInt(facts.address));
  if (aperture) {
    const what = `which is offset ${aperture.offset} in ${SPACES[aperture.space]}`;
    return {
      kind: "out-of-bounds",
      certainty: "possible",
      what,
      help: "such a pointer is valid only inside its own launch, within the segment's size.",
    };
  }
  const address = Number(facts.address);
  const nullHelp =
    "look for an allocation that failed or never ran, and for an optional argument that the kernel uses anyway. If every program does this, unset HSA_OVERRIDE_GFX_VERSION.";
  if (address < PAGE && facts.access === "execute")
    return invalid(
      "possible",
      "so a wave jumped to null",
      "look for a call through a null function pointer, or a virtual call on an object that the host made. If programs with no such calls do this, suspect the driver and the firmware.",
    );
  if (address < PAGE) return invalid("probable", "the null page: a null pointer plus less than 4096 bytes", nullHelp);
  if (address < NULL_REACH)
    return invalid("possible", `as from a null pointer plus about ${byteCount(address)}`, nullHelp);
  const unplaced = invalid("unknown", "which the log cannot place in or near any allocation");
  return { ...unplaced, notes: [facts.client?.startsWith("SDMA") ? COPY_CAUSES : USUAL_CAUSES] };
}

/** Patterns in an unplaced address. None is proof. */
export function addressHints(text: string): string[] {
  const address = Number(text);
  if (address < NULL_REACH || apertureOf(BigInt(text))) return [];
  if (address >= UPPER_HALF) return ["the address is in the upper half, where HIP allocates nothing."];
  if (address % 2 ** 32 === 0)
    return [
      "the low 32 bits of the page are zero, as when a pointer's halves are mixed up or its low half is overwritten.",
    ];
  if (address < 2 ** 32)
    return [
      "the address fits in 32 bits, as a truncated pointer, a null pointer plus a large index, or the heap of a non-PIE program would.",
    ];
  if (address >= 0x5500_0000_0000 && address < 0x5700_0000_0000)
    return [
      "addresses like this one are usually the host program's image or heap, which a kernel reaches only with HSA_XNACK=1.",
    ];
  return address % 2 ** 21 === 0
    ? ["the page starts a 2 MiB block, which is where an overrun of the block below first faults."]
    : [];
}

function describeClient(client: string): string {
  if (client === "TCP") return "a kernel's vector load or store";
  if (client === "SQC (data)") return "a kernel's scalar load";
  if (client === "SQC (inst)") return "an instruction fetch";
  if (client.startsWith("SDMA")) return "a copy engine, not a kernel";
  return isCommandProcessor(client) ? "the command processor, not a kernel" : "not a kernel's load or store";
}

/** Decodes the rest of what the lines show. */
export function factNotes(facts: FaultFacts): string[] {
  const { reason, status, client, queue, dispatch, pointers = [] } = facts;
  const notes: string[] = [];
  if (reason === "Unknown") notes.push('"Reason: Unknown" is an ordinary bad access, usually a read.');
  if (reason?.startsWith("Page not present")) notes.push(`"${reason}" means that the page is not mapped for this GPU.`);
  if (reason?.includes("read-only"))
    notes.push('"read-only page" shows a write, and is printed for unmapped pages too.');
  if (facts.error?.endsWith("EXCEPTION") && !facts.assertion)
    notes.push(
      "in PyTorch an assert may trap without a message, mostly for an index out of range (a token, a class label, a gather) or a NaN among probabilities; the same input on the CPU names it.",
    );
  if (facts.freeMegabytes !== undefined) notes.push(`the GPU had ${facts.freeMegabytes} MB free.`);
  if (client) notes.push(`the access came from ${client}: ${describeClient(client)}.`);
  if (status) {
    const denied = ["entry invalid", "read", "write", "execute"].filter(
      (_, bit) => status.permissionFaults & (1 << bit),
    );
    const parts = [
      `PERMISSION_FAULTS ${hex(status.permissionFaults)}${denied.length > 0 ? ` (${denied.join(", ")})` : ""}`,
      status.walkerError > 0 && `WALKER_ERROR ${status.walkerError}`,
      status.mappingError && "MAPPING_ERROR",
      status.atomic && "an atomic",
      status.moreFaults && "more faults followed",
    ];
    notes.push(`status ${status.word}: ${parts.filter(Boolean).join("; ")}.`);
  }
  if (queue && !dispatch) notes.push(`${queue} is the address of the queue, not of the fault.`);
  if (dispatch?.grid && dispatch.workgroup) {
    const scratch = dispatch.privateBytes ? `, ${byteCount(dispatch.privateBytes)} of private memory each` : "";
    notes.push(
      `the packet at the head of the queue: [${dispatch.grid}] work-items in groups of [${dispatch.workgroup}]${scratch}.`,
    );
  }
  if (dispatch?.rptr !== undefined && dispatch.wptr !== undefined && dispatch.wptr > dispatch.rptr) {
    const { rptr, wptr } = dispatch;
    notes.push(
      `the queue held ${plural(wptr - rptr, "packet")} (rptr ${rptr}, wptr ${wptr}), so a trace's last launch would be a later one.`,
    );
  }
  for (const space of ["private", "lds"] as const) {
    const values = [...new Set(pointers.filter((pointer) => pointer.space === space).map(({ value }) => value))];
    const [first, ...others] = values.sort();
    if (!first) continue;
    const base = space === "private" ? "each thread's stack" : "each block's shared memory";
    const more = others.length > 0 ? ` So ${others.length > 1 ? "are" : "is"} ${others.join(", ")}.` : "";
    const offset = apertureOf(BigInt(first))?.offset;
    notes.push(
      `${first} is a valid ${space === "lds" ? "LDS" : space} address, not corruption: offset ${offset} in the aperture through which pointers reach ${base}.${more}`,
    );
  }
  if (/^Cijk_.*ISA1201/.test(facts.kernel ?? "")) {
    notes.push(
      "such Tensile kernels for gfx1201 were reported to read past an operand on ROCm 7.2 and 7.14: https://github.com/ROCm/rocm-libraries/issues/7992",
    );
  }
  if (facts.imprecise)
    notes.push("precise memory reporting was off, so the faulting instruction may be an earlier one.");
  return notes;
}
