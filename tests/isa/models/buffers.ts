// The range checks of buffer descriptors, and the conversions of typed access.
import { bitsOf } from "./numbers.ts";
import { DATA, setDescriptor } from "./places.ts";
import { type Gpu, opcodesOf, pick, random, type Snippet, type State, vgprs } from "./snippets.ts";

const word = (state: State, register: number, lane: number) => Number(state.v(register, lane).get(0, 32));

interface Range {
  addressing: string;
  stride: number;
  records: number;
  /** RDNA's choice of check. */
  select: number;
  /** Where a lane's dword lies, if that is in range. */
  locate(lane: number, dword: number): number | undefined;
}

const SCALAR_OFFSET = 32;
/** Every seventh lane is switched off as kernels do it, by a huge offset. */
const rawOffset = (lane: number) => (lane % 7 === 6 ? 0x80000000 : 16 * lane);

function rangesOf(gpu: Gpu): Range[] {
  const raw = (lane: number, dword: number) => {
    const at = rawOffset(lane) + SCALAR_OFFSET + 4 + 4 * dword;
    return at + 4 <= 300 ? at : undefined;
  };
  const record = (lane: number, dword: number) => (lane < 21 ? SCALAR_OFFSET + 24 * lane + 4 + 4 * dword : undefined);
  const ranges = [
    { addressing: "v0, s[8:11], s15 offen", stride: 0, records: 300, select: 3, locate: raw },
    {
      addressing: `v0, s[8:11], ${gpu.generation < 12 ? SCALAR_OFFSET : "s15"} offen`,
      stride: 64,
      records: 300,
      select: 3,
      locate: raw,
    },
    { addressing: "v1, s[8:11], s15 idxen", stride: 24, records: 21, select: 1, locate: record },
  ];
  if (gpu.generation === 9) return ranges;
  const withinStride = (lane: number, dword: number) => (dword < 3 ? record(lane, dword + 2) : undefined);
  return [
    ...ranges,
    { addressing: "v[2:3], s[8:11], s15 idxen offen", stride: 24, records: 21, select: 0, locate: withinStride },
  ];
}

function rangeSnippets(gpu: Gpu, { addressing, stride, records, select, locate }: Range): Snippet[] {
  const snippet = (mnemonic: string, dwords: number, suffix: string, move): Snippet => ({
    code: `${mnemonic} ${vgprs(DATA, dwords)}, ${addressing} offset:4 ${suffix}`,
    prepare(state) {
      setDescriptor(gpu, state, records);
      state.s(9).set(16, 14, stride);
      if (gpu.generation > 9) state.s(11).set(28, 2, select);
      state.s(15).set(0, 32, SCALAR_OFFSET);
      for (const lane of state.lanes)
        [rawOffset(lane), lane, lane, 8].map((value, at) => state.v(at, lane).set(0, 32, value));
    },
    model(state) {
      for (const lane of state.activeLanes) {
        const whole = !mnemonic.startsWith("t") || locate(lane, dwords - 1) !== undefined;
        for (let dword = 0; dword < dwords; dword++)
          move(state, state.v(DATA + dword, lane), whole ? locate(lane, dword) : undefined);
      }
    },
  });
  const load = (state, register, at) => register.set(0, 32, at === undefined ? 0 : state.memory.get(8 * at, 32));
  const store = (state, register, at) => at !== undefined && state.memory.set(8 * at, 32, register.get(0, 32));
  const add = (state, register, at) =>
    at !== undefined && state.memory.set(8 * at, 32, state.memory.get(8 * at, 32) + register.get(0, 32));
  const typed = snippet("tbuffer_load_format_xyzw", 4, "", load);
  typed.code = typed.code.replace(/ (idxen|offen)/, ` ${formatText(gpu, "32_32_32_32", "UINT")} $1`);
  return [
    snippet("buffer_load_dwordx4", 4, "", load),
    snippet("buffer_store_dwordx4", 4, "", store),
    snippet("buffer_atomic_add", 1, "", add),
    typed,
  ];
}

const formatText = (gpu: Gpu, layout: string, type: string) =>
  gpu.generation === 9
    ? `format:[BUF_DATA_FORMAT_${layout},BUF_NUM_FORMAT_${type}]`
    : `format:[BUF_FMT_${layout}_${type}]`;

