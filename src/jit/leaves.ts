// The code for leaves: what a run reads from the wave and from the thread.
import { EXEC, TEMP_SGPR, TEMP_VGPR } from "../isa/registers.ts";
import { type Code, I32, I64, select } from "../wasm/code.ts";
import { i16x8, i32, i32x4, i64, i64x2, joined, v128 } from "../wasm/ops.ts";
import type { Frame, RegisterFile } from "./frame.ts";
import { FIXED, GROUP, ROW, rowsOffset, sgprOffset, VGPR_BYTES, vgprOffset, WAVE } from "./layout.ts";
import type { Node, Plane } from "./node.ts";
import type { Scope } from "./scope.ts";
import { joinLanes } from "./vector-ops.ts";

/** The four lanes that one turn of a loop works on. */
export interface LaneGroup {
  /** The first of them is `lane + extraLanes`; `lane` is an i64. */
  lane: Code;
  extraLanes: number;
  /** A register's base, plus four bytes for each of `lane` lanes. */
  cursor(index: number, plane: Plane): Code;
}

/** The fixed addresses of register copies, by `planeKey`. */
export type Snapshots = Map<number, number>;
export const planeKey = (index: number, plane: Plane): number => 4 * index + plane;

const REGISTER_FILES = {
  sgpr: { limit: TEMP_SGPR, spare: TEMP_SGPR + 7, bytes: 4 },
  vgpr: { limit: 256, spare: TEMP_VGPR + 7, bytes: VGPR_BYTES },
};

/** The i64 distance from register 0 to register `index + offset`. A wild offset reaches a spare temporary. */
export function indexedDistance(file: RegisterFile, index: number, offset: Code, scope: Scope): Code {
  const { limit, spare, bytes } = REGISTER_FILES[file];
  const number = scope.keep(i32.add(offset, i32.const(index)), I32);
  return i64.extendS(i32.mul(select(i32.ltU(number, i32.const(limit)), number, i32.const(spare)), i32.const(bytes)));
}

/** The words were stored one by one, and a single load of both would wait until they had reached the cache. */
export const scalarPairAt = (wave: Code, index: number): Code =>
  joined(i64.load32U(wave, sgprOffset(index)), i64.load32U(wave, sgprOffset(index + 1)));

export const execAt = (wave: Code, waveSize: 32 | 64): Code =>
  waveSize === 64 ? scalarPairAt(wave, EXEC) : i64.load32U(wave, sgprOffset(EXEC));

/** Whether any lane is off. */
export function isPartialAt(wave: Code, waveSize: 32 | 64): Code {
  const [low, high] = [EXEC, EXEC + 1].map((index) => i32.load(wave, sgprOffset(index)));
  return i32.ne(waveSize === 64 ? i32.and(low, high) : low, i32.const(-1));
}

export const laneMask = (fourBits: Code): Code => v128.load(i64.shl(fourBits, i64.const(4)), FIXED.laneMasks);

function gather(base: Code, offset: number, lanes: Code, scope: Scope): Code {
  const distances = scope.keep(i32x4.shl(lanes, i32.const(2)));
  const word = (lane: number) => i32.load(i64.add(base, i64.extendU(i32x4.extract(distances, lane))), offset);
  return joinLanes("i32", [0, 1, 2, 3].map(word));
}

/** For the leaves that are worked out outside the loop. */
export function uniformLeaf(node: Node, scope: Scope, frame: Frame): Code {
  const { kind, index, plane } = node.leaf;
  const argument = node.args.length > 0 ? scope.scalar(node.args[0]) : undefined;
  switch (kind) {
    case "sgpr":
      if (!argument) return i32.load(frame.baseOf("sgpr", index, plane), sgprOffset(index));
      return i32.load(i64.add(frame.base(plane), indexedDistance("sgpr", index, argument, scope)), sgprOffset(0));
    case "lane":
      return i32.load(
        i64.add(frame.baseOf("vgpr", index, plane), i64.extendU(i32.shl(argument as Code, i32.const(2)))),
        vgprOffset(index),
      );
    case "rows":
      return v128.load(frame.wave, rowsOffset(index));
    case "rowBits": {
      const masks = scope.kept(node.args[0]);
      return i64x2.extract(i16x8.narrowU(masks, masks), 0);
    }
    case "checked":
      return argument as Code;
    case "codeBase":
      return i64.load(FIXED.codeBase);
    case "clock": {
      const now = scope.keep(i64.add(i64.load(FIXED.clock), i64.const(1)), I64);
      scope.statements.push(i64.store(FIXED.clock, 0, now));
      return now;
    }
    case "computeUnit":
      return i32.load(i64.load(frame.wave, WAVE.group), GROUP.computeUnit);
    case "waveInGroup":
      return i32.load(frame.wave, WAVE.indexInGroup);
    default:
      throw new TypeError(`${kind} is not uniform`);
  }
}

export function varyingLeaf(node: Node, scope: Scope, frame: Frame, group: LaneGroup, snapshots: Snapshots): Code {
  const { kind, index, plane } = node.leaf;
  const [argument] = node.args;
  const extraBytes = 4 * group.extraLanes;
  switch (kind) {
    case "vgpr": {
      if (!argument) return v128.load(group.cursor(index, plane), vgprOffset(index) + extraBytes);
      const distance = indexedDistance("vgpr", index, scope.scalar(argument), scope);
      return v128.load(i64.add(group.cursor(index, plane), distance), vgprOffset(0) + extraBytes);
    }
    case "lane": {
      const snapshot = snapshots.get(planeKey(index, plane));
      const base = snapshot === undefined ? scope.keep(frame.baseOf("vgpr", index, plane), I64) : i64.const(0);
      return gather(base, snapshot ?? vgprOffset(index), scope.once(argument), scope);
    }
    case "staged": {
      const row = i64.shrU(group.lane, i64.const(Math.log2(ROW)));
      const at = FIXED.staged + 16 * index + 4 * Math.floor(group.extraLanes / ROW);
      return v128.load32Splat(i64.shl(row, i64.const(2)), at);
    }
    case "ramp": {
      const ramps = frame.environment.constant(Array.from({ length: 64 }, (_, lane) => Math.imul(index, lane % ROW)));
      return v128.load(i64.shl(group.lane, i64.const(2)), ramps + extraBytes);
    }
    case "laneId":
      return v128.load(i64.shl(group.lane, i64.const(2)), FIXED.laneIds + extraBytes);
    case "laneBit": {
      const shifted = i64.shrU(i64.shrU(scope.scalar(argument), group.lane), i64.const(group.extraLanes));
      return laneMask(i64.and(shifted, i64.const(15)));
    }
    default:
      throw new TypeError(`${kind} has no value for each lane`);
  }
}
