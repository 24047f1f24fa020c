// bfloat, and the 8-, 6- and 4-bit floats. The host finds the nearest number by trying them all.
#include "pairs.h"

#ifndef __HIP__
struct Small {
  int width, fractionBits, bias;
  // The first magnitude that is not a finite number.
  u32 end;
  bool hasInfinity, hasNegativeZero;

  u32 sign() const { return 1u << (width - 1); }
  f64 magnitude(u32 code) const {
    const int exponent = code >> fractionBits, fraction = code % (1 << fractionBits);
    return std::ldexp(exponent ? fraction + (1 << fractionBits) : fraction, std::max(exponent, 1) - bias - fractionBits);
  }
  f64 decode(u32 word) const {
    const u32 code = word % sign();
    if (code >= end) return hasInfinity && code == end ? (word & sign() ? -INFINITY : INFINITY) : NAN;
    if (!(word & sign())) return magnitude(code);
    return code == 0 && !hasNegativeZero ? NAN : -magnitude(code);
  }
  // For a number. Formats under 8 bits saturate; in the others the code after the largest is what overflow gives.
  u32 encode(f64 value) const {
    const u32 last = width < 8 ? end - 1 : end;
    u32 code = 0;
    while (code < last && std::fabs(value) >= (magnitude(code) + magnitude(code + 1)) / 2) {
      if (std::fabs(value) == (magnitude(code) + magnitude(code + 1)) / 2 && code % 2 == 0) break;
      code++;
    }
    return std::signbit(value) && (code || hasNegativeZero) ? code | sign() : code;
  }
};

inline Small fp8(Device d) { return d.gfx == 0x942 ? Small{8, 3, 8, 128, false, false} : Small{8, 3, 7, 127, false, true}; }
inline Small bf8(Device d) { return d.gfx == 0x942 ? Small{8, 2, 16, 128, false, false} : Small{8, 2, 15, 124, true, true}; }
constexpr Small FP6{6, 3, 1, 32, false, true}, BF6{6, 2, 3, 32, false, true}, FP4{4, 1, 1, 8, false, true};
#endif

INLINE f32 number(f32 value) { return value == value ? value : 1; }
INLINE u32 withField(u32 word, u32 offset, u32 width, u32 value) { return (word & ~(((1 << width) - 1) << offset)) | value << offset; }

PAIRS(bfloats, const u32 word = as<u32>(number(x));
      PAIR(as<u16>(__bf16(number(x))), u16((word + 0x7fff + (word >> 16 & 1)) >> 16));
      PAIR(f32(as<__bf16>(u16(a))), as<f32>(a << 16));)

