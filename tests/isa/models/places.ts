// The ways in which one operation on memory is written in each family of instructions.
import { type Gpu, type State, vgprs } from "./snippets.ts";

export const [DATA, SECOND, RESULT] = [4, 8, 12];
/** Every form adds this much to the lane's offset in v0. */
export const OFFSET = 48;

/** A raw buffer over `bytes` from the start of the memory. */
export function setDescriptor(gpu: Gpu, state: State, bytes: number) {
  state.s(8).set(0, 128, 0);
  state.s(10).set(0, 32, bytes);
  state.s(11).set(0, 32, gpu.generation === 9 ? 0x00020000 : 0x31014000);
}

/** Lanes go to places 32 bytes apart, in a scrambled order. */
export function scatterLanes(gpu: Gpu, state: State) {
  setDescriptor(gpu, state, 4096);
  state.s(15).set(0, 32, OFFSET / 3);
  for (const lane of state.lanes) state.v(0, lane).set(0, 32, 32 * ((lane * 37) % 64));
}

export const addressOf = (state: State, lane: number) => Number(state.v(0, lane).get(0, 32)) + OFFSET;

export interface Use {
  mnemonic: string;
  encoding: string;
  /** Dwords. Without `data` it is a load; with both, an atomic that returns what it found. */
  result?: number;
  data?: number[];
}

export interface Place {
  code: string;
  space: "memory" | "lds";
  /** The register that the result goes to. */
  result: number;
}

/** Data is in `DATA`, and a second operand of an LDS instruction in `SECOND`. */
export function placesOf(gpu: Gpu, { mnemonic, encoding, result, data = [] }: Use): Place[] {
  const values = data.map((dwords, at) => vgprs(at ? SECOND : DATA, dwords));
  const returning = { gfx940: "sc0", gfx12: "th:TH_ATOMIC_RETURN" }[gpu.family] ?? "glc";
  const suffix = result && data.length > 0 ? returning : "";
  const line = (address: string, ...rest: string[]) =>
    `${mnemonic} ${[...(result ? [vgprs(RESULT, result)] : []), address, ...values, ...rest].join(", ")} offset:${OFFSET}`;
  const inMemory = (code: string): Place => ({ code: `${code} ${suffix}`, space: "memory", result: RESULT });
  if (encoding === "ds") return [{ code: line("v0"), space: "lds", result: RESULT }];
  if (encoding === "mubuf") {
    const code = `${mnemonic} ${values[0] ?? vgprs(RESULT, result)}, v0, s[8:11], s15 offen offset:${(2 * OFFSET) / 3}`;
    return [{ ...inMemory(code), result: data.length > 0 ? DATA : RESULT }];
  }
  // The state's memory does not cross a multiple of 4 GiB.
  const wide = "v_add3_u32 v100, v0, s4, 0\nv_mov_b32 v101, s5\n";
  if (encoding === "global") return [inMemory(line("v0", "s[4:5]")), inMemory(wide + line("v[100:101]", "off"))];
  const shared = "s_mov_b64 s[40:41], src_shared_base\nv_mov_b32 v100, v0\nv_mov_b32 v101, s41\n";
  return [inMemory(wide + line("v[100:101]")), { ...inMemory(shared + line("v[100:101]")), space: "lds" }];
}
