// Four generators from their published definitions. Only the seeding and the order of the output are rocRAND's choice.

/** rocRAND deals XORWOW and MRG32k3a output in turn from this many subsequences. */
export const SUBSEQUENCES = 131_072;

const low = (value: bigint) => Number(BigInt.asUintN(32, value));
const high = (value: bigint) => low(value >> 32n);

/** Philox4x32-10 (Salmon, Moraes, Dror and Shaw, 2011). */
export function philoxBlock([a, b, c, d]: number[], [key0, key1]: number[]) {
  const productHigh = (x, y) => Math.floor((x * (y >>> 16) + Math.floor((x * (y & 0xffff)) / 65536)) / 65536);
  for (let round = 0; round < 10; round++, key0 += 0x9e3779b9, key1 += 0xbb67ae85) {
    [a, b, c, d] = [
      productHigh(0xcd9e8d57, c) ^ b ^ key0,
      Math.imul(0xcd9e8d57, c),
      productHigh(0xd2511f53, a) ^ d ^ key1,
      Math.imul(0xd2511f53, a),
    ];
  }
  return [a, b, c, d].map((word) => word >>> 0);
}

export function philox(seed: bigint, count: number) {
  const key = [low(seed), high(seed)];
  const blocks = Array.from({ length: Math.ceil(count / 4) }, (_, counter) => philoxBlock([counter, 0, 0, 0], key));
  return Uint32Array.from(blocks.flat().slice(0, count));
}

/** `outputs` gives the first values of the subsequence that starts at a state. */
function dealt<State>(
  count: number,
  first: State,
  jump: (state: State) => State,
  outputs: (state: State) => Iterator<number>,
) {
  const values = new Uint32Array(count);
  for (let subsequence = 0, state = first; subsequence < SUBSEQUENCES; subsequence++, state = jump(state)) {
    const stream = outputs(state);
    for (let at = subsequence; at < count; at += SUBSEQUENCES) values[at] = stream.next().value;
  }
  return values;
}

/** A linear `step`, done 2^`doublings` times. A matrix is the list of the images of the unit vectors. */
function repeated(step, units: unknown[], apply, doublings: number) {
  let matrix = units.map(step);
  for (let turn = 0; turn < doublings; turn++) matrix = matrix.map((image, _, whole) => apply(whole, image));
  return (state) => apply(matrix, state);
}

/** XORWOW (Marsaglia, 2003), in subsequences of 2^67. */
export function xorwow(seed: bigint, count: number) {
  const step = ([x, y, z, w, v]: number[]) => {
    const t = x ^ (x >>> 2);
    return [y, z, w, v, v ^ (v << 4) ^ t ^ (t << 1)];
  };
  const units = Array.from({ length: 160 }, (_, bit) =>
    [0, 1, 2, 3, 4].map((word) => Number(word === bit >> 5) << bit),
  );
  const apply = (matrix: number[][], state: number[]) => {
    const sum = [0, 0, 0, 0, 0];
    for (let bit = 0; bit < 160; bit++) {
      if ((state[bit >> 5] >> bit) & 1) for (let word = 0; word < 5; word++) sum[word] ^= matrix[bit][word];
    }
    return sum;
  };
  const p = Math.imul(1228688033, low(seed) ^ 0x2c7f967f);
  const q = Math.imul(2073658381, high(seed) ^ 0xa03697cb);
  const first = [123456789 + p, 362436069 ^ p, 521288629 + q, 88675123 ^ q, 5783321 + p];
  return dealt(count, first, repeated(step, units, apply, 67), function* (state) {
    for (let weyl = 6615241 + p + q + 362437; ; weyl += 362437) {
      state = step(state);
      yield weyl + state[4];
    }
  });
}

/** MRG32k3a (L'Ecuyer, 1999), in subsequences of 2^76, stretched to 32 bits. The seed must be below 2^32. */
export function mrg32k3a(seed: bigint, count: number) {
  const [m1, m2] = [4294967087n, 4294944443n];
  const steps = [
    ([a, b, c]: bigint[]) => [b, c, (1403580n * b + 810728n * (m1 - a)) % m1],
    ([a, b, c]: bigint[]) => [b, c, (527612n * c + 1370589n * (m2 - a)) % m2],
  ];
  const units = [0, 1, 2].map((unit) => [0, 1, 2].map((at) => BigInt(at === unit)));
  const jumps = [m1, m2].map((modulus, part) => {
    const apply = ([p, q, r], [a, b, c]) => [0, 1, 2].map((at) => (p[at] * a + q[at] * b + r[at] * c) % modulus);
    return repeated(steps[part], units, apply, 76);
  });
  const [x, y] = [(seed ^ 0x55555555n) * seed, 0xaaaaaaaan * seed];
  const first = [[x, y, x].map((word) => word % m1), [y, x, y].map((word) => word % m2)];
  const advance = (moves) => (state: bigint[][]) => state.map((part, at) => moves[at](part));
  return dealt(count, first, advance(jumps), function* (state) {
    for (;;) {
      state = advance(steps)(state);
      yield Number((state[0][2] - state[1][2] - 1n + m1) % m1) * 1.000000048661607;
    }
  });
}

/** Joe and Kuo's (2008) dimensions 2 to 8: a polynomial's inner coefficients, and the first direction numbers. */
const SOBOL_POLYNOMIALS: [number, number[]][] = [
  [0, [1]],
  [1, [1, 3]],
  [1, [1, 3, 1]],
  [2, [1, 1, 1]],
  [1, [1, 1, 3, 3]],
  [4, [1, 3, 5, 13]],
  [2, [1, 1, 5, 5, 17]],
];
export const SOBOL_DIMENSIONS = SOBOL_POLYNOMIALS.length + 1;

/** Sobol's points in Gray-code order, one whole dimension after another. */
export function sobol(count: number) {
  const directions = SOBOL_POLYNOMIALS.map(([coefficients, first]) => {
    const degree = first.length;
    const numbers = first.map((m, at) => m << (31 - at));
    for (let at = degree; at < 32; at++) {
      numbers[at] = numbers[at - degree] ^ (numbers[at - degree] >>> degree);
      for (let k = 1; k < degree; k++) if ((coefficients >> (degree - 1 - k)) & 1) numbers[at] ^= numbers[at - k];
    }
    return numbers;
  });
  directions.unshift(Array.from({ length: 32 }, (_, at) => 1 << (31 - at)));
  const points = count / SOBOL_DIMENSIONS;
  return Uint32Array.from({ length: count }, (_, at) => {
    const gray = (at % points) ^ ((at % points) >> 1);
    return directions[Math.floor(at / points)].reduce(
      (sum, number, bit) => ((gray >> bit) & 1 ? sum ^ number : sum),
      0,
    );
  });
}
