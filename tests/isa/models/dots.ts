// Every dot product against the host's sum.
import { bitsOf, isFloat, widthOf } from "./numbers.ts";
import { type Gpu, opcodesOf, pick, random, type Snippet } from "./snippets.ts";

const [A, B, C, D] = [1, 2, 3, 4];

function randomOf(type: string) {
  if (isFloat(type)) return pick([-3, -0.5, 0.25, 1, 2]);
  // Sums must come near both limits.
  const bits = widthOf(type) === 32 ? pick([random(), 2 ** 31 - 9, 2 ** 31 + 9, 2 ** 32 - 9]) : random();
  return Number((type[0] === "i" ? BigInt.asIntN : BigInt.asUintN)(widthOf(type), BigInt(bits)));
}

interface Form {
  types: string[];
  text?: string;
  /** What the instruction makes of the elements of A. */
  adjust?(elements: number[]): number[];
}

function dotSnippet(
  line: string,
  count: number,
  result: string,
  addend: number,
  { types, text = "", adjust }: Form,
): Snippet {
  const inputs = Array.from({ length: 64 }, () => ({
    sides: types.map((type) => Array.from({ length: count }, () => randomOf(type))),
    c: randomOf(result),
  }));
  return {
    code: `${line} ${text}`,
    prepare(state) {
      for (const lane of state.lanes) {
        for (const [side, register] of [A, B].entries()) {
          const width = 32 / count;
          for (const [at, value] of inputs[lane].sides[side].entries()) {
            state.v(register, lane).set(at * width, width, bitsOf(types[side], value));
          }
        }
        state.v(addend, lane).set(0, widthOf(result), bitsOf(result, inputs[lane].c));
      }
    },
    model(state) {
      for (const lane of state.activeLanes) {
        const {
          sides: [a, b],
          c,
        } = inputs[lane];
        let sum = (adjust?.(a) ?? a).reduce((total, value, at) => total + value * b[at], c);
        const least = result === "i32" ? -(2 ** 31) : 0;
        if (text.includes("clamp")) sum = Math.min(Math.max(sum, least), least + 2 ** 32 - 1);
        state.v(D, lane).set(0, widthOf(result), bitsOf(result, sum));
      }
    },
  };
}

export const dotSnippets = (gpu: Gpu): Snippet[] =>
  opcodesOf(gpu, "vop2", "vop3", "vop3p", ...(gpu.waveSize === 32 ? ["vopd"] : [])).flatMap(
    ({ mnemonic, encoding }) => {
      const [, count, accumulates, result, first, second = first] =
        /_dot(\d)(c|acc)?_([^_]+)_([^_]+)(?:_(\w+))?$/.exec(mnemonic) ?? [];
      if (!count) return [];
      const half = widthOf(result) === 16 ? ".l" : "";
      const suffix = accumulates && encoding === "vop3" ? "_e64" : "";
      let line = `${mnemonic}${suffix} v${D}${half}, v${A}, v${B}${accumulates ? "" : `, v${C}${half}`}`;
      if (encoding === "vopd") line += " :: v_dual_mov_b32 v101, v100";
      let forms: Form[] = [{ types: [first, second] }];
      if (first.startsWith("iu")) {
        const [signed, unsigned] = [first.replace("u", ""), first.slice(1)];
        forms = [
          { types: [unsigned, signed], text: "neg_lo:[0,1,0]" },
          { types: [signed, signed], text: "neg_lo:[1,1,0] clamp" },
        ];
      } else if (encoding === "vop3p" && !isFloat(result)) forms.push({ ...forms[0], text: "clamp" });
      else if (encoding === "vop3p" && count === "2")
        forms.push({ ...forms[0], text: "neg_hi:[1,0,0]", adjust: ([x, y]) => [x, -y] });
      return forms.map((form) => dotSnippet(line, Number(count), result, accumulates ? D : C, form));
    },
  );
