// Kernels repeat a few forms of product thousands of times, so each form is one routine that takes registers' addresses.
import type { Matrix } from "../../isa/matrix/product.ts";
import type { WholeWaveStep } from "../../isa/step.ts";
import { type Code, I64 } from "../../wasm/code.ts";
import { i64, memory } from "../../wasm/ops.ts";
import type { Frame } from "../frame.ts";
import { FIXED_BYTES, VGPR_BYTES, vgprOffset } from "../layout.ts";
import { ORIGINS, type Plane, UNWRITTEN, VALUES } from "../node.ts";
import { Multiplier } from "./multiply.ts";
import { spreadOrigins } from "./origins.ts";
import type { Routine } from "./quads.ts";

/** Room for the largest C, above the converted inputs. */
const ADDEND_COPY = FIXED_BYTES - 32 * VGPR_BYTES;

type Build = (routine: Routine, addressOf: (matrix: Matrix) => Code, results: Code[]) => Code;

export function emitProduct({ product, writes: [{ count }] }: WholeWaveStep, frame: Frame): Code {
  const { a, b, c, d, indices, scales = [] } = product;
  const { environment } = frame;
  const inputs = [a, b, c, indices, ...scales].filter((input): input is Matrix => input?.register !== undefined);
  const addressIn = (plane: Plane, register: number) => i64.add(frame.base(plane), i64.const(vgprOffset(register)));
  // Tiles of D are written while others of C are still to be read.
  const overlaps = c.register !== undefined && c.register !== d && Math.abs(c.register - d) < count;

  const call = (name: string, planes: Plane[], build: Build): Code => {
    const sources = inputs.map(({ register }) => addressIn(planes[0], register as number));
    let copy: Code = [];
    if (overlaps) {
      copy = memory.copy(i64.const(ADDEND_COPY), sources[inputs.indexOf(c)], i64.const(count * VGPR_BYTES));
      sources[inputs.indexOf(c)] = i64.const(ADDEND_COPY);
    }
    const args = [...sources, ...planes.map((plane) => addressIn(plane, d))];
    const signature = { params: args.map(() => I64 as typeof I64) };
    const routine = environment.routine(name, signature, (fn) => {
      const params = fn.params.map(({ get }) => get);
      return build({ fn, environment }, (input) => params[inputs.indexOf(input)], params.slice(inputs.length));
    });
    return [copy, frame.fn.module.call(routine, signature, ...args)];
  };

  const values = call(product.form, [VALUES], (routine, addressOf, [result]) =>
    new Multiplier(routine, product, addressOf, result).emit(),
  );
  if (!frame.variant.tracking) return values;
  const shadow = call(`origins of ${product.form}`, [ORIGINS, UNWRITTEN], (routine, addressOf, results) =>
    spreadOrigins(routine, product, addressOf, results),
  );
  return [values, shadow];
}
