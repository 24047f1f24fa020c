// Every MFMA, SMFMAC, WMMA and SWMMAC opcode, as a whole matrix product against the host's.
import { type Element, inputLayout, type Layout, outputLayout } from "./matrix-layouts.ts";
import { bitsOf, isFloat, widthOf } from "./numbers.ts";
import { EXEC_IN, type Gpu, opcodesOf, pick, random, type Snippet, type State, vgprs } from "./snippets.ts";

const [D, C, A, B, INDICES, SCALES] = [0, 32, 64, 72, 80, 81];
export const MATRIX_REGISTERS = 84;
const F8F6F4 = ["fp8", "bf8", "fp6", "bf6", "fp4"];

/** How one use of an opcode departs from the plain product. */
interface Form {
  text?: string;
  types?: string[];
  accumulators?: boolean;
  constantAddend?: number;
  /** C's first register, where it overlaps D. */
  addendAt?: number;
  /** The signs of A, B and C. */
  signs?: number[];
  /** For A and B: the lane that stands in for a lane. */
  lanes?: ((lane: number) => number)[];
  highHalf?: boolean;
  indexSet?: number;
  /** For A and B: the byte of the scale register. */
  scaleBytes?: number[];
  saturates?: boolean;
}

function describe(gpu: Gpu, { mnemonic, slots }) {
  const [, kind, result, side, depth, first, second = first] =
    /^v_(\w+?)_(\w+?)_(\d+)x\d+x(\d+)_?(?:\d+b_)?([a-z0-9]+)(?:_([fb][pf]8))?/.exec(mnemonic);
  const sizes = slots.map(({ dwords }) => dwords[gpu.waveSize]);
  const m = Number(side);
  const blocks = gpu.generation === 9 ? (sizes[0] * 64 * 32) / widthOf(result) / m ** 2 : 1;
  return {
    mnemonic,
    sparse: kind[0] === "s",
    result,
    types: [first, second],
    sizes,
    shape: { m, k: Number(depth), blocks },
  };
}
type Opcode = ReturnType<typeof describe>;

function formsOf(gpu: Gpu, { sparse, result, types: [type], shape, sizes }: Opcode): Form[] {
  if (type === "f8f6f4") {
    return F8F6F4.flatMap((a, cbsz) => {
      const blgp = (cbsz + 3) % 5;
      const form = { text: `cbsz:${cbsz} blgp:${blgp}`, types: [a, F8F6F4[blgp]] };
      const [x, y] = [cbsz % 4, blgp % 4];
      const text = `op_sel:[${x & 1},${y & 1},0] op_sel_hi:[${x >> 1},${y >> 1},0] ${form.text}`;
      return [form, { ...form, text, scaleBytes: [x, y] }];
    });
  }
  const [signed, unsigned] = [type.replace("u", ""), type.slice(1)];
  const forms: Form[] = [{ types: type.startsWith("iu") ? [unsigned, unsigned] : undefined }];
  if (sparse) {
    const sets = 16 / inputLayout(gpu, { ...shape, k: shape.k / 2 }, widthOf(type)).items;
    const text = `${gpu.generation === 9 ? "abid" : "index_key"}:${sets - 1}`;
    if (sets > 1) forms.push({ ...forms[0], text, indexSet: sets - 1 });
  } else forms.push({ ...forms[0], constantAddend: 2 });
  if (gpu.generation === 9) {
    forms.push({ accumulators: true });
    if (!sparse && sizes[0] === 4) forms.push({ addendAt: D + 2 });
    if (type === "f64" && gpu.family === "gfx940") forms.push({ text: "neg:[1,0,1]", signs: [-1, 1, -1] });
    if (shape.blocks > 1 && type !== "f64") {
      const [text, laneOfB] = pick([
        ["blgp:1", (lane) => lane % 32],
        ["blgp:2", (lane) => lane | 32],
        ["blgp:3", (lane) => (lane + 16) % 64],
        ["blgp:6", (lane) => 32 + (lane % 16)],
      ]);
      const block = (lane) => (shape.blocks === 2 ? 32 + (lane % 32) : 16 + (lane % 16));
      forms.push({ text: `cbsz:${shape.blocks === 2 ? 1 : 2} abid:1 ${text}`, lanes: [block, laneOfB] });
    }
  } else if (type.startsWith("iu")) {
    forms.push({ text: "neg_lo:[1,0,0]", types: [signed, unsigned] });
    forms.push({ text: "neg_lo:[1,1,0] clamp", types: [signed, signed], saturates: true });
  } else if (widthOf(type) === 16) {
    forms.push({ text: `neg_lo:[0,1,${Number(!sparse)}] neg_hi:[0,1,0]`, signs: [1, -1, sparse ? 1 : -1] });
    if (gpu.generation === 11 && result !== "f32") forms.push({ text: "op_sel:[0,0,1]", highHalf: true });
  }
  // gfx908 sums in accumulator registers only.
  if (gpu.name !== "gfx908") return forms;
  return forms.filter((form) => !form.constantAddend).map((form) => ({ ...form, accumulators: true }));
}

/** Random, but fixed for each element. Floats stay so small that every sum is exact in any order. */
function randomMatrix(value: () => number) {
  const values = new Map<number, number>();
  return ([block, line, k]: Element) => {
    const key = (block * 32 + line) * 128 + k;
    if (!values.has(key)) values.set(key, value());
    return values.get(key);
  };
}

const randomOf = (type: string) => () =>
  isFloat(type)
    ? pick([-2, -1, 0, 1, 2, 3])
    : Number((type[0] === "i" ? BigInt.asIntN : BigInt.asUintN)(widthOf(type), BigInt(random())));

