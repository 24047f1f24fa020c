import { expect, test } from "vitest";
import { lift } from "../../src/isa/lift.ts";
import { assemble } from "../../src/isa/opcodes/llvm.ts";
import { decodeWords } from "./agreement.ts";
import { gpuNamed } from "./models/snippets.ts";

test("equal instructions share their steps, unless those depend on where they lie", () => {
  const target = gpuNamed("gfx1030");
  const shares = {
    "v_add_f32 v0, v1, v2": true,
    "s_load_dword s2, s[0:1], 16": true,
    "s_setpc_b64 s[30:31]": true,
    "s_branch 4": false,
    "s_getpc_b64 s[4:5]": false,
    "s_swappc_b64 s[30:31], s[4:5]": false,
    "s_call_b64 s[30:31], 4": false,
    "s_buffer_load_dword s2, s[4:7], 16": false,
    "image_sample_lz v[0:3], v[4:5], s[8:15], s[16:19] dmask:0xf dim:SQ_RSRC_IMG_2D": false,
  };
  const lines = Object.keys(shares);
  const found = assemble(target, 32, lines).map((words, at) => {
    const instruction = decodeWords(target, 32, words);
    const [here, there] = [0, 64].map((offset) => lift(instruction, { target, waveSize: 32, mode: 0x3f0, offset }));
    return [lines[at], here === there];
  });
  expect(Object.fromEntries(found)).toEqual(shares);
});
