// The WebAssembly that starts workgroups, gives their waves turns, and opens their barriers.
import { EXEC, MODE, STATIC_MODE_MASK, TTMP0 } from "../isa/registers.ts";
import { UNIT_SIGNATURE } from "../jit/frame.ts";
import {
  BLOCK_BITS,
  FIXED,
  GROUP,
  rowsOffset,
  Status,
  sgprOffset,
  VGPR_BYTES,
  vgprOffset,
  WAVE,
} from "../jit/layout.ts";
import { endTurn, startTurn, TURN } from "../jit/turn.ts";
import { block, br, brIf, type Code, I32, I64, loop, ret, select, unreachable, when } from "../wasm/code.ts";
import { type FunctionBuilder, type Local, ModuleBuilder } from "../wasm/module.ts";
import { f64, i32, i64, v128 } from "../wasm/ops.ts";
import type { Arena } from "./arena.ts";
import type { EntryTable } from "./entry-table.ts";
import type { Instrument } from "./instrument.ts";

/** The addresses of what the runner needs to know of the running launch. All are i32 values. */
export const START = {
  /** What s0 to s31 start as, and the 32 registers from `HIGH_REGISTERS`. */
  lowRegisters: FIXED.launch,
  highRegisters: FIXED.launch + 128,
  entry: FIXED.launch + 256,
  position: FIXED.launch + 260,
  /** The offsets in a wave of the three registers that get the group's x, y and z. */
  groupIdOffsets: FIXED.launch + 264,
  groupsAlongX: FIXED.launch + 276,
  groupsAlongY: FIXED.launch + 280,
  computeUnits: FIXED.launch + 284,
  /** An `IMAGE` for each wave of a group. */
  waveImages: FIXED.launch + 292,
  waveImageBytes: FIXED.launch + 296,
  waveCount: FIXED.launch + 300,
  /** Counts down the groups to run one after another in this slot. */
  groupsLeft: FIXED.launch + 308,
  /** The entry's code takes the thread ids as rows. */
  keepsRows: FIXED.launch + 312,
  /** A bit for each wave that starts as held. */
  heldWaves: FIXED.launch + 508,
} as const;
export const HIGH_REGISTERS = 104;
/** A wave's EXEC mask, and its thread ids: as the rows of three registers, and in the lanes of as many as it has. */
export const IMAGE = { exec: 0, rows: 16, lanes: 64 } as const;

/** Anything else is the address of a wave that needs help. */
export const Outcome = { ended: 0, preempted: 1 } as const;

/** Runs the group at an address, first starting it if `fresh`. */
export type Runner = (group: number, fresh: number) => number;

const bit = (status: number): Code => i32.const(1 << status);
const increment = (address: Code, offset: number): Code =>
  i32.store(address, offset, i32.add(i32.load(address, offset), i32.const(1)));

function copy(to: Code, toOffset: number, from: Code, fromOffset: number, bytes: number): Code {
  return Array.from({ length: bytes / 16 }, (_, index) =>
    v128.store(to, toOffset + 16 * index, v128.load(from, fromOffset + 16 * index)),
  );
}

class RunnerEmitter {
  private readonly group: Local;
  private readonly wave: Local;
  private readonly lastWave: Local;

  constructor(
    private readonly fn: FunctionBuilder,
    private readonly instruments: readonly Instrument[],
    private readonly units: WebAssembly.Table,
    private readonly entries: EntryTable,
  ) {
    [this.group, this.wave, this.lastWave] = [fn.local(I64), fn.local(I64), fn.local(I64)];
  }

  emit(): Code {
    const [address, fresh] = this.fn.params;
    const seen = this.fn.local(I32);
    const outOfBudget = i32.leS(i32.load(TURN.budget), i32.const(0));
    const rounds = loop((nextRound) => [
      seen.set(i32.const(0)),
      this.forEachWave(this.takeTurn(seen)),
      when(i32.and(seen.get, i32.or(bit(Status.yielded), bit(Status.held))), ret(i32.const(Outcome.preempted))),
      when(i32.and(seen.get, bit(Status.barrier)), [
        this.openBarrier(),
        brIf(nextRound, i32.eqz(outOfBudget)),
        ret(i32.const(Outcome.preempted)),
      ]),
    ]);
    return [
      this.group.set(i64.extendU(address.get)),
      loop((nextGroup) => [
        when(fresh.get, this.startGroup(), this.findLastWave()),
        rounds,
        this.instruments.map((it) => it.groupEnd?.(this.fn, this.group.get) ?? []),
        i32.store(START.groupsLeft, 0, i32.sub(i32.load(START.groupsLeft), i32.const(1))),
        when(i32.or(i32.eqz(i32.load(START.groupsLeft)), outOfBudget), ret(i32.const(Outcome.ended))),
        this.countUpGroupId(),
        fresh.set(i32.const(1)),
        br(nextGroup),
      ]),
      unreachable,
    ];
  }

