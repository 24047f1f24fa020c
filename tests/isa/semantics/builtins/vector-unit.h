// Vector instructions that compilers seldom choose, each by its name.
#include "pairs.h"

// The operands are a, b and c; x, y and z; or g, h and k.
#define ONE " %0, %1"
#define TWO " %0, %1, %2"
#define THREE " %0, %1, %2, %3"
#define WORDS(text, host) PAIR(ASM(0u, text, a, b, c), u32(host))
#define SHORTS(text, host) PAIR(ASM(u16(0), text, u16(a), u16(b), u16(c)), u16(host))
#define SINGLES(text, host) PAIR(ASM(0.f, text, x, y, z), f32(host))
#define HALVES(text, host) PAIR(ASM(f16(0), text, g, h, k), f16(host))
#define EACH_HALF(T, formula) \
  halves(({ const T s = a, t = b, u = c; formula; }), ({ const T s = a >> 16, t = b >> 16, u = c >> 16; formula; }))

#ifndef __HIP__
// Both put -0 below +0. The first pair prefers a number to a NaN, and the second a NaN to a number.
inline f64 minNum(f64 a, f64 b) { return a == b ? (std::signbit(a) ? a : b) : std::fmin(a, b); }
inline f64 maxNum(f64 a, f64 b) { return -minNum(-a, -b); }
inline f64 minimum(f64 a, f64 b) { return a != a || b != b ? NAN : minNum(a, b); }
inline f64 maximum(f64 a, f64 b) { return -minimum(-a, -b); }
inline i64 saturated(f64 value, f64 least, f64 most) { return value != value ? 0 : std::clamp(value, least, most); }
template <class T> T median(T a, T b, T c) { return std::clamp(c, std::min(a, b), std::max(a, b)); }
#endif

PAIRS(integersByName,
      WORDS("v_min_i32" TWO, std::min<i32>(a, b));
      WORDS("v_min3_i32" THREE, std::min<i32>({i32(a), i32(b), i32(c)}));
      WORDS("v_max3_i32" THREE, std::max<i32>({i32(a), i32(b), i32(c)}));
      WORDS("v_min3_u32" THREE, std::min({a, b, c}));
      WORDS("v_max3_u32" THREE, std::max({a, b, c}));
      WORDS("v_med3_i32" THREE, median<i32>(a, b, c));
      WORDS("v_med3_u32" THREE, median(a, b, c));
      WORDS("v_xad_u32" THREE, (a ^ b) + c);
      WORDS("v_mul_hi_u32_u24" TWO, u64(a & 0xffffff) * (b & 0xffffff) >> 32);
      WORDS("v_pk_add_i16" TWO " clamp", EACH_HALF(i16, limit(s + t, -32768, 32767)));
      WORDS("v_pk_lshrrev_b16" TWO, EACH_HALF(u16, t >> s % 16));
      WORDS("v_pk_ashrrev_i16" TWO, EACH_HALF(i16, t >> (s & 15)));
      WORDS("v_pk_mad_u16" THREE " clamp", EACH_HALF(u16, limit(i64(s) * t + u, 0, 65535)));
      WORDS("v_pk_max_u16" TWO, EACH_HALF(u16, std::max(s, t)));
      PAIR(ASM(0u, "v_mad_u32_u16" THREE, u16(a), u16(b), c), u32(u16(a)) * u16(b) + c);
      PAIR(ASM(0u, "v_mad_i32_i16" THREE, u16(a), u16(b), c), i16(a) * i16(b) + c);
      PAIR(ASM(u16(0), "v_sat_pk_u8_i16" ONE, a, b, c), u16(limit(i16(a), 0, 255) | limit(i16(a >> 16), 0, 255) << 8));
      SHORTS("v_min_i16" TWO, std::min<i16>(a, b));
      SHORTS("v_max_i16" TWO, std::max<i16>(a, b));
      SHORTS("v_min3_i16" THREE, std::min({i16(a), i16(b), i16(c)}));
      SHORTS("v_max3_i16" THREE, std::max({i16(a), i16(b), i16(c)}));
      SHORTS("v_med3_u16" THREE, median<u16>(a, b, c));
      SHORTS("v_mad_i16" THREE " clamp", limit(i16(a) * i16(b) + i16(c), -32768, 32767));
      PAIR(({ u32 s = a, t = b; asm("v_swap_b32 %0, %1" : "+v"(s), "+v"(t)); s - t; }), b - a);)

