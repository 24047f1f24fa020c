// A library's entry point often jumps to its implementation, and so is in no backtrace. The caller's code still names it.
import { type Elf, PT_LOAD } from "./elf.ts";
import { readExactly } from "./source.ts";

const CALL = 0xe8;
const CALL_BYTES = 5;
/** `jmp *offset(%rip)`, which a stub has within its first bytes. */
const JUMP = Buffer.of(0xff, 0x25);
const JUMP_BYTES = 6;
const STUB_BYTES = 16;

function codeAt(elf: Elf, address: number, bytes: number): Buffer | undefined {
  const segment = elf.segments.find(
    (it) => it.type === PT_LOAD && address >= it.address && address + bytes <= it.address + it.fileSize,
  );
  return segment && readExactly(elf.source, segment.offset + address - segment.address, bytes, "x86-64 code");
}

/** The function of another binary that is called, through a stub of the PLT, by the instruction that ends at `end`. */
export function importCalledBefore(elf: Elf, end: number): string | undefined {
  const call = codeAt(elf, end - CALL_BYTES, CALL_BYTES);
  if (call?.[0] !== CALL) return undefined;
  const target = end + call.readInt32LE(1);
  const stub = codeAt(elf, target, STUB_BYTES);
  const jump = stub?.subarray(0, STUB_BYTES - 4).indexOf(JUMP) ?? -1;
  const table = elf.section(".rela.plt");
  if (!stub || jump < 0 || !table) return undefined;
  const slot = target + jump + JUMP_BYTES + stub.readInt32LE(jump + JUMP.length);
  const relocation = elf.relocationsIn(table).find(({ address }) => address === slot);
  return relocation && elf.dynamicSymbols[relocation.symbol]?.name;
}
