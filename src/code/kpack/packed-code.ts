// A binary whose GPU code was moved to kpack archives. In place of its bundles it holds one reference: its name in
// the archives, and where to look for them.
import { existsSync } from "node:fs";
import { basename } from "node:path";
import { systemReason } from "../../os/text-file.ts";
import type { Absence, Bundle, BundleEntry } from "../bundle.ts";
import { CodeObject } from "../code-object.ts";
import type { Elf } from "../elf.ts";
import { type ByteSource, FormatError, slice, withFile } from "../source.ts";
import { coversProcessor, type TargetId } from "../target-id.ts";
import { Archive } from "./archive.ts";
import { Fields } from "./fields.ts";
import {
  type ArchivePath,
  archivesAt,
  isDisabled,
  PLACEHOLDER,
  type Surroundings,
  searchPaths,
  usualPackage,
} from "./search.ts";

const MAX_REFERENCE_BYTES = 1 << 16;
const WRAPPER_BYTES = 24;

interface Candidate extends ArchivePath {
  archive?: Archive;
  /** AMD's loader passes over what it cannot read, so this matters only if no other archive has the code. */
  failure?: FormatError;
}

function naming<T>(path: string, read: () => T): T {
  try {
    return read();
  } catch (error) {
    if (!(error instanceof FormatError) && !(error as NodeJS.ErrnoException).syscall) throw error;
    throw new FormatError(`${path}: ${systemReason(error)}`);
  }
}

/** Gives what `read` does, or else the place with the reason why it cannot be read. */
function trying(place: ArchivePath, read: () => Candidate[]): Candidate[] {
  try {
    return naming(place.path, read);
  } catch (error) {
    if (!(error instanceof FormatError)) throw error;
    return [{ ...place, failure: error }];
  }
}

const opened = (place: ArchivePath): Candidate[] =>
  existsSync(place.path)
    ? trying(place, () => [{ ...place, archive: withFile(place.path, (file) => new Archive(file)) }])
    : [place];

const featureCount = ({ target }: BundleEntry): number => Object.keys(target).length;

export class PackedCode {
  readonly #name: string;
  readonly #paths: string[];
  readonly #candidates: Candidate[];

  constructor(
    reference: ByteSource,
    private readonly surroundings: Surroundings,
  ) {
    const fields = Fields.decode(reference.read(0, MAX_REFERENCE_BYTES), "the reference to its kpack archives");
    const list = fields.list("kpack_search_paths");
    const recorded = list.keys.map((index) => list.text(index));
    this.#name = fields.text("kernel_name");
    this.#paths = isDisabled(surroundings) ? [] : searchPaths(recorded, surroundings);
    this.#candidates = this.#paths.flatMap((path) => trying({ path }, () => archivesAt(path).flatMap(opened)));
  }

  /** The code of the binary's translation unit of this number, as a bundle would hold it. */
  unit(index: number): Bundle {
    const entries = this.#candidates.flatMap((candidate) => this.#entriesIn(candidate, index));
    // The loader tries the target with the most features first.
    entries.sort((a, b) => featureCount(b) - featureCount(a));
    return { entries, size: 0, absence: (device) => this.#absence(device) };
  }

  #entriesIn({ path, only, archive }: Candidate, index: number): BundleEntry[] {
    // The packer of whole trees leaves the number out.
    const names = [`${this.#name}#${index}`, ...(index === 0 ? [this.#name] : [])];
    return naming(path, () => names.flatMap((name) => archive?.codeOf(name) ?? []))
      .filter(({ target }) => !only || only.processor === target.processor)
      .map(({ target, read }) => ({
        target: { ...only, ...target },
        load: () => naming(path, () => new CodeObject(withFile(path, read))),
      }));
  }

  #absence(device?: TargetId): Absence | undefined {
    if (isDisabled(this.surroundings)) {
      return {
        reason: "its code is in kpack archives, which ROCM_KPACK_DISABLE turns off",
        help: "unset ROCM_KPACK_DISABLE.",
      };
    }
    const suited = this.#candidates.filter(({ only }) => !only || !device || coversProcessor(only, device.processor));
    const failure = suited.find(({ failure }) => failure)?.failure;
    if (failure) throw failure;
    const processor = device?.processor ?? "gfxNNN";
    const patterns = suited.some(({ only }) => only) ? [] : this.#paths.filter((path) => path.includes(PLACEHOLDER));
    const [missing] = [
      ...patterns.map((pattern) => pattern.replace(PLACEHOLDER, processor)),
      ...suited.flatMap(({ path, archive }) => (archive ? [] : path)),
    ];
    if (!missing) return undefined;
    return {
      reason: `the code of ${basename(this.surroundings.binary)} belongs in ${missing}, which is missing`,
      help: `install ${usualPackage(missing, processor)}, or name the archive in ROCM_KPACK_PATH.`,
    };
  }
}

/** One bundle for each translation unit, or nothing if the binary holds its own code. */
export function packedBundles(host: Elf, surroundings: Surroundings): Bundle[] | undefined {
  const reference = host.section(".rocm_kpack_ref");
  if (!reference?.hasContents) return undefined;
  const code = new PackedCode(slice(host.source, reference.offset, reference.size), surroundings);
  const wrappers = host.section(".hipFatBinSegment");
  const length = wrappers ? slice(host.source, wrappers.offset, wrappers.size).size / WRAPPER_BYTES : 0;
  return Array.from({ length }, (_, index) => code.unit(index));
}
