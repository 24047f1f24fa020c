// Loads and stores of every size and family, and the LDS instructions with addresses of their own kind.
import { addressOf, DATA, OFFSET, placesOf, RESULT, SECOND, scatterLanes } from "./places.ts";
import { type Bits, EXEC_IN, type Gpu, M0_IN, opcodesOf, type Snippet, type State, vgprs } from "./snippets.ts";

const NAMED_BITS = { byte: 8, short: 16, dword: 32 };

function sizeNamed(name: string) {
  const [, sign, unit, times = 1, bits] = /^(?:([su]??)(byte|short|dword)(?:x(\d+))?|[biu](\d+))$/.exec(name) ?? [];
  return { width: unit ? NAMED_BITS[unit] * Number(times) : Number(bits), signed: sign === "s" || name[0] === "i" };
}

const read = (from: Bits, address: number, { width, signed }) =>
  signed ? BigInt.asIntN(width, from.get(8 * address, width)) : from.get(8 * address, width);

const perLane = (gpu: Gpu, code: string, model: (state: State, lane: number) => void, adjust?): Snippet => ({
  code,
  prepare(state) {
    scatterLanes(gpu, state);
    state.s(M0_IN).set(0, 32, 512);
    adjust?.(state);
  },
  model(state) {
    for (const lane of state.activeLanes) model(state, lane);
  },
});

function plain(gpu: Gpu, { mnemonic, encoding }): Snippet[] {
  const [, verb, name] = /^[a-z]+_(load|read|store|write)_([^_]+)$/.exec(mnemonic.replace(/_d16(_hi)?/, "")) ?? [];
  const size = sizeNamed(name ?? "");
  if (!size.width) return [];
  const dwords = Math.ceil(size.width / 32);
  const start = mnemonic.includes("_hi") ? 16 : 0;
  if (verb === "store" || verb === "write") {
    return placesOf(gpu, { mnemonic, encoding, data: [dwords] }).map(({ code, space }) =>
      perLane(gpu, code, (state, lane) =>
        state[space].set(8 * addressOf(state, lane), size.width, state.v(DATA, lane).get(start, size.width)),
      ),
    );
  }
  return placesOf(gpu, { mnemonic, encoding, result: dwords }).map(({ code, space }) =>
    perLane(gpu, code, (state, lane) => {
      const register = state.v(RESULT, lane);
      // The gfx9 models have ECC.
      if (gpu.generation === 9) register.set(0, 32, 0);
      register.set(
        start,
        mnemonic.includes("_d16") ? 16 : 32 * dwords,
        read(state[space], addressOf(state, lane), size),
      );
    }),
  );
}

function scalarLoads(gpu: Gpu, { mnemonic }): Snippet[] {
  const [, bounded, name] = /^s_(buffer_)?load_(\w+)$/.exec(mnemonic) ?? [];
  if (!name) return [];
  const size = sizeNamed(name);
  const dwords = Math.ceil(size.width / 32);
  const code = `${mnemonic} ${vgprs(24, dwords, "s")}, ${bounded ? "s[8:11]" : "s[4:5]"}, s15 offset:${OFFSET - 16}`;
  return (bounded ? [0, 8, 64] : [64]).map((room) => ({
    code,
    prepare(state) {
      scatterLanes(gpu, state);
      state.s(10).set(0, 32, OFFSET + room);
    },
    model(state) {
      state.s(24).set(0, 32 * dwords, 0);
      state.s(24).set(0, Math.min(32 * dwords, 8 * room), read(state.memory, OFFSET, size));
    },
  }));
}

function twoAddresses(gpu: Gpu, { mnemonic }): Snippet[] {
  const [, verb, strided, bits] = /^ds_([a-z]+?)(?:2|_2addr)(st64|_stride64)?(?:_rtn)?_b(\d+)$/.exec(mnemonic) ?? [];
  if (!verb) return [];
  const width = Number(bits);
  const [loads, stores] = [!/^(write|store)$/.test(verb), !/^(read|load)$/.test(verb)];
  // Neighbours, and places in falling order; a load may overwrite its own address.
  return [
    [0, 1, RESULT],
    [3, 1, 0],
  ].map(([first, second, result]) => {
    const data = stores ? [DATA, SECOND].map((register) => vgprs(register, width / 32)) : [];
    const operands = [...(loads ? [vgprs(result, width / 16)] : []), "v0", ...data];
    const apart = (state: State) =>
      strided && state.lanes.map((lane) => state.v(0, lane).set(0, 32, (lane * width) / 8));
    const model = (state: State, lane: number) => {
      const base = 8 * (addressOf(state, lane) - OFFSET);
      for (const [part, offset] of [first, second].entries()) {
        const at = base + offset * width * (strided ? 64 : 1);
        if (loads) state.v(result, lane).set(part * width, width, state.lds.get(at, width));
        if (stores) state.lds.set(at, width, state.v(part ? SECOND : DATA, lane).get(0, width));
      }
    };
    return perLane(gpu, `${mnemonic} ${operands.join(", ")} offset0:${first} offset1:${second}`, model, apart);
  });
}

