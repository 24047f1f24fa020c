// Runs a few lines of assembly on a given state of one wave, and compares all of the state afterwards with a model's.
import { execFileSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect } from "vitest";
import type { Target } from "../../../src/isa/instruction.ts";
import { targetOptions } from "../../../src/isa/opcodes/llvm.ts";
import { listOpcodes } from "../../../src/isa/opcodes/table.ts";
import { opcodeSetOf, targetNamed } from "../../../src/isa/targets.ts";
import { compile } from "../../support/compile.ts";
import { run } from "../../support/run.ts";
import { randomWords } from "../samples.ts";

/** Of global memory, which s[4:5] points to, and of LDS. */
export const MEMORY_BYTES = 4096;
/** s8 to s39 are part of the state. s[8:11] is a buffer descriptor whose base counts from the memory's start. */
const SGPRS = { first: 8, count: 32 };
const SGPRS_AT = 2 * MEMORY_BYTES;
const VGPRS_AT = SGPRS_AT + 4 * SGPRS.count;
/** The snippet's EXEC and M0 come from these. */
export const [EXEC_IN, M0_IN] = [12, 14];

export interface Gpu extends Target {
  waveSize: 32 | 64;
}

/** Each target with a model, as "name" in its usual wave size or "name/64". */
export function gpuNamed(text: string): Gpu {
  const [name, size] = text.split("/");
  const target = targetNamed(name);
  return { ...target, waveSize: size || target.generation === 9 ? 64 : 32 };
}

export const opcodesOf = (gpu: Gpu, ...encodings: string[]) =>
  encodings.flatMap((encoding) => listOpcodes(opcodeSetOf(gpu), encoding).map((opcode) => ({ ...opcode, encoding })));

export const vgprs = (first: number, count = 1, bank = "v") => `${bank}[${first}:${first + count - 1}]`;

export const random = randomWords(1);
export const pick = <Item>(items: Item[]) => items[random() % items.length];

/** A little-endian string of bits. */
export class Bits {
  constructor(readonly bytes: Uint8Array) {}

  get(start: number, width: number): bigint {
    let value = 0n;
    for (let at = (start + width - 1) >> 3; at >= start >> 3; at--) value = (value << 8n) | BigInt(this.bytes[at]);
    return BigInt.asUintN(width, value >> BigInt(start & 7));
  }

  set(start: number, width: number, value: number | bigint) {
    const mask = ((1n << BigInt(width)) - 1n) << BigInt(start & 7);
    const bits = (BigInt(value) << BigInt(start & 7)) & mask;
    for (let at = start >> 3, shift = 0n; at * 8 < start + width; at++, shift += 8n) {
      this.bytes[at] = (this.bytes[at] & ~Number((mask >> shift) & 255n)) | Number((bits >> shift) & 255n);
    }
  }
}

export class State {
  readonly memory: Bits;
  readonly lds: Bits;
  readonly lanes: number[];

  constructor(
    readonly bytes: Uint8Array,
    waveSize: number,
    private readonly registers: number,
  ) {
    this.memory = this.bitsAt(0);
    this.lds = this.bitsAt(MEMORY_BYTES);
    this.lanes = [...Array(waveSize).keys()];
  }

  /** The bits from this register upwards. */
  s(register: number) {
    return this.bitsAt(SGPRS_AT + 4 * (register - SGPRS.first));
  }

  v(register: number, lane: number) {
    return this.bitsAt(VGPRS_AT + 4 * (lane * this.registers + register));
  }

  get activeLanes() {
    return this.lanes.filter((lane) => this.s(EXEC_IN).get(lane, 1));
  }

  nameOf(at: number) {
    if (at < SGPRS_AT) return `${at < MEMORY_BYTES ? "memory" : "LDS"} at ${at % MEMORY_BYTES}`;
    if (at < VGPRS_AT) return `s${SGPRS.first + (at - SGPRS_AT) / 4}`;
    const word = (at - VGPRS_AT) / 4;
    return `v${word % this.registers} of lane ${Math.floor(word / this.registers)}`;
  }

