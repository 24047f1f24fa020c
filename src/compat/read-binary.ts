// What a program, library, object file, archive or code object needs from HIP, and which GPUs it has code for.
import { type Bundle, readBundle } from "../code/bundle.ts";
import { Elf, EM_AMDGPU, isElf } from "../code/elf.ts";
import { bundlesOf } from "../code/host-code.ts";
import { type ByteSource, FormatError, readExactly, slice, startsWith } from "../code/source.ts";
import { parseTargetId, type TargetId } from "../code/target-id.ts";

const ARCHIVE = "!<arch>\n";
const MEMBER_HEADER_BYTES = 60;
const BUNDLES = ["__CLANG_OFFLOAD_BUNDLE__", "CCOB"];
/** With -fgpu-rdc an object file has a section for each target. */
const TARGET_SECTION = /^__CLANG_OFFLOAD_BUNDLE__hip\w*-amdgcn-amd-amdhsa-[^-]*?-?(gfx.*)$/;
const HIP_SYMBOL = /^(?:_Z\d+|__)?hip(?:[A-Z]|rtc)/;

export interface BinaryContents {
  /** The targets of each translation unit that has device code. */
  units: TargetId[][];
  /** Some of the code is SPIR-V, which the runtime compiles for any GPU. */
  portable: boolean;
  /** Why code that is kept outside it is not there. */
  absence?: Bundle["absence"];
  imports: Set<string>;
  /** The number in the libamdhip64.so.N that it is linked against. */
  soname?: number;
  /** It holds nothing but device code. */
  deviceOnly: boolean;
}

export const isBinary = (source: ByteSource): boolean =>
  isElf(source) || [ARCHIVE, ...BUNDLES].some((magic) => startsWith(source, magic));

function* membersOf(archive: ByteSource): Generator<ByteSource> {
  for (let at = ARCHIVE.length; at + MEMBER_HEADER_BYTES <= archive.size; ) {
    const size = readExactly(archive, at + 48, 10, "an archive member's size").toString("latin1");
    if (!/^\d+ *$/.test(size)) throw new FormatError(`the archive is damaged at offset ${at}`);
    yield slice(archive, at + MEMBER_HEADER_BYTES, Number(size));
    at += MEMBER_HEADER_BYTES + Number(size) + (Number(size) % 2);
  }
}

function addBundle(contents: BinaryContents, { entries, portable, absence }: Bundle): void {
  contents.absence ??= absence;
  if (portable) contents.portable = true;
  else if (entries.length > 0 || absence) contents.units.push(entries.map(({ target }) => target));
}

function addHost(contents: BinaryContents, elf: Elf, path?: string): void {
  for (const bundle of bundlesOf(elf, path)) addBundle(contents, bundle);
  const targets = elf.sections.flatMap(({ name }) => TARGET_SECTION.exec(name)?.[1] ?? []);
  if (targets.length > 0) contents.units.push(targets.map(parseTargetId));
  // A weak import may be missing.
  for (const { name, weak } of elf.imports) if (!weak && HIP_SYMBOL.test(name)) contents.imports.add(name);
  const soname = elf.needed.flatMap((name) => /^libamdhip64\.so\.(\d+)/.exec(name)?.[1] ?? [])[0];
  if (soname) contents.soname = Number(soname);
}

/** Throws a `FormatError` for a damaged file. */
export function readBinary(source: ByteSource, path?: string): BinaryContents {
  const contents: BinaryContents = { units: [], portable: false, imports: new Set(), deviceOnly: false };
  if (startsWith(source, ARCHIVE)) {
    for (const member of membersOf(source)) if (isElf(member)) addHost(contents, new Elf(member));
  } else if (isElf(source) && new Elf(source).machine !== EM_AMDGPU) {
    addHost(contents, new Elf(source), path);
  } else {
    addBundle(contents, readBundle(source));
    contents.deviceOnly = true;
  }
  return contents;
}