/** Layout, type, and the descriptor's field for them on gfx9, gfx10 and later. Layouts name the highest channel first. */
const FORMATS: [string, string, number[]][] = [
  ["8", "SINT", [0x0d, 6, 6]],
  ["16", "FLOAT", [0x17, 13, 13]],
  ["8_8", "SSCALED", [0x1b, 17, 17]],
  ["16_16", "SNORM", [0x29, 24, 24]],
  ["2_10_10_10", "UINT", [0x4c, 54, 40]],
  ["8_8_8_8", "UNORM", [0x50, 56, 42]],
  ["32_32_32", "FLOAT", [0x6f, 74, 60]],
  ["16_16_16_16", "USCALED", [0x62, 67, 53]],
];

/** Random bits of a channel, and the number that they stand for. */
function randomChannel(type: string, width: number, small: boolean): [bigint, number] {
  if (type === "FLOAT") return pick([-2.5, 0.125, 7, 1024].map((value) => [bitsOf(`f${width}`, value), value]));
  const signed = type[0] === "S";
  const most = 2 ** (width - Number(signed)) - 1;
  const normalised = type.endsWith("NORM");
  // Halves hold only a few of the values exactly.
  const magnitude = normalised && small ? pick([0, most]) : random() % (Math.min(most, small ? 2047 : most) + 1);
  const whole = signed && random() & 1 ? 0 - magnitude : magnitude;
  return [BigInt(whole), normalised ? Math.fround(whole / most) : whole];
}

function typedSnippet(gpu: Gpu, mnemonic: string, [layout, type, fields]: (typeof FORMATS)[number]): Snippet[] {
  const widths = layout.split("_").map(Number).reverse();
  const count = mnemonic.length - 1 - mnemonic.lastIndexOf("_");
  const loads = mnemonic.includes("load");
  const fixed = mnemonic.startsWith("t");
  if ((!loads || fixed) && count !== widths.length) return [];
  const bits = mnemonic.includes("d16") ? 16 : 32;
  const first = mnemonic.includes("_hi") ? 16 : 0;
  const dwords = Math.ceil((count * bits) / 32);
  // A load through the descriptor takes the last channel first, and then the constant 1.
  const selectors = loads && !fixed ? [3 + widths.length, 1, 4, 0] : [4, 5, 6, 7];
  const channels = Array.from({ length: 64 }, () => widths.map((width) => randomChannel(type, width, bits === 16)));
  const setMemory = (state: State, lane: number) => {
    let at = 8 * word(state, 0, lane);
    for (const [channel, width] of widths.entries()) {
      state.memory.set(at, width, channels[lane][channel][0]);
      at += width;
    }
  };
  const setRegisters = (state: State, lane: number) => {
    if (gpu.generation === 9) state.v(DATA, lane).set(0, 32 * dwords, 0);
    for (const [at, selector] of selectors.slice(0, count).entries()) {
      const value = selector < 4 ? selector : channels[lane][selector - 4][1];
      state.v(DATA, lane).set(first + at * bits, bits, bitsOf(`${type.endsWith("INT") ? "i" : "f"}${bits}`, value));
    }
  };
  return [
    {
      code: `${mnemonic} ${vgprs(DATA, dwords)}, v0, s[8:11], s15 ${fixed ? formatText(gpu, layout, type) : ""} offen ; ${layout} ${type}`,
      prepare(state) {
        setDescriptor(gpu, state, 4096);
        if (!fixed) state.s(11).set(12, 7, fields[Math.min(gpu.generation - 9, 2)]);
        for (const [at, selector] of selectors.entries()) state.s(11).set(3 * at, 3, selector);
        state.s(15).set(0, 32, 0);
        for (const lane of state.lanes) state.v(0, lane).set(0, 32, 16 * lane);
        for (const lane of state.lanes) (loads ? setMemory : setRegisters)(state, lane);
      },
      model(state) {
        for (const lane of state.activeLanes) (loads ? setRegisters : setMemory)(state, lane);
      },
    },
  ];
}

export const bufferSnippets = (gpu: Gpu): Snippet[] => [
  ...rangesOf(gpu).flatMap((range) => rangeSnippets(gpu, range)),
  ...opcodesOf(gpu, "mubuf", "mtbuf")
    .filter(({ mnemonic }) => mnemonic.includes("_format_"))
    .flatMap(({ mnemonic }) => FORMATS.flatMap((format) => typedSnippet(gpu, mnemonic, format))),
];
