// Exact sets of byte offsets within one block. They are plain data, and never change once made.

/** Every member is at least `low` and below `high`. */
export type ByteSet = RunSet | BitSet;

export interface RunSet {
  low: number;
  high: number;
  /** Starts and ends in turn, ascending. */
  runs: readonly number[];
}

export interface BitSet {
  /** A multiple of 32. */
  low: number;
  high: number;
  /** Bit `b` of word `w` stands for offset `low + 32 * w + b`. */
  bits: Int32Array;
}

/** `rows` runs of `bytes`, which is not 0, each `pitch` after the last. */
export function rangeSet(offset: number, bytes: number, rows = 1, pitch = bytes): ByteSet {
  const high = offset + (rows - 1) * pitch + bytes;
  if (pitch <= bytes) return { low: offset, high, runs: [offset, high] };
  const runs: number[] = [];
  for (let row = 0; row < rows; row++) runs.push(offset + row * pitch, offset + row * pitch + bytes);
  return { low: offset, high, runs };
}

/** From one or more runs in any order, which may overlap. */
export function setOfRuns(unordered: readonly number[]): RunSet {
  if (unordered.length === 2) return { low: unordered[0], high: unordered[1], runs: unordered };
  const count = unordered.length / 2;
  const [starts, ends] = [0, 1].map((side) => new Float64Array(count).map((_, i) => unordered[2 * i + side]).sort());
  const runs = [starts[0]];
  for (let i = 1; i < count; i++) if (starts[i] > ends[i - 1]) runs.push(ends[i - 1], starts[i]);
  runs.push(ends[count - 1]);
  return { low: starts[0], high: ends[count - 1], runs };
}

/** The first offset from `from` on that is a member, or is not; Infinity if there is none. */
function seek(set: ByteSet, from: number, member: boolean): number {
  if (from >= set.high) return member ? Infinity : from;
  if ("runs" in set) {
    let [passed, limit] = [0, set.runs.length];
    while (passed < limit) {
      const middle = (passed + limit) >>> 1;
      if (set.runs[middle] <= from) passed = middle + 1;
      else limit = middle;
    }
    return (passed % 2 === 1) === member ? from : (set.runs[passed] ?? Infinity);
  }
  if (from < set.low && !member) return from;
  const start = Math.max(from - set.low, 0);
  const flip = member ? 0 : -1;
  let mask = -1 << (start % 32);
  for (let word = Math.floor(start / 32); word < set.bits.length; word++, mask = -1) {
    const found = (set.bits[word] ^ flip) & mask;
    if (found !== 0) return set.low + 32 * word + lowestBit(found);
  }
  return member ? Infinity : set.low + 32 * set.bits.length;
}

export const lowestBit = (bits: number): number => 31 - Math.clz32(bits & -bits);

export const contains = (set: ByteSet, offset: number): boolean => seek(set, offset, false) !== offset;

function firstCommonBit(a: BitSet, b: BitSet, from: number): number {
  const high = Math.min(a.high, b.high);
  let mask = -1 << (from % 32);
  for (let at = from - (from % 32); at < high; at += 32, mask = -1) {
    const common = a.bits[(at - a.low) / 32] & b.bits[(at - b.low) / 32] & mask;
    if (common !== 0) return at + lowestBit(common);
  }
  return Infinity;
}

function firstCommonByte(a: ByteSet, b: ByteSet, from: number): number {
  let at = Math.max(from, a.low, b.low);
  if ("bits" in a && "bits" in b) return firstCommonBit(a, b, at);
  while (at < a.high && at < b.high) {
    const inA = seek(a, at, true);
    at = seek(b, inA, true);
    if (at === inA) return at;
  }
  return Infinity;
}

/** The lowest run of bytes that are in both sets and in none of `except`. */
export function firstOverlap(
  a: ByteSet,
  b: ByteSet,
  except: readonly ByteSet[] = [],
): { offset: number; bytes: number } | undefined {
  for (let at = firstCommonByte(a, b, 0); at !== Infinity; ) {
    let past = at;
    for (const set of except) past = Math.max(past, seek(set, at, false));
    if (past === at) {
      const end = Math.min(seek(a, at, false), seek(b, at, false), ...except.map((set) => seek(set, at, true)));
      return { offset: at, bytes: end - at };
    }
    at = firstCommonByte(a, b, past);
  }
  return undefined;
}

/** Sets the bits from `start` up to `end`. */
export function setBits(bits: Int32Array, start: number, end: number): void {
  const [first, last] = [Math.floor(start / 32), Math.floor((end - 1) / 32)];
  const [head, tail] = [-1 << (start % 32), -1 >>> (31 - ((end - 1) % 32))];
  if (first === last) bits[first] |= head & tail;
  else {
    bits[first] |= head;
    bits.fill(-1, first + 1, last);
    bits[last] |= tail;
  }
}

export function union(a: ByteSet, b: ByteSet): ByteSet {
  if ("runs" in a && "runs" in b) return setOfRuns(a.runs.concat(b.runs));
  const low = 32 * Math.floor(Math.min(a.low, b.low) / 32);
  const bits = new Int32Array(Math.ceil((Math.max(a.high, b.high) - low) / 32));
  for (const set of [a, b]) {
    if ("runs" in set) {
      for (let i = 0; i < set.runs.length; i += 2) setBits(bits, set.runs[i] - low, set.runs[i + 1] - low);
    } else {
      const shift = (set.low - low) / 32;
      for (let word = 0; word < set.bits.length; word++) bits[shift + word] |= set.bits[word];
    }
  }
  return { low, high: low + 32 * bits.length, bits };
}