function byLaneNumber(gpu: Gpu, { mnemonic, encoding }): Snippet[] {
  if (!mnemonic.includes("addtid")) return [];
  const code = `${mnemonic} v${DATA}${encoding === "ds" ? "" : ", s[4:5]"} offset:${OFFSET}`;
  return [
    perLane(gpu, code, (state, lane) => {
      const [memory, at] = encoding === "ds" ? [state.lds, 512 + OFFSET + 4 * lane] : [state.memory, OFFSET + 4 * lane];
      if (/load|read/.test(mnemonic)) state.v(DATA, lane).set(0, 32, memory.get(8 * at, 32));
      else memory.set(8 * at, 32, state.v(DATA, lane).get(0, 32));
    }),
  ];
}

function intoLds(gpu: Gpu, { mnemonic }): Snippet[] {
  const [, name] = /^global_load_lds_(\w+)$/.exec(mnemonic) ?? [];
  const buffered = mnemonic === "buffer_load_dword" && gpu.generation <= 10;
  if (!name && !buffered) return [];
  const size = sizeNamed(name ?? "dword");
  const code = `${mnemonic} v0, ${buffered ? `s[8:11], 0 offen offset:${OFFSET} lds` : `s[4:5] offset:${OFFSET}`}`;
  return [
    perLane(gpu, code, (state, lane) => {
      const at = 512 + OFFSET + lane * (size.width > 32 ? 16 : 4);
      state.lds.set(8 * at, Math.max(size.width, 32), read(state.memory, addressOf(state, lane), size));
    }),
  ];
}

function counters(gpu: Gpu, { mnemonic }): Snippet[] {
  const step = { ds_append: 1, ds_consume: -1 }[mnemonic];
  if (!step) return [];
  const at = 8 * (512 + OFFSET);
  const model = (state: State, lane: number) => {
    state.v(RESULT, lane).set(0, 32, 1000);
    state.lds.set(at, 32, 1000 + step * state.activeLanes.length);
  };
  return [perLane(gpu, `${mnemonic} v${RESULT} offset:${OFFSET}`, model, (state) => state.lds.set(at, 32, 1000))];
}

const GLOBAL_TILES = { global_load_tr_b128: [128, 16], global_load_tr_b64: [64, 8] };

/** Which lane reads each half of each row of a tile of bytes, as hipBLASLt's kernels for gfx12 address it. */
const BYTE_READERS = [0, 4, 1, 5, 2, 6, 3, 7, 8, 12, 9, 13, 10, 14, 11, 15];

/** Neighbouring lanes read a tile row by row, and each gets one column. */
function transposing(gpu: Gpu, { mnemonic, encoding }): Snippet[] {
  const global = gpu.waveSize === 32 ? GLOBAL_TILES[mnemonic] : undefined;
  const [total, bits] = global ?? /^ds_read_b(\d+)_tr_b(\d+)$/.exec(mnemonic)?.slice(1).map(Number) ?? [];
  if (!total) return [];
  const [columns, rows] = [global ? 128 / bits : 16, total / bits];
  const [{ code, space }] = placesOf(gpu, { mnemonic, encoding, result: total / 32 });
  const model = (state: State, lane: number) => {
    for (let row = 0; row < rows; row++) {
      const element = row * columns + (lane % columns);
      const piece = Math.floor(element / rows);
      const reader = lane - (lane % columns) + (global && bits === 8 ? BYTE_READERS[piece] : piece);
      state
        .v(RESULT, lane)
        .set(row * bits, bits, state[space].get(8 * addressOf(state, reader) + (element % rows) * bits, bits));
    }
  };
  return [perLane(gpu, code, model, (state) => state.s(EXEC_IN).set(0, 64, -1))];
}

export const transferSnippets = (gpu: Gpu): Snippet[] => [
  ...opcodesOf(gpu, "ds", "flat", "global", "mubuf").flatMap((opcode) =>
    [plain, twoAddresses, byLaneNumber, intoLds, counters, transposing].flatMap((kind) => kind(gpu, opcode)),
  ),
  ...opcodesOf(gpu, "smem").flatMap((opcode) => scalarLoads(gpu, opcode)),
];
