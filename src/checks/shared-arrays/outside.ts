// Generated code that asks whether any lane of an LDS step leaves the variable that its site has used so far.
import { reserveFields, SITE } from "../../exec/access/layout.ts";
import type { Site } from "../../exec/access/site.ts";
import { long, times } from "../../exec/routines/shape.ts";
import type { HookSite } from "../../jit/hooks.ts";
import { ROW, rowsOffset } from "../../jit/layout.ts";
import { execAt, laneMask } from "../../jit/leaves.ts";
import { type Code, I32, I64, V128, when } from "../../wasm/code.ts";
import { type Callee, type FunctionBuilder, ModuleBuilder } from "../../wasm/module.ts";
import { i32, i32x4, i64, v128 } from "../../wasm/ops.ts";

/** The variable's offset less the instruction's own, and its size, which is 0 until the site has run. */
export const VARIABLE = reserveFields("site", { start: 4, bytes: 4 });

/** Takes the wave, the mask of its lanes and the site's entry. */
const SIGNATURE = { params: [I64, I64, I64], result: I32 } as const;

const outside = (addresses: Code, site: Code): Code =>
  i32x4.geU(i32x4.sub(addresses, v128.load32Splat(site, VARIABLE.start)), v128.load32Splat(site, VARIABLE.bytes));

function testLanes(fn: FunctionBuilder, hasRows: boolean, waveSize: number): Code {
  const [wave, lanes, site] = fn.params.map((param) => param.get);
  const [register, stride] = [fn.local(I64), fn.local(V128)];
  const addresses = (first: number): Code => {
    if (!hasRows) return v128.load(register.get, 4 * first);
    const places = v128.const(first % ROW, (first + 1) % ROW, (first + 2) % ROW, (first + 3) % ROW);
    return i32x4.add(v128.load32Splat(register.get, 4 * Math.floor(first / ROW)), i32x4.mul(places, stride.get));
  };
  const strays = times(waveSize / 4, (quad) =>
    v128.and(outside(addresses(4 * quad), site), laneMask(i64.and(i64.shrU(lanes, long(4 * quad)), long(15)))),
  );
  return [
    register.set(i64.add(wave, i64.load32U(site, hasRows ? SITE.addressRows : SITE.addresses))),
    stride.set(v128.load32Splat(site, SITE.stride)),
    v128.anyTrue(strays.reduce((a, b) => v128.or(a, b))),
  ];
}

export class OutsideTests {
  private readonly tests = new Map<string, Callee>();

  constructor(private readonly memory: WebAssembly.Memory) {}

  /** Leaves an i32. */
  emit({ entry, step, stride }: Site, { fn, wave, waveSize }: HookSite): Code {
    const hasRows = stride !== undefined;
    const name = `outside_${waveSize}_${hasRows}`;
    const build = (test: FunctionBuilder): Code => testLanes(test, hasRows, waveSize);
    const test = this.tests.get(name) ?? new ModuleBuilder(name, SIGNATURE, build).instantiate(this.memory);
    this.tests.set(name, test);
    const byLanes = fn.module.call(test, SIGNATURE, wave, execAt(wave, waveSize), long(entry));
    if (!hasRows) return byLanes;
    const firsts = v128.load(wave, rowsOffset(step.vectorAddress?.index as number));
    const ends = [firsts, i32x4.add(firsts, v128.const(stride * (ROW - 1)))].map((end) => outside(end, long(entry)));
    return when(v128.anyTrue(v128.or(ends[0], ends[1])), byLanes, i32.const(0), I32);
  }
}
