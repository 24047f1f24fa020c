// Turns a bitmap into runs. A launch on a few columns of a matrix leaves a long bitmap that is nearly empty.
import type { ByteSet } from "../../base/byte-set.ts";
import type { Arena } from "../../exec/arena.ts";
import { isNonzero, long, plus, times } from "../../exec/routines/shape.ts";
import { brIf, type Code, I32, I64, loop, ret, when } from "../../wasm/code.ts";
import { type FunctionBuilder, ModuleBuilder } from "../../wasm/module.ts";
import { i32, i64, i64x2, v128 } from "../../wasm/ops.ts";

const STRIDE = 64;
/** With more starts and ends than one in so many words, and more than a few, the bits are kept. */
const WORDS_FOR_EACH_EDGE = 8;
const FEW_EDGES = 16;

/** Lists the index of each bit that differs from the one before it. Returns how many, or -1 if the list is too short. */
type FindEdges = (start: number, end: number, list: number, listEnd: number) => number;

function findEdges(fn: FunctionBuilder): Code {
  const [start, end, list, listEnd] = fn.params.map(({ get }) => i64.extendU(get));
  // `inside` is all ones within a run.
  const [at, next, inside, word, edges] = times(5, () => fn.local(I64));
  const differences = times(STRIDE / 16, (part) => v128.xor(v128.load(at.get, 16 * part), i64x2.splat(inside.get)));
  const listEdges = loop((again) => [
    when(i64.eq(next.get, listEnd), ret(i32.const(-1))),
    i64.store32(next.get, 0, i64.add(i64.shl(i64.sub(at.get, start), long(3)), i64.ctz(edges.get))),
    next.set(plus(next.get, 4)),
    brIf(again, isNonzero(edges.tee(i64.and(edges.get, plus(edges.get, -1))))),
  ]);
  const readWords = loop((again) => [
    edges.set(i64.xor(word.tee(i64.load(at.get)), i64.sub(i64.shl(word.get, long(1)), inside.get))),
    inside.set(i64.shrS(word.get, long(63))),
    when(isNonzero(edges.get), listEdges),
    brIf(again, isNonzero(i64.and(i64.sub(at.tee(plus(at.get, 8)), start), long(STRIDE - 1)))),
  ]);
  return [
    at.set(start),
    next.set(list),
    loop((again) => [
      when(v128.anyTrue(differences.reduce((a, b) => v128.or(a, b))), readWords, at.set(plus(at.get, STRIDE))),
      brIf(again, i64.ltU(at.get, end)),
    ]),
    i32.wrap(i64.shrU(i64.sub(next.get, list), long(2))),
  ];
}

const finders = new WeakMap<Arena, FindEdges>();

function finderFor(arena: Arena): FindEdges {
  const signature = { params: [I32, I32, I32, I32], result: I32 } as const;
  const find = finders.get(arena) ?? new ModuleBuilder("edges", signature, findEdges).instantiate(arena.memory);
  finders.set(arena, find);
  return find;
}

/**
 * Copies the arena's bits that stand for the offsets from `low` on, as runs if there are few. Nothing if none is set.
 * Their bytes must be a multiple of `STRIDE`.
 */
export function setOfBits(arena: Arena, bits: Int32Array, low: number): ByteSet | undefined {
  const high = low + 32 * bits.length;
  const room = 4 * (FEW_EDGES + Math.floor(bits.length / WORDS_FOR_EACH_EDGE));
  const list = arena.allocateLocal(room);
  if (list === undefined) return { low, high, bits: bits.slice() };
  const count = finderFor(arena)(bits.byteOffset, bits.byteOffset + bits.byteLength, list, list + room);
  const runs: number[] = [];
  for (let edge = 0; edge < count; edge++) runs.push(low + arena.i32[list / 4 + edge]);
  arena.freeLocal(list, room);
  if (count < 0) return { low, high, bits: bits.slice() };
  if (count % 2 === 1) runs.push(high);
  return count > 0 ? { low: runs[0], high: runs[runs.length - 1], runs } : undefined;
}