  private bitsAt(offset: number) {
    return new Bits(this.bytes.subarray(offset));
  }
}

export interface Snippet {
  /** It may use v100 to v103 for itself. */
  code: string;
  /** Given random registers and memory, and a random EXEC. */
  prepare?(state: State): void;
  /** Does to the prepared state what the code should. */
  model(state: State): void;
}

const SNIPPET_BYTES = 1024;
const repeat = (count: number, line: (at: number) => string) =>
  Array.from({ length: count }, (_, at) => line(at)).join("\n");

function kernelSource({ name, family, generation, waveSize }: Gpu, registers: number, snippets: { code: string }[]) {
  const setExec = (from: string, wide = from) =>
    waveSize === 32 ? `s_mov_b32 exec_lo, ${from}` : `s_mov_b64 exec, ${wide}`;
  const chunks = MEMORY_BYTES / 16 / waveSize;
  const eachChunk = (line: (offset: string) => string) => repeat(chunks, (at) => line(`offset:${16 * at}`));
  return `
    .amdgcn_target "amdgcn-amd-amdhsa--${name}"
    .globl snippets
    .p2align 8
    .type snippets, @function
  snippets:
    s_load_dwordx2 s[4:5], s[0:1], 0
    s_load_dword s6, s[0:1], 8
    s_load_dwordx16 s[40:55], s[4:5], ${SGPRS_AT}
    s_load_dwordx16 s[24:39], s[4:5], ${SGPRS_AT + 64}
    ${repeat(16, (at) => `s_mov_b32 s${8 + at}, s${40 + at}`)}
    v_mad_u32_u24 v104, v0, ${chunks}, 0
    v_lshlrev_b32 v104, 4, v104
    s_mov_b32 s7, ${VGPRS_AT}
    v_mad_u32_u24 v105, v0, ${registers / 4}, 0
    v_lshl_add_u32 v105, v105, 4, s7
    v_or_b32 v106, ${MEMORY_BYTES}, v104
    ${eachChunk((offset) => `global_load_dwordx4 v[0:3], v106, s[4:5] ${offset}\nds_write_b128 v104, v[0:3] ${offset}`)}
    ${repeat(registers / 4, (at) => `global_load_dwordx4 ${vgprs(4 * at, 4)}, v105, s[4:5] offset:${16 * at}`)}
    s_add_u32 s8, s8, s4
    s_addc_u32 s9, s9, s5
    s_mov_b32 m0, s${M0_IN}
    ${setExec(`s${EXEC_IN}`, vgprs(EXEC_IN, 2, "s"))}
    s_mul_i32 s6, s6, ${SNIPPET_BYTES}
    s_add_u32 s6, s6, .Lfirst - .Lhere
    s_getpc_b64 s[0:1]
  .Lhere:
    s_add_u32 s0, s0, s6
    s_addc_u32 s1, s1, 0
    s_swappc_b64 s[2:3], s[0:1]

    ${setExec("-1")}
    ${repeat(registers / 4, (at) => `global_store_dwordx4 v105, ${vgprs(4 * at, 4)}, s[4:5] offset:${16 * at}`)}
    ${eachChunk((offset) => `ds_read_b128 v[0:3], v104 ${offset}\nglobal_store_dwordx4 v106, v[0:3], s[4:5] ${offset}`)}
    ${setExec("1")}
    v_mov_b32 v1, ${SGPRS_AT}
    ${repeat(16, (at) => `v_mov_b32 v0, s${24 + at}\nglobal_store_dword v1, v0, s[4:5] offset:${64 + 4 * at}`)}
    s_endpgm

    .balign ${SNIPPET_BYTES}
  .Lfirst:
    ${snippets.map(({ code }, at) => `.org .Lfirst + ${at * SNIPPET_BYTES}\n${code}\ns_setpc_b64 s[2:3]`).join("\n")}

    .rodata
    .p2align 6
    .amdhsa_kernel snippets
      .amdhsa_user_sgpr_kernarg_segment_ptr 1
      .amdhsa_group_segment_fixed_size ${MEMORY_BYTES}
      .amdhsa_next_free_vgpr 256
      .amdhsa_next_free_sgpr 56
      .amdhsa_float_denorm_mode_32 3
      ${family === "gfx90a" || family === "gfx940" ? ".amdhsa_accum_offset 128" : ""}
      ${generation >= 10 ? `.amdhsa_wavefront_size32 ${Number(waveSize === 32)}` : ""}
    .end_amdhsa_kernel
    .amdgpu_metadata
    { amdhsa.version: [1, 2], amdhsa.kernels: [{
      .name: snippets, .symbol: snippets.kd, .kernarg_segment_size: 12, .kernarg_segment_align: 8,
      .group_segment_fixed_size: ${MEMORY_BYTES}, .private_segment_fixed_size: 0, .wavefront_size: ${waveSize},
      .sgpr_count: 56, .vgpr_count: 256, .max_flat_workgroup_size: 64,
      .args: [{ .offset: 0, .size: 8, .value_kind: global_buffer }, { .offset: 8, .size: 4, .value_kind: by_value }] }] }
    .end_amdgpu_metadata
  `;
}

