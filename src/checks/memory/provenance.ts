// Which of a kernel's arguments a wild address was made from.

import { hex } from "../../base/text.ts";
import type { BadAccess } from "../../exec/launch.ts";
import type { RunningLaunch } from "../../machine/launches.ts";
import type { Allocation } from "../../machine/memory/allocation.ts";
import { diagnoseNow } from "../../machine/memory/bad-address.ts";
import { nearest } from "../../machine/memory/diagnose.ts";
import { momentOf } from "../../machine/memory/parts.ts";
import { sizeOf } from "../../machine/memory/span.ts";
import { kernelCodeOf } from "../kernel-code.ts";
import { argumentAt } from "./arguments.ts";
import { findBases } from "./pointer-flow.ts";

export interface Provenance {
  span: Allocation;
  note: string;
}

/** A number among the arguments. The metadata does not describe the fields of structs, so any might be one. */
interface Field {
  offset: number;
  value: bigint;
}

interface Pointer extends Field {
  span: Allocation;
}

/** A stride must be this many times an allocation's size, or its leading there could well be chance. */
const LEAST_ODDS = 1024n;
/** An index times the size of an element. */
const MAX_MULTIPLE = 2n ** 24n;
/** A stride this large wraps round the address space, so its multiple can only be found by trying. */
const WRAPPING = 2n ** 56n;
const LIKELY_MULTIPLES = Array.from({ length: 64 }, (_, index) => BigInt(index + 1));

const magnitude = (value: bigint): bigint => (value < 0n ? -value : value);

function fieldsOf({ argumentBytes }: RunningLaunch, size: 4 | 8): Field[] {
  const view = new DataView(argumentBytes.buffer, argumentBytes.byteOffset, argumentBytes.length);
  return Array.from({ length: Math.floor(view.byteLength / size) }, (_, index) => ({
    offset: size * index,
    value: size === 8 ? view.getBigInt64(8 * index, true) : BigInt(view.getInt32(4 * index, true)),
  }));
}

/** The words of the arguments, among which are the pointers inside structs. */
export const argumentWords = (launch: RunningLaunch): number[] => fieldsOf(launch, 8).map(({ value }) => Number(value));

function pointersOf(launch: RunningLaunch): Pointer[] {
  return fieldsOf(launch, 8).flatMap((field) => {
    const { span } = diagnoseNow(launch.operation.stream.process, Number(field.value), 1, 1);
    return span ? [{ ...field, span }] : [];
  });
}

const knownBases = new WeakMap<object, Map<string, Map<number, number[]>>>();

/** Those of the pointers that the instruction adds an offset to, as far as the code shows. */
function basesAt({ launch, task, operation }: RunningLaunch, pointers: Pointer[], instruction: number): Pointer[] {
  const offsets = pointers.map(({ offset }) => offset);
  const known = knownBases.get(task.kernel) ?? new Map<string, Map<number, number[]>>();
  const bases =
    known.get(offsets.join()) ?? findBases(kernelCodeOf(operation.stream.process.machine.arena, launch), offsets);
  knownBases.set(task.kernel, known.set(offsets.join(), bases));
  return pointers.filter(({ offset }) => bases.get(instruction)?.includes(offset));
}

/** How many strides lead from a place in the pointer's allocation to the address, if some number of them does. */
function multipleOf(stride: bigint, { span, value }: Pointer, address: bigint): bigint | undefined {
  if (magnitude(stride) < LEAST_ODDS * BigInt(Math.max(1, sizeOf(span)))) return undefined;
  const quotient = BigInt.asIntN(64, address - value) / stride;
  return [quotient, quotient + 1n, ...(magnitude(stride) < WRAPPING ? [] : LIKELY_MULTIPLES)].find((multiple) => {
    const start = BigInt.asUintN(64, address - multiple * stride);
    return multiple > 0n && multiple <= MAX_MULTIPLE && start >= span.low && start < span.high;
  });
}

function findStride(launch: RunningLaunch, bases: Pointer[], pointers: Pointer[], address: bigint) {
  const isPointer = ({ offset }: Field) => pointers.some((pointer) => pointer.offset === offset - (offset % 8));
  const strides = [...fieldsOf(launch, 8), ...fieldsOf(launch, 4)].filter((field) => !isPointer(field));
  const matches = bases.flatMap((pointer) =>
    strides.flatMap((stride) => {
      const multiple = multipleOf(stride.value, pointer, address);
      return multiple ? [{ pointer, stride, multiple }] : [];
    }),
  );
  // Of equal values, the one that follows the pointer most closely is likely to be in the same struct.
  const apart = ({ pointer, stride }: (typeof matches)[number]) => (stride.offset - pointer.offset) >>> 0;
  return matches.sort((a, b) => apart(a) - apart(b)).at(0);
}

const nameField = (launch: RunningLaunch, { offset }: Field): string | undefined => argumentAt(launch, offset, 8)?.name;

/** The code shows the pointer if that stays in registers; failing that, a huge stride among the arguments can. */
export function traceAddress({ address, place }: BadAccess, launch: RunningLaunch): Provenance | undefined {
  const pointers = pointersOf(launch);
  if (pointers.length === 0) return undefined;
  const bases = basesAt(launch, pointers, place.stack[0]);

  const strided = findStride(launch, bases.length > 0 ? bases : pointers, pointers, address);
  if (strided) {
    const { pointer, stride, multiple } = strided;
    const value = stride.value < 0n ? `-${hex(-stride.value)}` : hex(stride.value);
    const offset = `${multiple} times ${value}, the number in ${nameField(launch, stride)}`;
    return {
      span: pointer.span,
      note: `the pointer came from ${nameField(launch, pointer)}, and was moved by ${offset}`,
    };
  }
  const span = nearest(
    bases.map((base) => base.span),
    Number(address),
  );
  const pointer = bases.find((base) => base.span === span);
  return pointer && { span: pointer.span, note: `the pointer came from ${nameField(launch, pointer)}` };
}

/** The marked buffer that the code shows an address to have been made from. */
export function traceToPart({ address, place }: BadAccess, launch: RunningLaunch): Allocation | undefined {
  const { parts } = launch.operation.stream.process.space;
  const bases = basesAt(launch, pointersOf(launch), place.stack[0]);
  const origin = nearest(
    bases.map(({ value }) => parts.at(Number(value), momentOf(launch.operation))),
    Number(address),
  );
  return origin && { ...origin, ended: undefined };
}
