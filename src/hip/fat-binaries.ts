// The GPU code that a process's static constructors registered: in its memory, or in archives beside its files.
import { type Bundle, readBundle } from "../code/bundle.ts";
import { PackedCode } from "../code/kpack/packed-code.ts";
import { type ByteSource, FormatError } from "../code/source.ts";
import type { TargetId } from "../code/target-id.ts";
import type { Process } from "../machine/process.ts";
import { mappedFiles } from "../os/proc.ts";
import { perProcess } from "./handles.ts";
import { BadAddress, type FatBinary, type Program, type ProgramMemory } from "./program.ts";

/** The program's memory from an address on, to wherever it ends. */
export function memorySource(memory: ProgramMemory, address: number): ByteSource {
  return {
    size: Number.POSITIVE_INFINITY,
    read(offset, length, spare) {
      const bytes = spare?.subarray(0, length) ?? new Uint8Array(length);
      try {
        memory.readInto(address + offset, bytes);
        return bytes;
      } catch (error) {
        if (error instanceof BadAddress) return bytes.subarray(0, error.address - address - offset);
        throw error;
      }
    },
  };
}

/** The file that it came from, while the process lives. */
export const fileOf = ({ pid }: Process, { address }: FatBinary): string | undefined =>
  mappedFiles(pid).find(({ low, high }) => low <= address && address < high)?.path;

/** By the address of the reference, which a library's translation units share. `first` tells when that library has gone. */
const packedCode = perProcess(
  (_asker: { process: Process }) => new Map<number, { first: FatBinary; code: PackedCode }>(),
);

export function readFatBinary(process: Process, program: Program, fat: FatBinary): Bundle {
  const { address, packedUnit } = fat;
  const source = memorySource(program.memory, address);
  if (packedUnit === undefined) return readBundle(source);
  const known = packedCode({ process }).get(address);
  if (known && program.registry.binary(known.first.handle) === known.first) return known.code.unit(packedUnit);
  const { pid, environment } = process;
  const binary = fileOf(process, fat);
  if (!binary) throw new FormatError("it is in kpack archives, and the file that refers to them cannot be found");
  const code = new PackedCode(source, { binary, environment, workingFolder: `/proc/${pid}/cwd` });
  packedCode({ process }).set(address, { first: fat, code });
  return code.unit(packedUnit);
}

/** The targets of each binary that can be read. A bad one is reported when a kernel of it is used. */
export function targetsOf(process: Process, program: Program): TargetId[][] {
  return program.registry.allBinaries().flatMap((binary) => {
    try {
      return [readFatBinary(process, program, binary).entries.map(({ target }) => target)];
    } catch {
      return [];
    }
  });
}
