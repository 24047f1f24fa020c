// A block's log of its LDS steps since the last barrier, and the code that writes it.
import { reserveFields } from "../../exec/access/layout.ts";
import { long, plus, times } from "../../exec/routines/shape.ts";
import { LDS_APERTURE } from "../../isa/registers.ts";
import { CALL_STACK_DEPTH, GROUP, ROW, VGPR_BYTES, WAVE } from "../../jit/layout.ts";
import { execAt, laneMask } from "../../jit/leaves.ts";
import { block, br, brIf, type Code, I32, I64, type Label, loop, ret, V128, when } from "../../wasm/code.ts";
import type { Callee, FunctionBuilder, Local, Signature } from "../../wasm/module.ts";
import { i32, i32x4, i64, v128 } from "../../wasm/ops.ts";

/** For the launch that has been entered: how far a log lies after its LDS and how long it may get, which is 0 for none. */
export const THREAD = reserveFields("thread", { logAt: 8, logBytes: 8, seed: 4 });

/** Where the log starts and ends, the `KIND` bits of its steps, and whether the judge has seen an earlier part. */
export const LOG = reserveFields("group", { start: 8, end: 8, kinds: 4, isPart: 4 });
/** The hash lies just before the start. */
export const HASH_BYTES = 16;

export const KIND = { load: 1, store: 2, atomic: 4 } as const;

/**
 * Four i32 values. Then the address's rows, or else the caller and the lanes' addresses; and then for a store the lanes of
 * each register, which are not hashed.
 */
export const ENTRY = { site: 0, wave: 4, lanes: 8, rows: 16, caller: 16, addresses: 32 } as const;
/** A bit in an entry's site: nobody has asked whether the source lets this wave make the load (guarded-loads.ts). */
export const UNASKED = 2 ** 30;
export const LONGEST_ENTRY = ENTRY.addresses + 5 * VGPR_BYTES;

export interface EntryShape {
  /** 0 for a step in global memory that may read a flag. */
  kind: number;
  waveSize: 32 | 64;
  address: "none" | "rows" | "lanes" | "flat";
  dataWords: number;
  /** It is a store whose neighbouring lanes may have one address. */
  mayRepeat: boolean;
  /** It matters only in a group of several waves. */
  needsCompany: boolean;
}

export const addressBytes = ({ address, waveSize }: EntryShape): number =>
  address === "lanes" || address === "flat" ? 4 * waveSize : 0;

export const entryBytes = (shape: EntryShape): number =>
  ENTRY.addresses + addressBytes(shape) + 4 * shape.waveSize * shape.dataWords;

/** Takes the wave, the site's id, and the offsets in the wave of its address and data. Says whether it logged anything. */
export const APPEND: Signature = { params: [I64, I32, I64, I64], result: I32 };

/** Odd, and unrelated to each other. */
const factor = (index: number): Code =>
  v128.const(...(times(4, (lane) => Math.imul(0x9e3779b1, (4 * index + lane + 7) ** 5) | 1) as [number]));

export const hashOf = (group: Code): [Code, number] => [plus(i64.load(group, LOG.start), -HASH_BYTES), 0];

/**
 * Switches off each lane that stores the same as the one before it, as where a whole wave stores its sum. The log would
 * otherwise be free of races only for these values.
 */
function dropRepeats(
  fn: FunctionBuilder,
  { address, dataWords }: EntryShape,
  lanes: Local,
  addresses: Code,
  data: Code,
): Code {
  const [rest, lane, last] = times(3, () => fn.local(I64));
  const place = (at: Local): Code =>
    i32.load(
      i64.add(addresses, i64.shl(address === "rows" ? i64.shrU(at.get, long(Math.log2(ROW))) : at.get, long(2))),
    );
  const word = (at: Local, index: number): Code =>
    i32.load(i64.add(data, i64.shl(at.get, long(2))), VGPR_BYTES * index);
  const differs = times(dataWords, (index) => i32.xor(word(lane, index), word(last, index))).reduce((a, b) =>
    i32.or(a, b),
  );
  const takeNext = (exit: Label): Code => [
    last.set(lane.get),
    brIf(exit, i64.eqz(rest.tee(i64.and(rest.get, plus(rest.get, -1))))),
    lane.set(i64.ctz(rest.get)),
  ];
  return block((done) => [
    lane.set(i64.ctz(rest.tee(lanes.get))),
    takeNext(done),
    brIf(done, i32.ne(place(lane), place(last))),
    loop((next) => [
      when(
        i32.eqz(i32.or(i32.xor(place(lane), place(last)), differs)),
        lanes.set(i64.xor(lanes.get, i64.shl(long(1), lane.get))),
      ),
      takeNext(done),
      br(next),
    ]),
  ]);
}

