import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { decode } from "../../src/isa/decode.ts";
import { assemble, parseOperation } from "../../src/isa/opcodes/llvm.ts";
import { representativeTargets, targetNamed } from "../../src/isa/targets.ts";
import { widened } from "../support/breadth.ts";
import { compile, root } from "../support/compile.ts";
import { decodeWords, disagreement } from "./agreement.ts";
import { compareWithObjdump, LIBRARIES } from "./listing.ts";
import { validInstructions } from "./samples.ts";

describe("agrees with llvm-objdump", () => {
  test("on rocRAND's gfx90a code", async () => {
    const { instructions, disagreements } = await compareWithObjdump(join(LIBRARIES, "librocrand.so.1"), "gfx90a");
    expect(disagreements).toEqual([]);
    expect(instructions).toBeGreaterThan(40_000);
  });

  // programs.long.ts and the tours compare many more programs.
  test("on the benchmark's kernels", async () => {
    const program = await compile(join(root, "bench/workloads.hip"), { arch: "gfx1201" });
    const { instructions, disagreements } = await compareWithObjdump(program, "gfx1201");
    expect(disagreements).toEqual([]);
    expect(instructions).toBeGreaterThan(300);
  });

  const waves = representativeTargets().flatMap(({ name, generation }) =>
    (generation >= 10 ? [32, 64] : [64]).map((waveSize) => [name, waveSize]),
  );
  const isQuick = ([name, waveSize]) => name === "gfx942" || (name === "gfx1201" && waveSize === 32);
  const slower = waves.filter((wave) => !isQuick(wave));
  test.for(widened(waves.filter(isQuick), slower))(
    "on random forms of each opcode of %s in wave%d",
    ([name, waveSize]) => {
      const target = targetNamed(name);
      const listed = validInstructions(target, waveSize, waveSize, 4);
      expect(listed.flatMap((line) => disagreement(target, waveSize, line) ?? []).slice(0, 10)).toEqual([]);
      expect(new Set(listed.map(({ text }) => parseOperation(text).mnemonic)).size).toBeGreaterThan(700);
    },
  );

  test.for([
    [
      "gfx950",
      "v_mfma_scale_f32_16x16x128_f8f6f4 a[0:3], v[4:9], v[12:15], a[0:3], v1, v2 op_sel:[1,0,0] op_sel_hi:[0,1,0] cbsz:2 blgp:4",
    ],
    ["gfx950", "v_bitop3_b32 v0, v1, v2, v3 bitop3:0xca"],
    ["gfx1100", "v_dual_fmaak_f32 v2, v4, v5, 0x1234 :: v_dual_mov_b32 v3, 0x1234"],
    ["gfx1100", "v_add_f16_e64_dpp v200.h, -v1.l, |v2.h| op_sel:[0,1,1] dpp8:[7,6,5,4,3,2,1,0] fi:1"],
    ["gfx942", "s_addc_u32 s5, s5, lit(0xffffffff)"],
    ["gfx90a", "buffer_wbl2"],
    ["gfx1100", "v_cndmask_b16 v1.l, v1.l, v5.h, vcc_lo"],
    ["gfx1030", "scratch_load_dword v1, off, off offset:-8"],
  ])("on %s's %s", ([name, text]) => {
    const target = targetNamed(name);
    const waveSize = target.generation >= 10 ? 32 : 64;
    const [words] = assemble(target, waveSize, [text]);
    expect(disagreement(target, waveSize, { address: 0, words, text })).toBeUndefined();
  });
});

test("the comparison notices a wrong operand, sign and modifier", () => {
  const target = targetNamed("gfx942");
  const text = "v_fma_f32 v0, -v1, s2, 0.5 clamp";
  const [words] = assemble(target, 64, [text]);
  const compare = (shown) => disagreement(target, 64, { address: 0, words, text: shown });
  expect(compare(text)).toBeUndefined();
  expect(compare(text.replace("s2", "s3"))).toMatch(/^operand 2/);
  expect(compare(text.replace("-v1", "v1"))).toMatch(/^operand 1/);
  expect(compare(text.replace(" clamp", ""))).toMatch(/^clamp/);
});

test("refuses bytes that are cut short or out of range", () => {
  const target = targetNamed("gfx90a");
  const [words] = assemble(target, 64, ["v_mov_b32 v0, 0x12345678"]);
  expect(decodeWords(target, 64, words).size).toBe(8);
  const { buffer } = Uint32Array.from(words);
  expect(decode(target, 64, new DataView(buffer, 0, 7), 0)).toBeUndefined();
  for (const offset of [-4, 6, 8, Number.NaN]) expect(decode(target, 64, new DataView(buffer), offset)).toBeUndefined();
});

test("knows siblings and generic targets, and no others", () => {
  expect(targetNamed("gfx9-4-generic").family).toBe("gfx940");
  expect(targetNamed("gfx1102").generation).toBe(11);
  for (const name of ["gfx803", "gfx942:xnack-", "constructor"]) expect(targetNamed(name)).toBeUndefined();
});