  private forEachWave(body: Code): Code {
    const { wave, lastWave, group } = this;
    return [
      wave.set(i64.add(group.get, i64.const(GROUP.bytes))),
      loop((next) => [
        body,
        brIf(next, i64.leU(wave.tee(i64.add(wave.get, i64.load32U(TURN.waveBytes))), lastWave.get)),
      ]),
    ];
  }

  private findLastWave(): Code {
    const others = i64.sub(i64.load32U(this.group.get, GROUP.waveCount), i64.const(1));
    const first = i64.add(this.group.get, i64.const(GROUP.bytes));
    return i64.store32(
      TURN.lastWave,
      0,
      this.lastWave.tee(i64.add(first, i64.mul(others, i64.load32U(TURN.waveBytes)))),
    );
  }

  private takeTurn(seen: Local): Code {
    const wave = this.wave.get;
    const [status, entry] = [this.fn.local(I32), this.fn.local(I32)];
    const callUnit = this.fn.module.callIndirect(
      this.units,
      i32.shrU(entry.get, i32.const(BLOCK_BITS)),
      UNIT_SIGNATURE,
      wave,
      i32.and(entry.get, i32.const(2 ** BLOCK_BITS - 1)),
    );
    const mode = i32.and(i32.load(wave, sgprOffset(MODE)), i32.const(STATIC_MODE_MASK));
    const lookUp = this.entries.emitLookup(
      this.fn,
      i32.load(FIXED.program),
      i32.load(wave, WAVE.tracking),
      mode,
      i32.load(wave, WAVE.position),
    );
    const passedOn = [this.wave.set(i64.load32U(TURN.wave)), seen.set(i32.or(seen.get, bit(Status.barrier)))];
    const runUntilItStops = block((stopped) =>
      loop((goOn) => [
        when(i32.eqz(entry.tee(i32.load(wave, WAVE.entry))), [
          status.set(i32.const(Status.needsCode)),
          brIf(stopped, i32.eqz(entry.tee(lookUp))),
        ]),
        status.set(callUnit),
        when(i64.ne(wave, i64.load32U(TURN.wave)), passedOn),
        brIf(stopped, status.get),
        brIf(goOn, i32.gtS(i32.load(FIXED.fuel), i32.const(0))),
        status.set(i32.const(Status.yielded)),
      ]),
    );
    const canRun = i32.and(
      i32.shl(i32.const(1), status.tee(i32.load(wave, WAVE.status))),
      i32.or(bit(Status.ready), bit(Status.yielded)),
    );
    return [
      when(canRun, [
        startTurn(wave),
        runUntilItStops,
        endTurn(wave, status.get),
        when(i32.geU(status.get, i32.const(Status.needsCode)), ret(i32.wrap(wave))),
      ]),
      seen.set(i32.or(seen.get, i32.shl(i32.const(1), status.get))),
    ];
  }

  private openBarrier(): Code {
    const status = i32.load(this.wave.get, WAVE.status);
    const opened = select(i32.eq(status, i32.const(Status.barrier)), i32.const(Status.ready), status);
    return [
      this.forEachWave(i32.store(this.wave.get, WAVE.status, opened)),
      increment(this.group.get, GROUP.barriers),
      this.instruments.map((it) => it.barrierPassed?.(this.fn, this.group.get) ?? []),
    ];
  }

