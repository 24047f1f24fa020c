// What the random kernels are made of. Nothing here is undefined or left to the implementation, for any input.
#pragma once
#include "twin.h"

template <class T> constexpr u32 WIDTH = sizeof(T) * 8;
template <class T> using Unsigned = __make_unsigned(T);

template <class T> INLINE T divisor(T b) { return b == 0 || b == T(-1) ? T(7) : b; }
template <class T> INLINE T magnitude(T a) { return a < 0 ? T(-a) : a; }
template <class T> INLINE T shiftLeft(T a, T b) { return a << (b & T(WIDTH<T> - 1)); }
template <class T> INLINE T shiftRight(T a, T b) { return a >> (b & T(WIDTH<T> - 1)); }
template <class T> INLINE T highProduct(T a, T b) {
  if constexpr (sizeof(T) == 8) return __is_signed(T) ? __int128(a) * b >> 64 : (unsigned __int128)a * b >> 64;
  else return i64(a) * i64(b) >> WIDTH<T>;
}
// LLVM 22 drops a 24-bit mask when the product is 64 bits wide and something is added to it.
template <class T> constexpr u32 UNUSED = sizeof(T) == 8 ? 9 : 8;
template <class T> INLINE T low24(T a) { return __is_signed(T) ? T(i32(a) << UNUSED<T> >> UNUSED<T>) : T(a & -1u >> UNUSED<T>); }
// LLVM 22 counts from bit 31 for narrow types too, when a zero is to give -1.
template <class T> INLINE T leadingZeros(T a) { return __builtin_clzg(Unsigned<T>(a), sizeof(T) < 4 ? i32(WIDTH<T>) : -1); }
template <class T> INLINE T trailingZeros(T a) { return __builtin_ctzg(Unsigned<T>(a), -1); }
template <class T> INLINE T funnel(T a, T b, T c) { return __builtin_elementwise_fshr(a, b, c); }
template <class T> INLINE T swapBytes(T a) { return __builtin_bswap64(a) >> (64 - WIDTH<T>); }
template <class T> INLINE bool sumOverflows(T a, T b) { return __builtin_add_overflow(a, b, &a); }
template <class T> INLINE bool productOverflows(T a, T b) { return __builtin_mul_overflow(a, b, &a); }

// Either zero may be the minimum of the two, so the sign is dropped.
template <class T> INLINE T smaller(T a, T b) { return __builtin_elementwise_min(a, b) + T(0); }
template <class T> INLINE T larger(T a, T b) { return __builtin_elementwise_max(a, b) + T(0); }

template <class T> INLINE T fused(T a, T b, T c) { return __builtin_elementwise_fma(a, b, c); }
#ifndef __HIP__
// The host would round a half's multiply-add twice.
inline f16 fused(f16 a, f16 b, f16 c) { return f16(f64(a) * f64(b) + f64(c)); }
inline f16x2 fused(f16x2 a, f16x2 b, f16x2 c) { return {fused(a.x, b.x, c.x), fused(a.y, b.y, c.y)}; }
#endif
template <class T> INLINE T withSign(T a, T b) { return b != b ? a : __builtin_elementwise_copysign(a, b); }
template <class T> INLINE T scaled(T a, i32 n) {
  if constexpr (sizeof(T) == 8) return __builtin_ldexp(a, n);
  else if constexpr (sizeof(T) == 4) return __builtin_ldexpf(a, n);
  else return ON(__builtin_ldexpf16(a, n), f16(__builtin_ldexp(a, n)));
}
template <class T> INLINE T split(T a) {
  if (!__builtin_isfinite(a)) return a;
  i32 exponent;
  T mantissa;
  if constexpr (sizeof(T) == 8) mantissa = __builtin_frexp(a, &exponent);
  else if constexpr (sizeof(T) == 4) mantissa = __builtin_frexpf(a, &exponent);
  else mantissa = ON(__builtin_frexpf16(a, &exponent), f16(__builtin_frexpf(a, &exponent)));
  return mantissa + T(exponent);
}
template <class To, class From> INLINE To truncated(From a) {
  constexpr f32 limit = f32(1ull << (WIDTH<To> - 2)) * (__is_signed(To) ? 2 : 4);
  return a > (__is_signed(To) ? -limit : -1.0f) && a < limit ? To(a) : To(3);
}

INLINE u32 mix(u32 hash, u64 value) { return (hash ^ u32(value)) * 0x01000193 + u32(value >> 32) + (hash >> 15); }

// Exchanges stay within 32 lanes, so that one host result serves both wave sizes.
#ifdef __HIP__
#define PUBLISH(value) EACH_THREAD published = (value);
#define LANE_OF(lane) u32(__builtin_amdgcn_ds_bpermute(((thread & ~31) | ((lane) & 31)) * 4, published))
#define BALLOT u32(__builtin_amdgcn_ballot_w64(published & 1) >> (thread & 32 & (__builtin_amdgcn_wavefrontsize() - 1)))
#define ROW_SHIFT(n, old) u32(__builtin_amdgcn_update_dpp(u32(old), published, 0x110 + n, 15, 15, false))
#define QUAD(pattern) u32(__builtin_amdgcn_update_dpp(0u, published, pattern, 15, 15, true))
#define EXCHANGE u32 published
#else
#define PUBLISH(value) EACH_THREAD published[thread] = (value);
#define LANE_OF(lane) published[(thread & ~31) | ((lane) & 31)]
#define BALLOT ballot(published + (thread & ~31))
#define ROW_SHIFT(n, old) (thread % 16 >= n ? published[thread - n] : u32(old))
#define QUAD(pattern) published[(thread & ~3) | (pattern >> thread % 4 * 2 & 3)]
#define EXCHANGE u32 published[THREADS]
inline u32 ballot(const u32 *lanes) {
  u32 mask = 0;
  for (u32 lane = 0; lane < 32; lane++) mask |= (lanes[lane] & 1) << lane;
  return mask;
}
#endif
