// Offload bundles: a list of code objects by target. Only the list is read until one of them is wanted.
import { CodeObject } from "./code-object.ts";
import { COMPRESSED_MAGIC, CompressedBundle } from "./compressed-bundle.ts";
import { loadCompressed } from "./compressed-code.ts";
import { Elf, EM_AMDGPU, isElf } from "./elf.ts";
import { type ByteSource, FormatError, readExactly, readU64, slice, startsWith } from "./source.ts";
import { parseTargetId, type TargetId, targetOfElfFlags } from "./target-id.ts";

const PLAIN_MAGIC = "__CLANG_OFFLOAD_BUNDLE__";
const MAX_ENTRIES = 4096;
const USUAL_LIST_BYTES = 2048;
const MAX_NAME_BYTES = 1024;
const GPU_ENTRY = /^(?:hip|hipv4|hcc)-amdgcn-amd-amdhsa-[^-]*?-?(gfx.*)$/;

export interface BundleEntry {
  target: TargetId;
  /** Reads the code object, which from then on no longer needs the source. */
  load(): CodeObject;
}

/** Why code that is kept outside its binary is not there. */
export interface Absence {
  reason: string;
  help: string;
}

export interface Bundle {
  /** Choose among them with `bestMatch`. */
  entries: BundleEntry[];
  /** It also holds SPIR-V, which the real runtime compiles for any GPU. */
  portable?: boolean;
  /** The bytes that it takes in its source. */
  size: number;
  /** For a GPU, or for any, that no entry suits. Throws a `FormatError` if the code is there but cannot be read. */
  absence?(device?: TargetId): Absence | undefined;
}

/** `what` names the code in an error. */
type Load = (offset: number, size: number, what: string) => CodeObject;

const loadFrom =
  (source: ByteSource): Load =>
  (offset, size, what) =>
    new CodeObject(readExactly(source, offset, size, what));

function entry(target: TargetId, load: Load, offset: number, size: number): BundleEntry {
  return { target, load: () => load(offset, size, `the end of the code for ${target.processor}`) };
}

/** Each read of a program's memory is a system call, and a library can have hundreds of bundles. */
function withStartRead(source: ByteSource): ByteSource {
  const start = source.read(0, USUAL_LIST_BYTES);
  return {
    size: source.size,
    read: (at, length) => (at + length <= start.length ? start.subarray(at, at + length) : source.read(at, length)),
  };
}

function readPlainBundle(list: ByteSource, load: Load): Bundle {
  const what = "the bundle's list of targets";
  const count = readU64(readExactly(list, PLAIN_MAGIC.length, 8, what), 0);
  if (count > MAX_ENTRIES) throw new FormatError(`the bundle lists ${count} targets; the limit is ${MAX_ENTRIES}`);
  const entries: BundleEntry[] = [];
  let at = PLAIN_MAGIC.length + 8;
  let end = at;
  let portable = false;
  for (let index = 0; index < count; index++) {
    const fields = readExactly(list, at, 24, what);
    const [offset, size, nameSize] = [readU64(fields, 0), readU64(fields, 8), readU64(fields, 16)];
    if (nameSize > MAX_NAME_BYTES) throw new FormatError(`the bundle is damaged: a name in it has ${nameSize} bytes`);
    const name = readExactly(list, at + 24, nameSize, what).toString("latin1");
    const target = GPU_ENTRY.exec(name)?.[1];
    portable ||= name.endsWith("amdgcnspirv");
    if (target && size > 0) entries.push(entry(parseTargetId(target), load, offset, size));
    at += 24 + nameSize;
    end = Math.max(end, at, size > 0 ? offset + size : 0);
  }
  if (end > list.size) throw new FormatError(`the bundle is truncated: it has ${list.size} of its ${end} bytes`);
  return { entries, portable, size: end };
}

/** Reads whatever HIP accepts as a module: a plain bundle, a compressed one, or a bare code object. */
export function readBundle(source: ByteSource): Bundle {
  if (startsWith(source, PLAIN_MAGIC)) return readPlainBundle(withStartRead(source), loadFrom(source));
  if (startsWith(source, COMPRESSED_MAGIC)) {
    const compressed = new CompressedBundle(source);
    const list = withStartRead(compressed.start);
    if (!startsWith(list, PLAIN_MAGIC)) throw new FormatError("the compressed bundle does not hold a bundle");
    return {
      ...readPlainBundle(list, (...part) => loadCompressed(compressed, ...part)),
      // Version 1 does not record it, and must be inflated to its end.
      get size() {
        return compressed.size;
      },
    };
  }
  if (!isElf(source)) throw new FormatError("it is neither an offload bundle nor a code object");
  const elf = new Elf(source);
  if (elf.machine !== EM_AMDGPU) throw new FormatError("it is an ELF file, but not one for an AMD GPU");
  return { entries: [entry(targetOfElfFlags(elf.flags), loadFrom(source), 0, elf.size)], size: elf.size };
}

function skipZeros(source: ByteSource, from: number): number {
  for (let at = from; at < source.size; at += 4096) {
    const index = source.read(at, 4096).findIndex((byte) => byte !== 0);
    if (index >= 0) return at + index;
  }
  return source.size;
}

/** The bundles in a host program, library or object file: one for each translation unit. */
export function* embeddedBundles(host: Elf): Generator<Bundle> {
  const section = host.section(".hip_fatbin");
  if (!section?.hasContents) return;
  const source = slice(host.source, section.offset, section.size);
  for (let at = skipZeros(source, 0); at < source.size; ) {
    const bundle = readBundle(slice(source, at));
    yield bundle;
    at = skipZeros(source, at + bundle.size);
  }
}
