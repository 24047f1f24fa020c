// The device maths library against the host's, in long double. The bounds, in units in the last place, are those of
// the library's own manual (OCML.md).
#include "builtins/pairs.h"

// For any two of 16 edge values, then for inputs of every size, then for ranges that suit most functions.
constexpr u32 SAMPLES = 10;

template <class T> INLINE T sample(const Inputs &in, u32 round, u32 at, u32 argument) {
  constexpr f64 tiniest = sizeof(T) == 2 ? 0x1p-24 : sizeof(T) == 4 ? 0x1p-149 : 0x1p-1074;
  constexpr f64 largest = sizeof(T) == 2 ? 65504 : sizeof(T) == 4 ? __FLT_MAX__ : __DBL_MAX__;
  static constexpr T edges[] = {0, T(tiniest), 0.5, 1, 3, T(largest), T(__builtin_inf()), T(__builtin_nan(""))};
  static constexpr f64 ranges[] = {1, 3, 12, 110, 760};
  const u32 index = (round * 256 + at + argument * 333) % INPUTS;
  if (round == 0) {
    const u32 which = at >> argument % 2 * 4;
    return which & 8 ? -edges[which % 8] : edges[which % 8];
  }
  if (round > 4) return T(f64(i64((index + 1) * 0x9e3779b97f4a7c15) >> 11) * 0x1p-52 * ranges[round - 5]);
  if constexpr (sizeof(T) == 2) return in.halves[index];
  else if constexpr (sizeof(T) == 4) return in.singles[index];
  else return in.doubles[index];
}

#ifdef __HIP__
#define CALL(name, T, parameters, arguments, bound, exact) \
  extern "C" DEVICE T __ocml_##name##_##T parameters; \
  INLINE u64 name##_of(T x, T y, T z, i32 n, u64) { return bits(__ocml_##name##_##T arguments); }
#else
#define CALL(name, T, parameters, arguments, bound, exact) \
  inline u64 name##_of(T first, T second, T third, i32 n, u64 seen) { \
    const Exact x = first, y = second, z = third; \
    return within<T>(seen, exact, bound); \
  }

constexpr Exact PI = 3.14159265358979323846264338327950288L;

static Exact sinPi(Exact x) {
  const Exact whole = rintl(x);
  if (std::isinf(x)) return NAN;
  return x == whole ? copysignl(0, x) : sinl((x - whole) * PI) * (fmodl(whole, 2) ? -1 : 1);
}
static Exact cosPi(Exact x) { return sinPi(0.5L - fabsl(remainderl(x, 2))); }

// Solves `f(x) = y` for a rising function, by bisection down to the last bit.
template <class Function> static Exact inverse(Function f, Exact y, Exact low, Exact high) {
  for (int turn = 0; turn < 72; turn++) (f((low + high) / 2) < y ? low : high) = (low + high) / 2;
  return low;
}
static Exact inverseErfc(Exact y);
static Exact inverseErf(Exact y) {
  const Exact size = fabsl(y);
  return copysignl(size < 0.5L ? inverse(erfl, size, size / 2, size) : inverseErfc(1 - size), y);
}
static Exact inverseErfc(Exact y) {
  if (!(y > 0)) return y == 0 ? INFINITY : NAN;
  return y > 0.5L ? inverseErf(1 - y) : inverse([](Exact x) { return -erfcl(x); }, -y, 0.25L, 32);
}
#endif

#define FOR_TYPE(name, T, parameters, arguments, bound, exact) \
  CALL(name, T, parameters, arguments, bound, exact) \
  KERNEL(name##_##T) { \
    EACH_THREAD _Pragma("nounroll") for (u32 round = 0; round < SAMPLES; round++) { \
      const u32 at = BLOCK * THREADS + thread; \
      const i32 n = i32(at * 77 % 256 - 128) >> (round % 3 * 2); \
      RESULT(round) = name##_of(argument<T>(in, round, at, 0), argument<T>(in, round, at, 1), \
                                argument<T>(in, round, at, 2), n, ON(0, seen[BLOCK][round][thread])); \
    } \
  }
template <class T> DEVICE __attribute__((noinline)) T argument(const Inputs &in, u32 round, u32 at, u32 which) {
  return sample<T>(in, round, at, which);
}

#define WITHOUT_HALF(name, signature, arguments, single, twice, exact) \
  FOR_TYPE(name, f32, signature(f32), arguments, single, exact) \
  FOR_TYPE(name, f64, signature(f64), arguments, twice, exact)
#define FUNCTION(name, signature, arguments, single, twice, half, exact) \
  WITHOUT_HALF(name, signature, arguments, single, twice, exact) \
  FOR_TYPE(name, f16, signature(f16), arguments, half, exact)
