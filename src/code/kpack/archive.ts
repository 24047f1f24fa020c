// A .kpack file: a header, code objects that are stored plain or as one zstd frame each, and a table of contents that
// lists them by binary and by target.
import { type ByteSource, FormatError, MAX_BYTES, readExactly, readU64, slice, startsWith } from "../source.ts";
import { parseTargetId, type TargetId } from "../target-id.ts";
import { decodeZstd } from "../zstd.ts";
import { Fields } from "./fields.ts";

const ARCHIVE_MAGIC = "KPAK";
const HEADER_BYTES = 16;
const MAX_TABLE_BYTES = 64 << 20;

export interface ArchivedCode {
  target: TargetId;
  /** Takes the archive's bytes again, so that no file stays open. */
  read(archive: ByteSource): Uint8Array;
}

function inflate(frame: ByteSource, size: number): Uint8Array {
  if (size > MAX_BYTES) throw new FormatError(`a code object in it takes ${size} bytes; the limit is 2 GiB`);
  const code = new Uint8Array(size);
  let filled = 0;
  try {
    decodeZstd(frame, (piece) => {
      if (filled + piece.length > size) throw new Error(`it inflates to more than its recorded ${size} bytes`);
      code.set(piece, filled);
      filled += piece.length;
      return true;
    });
    if (filled < size) throw new Error(`it inflates to less than its recorded ${size} bytes`);
    return code;
  } catch (error) {
    throw new FormatError(`a code object in it is damaged: ${(error as Error).message}`);
  }
}

/** The frames follow their count, each after its length. */
function frameAt(frames: ByteSource, ordinal: number): ByteSource {
  const word = (at: number): number => readExactly(frames, at, 4, "a code object's length").readUInt32LE(0);
  if (ordinal >= word(0)) throw new FormatError(`it lists code object ${ordinal}, but holds ${word(0)}`);
  let at = 4;
  for (let skipped = 0; skipped < ordinal; skipped++) at += 4 + word(at);
  return slice(frames, at + 4, word(at));
}

export class Archive {
  readonly #table: Fields;

  constructor(source: ByteSource) {
    if (!startsWith(source, ARCHIVE_MAGIC)) throw new FormatError("it is not a kpack archive");
    const header = readExactly(source, 0, HEADER_BYTES, "the end of its header");
    const version = header.readUInt32LE(4);
    if (version !== 1) throw new FormatError(`it has format version ${version}; hipsan reads version 1`);
    const at = readU64(header, 8);
    const size = Math.max(1, source.size - at);
    if (size > MAX_TABLE_BYTES) throw new FormatError(`its table of contents takes ${size} bytes; the limit is 64 MiB`);
    this.#table = Fields.decode(readExactly(source, at, size, "its table of contents"), "its table of contents");
  }

  codeOf(unitName: string): ArchivedCode[] {
    const units = this.#table.map("toc");
    if (!units.has(unitName)) return [];
    const byTarget = units.map(unitName);
    return byTarget.keys.map((name) => ({
      target: parseTargetId(name),
      read: (archive) => this.#read(archive, byTarget.map(name)),
    }));
  }

  #read(archive: ByteSource, record: Fields): Uint8Array {
    const table = this.#table;
    const scheme = table.text("compression_scheme");
    const ordinal = record.count("ordinal");
    if (scheme === "none") {
      const blob = table.list("blobs").map(String(ordinal));
      return readExactly(archive, blob.count("offset"), blob.count("size"), "the end of a code object");
    }
    if (scheme !== "zstd-per-kernel") throw new FormatError(`it is stored as "${scheme}", which hipsan does not read`);
    const frames = slice(archive, table.count("zstd_offset"), table.count("zstd_size"));
    return inflate(frameAt(frames, ordinal), record.count("original_size"));
  }
}