#if ONLY(__gfx942__ || __gfx950__ || __GFX12__)
#define BYTES(type) \
  PAIR(__builtin_amdgcn_cvt_f32_##type(at | a << 8, 0), f32(type(device).decode(at))); \
  PAIR(__builtin_amdgcn_cvt_f32_##type(a, 1), f32(type(device).decode(a >> 8))); \
  PAIR(__builtin_amdgcn_cvt_f32_##type(a, 2), f32(type(device).decode(a >> 16))); \
  PAIR(f32x2(__builtin_amdgcn_cvt_pk_f32_##type(a, true)), (f32x2{f32(type(device).decode(a >> 16)), f32(type(device).decode(a >> 24))})); \
  PAIR(u32(__builtin_amdgcn_cvt_pk_##type##_f32(number(x), number(y), c, true)), \
       halves(c, type(device).encode(number(x)) | type(device).encode(number(y)) << 8)); \
  PAIR(u32(__builtin_amdgcn_cvt_pk_##type##_f32(i16(a) / 4096.f, -i8(b), c, false)), \
       halves(type(device).encode(i16(a) / 4096.f) | type(device).encode(-i8(b)) << 8, c >> 16)); \
  /* Without noise 1.1 rounds down, and with the most 1.03 rounds up. */ \
  PAIR(u32(__builtin_amdgcn_cvt_sr_##type##_f32(1.1f, 0, c, 1)), withField(c, 8, 8, type(device).encode(1))); \
  PAIR(u32(__builtin_amdgcn_cvt_sr_##type##_f32(1.03f, -1, c, 2)), withField(c, 16, 8, type(device).encode(1) + 1))
PAIRS(byteFloats, BYTES(fp8); BYTES(bf8);)
#endif

#if ONLY(__gfx950__)
#define SCALED(name) __builtin_amdgcn_cvt_scalef32_##name
// Only the exponent of a scale counts.
#define SCALES const f32 factor = as<f32>((120 + b % 14) << 23), scale = as<f32>(as<u32>(factor) | c >> 9)
PAIRS(scaledFloats, SCALES;
      const f64 u = f64(number(x)) / factor, v = f64(number(y)) / factor;
      PAIR(SCALED(f32_fp8)(a, scale, 1), f32(fp8(device).decode(a >> 8) * factor));
      PAIR(SCALED(f32_bf8)(a, scale, 2), f32(bf8(device).decode(a >> 16) * factor));
      PAIR(f16x2(SCALED(f16_fp8)(f16x2{g, h}, a, scale, 2, true)), (f16x2{g, f16(fp8(device).decode(a >> 16) * factor)}));
      PAIR(SCALED(pk_f32_fp8)(a, scale, true)[1], f32(fp8(device).decode(a >> 24) * factor));
      PAIR(SCALED(pk_f16_bf8)(a, scale, false)[1], f16(bf8(device).decode(a >> 8) * factor));
      PAIR(SCALED(pk_f32_fp4)(a, scale, 2)[1], f32(FP4.decode(a >> 20) * factor));
      PAIR(f32(SCALED(pk_bf16_fp4)(a, scale, 1)[0]), f32(FP4.decode(a >> 8) * factor));
      PAIR(as<u32>(i16x2(SCALED(pk_fp8_f32)(as<i16x2>(c), number(x), number(y), scale, true))),
           halves(c, fp8(device).encode(u) | fp8(device).encode(v) << 8));
      PAIR(as<u32>(i16x2(SCALED(pk_bf8_f16)(as<i16x2>(c), f16x2{f16(number(g)), f16(number(h))}, scale, false))),
           halves(bf8(device).encode(f64(number(g)) / factor) | bf8(device).encode(f64(number(h)) / factor) << 8, c >> 16));
      PAIR(SCALED(pk_fp4_f32)(c, number(x), number(y), scale, 1), withField(c, 8, 8, FP4.encode(u) | FP4.encode(v) << 4));
      PAIR(u32(SCALED(sr_fp8_f32)(c, 1.03f * factor, -1, scale, 2)), withField(c, 16, 8, fp8(device).encode(1.125)));
      PAIR(SCALED(sr_pk_fp4_f32)(c, f32x2{3 * factor, -factor}, a, scale, 3) >> 24, FP4.encode(3) | FP4.encode(-1) << 4);
      PAIR(f16x2(__builtin_amdgcn_cvt_sr_f16_f32(f16x2{g, h}, 1.0006f, 0, true)), (f16x2{g, 1}));

      Vector<f32, 16> even = number(x), odd = number(y);
      odd[2] = 0.75f * factor;
      // Elements 4 and 5 straddle the first two words.
      PAIR(field(as<Vector<u64, 4>>(SCALED(2xpk16_fp6_f32)(even, odd, scale))[0], 18, 18), FP6.encode(v) | FP6.encode(u) << 6 | FP6.encode(0.75) << 12);
      const Vector<u32, 6> words = {a, b, c, a, b, c};
      PAIR(SCALED(pk32_f32_bf6)(words, scale)[5], f32(BF6.decode(a >> 30 | b << 2) * factor));
      PAIR(SCALED(pk32_f16_fp6)(words, scale)[31], f16(FP6.decode(c >> 26) * factor));
      PAIR(SCALED(pk32_bf6_f16)(Vector<f16, 32>(f16(number(g))), scale)[5] >> 26, BF6.encode(f64(number(g)) / factor));)

using bf16x2 = Vector<__bf16, 2>;
PAIRS(scaledBfloats, SCALES; const f32 s = i8(a) / 16.f, t = i8(b); const f64 u = f64(s) / factor, v = f64(t) / factor;
      PAIR(f32(SCALED(pk_bf16_fp8)(a, scale, true)[0]), f32(fp8(device).decode(a >> 16) * factor));
      PAIR(f32(SCALED(pk_f16_fp4)(a, scale, 3)[1]), f32(FP4.decode(a >> 28) * factor));
      PAIR(u16(SCALED(pk_fp8_bf16)(i16x2{}, bf16x2{__bf16(s), __bf16(t)}, scale, false)[0]), u16(fp8(device).encode(u) | fp8(device).encode(v) << 8));
      PAIR(u16(SCALED(pk_bf8_f32)(i16x2{}, s, t, scale, true)[1]), u16(bf8(device).encode(u) | bf8(device).encode(v) << 8));
      PAIR(u8(SCALED(pk_fp4_bf16)(c, bf16x2{__bf16(s), __bf16(t)}, scale, 2) >> 16), u8(FP4.encode(u) | FP4.encode(v) << 4));
      PAIR(u8(SCALED(sr_bf8_f16)(c, f16(factor * 1.5f), a, scale, 1) >> 8), u8(bf8(device).encode(1.5)));
      PAIR(SCALED(sr_pk32_fp6_bf16)(Vector<__bf16, 32>(__bf16(factor * -3)), a, scale)[5] >> 26, FP6.encode(-3));
      PAIR(f32(SCALED(pk32_bf16_bf6)(Vector<u32, 6>(a), scale)[1]), f32(BF6.decode(a >> 6) * factor));
      PAIR(f32(__builtin_amdgcn_cvt_sr_bf16_f32(bf16x2{__bf16(s), __bf16(t)}, 1.001f, -1, false)[0]), 1 + 0x1p-7f);
      PAIR(ASM(0.f, "v_cvt_f32_bf16 %0, %1", as<u32>(s) >> 16, b, c), s);
      PAIR(ASM(f16x2{}, "v_cvt_pk_f16_f32 %0, %1, %2", x, y, z), (f16x2{f16(x), f16(y)}));)
#endif