#define ONE(T) (T)
#define TWO(T) (T, T)
#define THREE(T) (T, T, T)
#define WITH_INTEGER(T) (T, i32)
#define UNARY(name, ...) FUNCTION(name, ONE, (x), __VA_ARGS__)
#define BINARY(name, ...) FUNCTION(name, TWO, (x, y), __VA_ARGS__)

UNARY(acos, 4, 4, 2, acosl(x))
UNARY(acosh, 4, 4, 2, acoshl(x))
UNARY(asin, 4, 4, 2, asinl(x))
UNARY(asinh, 4, 4, 2, asinhl(x))
UNARY(atan, 5, 5, 2, atanl(x))
UNARY(atanh, 5, 5, 2, atanhl(x))
UNARY(cbrt, 2, 2, 2, cbrtl(x))
UNARY(ceil, 0, 0, 0, ceill(x))
UNARY(cos, 4, 4, 2, cosl(x))
UNARY(cosh, 4, 4, 2, coshl(x))
UNARY(cospi, 4, 4, 2, cosPi(x))
UNARY(erf, 16, 16, 4, erfl(x))
UNARY(erfc, 16, 16, 4, erfcl(x))
UNARY(erfcinv, 7, 8, 3, inverseErfc(x))
UNARY(erfinv, 3, 8, 2, inverseErf(x))
UNARY(exp, 3, 3, 2, expl(x))
UNARY(exp2, 3, 3, 2, exp2l(x))
UNARY(exp10, 3, 3, 2, exp10l(x))
UNARY(expm1, 3, 3, 2, expm1l(x))
UNARY(floor, 0, 0, 0, floorl(x))
UNARY(log, 3, 3, 2, logl(x))
UNARY(log2, 3, 3, 2, log2l(x))
UNARY(log10, 3, 3, 2, log10l(x))
UNARY(log1p, 2, 2, 2, log1pl(x))
UNARY(logb, 0, 0, 0, logbl(x))
UNARY(ncdf, 16, 16, 4, erfcl(-x / sqrtl(2)) / 2)
UNARY(rcbrt, 2, 2, 2, 1 / cbrtl(x))
UNARY(rint, 0, 0, 0, rintl(x))
UNARY(round, 0, 0, 0, roundl(x))
UNARY(rsqrt, 2, 2, 1, 1 / sqrtl(x))
UNARY(sinh, 4, 4, 2, sinhl(x))
UNARY(sinpi, 4, 4, 2, sinPi(x))
UNARY(sqrt, 0.5, 0.5, 0.5, sqrtl(x))
UNARY(tan, 5, 5, 2, tanl(x))
UNARY(tanh, 5, 5, 2, tanhl(x))
UNARY(trunc, 0, 0, 0, truncl(x))
// Its bound holds only above zero.
FUNCTION(lgamma, ONE, (__builtin_elementwise_abs(x)), 6, 4, 3, lgammal(fabsl(x)))
BINARY(fdim, 0.5, 0.5, 0.5, fdiml(x, y))
BINARY(fmod, 0, 0, 0, fmodl(x, y))
BINARY(hypot, 4, 4, 2, hypotl(x, y))
BINARY(pow, 16, 16, 4, powl(x, y))
BINARY(remainder, 0, 0, 0, remainderl(x, y))
BINARY(rhypot, 2, 2, 2, 1 / hypotl(x, y))
FUNCTION(fma, THREE, (x, y, z), 0.5, 0.5, 0.5, fmal(x, y, z))
FUNCTION(ldexp, WITH_INTEGER, (x, n), 0.5, 0.5, 0.5, ldexpl(x, n))
FUNCTION(pown, WITH_INTEGER, (x, n), 16, 16, 4, powl(x, n))

// Left out, because Debian's library misses the bound by its own arithmetic: for halves, sin (a NaN for every finite
// input), atan2 (over two units) and len3 (the squares overflow); for singles, tgamma below zero.
WITHOUT_HALF(sin, ONE, (x), 4, 4, sinl(x))
WITHOUT_HALF(atan2, TWO, (x, y), 6, 6, atan2l(x, y))
WITHOUT_HALF(len3, THREE, (x, y, z), 2, 2, hypotl(hypotl(x, y), z))
FOR_TYPE(tgamma, f16, (f16), (x), 4, tgammal(x))
FOR_TYPE(tgamma, f32, (f32), (__builtin_fabsf(x)), 16, tgammal(fabsl(x)))
FOR_TYPE(tgamma, f64, (f64), (x), 16, tgammal(x))
