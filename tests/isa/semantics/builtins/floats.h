// Floating-point builtins, division at the edges of the range, and the rounding and denormal modes.
#include "pairs.h"

#ifndef __HIP__
inline f16 halfTowardsZero(f32 value) {
  const f16 nearest = value;
  return std::fabs(f32(nearest)) > std::fabs(value) ? as<f16>(u16(as<u16>(nearest) - 1)) : nearest;
}

inline i32 normalized(f64 value, f64 least, f64 scale) {
  return value != value ? 0 : std::nearbyint(std::clamp(value, least, 1.0) * scale);
}

template <class T> T fraction(T value) {
  const T rest = value - __builtin_elementwise_floor(value);
  return rest == 1 ? std::nextafter(T(1), T(0)) : rest;
}

// Runs `compute` under rounding mode 0 to 3 of the GPU.
template <class Compute> auto rounded(u32 mode, Compute compute) {
  const int modes[] = {FE_TONEAREST, FE_UPWARD, FE_DOWNWARD, FE_TOWARDZERO};
  std::fesetround(modes[mode]);
  const auto result = compute();
  std::fesetround(FE_TONEAREST);
  return result;
}
#endif

PAIRS(floatBuiltins, PAIR(__builtin_amdgcn_fractf(x), fraction(x)); PAIR(__builtin_amdgcn_fract(p), fraction(p));
      const f32 low = __builtin_fminf(x, y), high = __builtin_fmaxf(x, y);
      if (x == x && y == y && z == z) PAIR(__builtin_amdgcn_fmed3f(x, y, z) + 0, std::clamp(z, low, high) + 0);
      else slot++;
      PAIR(u32(__builtin_amdgcn_class(p, a & ~3)), u32((a & ~3) >> (p != p ? 0 : ({
        const int step = std::isinf(p) ? 3 : std::isnormal(p) ? 2 : p != 0;
        std::signbit(p) ? 5 - step : 6 + step;
      })) & 1));
      PAIR(__builtin_amdgcn_frexp_mant(p), ({ int exponent; std::frexp(p, &exponent); }));
      PAIR(__builtin_amdgcn_frexp_expf(x), ({ int exponent; std::frexp(x, &exponent); std::isfinite(x) ? exponent : 0; }));
      PAIR(__builtin_amdgcn_ldexp(p, i32(a % 4400) - 2200), std::ldexp(p, i32(a % 4400) - 2200));
      PAIR(as<f16x2>(__builtin_amdgcn_cvt_pkrtz(x, y)), (f16x2{halfTowardsZero(x), halfTowardsZero(y)}));
      PAIR(as<u32>(__builtin_amdgcn_cvt_pknorm_i16(x, y)), halves(normalized(x, -1, 32767), normalized(y, -1, 32767)));
      PAIR(as<u32>(__builtin_amdgcn_cvt_pknorm_u16(x, y)), halves(normalized(x, 0, 65535), normalized(y, 0, 65535)));
      PAIR(__builtin_amdgcn_cvt_pk_u8_f32(i16(a) / 64, b, c), (c & ~(255u << b % 4 * 8)) | u32(limit(i16(a) / 64, 0, 255)) << b % 4 * 8);
      PAIR(__builtin_amdgcn_cvt_off_f32_i4(a), (i32(a << 28) >> 28) / 16.0f);
      PAIR(ASM(0, "v_cvt_i32_f32 %0, %1", x, y, z), x != x ? 0 : i32(std::clamp<f64>(x, -0x1p31, 0x1p31 - 1)));
      PAIR(ASM(0u, "v_cvt_u32_f64 %0, %1", p, q, r), p != p ? 0 : u32(std::clamp(p, 0.0, 0x1p32 - 1)));
      PAIR(ASM(0.f, "v_mul_legacy_f32 %0, %1, %2", x, y, z), x == 0 || y == 0 ? 0 : x * y);
      PAIR(ASM(0.f, "v_add_f32_e64 %0, -|%1|, %2 clamp", x, y, z), y - std::fabs(x) > 0 ? std::fmin(y - std::fabs(x), 1.f) : 0);
      PAIR(ASM(0.0, "v_mul_f64 %0, %1, 0.15915494309189532", p, q, r), p * 0.15915494309189532);
      PAIR(ASM(0.f, "v_fma_mix_f32 %0, -%1, |%2|, %3 op_sel:[1,0,0] op_sel_hi:[1,0,1]", (f16x2{g, h}), y, (f16x2{k, g})),
           std::fma(-f32(h), std::fabs(y), f32(k)));
      PAIR(ASM(f16x2{}, "v_pk_add_f16 %0, %1, 2.0 op_sel_hi:[1,0] neg_hi:[1,0]", (f16x2{g, h}), y, z), (f16x2{g + f16(2), f16(2) - h}));
      const f32 u = i8(a), v = i8(b), w = i8(c);
      const bool alongZ = w * w >= u * u && w * w >= v * v, alongY = v * v >= u * u;
      PAIR(__builtin_amdgcn_cubeid(u, v, w), f32(alongZ ? 4 + (w < 0) : alongY ? 2 + (v < 0) : u < 0));
      PAIR(__builtin_amdgcn_cubema(u, v, w), 2 * (alongZ ? w : alongY ? v : u));)