function assemble(gpu: Gpu, source: string, output: string) {
  const options = ["-triple=amdgcn-amd-amdhsa", ...targetOptions(gpu, gpu.waveSize), "-filetype=obj"];
  execFileSync("llvm-mc-22", [...options, "-o", `${output}.o`], { input: source });
  execFileSync("ld.lld-22", ["-shared", `${output}.o`, "-o", output]);
}

function firstDifference(expected: State, actual: Buffer) {
  if (actual.equals(expected.bytes)) return undefined;
  const at = expected.bytes.findIndex((byte, index) => byte !== actual[index]) & ~3;
  const hex = (bytes: Uint8Array) => new Bits(bytes).get(8 * at, 32).toString(16);
  return `${expected.nameOf(at)} is ${hex(actual)}, not ${hex(expected.bytes)}`;
}

/** The state has vector registers v0 up to `registers`. Of its scalar registers, snippets may write s24 to s39. */
export async function runSnippets(gpu: Gpu, snippets: Omit<Snippet, "model">[], registers: number, env = {}) {
  const size = VGPRS_AT + 4 * registers * gpu.waveSize;
  const all = new Uint8Array(new Uint32Array((snippets.length * size) / 4).map(random).buffer);
  const states = snippets.map(({ prepare }, at) => {
    const state = new State(all.subarray(at * size, (at + 1) * size), gpu.waveSize, registers);
    prepare?.(state);
    return state;
  });

  const driver = await compile(join(import.meta.dirname, "snippets.hip"), { flags: ["--offload-host-only"] });
  const folder = mkdtempSync(join(tmpdir(), "hipsan-snippets-"));
  try {
    const [code, file] = [join(folder, "code"), join(folder, "states")];
    assemble(gpu, kernelSource(gpu, registers, snippets), code);
    writeFileSync(file, all);
    // The snippets do not wait for their loads.
    const settings = { options: ["--gpu", gpu.name, "--check", "memory"], env, timeout: 1_800_000 };
    const ran = await run([driver, code, file, String(size), String(gpu.waveSize)], settings);
    const after = readFileSync(file);
    return { ran, states, results: states.map((_, at) => after.subarray(at * size, (at + 1) * size)) };
  } finally {
    rmSync(folder, { recursive: true });
  }
}

export async function checkSnippets(gpu: Gpu, snippets: Snippet[], registers = 16, env = {}) {
  const { ran, states, results } = await runSnippets(gpu, snippets, registers, env);
  expect(ran).toMatchObject({ stderr: "", status: 0 });
  const wrong = snippets.flatMap(({ code, model }, at) => {
    model(states[at]);
    const difference = firstDifference(states[at], results[at]);
    return difference ? [`${code}: ${difference}`] : [];
  });
  expect(wrong).toEqual([]);
}
