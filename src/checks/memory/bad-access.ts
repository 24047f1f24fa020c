// Why the machine refused an access by a kernel.

import { byteCount, hex } from "../../base/text.ts";
import type { BadAccess } from "../../exec/launch.ts";
import type { RunningLaunch } from "../../machine/launches.ts";
import type { Allocation } from "../../machine/memory/allocation.ts";
import { diagnoseNow, explainAddress } from "../../machine/memory/bad-address.ts";
import { type Diagnosis, nearest } from "../../machine/memory/diagnose.ts";
import type { Misuse } from "../../machine/memory/misuse.ts";
import { momentOf } from "../../machine/memory/parts.ts";
import { nameSpan } from "../../machine/memory/span.ts";
import { PAST_TENSE } from "../places.ts";
import { explainDenial } from "./denial.ts";
import { argumentWords, traceAddress, traceToPart } from "./provenance.ts";

/** A 32-bit index of large elements. */
const INDEX_REACH = 2 ** 40;
/** An address this near to an allocation came from it, whatever else the kernel was given. */
const CERTAIN_REACH = 2 ** 20;

export function explainBadAccess(event: BadAccess, launch: RunningLaunch): Misuse {
  const { process, context } = launch.operation.stream;
  const subject = `GPU ${context.ordinal} ${PAST_TENSE[event.access]}`;
  const { address, bytes } = event;
  if (event.space !== "global") return explainSegment(event, launch, subject);
  if (event.access === "execute") {
    return {
      kind: "invalid-address",
      message: `${subject} ${hex(address)}, which is not in the kernel's code`,
      help: "a function pointer or a virtual table was null, overwritten, or made on the host or on another GPU.",
      spans: [],
    };
  }
  const diagnosis = blame(event, launch);
  if (diagnosis.type !== "inside") {
    return { notes: diagnosis.notes, ...explainAddress(process, subject, diagnosis, address, bytes) };
  }
  return { ...explainDenial(context, subject, diagnosis.span, event.access !== "read"), access: { address, bytes } };
}

/** Blames an address that hits nothing on the allocation that its pointer came from, not on the nearest one. */
function blame(event: BadAccess, launch: RunningLaunch): Diagnosis<Allocation> & { notes?: string[] } {
  const { address, bytes, hints } = event;
  const { process } = launch.operation.stream;
  const at = Number(address);
  const near = diagnoseNow(process, at, bytes, CERTAIN_REACH);
  const moment = momentOf(launch.operation);
  if (near.type === "inside" && process.space.parts.divides(near.span, moment)) {
    const pointers = [...hints.map(Number), ...argumentWords(launch)];
    const part = process.space.parts.diagnose(near.span, at, bytes, moment, pointers);
    if (part.type !== "inside") return part;
    const origin = traceToPart(event, launch);
    const notes = [`these bytes belong to another buffer, ${nameSpan(part.span)}`];
    if (origin && origin.low !== part.span.low) return { type: "outside", span: origin, notes };
  }
  if (near.type === "outside" && near.span.kind === "variable") {
    // Variables lie close together, so the nearest need not be the one that was indexed.
    const indexed = hints.map((hint) => process.space.map.at(Number(hint))).find((span) => span?.kind === "variable");
    if (indexed) return { type: "outside", span: indexed };
  }
  if (near.type !== "unknown") return near;
  const traced = traceAddress(event, launch);
  if (traced) return { type: "outside", span: traced.span, notes: [traced.note] };
  if (process.space.isPageable(at)) return near;
  const originAmong = (pointers: number[]): Allocation | undefined => {
    const origins = pointers
      .filter((pointer) => Math.abs(pointer - at) <= INDEX_REACH)
      .map((pointer) => diagnoseNow(process, pointer, 1, CERTAIN_REACH).span);
    // Most indexes are positive.
    return (
      nearest(
        origins.filter((span) => span && span.low <= at),
        at,
      ) ?? nearest(origins, at)
    );
  };
  const hinted = hints.map((hint) => originAmong([Number(hint)])).find(Boolean);
  const span = hinted ?? originAmong(argumentWords(launch));
  return span ? { type: "outside", span } : diagnoseNow(process, at, bytes);
}

function explainSegment({ space, address }: BadAccess, { launch, task }: RunningLaunch, subject: string): Misuse {
  const offset = BigInt.asIntN(32, address);
  const { ldsBytes, usesDynamicStack } = task.kernel.metadata;
  if (space === "lds") {
    const parts = `${ldsBytes} declared in the kernel and ${task.dynamicLds} given at the launch`;
    return {
      kind: "out-of-bounds",
      message: `${subject} shared memory at offset ${offset}, but the block has ${byteCount(launch.ldsBytes)}`,
      help: "check the index against the __shared__ array. For extern __shared__, the launch's third parameter is in bytes, not elements.",
      notes: task.dynamicLds > 0 || ldsBytes === 0 ? [`its bytes are ${parts}`] : undefined,
      spans: [],
    };
  }
  const stack = usesDynamicStack ? " If calls nest deeply, raise hipLimitStackSize with hipDeviceSetLimit." : "";
  return {
    kind: "out-of-bounds",
    message: `${subject} private memory at offset ${offset}, but the thread has ${byteCount(launch.privateBytes)}`,
    help: `check the index against the length of the local array.${stack}`,
    spans: [],
  };
}