#ifdef __HIP__
// The compiler's own steps, with a zero mixed in that hipsan cannot see, so that it takes them one by one.
#define STEPWISE(T, Bits, suffix, refinements, corrections) \
  INLINE T stepwise(T n, T d, u32 zero) { \
    bool rescales; \
    const T divisor = __builtin_amdgcn_div_scale##suffix(n, d, false, &rescales); \
    const T dividend = __builtin_amdgcn_div_scale##suffix(n, d, true, &rescales); \
    const auto fma = [](T a, T b, T c) { return __builtin_elementwise_fma(a, b, c); }; \
    T inverse = as<T>(as<Bits>(__builtin_amdgcn_rcp##suffix(divisor)) ^ zero); \
    for (u32 i = 0; i < refinements; i++) inverse = fma(fma(-divisor, inverse, 1), inverse, inverse); \
    T quotient = dividend * inverse; \
    if (corrections) quotient = fma(fma(-divisor, quotient, dividend), inverse, quotient); \
    quotient = __builtin_amdgcn_div_fmas##suffix(fma(-divisor, quotient, dividend), inverse, quotient, rescales); \
    return __builtin_amdgcn_div_fixup##suffix(quotient, d, n); \
  }
STEPWISE(f32, u32, f, 1, 1)
STEPWISE(f64, u64, , 2, 0)
INLINE f16 stepwise(f16 n, f16 d, u32) { return n / d; }
#endif

// Each input over a quarter of the others, and quotients that lie next to a tie between two denormals.
template <class T> INLINE u64 divideAll(const T *inputs, T value, T tiniest, u32 odd, u32 zero) {
  u64 hash = 0;
  for (u32 i = odd % 4; i < INPUTS; i += 4) {
    const T numerators[] = {value, T(inputs[i] * tiniest * T(odd >> i % 32 | 1) / 2)};
    for (const T numerator : numerators) {
      hash = hash * 0x9e3779b1 + bits(T(numerator / inputs[i]));
      hash = hash * 0x9e3779b1 + bits(ON(stepwise(numerator, inputs[i], zero), T(numerator / inputs[i])));
    }
    hash = hash * 0x9e3779b1 + bits(__builtin_elementwise_sqrt(T(value * inputs[i])));
  }
  return hash;
}

PAIRS(division, const u32 zero = device.waveSize % 2;
      RESULT(0) = divideAll(in.singles, x, 0x1p-149f, a, zero); RESULT(1) = divideAll(in.doubles, p, 0x1p-1074, a, zero);
      RESULT(2) = divideAll(in.halves, g, f16(0x1p-24), a % 1024, zero);)

// The mode is a run-time value, and holds for the one instruction.
#define UNDER(offset, usual, old, text, first, second, third) \
  ({ \
    auto result = old; \
    asm volatile("s_setreg_b32 hwreg(1, " #offset ", 4), %4\n" text "\ns_setreg_imm32_b32 hwreg(1, " #offset ", 4), " #usual \
                 : "+&v"(result) : "v"(first), "v"(second), "v"(third), "s"(mode * 5)); \
    result; \
  })
#define ROUNDED(old, text, first, second, third, host) \
  PAIR(UNDER(0, 0, old, text, first, second, third), rounded(mode, [&] { return host; }))

PAIRS(roundingModes, _Pragma("nounroll") for (u32 mode = 0; mode < 4; mode++) {
  ROUNDED(0.f, "v_sub_f32 %0, %1, %2", x, y, z, x - y);
  ROUNDED(0.f, "v_mul_f32 %0, %1, %2", x, y, z, x * y);
  ROUNDED(0.f, "v_fma_f32 %0, %1, %2, %3", x, y, z, std::fma(x, y, z));
  ROUNDED(0.0, "v_add_f64 %0, %1, %2", p, q, r, p + q);
  ROUNDED(0.0, "v_fma_f64 %0, %1, %2, %3", p, q, r, std::fma(p, q, r));
  ROUNDED(0.f, "v_cvt_f32_f64 %0, %1", p, q, r, f32(p));
  ROUNDED(0.f, "v_cvt_f32_i32 %0, %1", a, b, c, f32(i32(a)));
  PAIR(UNDER(0, 0, f16x2{}, "v_pk_fma_f16 %0, %1, %2, %3", (f16x2{g, g}), (f16x2{h, h}), (f16x2{k, k})).x,
       rounded(mode, [&] { return f16(std::fma(f64(g), f64(h), f64(k))); }));
})

#define FLUSHED(old, text, first, second, operator) \
  PAIR(UNDER(4, 15, old, text, first, second, 0), flushed(!(mode & 2), flushed(!(mode & 1), first) operator flushed(!(mode & 1), second)))

PAIRS(denormalModes, _Pragma("nounroll") for (u32 mode = 0; mode < 4; mode++) {
  const f32 tinySingle = x * 0x1p-130f;
  const f64 tinyDouble = p * 0x1p-1026;
  FLUSHED(0.f, "v_mul_f32 %0, %1, %2", tinySingle, y, *);
  FLUSHED(0.f, "v_add_f32 %0, %1, %2", tinySingle, (y * 0x1p-130f), +);
  FLUSHED(0.0, "v_mul_f64 %0, %1, %2", tinyDouble, q, *);
  PAIR(u32(UNDER(4, 15, 0u, "s_getreg_b32 m0, hwreg(1, 0, 8)\nv_mov_b32 %0, m0", 0, 0, 0)), mode * 5 << 4);
})
