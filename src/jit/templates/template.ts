// A template is the code of one step of one form of instruction. A record in memory holds an instruction's parameters.
import { type Code, I32, I64 } from "../../wasm/code.ts";
import { type FunctionBuilder, ModuleBuilder, type Signature } from "../../wasm/module.ts";
import { i32, i64 } from "../../wasm/ops.ts";
import { emitRun } from "../emit-run.ts";
import type { Environment } from "../environment.ts";
import { Frame, type RegisterFile } from "../frame.ts";
import { sgprOffset } from "../layout.ts";
import type { Plane } from "../node.ts";
import type { Variant } from "../region.ts";
import type { Run } from "../run.ts";
import { BANK, BANKS } from "./form.ts";

/** All are i32 values: the address of the template's `CELL`, the record's size, and the instruction's offset. */
export const RECORD = { cell: 0, bytes: 4, offset: 8, parameters: 12 } as const;

/** Takes a wave and a record, and returns a branch's condition. */
export const TEMPLATE: Signature = { params: [I64, I64], result: I32 };

class TemplateFrame extends Frame {
  constants: ReadonlySet<number> = new Set();

  private get record(): Code {
    return this.fn.params[1].get;
  }

  override baseOf(file: RegisterFile, index: number, plane: Plane): Code {
    const bank = Math.floor(index / BANK[file].registers);
    if (bank < 0 || bank >= BANKS) return this.base(plane);
    const parameter = RECORD.parameters + 4 * bank;
    if (this.constants.has(bank)) return i64.add(this.record, i64.const(parameter - sgprOffset(index)));
    return i64.add(this.base(plane), i64.extendS(i32.load(this.record, parameter)));
  }

  override bankOf(index: number): number {
    return Math.floor(index / BANK.vgpr.registers);
  }

  override mayBeSame(): boolean {
    return true;
  }

  override instructionAt(): Code {
    return i32.load(this.record, RECORD.offset);
  }
}

export function buildTemplate(
  name: string,
  run: Run,
  constants: ReadonlySet<number>,
  { variant, environment, hot }: { variant: Variant; environment: Environment; hot: boolean },
): ModuleBuilder {
  const build = (fn: FunctionBuilder): Code => {
    const frame = new TemplateFrame(fn, variant, environment, hot);
    frame.constants = constants;
    const { code, condition = i32.const(0) } = emitRun(run, frame);
    return [code, condition];
  };
  return new ModuleBuilder(name, TEMPLATE, build, true);
}