/** `drain` takes the group, and empties a log that is nearly full. */
export function appendRoutine(fn: FunctionBuilder, shape: EntryShape, drain: Callee): Code {
  const { kind, waveSize, address, dataWords } = shape;
  const [wave, site, addresses, data] = fn.params;
  const [lanes, group, entry] = times(3, () => fn.local(I64));
  const [sum, quad] = times(2, () => fn.local(V128));
  const quads = waveSize / 4;
  const put = (at: number, value: Code): Code => [
    v128.store(entry.get, at, quad.tee(value)),
    sum.set(i32x4.add(sum.get, i32x4.mul(quad.get, factor(at / 16)))),
  ];
  const inLds = (at: number): Code => {
    const bits = i32x4.bitmask(
      i32x4.eq(v128.load(addresses.get, VGPR_BYTES + 16 * at), v128.const(LDS_APERTURE / 2 ** 32)),
    );
    return i64.shl(i64.extendU(bits), long(4 * at));
  };
  // Lanes that are off hold anything, which would spoil the hash.
  const activeAddresses = (at: number): Code =>
    v128.and(v128.load(addresses.get, 16 * at), laneMask(i64.and(i64.shrU(lanes.get, long(4 * at)), long(15))));
  const innermost = plus(i64.load32U(wave.get, WAVE.callDepth), -1);
  const caller = i32.load(i64.add(wave.get, i64.shl(innermost, long(2))), WAVE.callStack);
  const header = [site.get, i32.wrap(wave.get), i32.wrap(lanes.get), i32.wrap(i64.shrU(lanes.get, long(32)))];
  return [
    group.set(i64.load(wave.get, WAVE.group)),
    shape.needsCompany ? when(i32.eq(i32.load(group.get, GROUP.waveCount), i32.const(1)), ret(i32.const(0))) : [],
    addresses.set(i64.add(wave.get, addresses.get)),
    lanes.set(execAt(wave.get, waveSize)),
    address === "flat"
      ? lanes.set(
          i64.and(
            lanes.get,
            times(quads, inLds).reduce((a, b) => i64.or(a, b)),
          ),
        )
      : [],
    when(i64.eqz(lanes.get), ret(i32.const(0))),
    data.set(i64.add(wave.get, data.get)),
    shape.mayRepeat ? dropRepeats(fn, shape, lanes, addresses.get, data.get) : [],
    when(
      i64.gtU(i64.sub(i64.load(group.get, LOG.end), i64.load(group.get, LOG.start)), i64.load(THREAD.logBytes)),
      fn.module.call(drain, { params: [I32] }, i32.wrap(group.get)),
    ),
    entry.set(i64.load(group.get, LOG.end)),
    i64.store(group.get, LOG.end, plus(entry.get, entryBytes(shape))),
    i32.store(group.get, LOG.kinds, i32.or(i32.load(group.get, LOG.kinds), i32.const(kind))),
    sum.set(v128.load(...hashOf(group.get))),
    put(
      0,
      header.reduce((vector, word, at) => i32x4.replace(vector, at, word), v128.const(0)),
    ),
    put(
      ENTRY.rows,
      address === "rows"
        ? v128.load(addresses.get)
        : i32x4.splat(when(i64.ltU(innermost, long(CALL_STACK_DEPTH)), caller, i32.const(0), I32)),
    ),
    times(addressBytes(shape) / 16, (at) => put(ENTRY.addresses + 16 * at, activeAddresses(at))),
    sum.set(i32x4.mul(sum.get, factor(0))),
    v128.store(...hashOf(group.get), v128.xor(sum.get, i32x4.shrU(sum.get, i32.const(15)))),
    times(dataWords * quads, (at) =>
      v128.store(
        entry.get,
        ENTRY.addresses + addressBytes(shape) + 16 * at,
        v128.load(data.get, VGPR_BYTES * Math.floor(at / quads) + 16 * (at % quads)),
      ),
    ),
    i32.const(1),
  ];
}
