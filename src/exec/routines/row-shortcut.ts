// Code for the unit itself, for a step with rows whose bytes need no check but that of bounds.
import type { HookSite, RowAccess } from "../../jit/hooks.ts";
import { ROW, ROWS_BYTES, rowsOffset, vgprOffset, WAVE } from "../../jit/layout.ts";
import { isPartialAt } from "../../jit/leaves.ts";
import { spanOf } from "../../jit/rows/forms.ts";
import { brIf, type Code, I64, type Label } from "../../wasm/code.ts";
import type { Local } from "../../wasm/module.ts";
import { i64, joined } from "../../wasm/ops.ts";
import { MAX_QUIET_BYTES, SITE } from "../access/layout.ts";
import type { Site } from "../access/site.ts";
import { long, plus, type Toolkit, times } from "./shape.ts";
import { bulkStrides, Transfers } from "./transfers.ts";
import { ldsPosition, reachShared } from "./window.ts";

export class RowShortcut {
  private readonly inLds: boolean;

  constructor(
    private readonly site: Site,
    private readonly hook: HookSite,
    private readonly rows: RowAccess,
    private readonly kit: Toolkit,
  ) {
    this.inLds = site.step.space === "lds";
  }

  /** Instruments nearly always want to see a store to global memory. */
  get applies(): boolean {
    const { step } = this.site;
    return (step.operation === "load" || this.inLds) && bulkStrides(step).includes(this.rows.stride);
  }

  /** Branches to `no` if it has done nothing. */
  emit(base: Code, no: Label): Code {
    const { temporary, wave, waveSize } = this.hook;
    const start = temporary(I64);
    const pointers = times(waveSize / ROW, () => temporary(I64));
    const windowStart = reachShared(i64.load(this.site.entry + SITE.start));
    return [
      this.rows.ignoresExec ? [] : brIf(no, isPartialAt(wave, waveSize)),
      this.inLds ? this.locateInLds(pointers, base, no) : this.locateInWindow(pointers, base, no),
      start.set(this.inLds ? i64.load(wave, WAVE.lds) : windowStart),
      pointers.map((pointer) => pointer.set(i64.add(pointer.get, start.get))),
      this.move(pointers.map((pointer) => pointer.get)),
    ];
  }

  private addressAt(row: number, word = 0): [Code, number] {
    return [this.hook.wave, rowsOffset(this.site.step.vectorAddress?.index as number) + ROWS_BYTES * word + 4 * row];
  }

  private locateInLds(positions: Local[], base: Code, no: Label): Code {
    const { wave, temporary } = this.hook;
    const last = temporary(I64);
    return [
      last.set(plus(this.kit.freeLds(wave), -spanOf(this.rows.stride) - this.site.step.bytes)),
      positions.map((position, row) => [
        position.set(ldsPosition(i64.load32U(...this.addressAt(row)), base)),
        brIf(no, i64.gtS(position.get, last.get)),
      ]),
    ];
  }

  private locateInWindow(positions: Local[], base: Code, no: Label): Code {
    const { entry, step } = this.site;
    const [origin, count] = times(2, () => this.hook.temporary(I64));
    const isWide = step.vectorAddress?.wide;
    const address = (row: number): Code => {
      const [low, high] = times(2, (word) => i64.load32U(...this.addressAt(row, word)));
      return isWide ? joined(low, high) : low;
    };
    return [
      origin.set(i64.sub(base, i64.load(entry + SITE.low))),
      isWide ? [] : brIf(no, i64.ltS(origin.get, long(-MAX_QUIET_BYTES))),
      count.set(i64.load(entry + SITE.quietCount)),
      positions.map((position, row) => brIf(no, i64.geU(position.tee(i64.add(address(row), origin.get)), count.get))),
    ];
  }

  private move(pointers: Code[]): Code {
    const { step } = this.site;
    const { wave, temporary } = this.hook;
    const register = (step.result ?? step.data) as number;
    const transfers = new Transfers({ local: temporary }, step);
    if (this.rows.keepsResult) return transfers.rows([wave, rowsOffset(register)], pointers);
    return pointers.map((pointer, row) =>
      transfers.regular([wave, vgprOffset(register) + 4 * ROW * row], pointer, ROW, this.rows.stride),
    );
  }
}
