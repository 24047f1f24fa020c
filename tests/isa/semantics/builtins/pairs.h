// Kernels that pair an instruction, reached by a builtin or by assembly, with a plain computation on the host.
#pragma once
#include "twin.h"

#ifndef __HIP__
#include <algorithm>
#include <cfenv>
#include <cmath>
#endif

// Whether to build a kernel: the host has a twin for every target's.
#ifdef __HIP__
#define ONLY(condition) (condition)
#else
#define ONLY(condition) 1
#endif
#define RDNA (__GFX10__ || __GFX11__ || __GFX12__)

#if WAVE64
#define MASK "vcc"
#define MASK_BITS "_b64"
#define EXEC "exec"
using Mask = u64;
#else
#define MASK "vcc_lo"
#define MASK_BITS "_b32"
#define EXEC "exec_lo"
using Mask = u32;
#endif

// The body runs for each thread, with its inputs at hand. Each PAIR takes the next result, from 0.
#define PAIRS(name, ...) \
  KERNEL(name) { \
    EACH_THREAD { \
      const u32 at = BLOCK * THREADS + thread; \
      const u64 wide = in.integers[at + 100], wider = in.integers[at + 600]; \
      const u32 a = in.integers[at], b = in.integers[at + 256], c = in.integers[at + 512]; \
      const f32 x = in.singles[at], y = in.singles[at + 256], z = in.singles[at + 512]; \
      const f64 p = in.doubles[at], q = in.doubles[at + 256], r = in.doubles[at + 512]; \
      const f16 g = in.halves[at], h = in.halves[at + 256], k = in.halves[at + 512]; \
      u32 slot = 0; \
      __VA_ARGS__ \
    } \
  }
#define PAIR(device, host) RESULT(slot++) = bits(ON(device, host))

#ifndef __HIP__
using Exact = long double;

template <class T> T flushed(bool flush, T value) { return flush && std::fpclassify(value) == FP_SUBNORMAL ? value * 0 : value; }

// The GPU's bits if they lie within `ulps` units in the last place of the exact result, else that result's own.
template <class T> u64 within(u64 seen, Exact exact, f64 ulps) {
  constexpr int precision = sizeof(T) == 2 ? 11 : sizeof(T) == 4 ? 24 : 53;
  constexpr int maxExponent = sizeof(T) == 2 ? 16 : sizeof(T) == 4 ? 128 : 1024;
  T got;
  __builtin_memcpy(&got, &seen, sizeof got);
  // A bound above half a unit says nothing about the sign of a zero.
  if (exact == 0 && got == 0 && ulps > 0.5) return seen;
  if (!std::isfinite(exact) || exact == 0) return bits(T(exact));
  const Exact unit = ldexpl(1, std::max(ilogbl(exact), 2 - maxExponent) + 1 - precision);
  const Exact value = std::isinf(Exact(got)) ? copysignl(ldexpl(1, maxExponent), got) : got;
  return fabsl(value - exact) <= ulps * unit ? seen : bits(T(exact));
}
#endif
#define NEAR(T, device, exact, ulps) \
  RESULT(slot) = ON(bits(T(device)), within<T>(seen[BLOCK][slot][thread], exact, ulps)), slot++

// One instruction. %0 is the result, which starts as `old`; the sources are %1 to %3.
#define ASM(old, text, first, second, third) \
  ({ \
    auto result = old; \
    asm volatile(text : "+&v"(result) : "v"(first), "v"(second), "v"(third) : "vcc"); \
    result; \
  })

INLINE u32 field(u64 value, u32 offset, u32 width) { return value >> offset & ((1ull << width) - 1); }
INLINE i64 limit(i64 value, i64 least, i64 most) { return value < least ? least : value > most ? most : value; }
INLINE u32 halves(u16 low, u16 high) { return low | u32(high) << 16; }