function forEachItem(state: State, layout: Layout, visit: (lane: number, item: number, element: Element) => void) {
  for (const lane of state.lanes) {
    for (let item = 0; item < layout.items; item++) {
      const element = layout.at(lane, item);
      if (element) visit(lane, item, element);
    }
  }
}

function codeOf({ mnemonic, sparse, sizes }: Opcode, form: Form) {
  const bank = form.accumulators ? "a" : "v";
  const [d, c] = [vgprs(D, sizes[0], bank), form.constantAddend ?? vgprs(form.addendAt ?? C, sizes[0], bank)];
  const size = (source: number) => (mnemonic.endsWith("f8f6f4") ? widthOf(form.types[source]) : sizes[source + 1]);
  const addend = typeof c === "number" && !mnemonic.includes("_i32_") ? c.toFixed(1) : c;
  const operands = [d, vgprs(A, size(0), bank), vgprs(B, size(1)), sparse ? `v${INDICES}` : addend];
  if (form.scaleBytes) operands.push(`v${SCALES}`, `v${SCALES + 1}`);
  const product = `${form.scaleBytes ? mnemonic.replace("mfma", "mfma_scale") : mnemonic} ${operands.join(", ")} ${form.text ?? ""}`;
  if (!form.accumulators) return product;
  const each = (first: number, count: number, line: string) =>
    Array.from({ length: count }, (_, at) => line.replaceAll("#", String(first + at)));
  const write = "v_accvgpr_write_b32 a#, v#";
  const before = [...each(sparse ? D : (form.addendAt ?? C), sizes[0], write), ...each(A, sizes[1], write)];
  return [...before, product, ...each(D, sizes[0], "v_accvgpr_read_b32 v#, a#")].join("\n");
}

function productSnippet(gpu: Gpu, opcode: Opcode, form: Form): Snippet {
  const { sparse, result, shape } = opcode;
  const { types = opcode.types, signs = [1, 1, 1] } = form;
  const stored = sparse ? shape.k / 2 : shape.k;
  const inputs = [stored, shape.k].map((k, source) => inputLayout(gpu, { ...shape, k }, widthOf(types[source])));
  const output = outputLayout(gpu, shape, widthOf(result));
  const [a, b] = types.map((type) => randomMatrix(randomOf(type)));
  const nearLimit = () => pick([2 ** 31 - 50, 50 - 2 ** 31]);
  const c = randomMatrix(() => form.constantAddend ?? (form.saturates ? nearLimit() : pick([-7, -1, 4, 9])));
  const pairs = randomMatrix(() => pick([0b0100, 0b1000, 0b1100, 0b1001, 0b1101, 0b1110]));
  const indexOf = ([block, row, k]: Element) => (pairs([block, row, k >> 1]) >> (2 * (k & 1))) & 3;
  const scales = [0, 1].map(() => randomMatrix(() => (form.scaleBytes ? pick([-2, 0, 1, 3]) : 0)));

  const setResult = (state: State, register: number, value: (element: Element) => number) =>
    forEachItem(state, output, (lane, item, element) => {
      const start = gpu.generation === 11 ? 32 * item + (form.highHalf ? 16 : 0) : item * widthOf(result);
      state.v(register, lane).set(start, widthOf(result), bitsOf(result, value(element)));
    });
  return {
    code: codeOf(opcode, form),
    prepare(state) {
      state.s(EXEC_IN).set(0, 64, -1);
      for (const [source, matrix] of [a, b].entries()) {
        const bits = widthOf(types[source]);
        forEachItem(state, inputs[source], (lane, item, element) => {
          state.v(source ? B : A, lane).set(item * bits, bits, bitsOf(types[source], matrix(element), gpu.name));
          if (sparse && !source)
            state.v(INDICES, lane).set(2 * ((form.indexSet ?? 0) * inputs[0].items + item), 2, indexOf(element));
        });
        for (const lane of form.scaleBytes ? state.lanes : []) {
          const exponent = scales[source]([0, lane % shape.m, Math.floor(lane / shape.m)]);
          state.v(SCALES + source, lane).set(8 * form.scaleBytes[source], 8, 127 + exponent);
        }
      }
      setResult(state, sparse ? D : (form.addendAt ?? C), c);
    },
    model(state) {
      // Dense copies of A and B as the instruction sees them, by block and line.
      const [left, right] = [a, b].map((matrix, source) => {
        const dense = new Float64Array(shape.blocks * shape.m * shape.k);
        forEachItem(state, inputs[source], (lane, item, element) => {
          const [block, line, k] = element;
          const seen = matrix(inputs[source].at(form.lanes?.[source](lane) ?? lane, item));
          const column = sparse && !source ? 4 * (k >> 1) + indexOf(element) : k;
          dense[(block * shape.m + line) * shape.k + column] =
            signs[source] * seen * 2 ** scales[source]([0, line, k >> 5]);
        });
        return dense;
      });
      setResult(state, D, ([block, row, column]) => {
        let sum = signs[2] * c([block, row, column]);
        const [x, y] = [row, column].map((line) => (block * shape.m + line) * shape.k);
        for (let k = 0; k < shape.k; k++) sum += left[x + k] * right[y + k];
        return form.saturates ? Math.min(Math.max(sum, -(2 ** 31)), 2 ** 31 - 1) : sum;
      });
    },
  };
}

export const productSnippets = (gpu: Gpu): Snippet[] =>
  opcodesOf(gpu, "mfma", "vop3p")
    .filter(({ mnemonic }) => /\dx\d/.test(mnemonic))
    .map((opcode) => describe(gpu, opcode))
    .flatMap((opcode) => formsOf(gpu, opcode).map((form) => productSnippet(gpu, opcode, form)));