  private startGroup(): Code {
    const group = this.group.get;
    const image = this.fn.local(I64);
    const number = i32.truncF64U(f64.load(group, GROUP.number));
    return [
      i32.store(group, GROUP.barriers, i32.const(0)),
      i32.store(group, GROUP.waveCount, i32.load(START.waveCount)),
      this.findLastWave(),
      i32.store(group, GROUP.computeUnit, i32.remU(number, i32.load(START.computeUnits))),
      this.instruments.map((it) => it.groupStart?.(this.fn, group, i64.load(group, GROUP.bytes + WAVE.lds)) ?? []),
      image.set(i64.load32U(START.waveImages)),
      this.forEachWave([
        this.startWave(image),
        this.instruments.map((it) => it.waveStart?.(this.fn, this.wave.get) ?? []),
      ]),
    ];
  }

  /** Leaves `image` at the next wave's. */
  private startWave(image: Local): Code {
    const [wave, group] = [this.wave.get, this.group.get];
    const [x, y, z] = [GROUP.x, GROUP.y, GROUP.z].map((field) => i32.load(group, field));
    const zero = i64.const(0);
    const isHeld = i32.and(i32.shrU(i32.load(START.heldWaves), i32.load(wave, WAVE.indexInGroup)), i32.const(1));
    return [
      i32.store(wave, WAVE.status, select(isHeld, i32.const(Status.held), i32.const(Status.ready))),
      i32.store(wave, WAVE.entry, i32.load(START.entry)),
      i32.store(wave, WAVE.position, i32.load(START.position)),
      i32.store(wave, WAVE.tracking, i32.const(0)),
      i32.store(wave, WAVE.callDepth, i32.const(0)),
      copy(wave, sgprOffset(0), zero, START.lowRegisters, 128),
      copy(wave, sgprOffset(HIGH_REGISTERS), zero, START.highRegisters, 128),
      [x, y, z].map((id, axis) => i32.store(i64.add(wave, i64.load32U(START.groupIdOffsets + 4 * axis)), 0, id)),
      // From gfx12 on, code finds its ids in the trap handler's registers.
      i32.store(wave, sgprOffset(TTMP0 + 9), x),
      i32.store(wave, sgprOffset(TTMP0 + 7), i32.or(y, i32.shl(z, i32.const(16)))),
      i32.store(wave, sgprOffset(TTMP0 + 8), i32.shl(i32.load(wave, WAVE.indexInGroup), i32.const(25))),
      i64.store(wave, sgprOffset(EXEC), i64.load(image.get, IMAGE.exec)),
      this.setThreadIds(image),
    ];
  }

  private setThreadIds(image: Local): Code {
    const wave = this.wave.get;
    const [to, end] = [this.fn.local(I64), this.fn.local(I64)];
    const inLanes = [
      image.set(i64.add(image.get, i64.const(IMAGE.lanes))),
      to.set(wave),
      loop((nextRegister) => [
        copy(to.get, vgprOffset(0), image.get, 0, VGPR_BYTES),
        to.set(i64.add(to.get, i64.const(VGPR_BYTES))),
        brIf(nextRegister, i64.ltU(image.tee(i64.add(image.get, i64.const(VGPR_BYTES))), end.get)),
      ]),
    ];
    return [
      end.set(i64.add(image.get, i64.load32U(START.waveImageBytes))),
      when(
        i32.load(START.keepsRows),
        copy(wave, rowsOffset(0), image.get, IMAGE.rows, IMAGE.lanes - IMAGE.rows),
        inLanes,
      ),
      image.set(end.get),
    ];
  }

  private countUpGroupId(): Code {
    const group = this.group.get;
    const carry = (field: number, limit: number, then: Code): Code => [
      increment(group, field),
      when(i32.eq(i32.load(group, field), i32.load(limit)), [i32.store(group, field, i32.const(0)), then]),
    ];
    return [
      f64.store(group, GROUP.number, f64.add(f64.load(group, GROUP.number), f64.const(1))),
      carry(GROUP.x, START.groupsAlongX, carry(GROUP.y, START.groupsAlongY, increment(group, GROUP.z))),
    ];
  }
}

export function createRunner(
  arena: Arena,
  instruments: readonly Instrument[],
  units: WebAssembly.Table,
  entries: EntryTable,
): Runner {
  const build = (fn: FunctionBuilder) => new RunnerEmitter(fn, instruments, units, entries).emit();
  return new ModuleBuilder("runner", { params: [I32, I32], result: I32 }, build).instantiate(arena.memory);
}