PAIRS(floatsByName,
      SINGLES("v_subrev_f32" TWO, y - x);
      SINGLES("v_min_f32" TWO, minNum(x, y));
      SINGLES("v_max_f32" TWO, maxNum(x, y));
      SINGLES("v_max_f32 %0, 0, %1", maxNum(0, x));
      SINGLES("v_min_f32 %0, 0, %1", minNum(0, x));
      SINGLES("v_max_f32 %0, 0x80000000, %1", maxNum(-0.0, x));
      SINGLES("v_min_f32 %0, 0x7fc00000, %1", x);
      SINGLES("v_min_f32_e64 %0, %1, -|2.0|", minNum(x, -2));
      SINGLES("v_min3_f32" THREE, minNum(minNum(x, y), z));
      SINGLES("v_max3_f32" THREE, maxNum(maxNum(x, y), z));
      PAIR(ASM(0.0, "v_max_f64" TWO, p, q, r), maxNum(p, q));
      PAIR(ASM(0.0, "v_min_f64 %0, %1, 1.0", p, q, r), minNum(p, 1));
      HALVES("v_subrev_f16" TWO, h - g);
      HALVES("v_min3_f16" THREE, minNum(minNum(g, h), k));
      HALVES("v_max3_f16" THREE, maxNum(maxNum(g, h), k));
      PAIR(f16(ASM(f16(0), "v_med3_f16" THREE, g, h, k) + f16(0)),
           f16((g != g || h != h || k != k ? minNum(minNum(g, h), k) : median<f64>(g, h, k)) + 0));
      PAIR(ASM(0, "v_cvt_flr_i32_f32" ONE, x, y, z), i32(saturated(std::floor(x), -0x1p31, 0x1p31 - 1)));
      PAIR(ASM(0, "v_cvt_rpi_i32_f32" ONE, x, y, z), i32(saturated(std::floor(x + 0.5), -0x1p31, 0x1p31 - 1)));
      PAIR(ASM(0.f, "v_cvt_f32_ubyte1" ONE, a, b, c), f32(u8(a >> 8)));
      PAIR(ASM(0.f, "v_cvt_f32_ubyte3" ONE, a, b, c), f32(a >> 24));
      PAIR(ASM(f16(0), "v_cvt_f16_u16" ONE, u16(a), b, c), f16(u16(a)));
      PAIR(ASM(f16(0), "v_cvt_f16_i16" ONE, u16(a), b, c), f16(i16(a)));
      PAIR(ASM(u16(0), "v_cvt_u16_f16" ONE, g, h, k), u16(saturated(g, 0, 65535)));
      PAIR(ASM(u16(0), "v_cvt_i16_f16" ONE, g, h, k), u16(saturated(g, -32768, 32767)));
      PAIR(ASM(u16(0), "v_cvt_norm_i16_f16" ONE, g, h, k), u16(saturated(std::rint(f64(g) * 32767), -32767, 32767)));
      PAIR(ASM(u16(0), "v_cvt_norm_u16_f16" ONE, g, h, k), u16(saturated(std::rint(f64(g) * 65535), 0, 65535)));
      const f32 u = i8(a) | 1, v = i8(b) | 1, w = i8(c) | 1;
      const bool alongZ = w * w >= u * u && w * w >= v * v, alongY = v * v >= u * u;
      PAIR(__builtin_amdgcn_cubesc(u, v, w), alongZ ? (w < 0 ? -u : u) : alongY ? u : u < 0 ? w : -w);
      PAIR(__builtin_amdgcn_cubetc(u, v, w), !alongZ && alongY ? (v < 0 ? -w : w) : -v);)

#ifndef __HIP__
inline Exact noDenormal(Exact value) { return fabsl(value) < 0x1p-126 ? value * 0 : value; }
inline Exact sineOfTurns(Exact turns) {
  const Exact rest = remainderl(turns, 1);
  return sinl(8 * atanl(1) * (fabsl(rest) > 0.25 ? copysignl(0.5, rest) - rest : rest));
}
#endif

// The hardware promises one unit in the last place, and for singles it has no denormals here.
PAIRS(transcendentals, const f32 power = i32(a) * 0x1p-31f * 160, turns = i32(a) * 0x1p-27f;
      NEAR(f32, __builtin_amdgcn_rcpf(x), noDenormal(1 / noDenormal(x)), 1);
      NEAR(f32, __builtin_amdgcn_rsqf(x), 1 / sqrtl(noDenormal(x)), 1);
      NEAR(f32, __builtin_amdgcn_sqrtf(x), sqrtl(noDenormal(x)), 1);
      NEAR(f32, __builtin_amdgcn_logf(x), log2l(noDenormal(x)), 1);
      NEAR(f32, __builtin_amdgcn_logf(1 + i16(a) * 0x1p-17f), log2l(1 + i16(a) * 0x1p-17f), 1);
      NEAR(f32, __builtin_amdgcn_exp2f(x), noDenormal(exp2l(x)), 1);
      NEAR(f32, __builtin_amdgcn_exp2f(power), noDenormal(exp2l(power)), 1);
      NEAR(f32, __builtin_amdgcn_sinf(turns), sineOfTurns(turns), 1);
      NEAR(f32, __builtin_amdgcn_cosf(turns), sineOfTurns(turns + 0.25L), 1);
      NEAR(f16, __builtin_amdgcn_sinh(g), sineOfTurns(g), 1);
      NEAR(f16, __builtin_amdgcn_cosh(g), sineOfTurns(g + 0.25L), 1);
      NEAR(f16, __builtin_amdgcn_rcph(g), 1.0L / g, 0.51);
      NEAR(f16, ASM(f16(0), "v_exp_f16" ONE, g, h, k), exp2l(g), 0.51);
      NEAR(f16, ASM(f16(0), "v_log_f16" ONE, g, h, k), log2l(g), 0.51);
      NEAR(f64, __builtin_amdgcn_sqrt(p), sqrtl(p), 1);
      NEAR(f64, __builtin_amdgcn_rcp(p), 1.0L / p, 1);)

