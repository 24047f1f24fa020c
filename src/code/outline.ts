// All that loading a code object needs to know of it, as plain data.
import { type Elf, type ElfSymbol, EM_AMDGPU, PT_LOAD, type Section, type Segment } from "./elf.ts";
import { FormatError } from "./source.ts";
import { type TargetId, targetOfElfFlags } from "./target-id.ts";

export const DESCRIPTOR_SUFFIX = ".kd";
const MAX_IMAGE_BYTES = 2 ** 32 - 1;

export interface Outline {
  target: TargetId;
  /** 4, 5 or 6. */
  version: number;
  /** The loadable ones. */
  segments: Segment[];
  sections: Section[];
  /** From virtual address 0 to the end of the last segment. */
  imageSize: number;
  /** Device and constant variables in order of address, with file-local ones unless the code is stripped. */
  variables: ElfSymbol[];
  hasRelocations: boolean;
}

export const isInImage = ({ defined, address, size }: ElfSymbol, imageSize: number): boolean =>
  defined && address + size <= imageSize;

export function outlineOf(elf: Elf): Outline {
  if (elf.machine !== EM_AMDGPU) throw new FormatError("the code object is not for an AMD GPU");
  if (elf.relocatable) throw new FormatError("the code object has not been linked");
  const version = elf.abiVersion + 2;
  if (version < 4 || version > 6) {
    throw new FormatError(`the code object has version ${version}; hipsan reads versions 4 to 6`);
  }
  const target = targetOfElfFlags(elf.flags);
  const segments = elf.segments.filter(({ type }) => type === PT_LOAD);
  if (segments.some(({ fileSize, memorySize }) => fileSize > memorySize)) {
    throw new FormatError("the code object is damaged: a segment is larger in the file than in memory");
  }
  const imageSize = segments.reduce((end, { address, memorySize }) => Math.max(end, address + memorySize), 0);
  if (imageSize > MAX_IMAGE_BYTES) {
    throw new FormatError(`the code object needs ${imageSize} bytes of memory; the limit is 4 GiB`);
  }
  const variables = elf
    .symbols("object")
    .filter((symbol) => isInImage(symbol, imageSize) && !symbol.name.endsWith(DESCRIPTOR_SUFFIX))
    .sort((a, b) => a.address - b.address);
  const hasRelocations = elf.dynamicRelocations.length > 0;
  return { target, version, segments, sections: elf.sections, imageSize, variables, hasRelocations };
}
