// A kernel's arguments by name and value. Names come from the debug information; without it, arguments are counted.
import { hex } from "../../base/text.ts";
import { readFunction, TAG } from "../../code/dwarf/entries.ts";
import { type Field, fieldAt } from "../../code/dwarf/types.ts";
import type { DevicePlace } from "../../exec/launch.ts";
import type { RunningLaunch } from "../../machine/launches.ts";
import { kernelCodeOf } from "../kernel-code.ts";
import { findInputs } from "./pointer-flow.ts";

const MAX_SHOWN = 12;
const MAX_WORDS_READ = 256;
/** A number beyond this is more likely to be recognised in hexadecimal. */
const LARGE = 2n ** 32n;

function declaredField({ task: { kernel }, argumentLayout }: RunningLaunch, index: number, at: number) {
  const { object } = kernel.code;
  return readFunction(object.elf, object.symbol(kernel.metadata.name)?.address, ({ children }) => {
    const parameters = children.filter(({ tag }) => tag === TAG.parameter);
    if (parameters.length !== argumentLayout.length) return undefined;
    const { type, name = `argument ${index + 1}` } = parameters[index];
    return { field: fieldAt(type, name, argumentLayout[index].offset, at) };
  });
}

/** What holds a byte of the arguments; nothing for padding. A struct that is not described is taken for fields of `width` bytes. */
export function argumentAt(launch: RunningLaunch, at: number, width: number): Field | undefined {
  const index = launch.argumentLayout.findIndex(({ offset, size }) => at >= offset && at < offset + size);
  if (index < 0) return undefined;
  const declared = declaredField(launch, index, at);
  if (declared) return declared.field;
  const { offset, size } = launch.argumentLayout[index];
  if (size <= 8) return { name: `argument ${index + 1}`, offset, bytes: size, kind: "signed" };
  const bytes = Math.min(width, offset + size - at);
  return { name: `byte ${at - offset} of argument ${index + 1}`, offset: at, bytes, kind: "signed" };
}

function showValue({ argumentBytes }: RunningLaunch, { offset, bytes, kind }: Field): string {
  const data = Buffer.from(argumentBytes.subarray(offset, offset + bytes));
  if (kind === "float" && (bytes === 4 || bytes === 8)) {
    return String(bytes === 8 ? data.readDoubleLE() : Number(data.readFloatLE().toPrecision(7)));
  }
  const bits = data.reduceRight((value, byte) => (value << 8n) | BigInt(byte), 0n);
  const value = kind === "signed" ? BigInt.asIntN(8 * bytes, bits) : bits;
  return kind === "pointer" || kind === "float" || value >= LARGE || value <= -LARGE ? hex(bits) : String(value);
}

/** An address is followed by its low word, so an aligned dword of a struct is taken for the start of eight bytes. */
function fieldsAt(launch: RunningLaunch, words: number[]): Field[] {
  const fields: Field[] = [];
  for (const word of words) {
    const isCovered = fields.some(({ offset, bytes }) => word >= offset && word < offset + bytes);
    const next = Buffer.from(launch.argumentBytes.subarray(word + 4, word + 8));
    const isWide = word % 8 === 0 && next.length === 4 && (words.includes(word + 4) || next.readUInt32LE() >= 2 ** 12);
    const field = isCovered ? undefined : argumentAt(launch, word, isWide ? 8 : 4);
    if (field) fields.push(field);
  }
  return fields;
}

/**
 * Notes on the arguments that an instruction's address was made from, and on those that let the thread get there. Where
 * the code shows none, as when it is not optimised, all are listed.
 */
export function explainArguments(launch: RunningLaunch, { stack }: DevicePlace): string[] {
  const inputs = findInputs(kernelCodeOf(launch.operation.stream.process.machine.arena, launch.launch), stack[0]);
  const behind = fieldsAt(launch, inputs.address);
  const tested = fieldsAt(launch, inputs.conditions).filter(({ offset }) => !behind.some((it) => it.offset === offset));
  const note = (lead: string, fields: Field[]): string[] => {
    const shown = fields.slice(0, MAX_SHOWN).map((field) => `${field.name} = ${showValue(launch, field)}`);
    const more = fields.length > MAX_SHOWN ? ` and ${fields.length - MAX_SHOWN} more` : "";
    return shown.length > 0 ? [`${lead} ${shown.join(", ")}${more}`] : [];
  };
  if (behind.length + tested.length > 0)
    return [...note("the address comes from", behind), ...note("conditions before it test", tested)];
  const words = Array.from(
    { length: Math.min(launch.argumentBytes.length >> 2, MAX_WORDS_READ) },
    (_, word) => 4 * word,
  );
  return note("the kernel was given", fieldsAt(launch, words));
}