#if ONLY(__GFX9__)
PAIRS(onlyBeforeRdna,
      SHORTS("v_subrev_u16" TWO, b - a);
      WORDS("v_mad_legacy_i16" THREE, u16(a * b + c));
      WORDS("v_subrev_co_u32 %0, vcc, %1, %2\nv_subbrev_co_u32 %0, vcc, %0, %3, vcc", c - (b - a) - (b < a));
      PAIR(ASM(c, "v_fma_legacy_f16" THREE, f16(i8(a)), f16(3), f16(i8(b))), u32(as<u16>(f16(i8(a) * 3 + i8(b)))));
      const f16 s = (i8(a) | 1) / 7.f, t = (i8(b) | 1) / 7.f;
      PAIR(ASM(f16(0), "v_mad_f16" THREE, s, t, s), f16(f16(s * t) + s));
      PAIR(ASM(s, "v_mac_f16" TWO, s, t, s), f16(f16(s * t) + s));
      PAIR(ASM(c, "v_cvt_pkaccum_u8_f32" TWO, f32(u8(a)), 1, 0), (c & ~0xff00) | u8(a) << 8);)
#endif

#if ONLY(__GFX11__ || __GFX12__)
PAIRS(sinceRdna3,
      WORDS("v_maxmin_u32" THREE, std::min(std::max(a, b), c));
      WORDS("v_minmax_i32" THREE, std::max<i32>(std::min<i32>(a, b), c));
      SINGLES("v_maxmin_f32" THREE, minNum(maxNum(x, y), z));
      HALVES("v_minmax_f16" THREE, maxNum(minNum(g, h), k));
      SINGLES("v_fma_dx9_zero_f32" THREE, x == 0 || y == 0 ? 0.f + z : std::fma(x, y, z));
      SHORTS("v_not_b16" ONE, ~a);
      PAIR(ASM(0, "v_cvt_i32_i16" ONE, u16(a), b, c), i32(i16(a)));
      PAIR(ASM(0u, "v_cvt_u32_u16" ONE, u16(a), b, c), a & 0xffff);
      PAIR(ASM(0u, "v_cvt_pk_i16_f32" TWO, x, y, z), halves(saturated(x, -32768, 32767), saturated(y, -32768, 32767)));
      PAIR(ASM(0u, "v_cvt_pk_u16_f32" TWO, x, y, z), halves(saturated(x, 0, 65535), saturated(y, 0, 65535)));
      PAIR(ASM((f16x2{k, g}), "v_pk_fmac_f16" TWO, (f16x2{g, h}), (f16x2{h, k}), 0),
           (f16x2{f16(f64(g) * h + k), f16(f64(h) * k + g)}));)

#if ONLY(!WAVE64)
// Both halves read before either writes.
PAIRS(dualIssue, PAIR(({
        u32 s, t;
        asm("v_mov_b32 v20, %2\nv_mov_b32 v21, %3\nv_dual_mov_b32 v20, v21 :: v_dual_add_nc_u32 v21, v20, v20\n"
            "v_mov_b32 %0, v20\nv_mov_b32 %1, v21" : "=&v"(s), "=&v"(t) : "v"(a), "v"(b) : "v20", "v21");
        s ^ t;
      }), b ^ (a + a));)
#endif
#endif

#if ONLY(__GFX12__)
PAIRS(sinceRdna4,
      SINGLES("v_minimummaximum_f32" THREE, maximum(minimum(x, y), z));
      HALVES("v_maximumminimum_f16" THREE, minimum(maximum(g, h), k));
      HALVES("v_maximum3_f16" THREE, maximum(maximum(g, h), k));
      PAIR(ASM(0.0, "v_minimum_f64" TWO, p, q, r), minimum(p, q));
      PAIR(ASM(f16x2{}, "v_pk_maximum_f16" TWO, (f16x2{g, h}), (f16x2{h, k}), 0), (f16x2{f16(maximum(g, h)), f16(maximum(h, k))}));)
#endif
