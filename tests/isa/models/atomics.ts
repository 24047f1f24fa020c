// Every LDS, flat, global, buffer and scalar atomic, against what AMD's manuals say it leaves in memory.
import { bitsOf } from "./numbers.ts";
import { addressOf, DATA, OFFSET, placesOf, SECOND, scatterLanes } from "./places.ts";
import { type Gpu, opcodesOf, pick, type Snippet, type State, vgprs } from "./snippets.ts";

const smaller = (a, b) => (Number.isNaN(a) || b < a ? b : a);
const larger = (a, b) => (Number.isNaN(a) || b > a ? b : a);

/** By the old value and the operands in the order of their registers. */
const OPERATIONS: [RegExp, (old, first, second) => bigint | number][] = [
  [/^(swap|wrxchg|storexchg)$/, (_, value) => value],
  [/^(f?cmpswap|cmpstore)$/, (old, value, expected) => (old === expected ? value : old)],
  [/^cmpst$/, (old, expected, value) => (old === expected ? value : old)],
  [/^(pk_)?add$/, (old, value) => old + value],
  [/^sub$/, (old, value) => old - value],
  [/^rsub$/, (old, value) => value - old],
  [/^(csub|sub_clamp)$/, (old, value) => (old < value ? 0n : old - value)],
  [/^cond_sub$/, (old, value) => (old < value ? old : old - value)],
  [/^[suf]?min$/, smaller],
  [/^[suf]?max$/, larger],
  [/^and$/, (old, value) => old & value],
  [/^or$/, (old, value) => old | value],
  [/^xor$/, (old, value) => old ^ value],
  [/^mskor$/, (old, mask, value) => (old & ~mask) | value],
  [/^inc$/, (old, limit) => (old >= limit ? 0n : old + 1n)],
  [/^dec$/, (old, limit) => (old === 0n || old > limit ? limit : old - 1n)],
];

function atomicNamed(mnemonic: string) {
  const [, verb, suffix = "b32"] =
    /^(?:ds|[a-z]+_atomic)_(\w+?)(?:_num)?(?:_rtn)?(?:_([biuf]\d\d|bf16|x2))?$/.exec(mnemonic) ?? [];
  const apply = OPERATIONS.find(([verbs]) => verbs.test(verb ?? ""))?.[1];
  if (!apply) return undefined;
  const width = /64|x2/.test(suffix) ? 64 : /16/.test(suffix) ? 16 : 32;
  const type = /^(f|sm)/.test(verb) ? `${verb[0] === "f" ? "f" : "i"}${width}` : suffix.replace(/^b(?!f)|^x2/, "u");
  const top = 1n << BigInt(width - 1);
  const whole = [0n, 1n, 5n, (top >> 31n) + 3n, top - 1n, top + 5n, 2n * top - 1n];
  let values: (number | bigint)[] = type[0] === "i" ? whole.map((value) => BigInt.asIntN(width, value)) : whole;
  if (type.includes("f"))
    values = [-2.5, -1, 0, 0.5, 3, ...(/add/.test(verb) ? [] : [Infinity, /cmp/.test(verb) ? -0 : -7])];
  return {
    apply,
    values,
    width,
    dwords: width === 64 ? 2 : 1,
    operands: /cmp|mskor/.test(verb) ? 2 : 1,
    commutes: /^(add|sub|[suf]?m(in|ax)|and|x?or)$/.test(verb),
    bits: (value) => (type.includes("f") ? bitsOf(type, value) : value),
  };
}
type Atomic = ReturnType<typeof atomicNamed>;

/** Where one lane's atomic finds its memory and its operands, and leaves the old value. */
type Parts = (state: State, lane: number) => { address: number; memory; operands; result? };

function snippet(code: string, atomic: Atomic, lanes: (state: State) => number[], parts: Parts, arrange): Snippet {
  const { width, bits, apply, values } = atomic;
  const starts = width === 16 ? [0, 16] : [0];
  const held = new Map<number, number | bigint>();
  const given = new Map<string, (number | bigint)[]>();
  const forEachElement = (state: State, visit) => {
    for (const lane of lanes(state)) {
      const place = parts(state, lane);
      for (const start of starts) visit(place, 8 * place.address + start, start, `${lane} ${start}`);
    }
  };
  return {
    code,
    prepare(state) {
      arrange(state);
      forEachElement(state, ({ memory, operands }, at, start, key) => {
        held.set(at, pick(values));
        memory.set(at, width, bits(held.get(at)));
        given.set(key, [pick(values), pick(values)]);
        for (let n = 0; n < atomic.operands; n++) operands[n].set(start, width, bits(given.get(key)[n]));
      });
    },
    model: (state) =>
      forEachElement(state, ({ memory, result }, at, start, key) => {
        result?.set(start, width, bits(held.get(at)));
        held.set(at, apply(held.get(at), ...given.get(key)));
        memory.set(at, width, bits(held.get(at)));
      }),
  };
}

function scalarSnippet(mnemonic: string, atomic: Atomic): Snippet {
  const { dwords, operands } = atomic;
  const parts: Parts = (state) => ({
    address: OFFSET,
    memory: state.memory,
    operands: [state.s(24), state.s(24 + dwords)],
    result: state.s(24),
  });
  return snippet(
    `${mnemonic} ${vgprs(24, dwords * operands, "s")}, s[4:5], ${OFFSET} glc`,
    atomic,
    () => [0],
    parts,
    () => {},
  );
}

export function atomicSnippets(gpu: Gpu): Snippet[] {
  return opcodesOf(gpu, "ds", "flat", "global", "mubuf", "smem").flatMap(({ mnemonic, encoding }) => {
    const atomic = atomicNamed(mnemonic);
    if (!atomic) return [];
    if (encoding === "smem") return [scalarSnippet(mnemonic, atomic)];
    const { dwords, operands } = atomic;
    const inLds = encoding === "ds";
    const data = inLds ? Array(operands).fill(dwords) : [operands * dwords];
    const returns = inLds ? [mnemonic.includes("_rtn")] : /csub|cond_sub/.test(mnemonic) ? [true] : [true, false];
    const cannotReturn = gpu.name === "gfx908" && !inLds && /add_f\d/.test(mnemonic);
    return (cannotReturn ? [false] : returns).flatMap((returning) =>
      placesOf(gpu, { mnemonic, encoding, data, result: returning ? dwords : undefined })
        // Addresses are formed alike whether or not a value comes back.
        .slice(0, returning ? undefined : 1)
        .map(({ code, space, result }) => {
          const parts: Parts = (state, lane) => ({
            address: addressOf(state, lane),
            memory: state[space],
            operands: [state.v(DATA, lane), state.v(inLds ? SECOND : DATA + dwords, lane)],
            result: returning ? state.v(result, lane) : undefined,
          });
          const arrange = (state: State) => {
            scatterLanes(gpu, state);
            // Lanes meet at one word only where their order cannot show.
            if (!returning && atomic.commutes)
              for (const lane of state.lanes) state.v(0, lane).set(0, 32, 8 * (lane % 5));
          };
          return snippet(code, atomic, (state) => state.activeLanes, parts, arrange);
        }),
    );
  });
}
