// Atomics, in LDS and in global memory, reached directly and through flat addresses.
#include "places.h"

// Without these promises the compiler makes a compare-and-swap loop of most floating-point atomics.
#define NATIVE [[clang::atomic(no_remote_memory, no_fine_grained_memory, ignore_denormal_mode)]]
#define FETCH(operation) __scoped_atomic_fetch_##operation(cell, operand, __ATOMIC_RELAXED, __MEMORY_SCOPE_DEVICE)

// Runs one atomic on `cell`, which starts as `old`, with and without using what it returns.
#define ATOMIC(T, first, second, onDevice, updated) \
  { \
    T *const cell = (T *)place; \
    const T old = first, operand = second; \
    const auto reset = [&] { *(volatile T *)cell = old; }; \
    const auto now = [&] { return bits(T(*(volatile T *)cell)); }; \
    RESULT(slot++) = ON(({ \
                          u64 hash; \
                          NATIVE { \
                            reset(); \
                            hash = bits(T(onDevice)) * 3; \
                            hash += now(); \
                            reset(); \
                            onDevice; \
                          } \
                          hash * 5 + now(); \
                        }), \
                        (bits(old) * 3 + bits(T(updated))) * 5 + bits(T(updated))); \
  }

#define INTEGER_ATOMICS(U, I, width) \
  ATOMIC(U, wide, wider, FETCH(add), old + operand) \
  ATOMIC(U, wide, wider, FETCH(sub), old - operand) \
  ATOMIC(U, wide, wider, FETCH(and), old & operand) \
  ATOMIC(U, wide, wider, FETCH(or), old | operand) \
  ATOMIC(U, wide, wider, FETCH(xor), old ^ operand) \
  ATOMIC(U, wide, wider, FETCH(min), std::min(old, operand)) \
  ATOMIC(U, wide, wider, FETCH(max), std::max(old, operand)) \
  ATOMIC(I, wide, wider, FETCH(min), std::min(old, operand)) \
  ATOMIC(I, wide, wider, FETCH(max), std::max(old, operand)) \
  ATOMIC(U, wide, wider, __atomic_exchange_n(cell, operand, __ATOMIC_RELAXED), operand) \
  ATOMIC(U, wide, wider, __sync_val_compare_and_swap(cell, old + a % 2, operand), a % 2 ? old : operand) \
  ATOMIC(U, wide, b % 4 ? wider : wide, \
         __builtin_amdgcn_atomic_inc##width((__UINT##width##_TYPE__ *)cell, operand, __ATOMIC_RELAXED, "agent"), \
         old >= operand ? 0 : old + 1) \
  ATOMIC(U, wide, b % 4 ? wider : wide, \
         __builtin_amdgcn_atomic_dec##width((__UINT##width##_TYPE__ *)cell, operand, __ATOMIC_RELAXED, "agent"), \
         old == 0 || old > operand ? operand : old - 1)

// Either zero may win a minimum, and some targets flush denormals here.
template <class T> INLINE T notTiny(T value) { return __builtin_elementwise_abs(value) < T(0x1p-100) ? T(1) : value; }
#define FLOAT_ATOMICS(T, first, second) \
  ATOMIC(T, notTiny(first), notTiny(second), FETCH(add), old + operand) \
  ATOMIC(T, notTiny(first), notTiny(second), FETCH(min), std::fmin(old, operand)) \
  ATOMIC(T, notTiny(first), notTiny(second), FETCH(max), std::fmax(old, operand))

#define IN_EACH_SPACE(name, ...) \
  PAIRS(name##InLds, SHARED u64 cells[THREADS]; u64 *const place = cells + thread; __VA_ARGS__) \
  PAIRS(name##InGlobal, u64 *const place = GLOBAL_AREA + thread; __VA_ARGS__; *place = 0;) \
  PAIRS(name##InFlat, SHARED u64 cells[THREADS]; u64 *const place = opaque((c % 2 ? cells : GLOBAL_AREA) + thread); \
        __VA_ARGS__; *place = 0;)

IN_EACH_SPACE(atomics32, INTEGER_ATOMICS(u32, i32, 32) FLOAT_ATOMICS(f32, x, y) ATOMIC(u8, a, b, FETCH(add), old + operand))
IN_EACH_SPACE(atomics64, INTEGER_ATOMICS(u64, i64, 64) FLOAT_ATOMICS(f64, p, q))

// An instruction that returns the old value. %1 is the address, %2 is `operand` and %3 is `third`.
#define RETURNING(text, address, third) \
  ({ \
    auto returned = operand; \
    asm volatile(text WAIT : "=&v"(returned) : "v"(address), "v"(operand), "v"(decltype(operand)(third)) : "memory"); \
    returned; \
  })
#define LDS_ASM(name) RETURNING(name " %0, %1, %2", ldsAddress(cell), 0)
#define LDS_ASM3(name, third) RETURNING(name " %0, %1, %2, %3", ldsAddress(cell), third)

PAIRS(rareLdsAtomics, SHARED u64 cells[THREADS]; u64 *const place = cells + thread;
      ATOMIC(u32, a, b, LDS_ASM("ds_rsub_rtn_u32"), operand - old)
      ATOMIC(u64, wide, wider, LDS_ASM("ds_rsub_rtn_u64"), operand - old)
      ATOMIC(u32, a, b, LDS_ASM3("ds_mskor_rtn_b32", c), (old & ~operand) | c)
      ATOMIC(u64, wide, wider, LDS_ASM3("ds_mskor_rtn_b64", c), (old & ~operand) | c))

#if ONLY(__GFX9__ || __GFX10__)
PAIRS(floatCompareAndSwap, SHARED u64 cells[THREADS]; u64 *const place = cells + thread;
      ATOMIC(f32, x, a % 2 ? x : -x, LDS_ASM3("ds_cmpst_rtn_f32", y), old == operand ? y : old)
      ATOMIC(f64, p, a % 2 ? p : -p, LDS_ASM3("ds_cmpst_rtn_f64", q), old == operand ? q : old))
#endif

#if __GFX12__
#define RETURNS " th:TH_ATOMIC_RETURN"
#elif __gfx942__ || __gfx950__
#define RETURNS " sc0"
#else
#define RETURNS " glc"
#endif
#define GLOBAL_ASM(name) RETURNING(name " %0, %1, %2, off" RETURNS, cell, 0)
#define FLAT_ASM(name) RETURNING(name " %0, %1, %2" RETURNS, cell, 0)

#if ONLY(__gfx942__ || __gfx950__ || __GFX12__)
INLINE u16 bfloatSum(u16 a, u16 b) {
  const u32 sum = as<u32>(as<f32>(a << 16) + as<f32>(b << 16));
  return (sum + 0x7fff + (sum >> 16 & 1)) >> 16;
}
// The bfloats lie from 2 to 2 ** 17 in size.
#define PACKED_ATOMICS(RUN, name) \
  ATOMIC(f16x2, (f16x2{g, h}), (f16x2{k, g}), RUN(name "_f16"), old + operand) \
  ATOMIC(u32, a & 0x87ff87ff | 0x40004000, b & 0x87ff87ff | 0x40004000, RUN(name "_bf16"), \
         halves(bfloatSum(old, operand), bfloatSum(old >> 16, operand >> 16)))
PAIRS(packedAtomics, SHARED u64 cells[THREADS]; u64 *place = cells + thread; PACKED_ATOMICS(LDS_ASM, "ds_pk_add_rtn")
      place = GLOBAL_AREA + thread; PACKED_ATOMICS(GLOBAL_ASM, "global_atomic_pk_add")
      PACKED_ATOMICS(FLAT_ASM, "flat_atomic_pk_add") *place = 0;)
#endif

#if ONLY(RDNA)
#if __GFX10__
#define CSUB_TYPE ""
#else
#define CSUB_TYPE "_u32"
#endif
PAIRS(clampedSubtraction, u64 *const place = GLOBAL_AREA + thread;
      ATOMIC(u32, a, b, GLOBAL_ASM("global_atomic_csub" CSUB_TYPE), old < operand ? 0 : old - operand) *place = 0;)
#endif

#if ONLY(__GFX12__)
PAIRS(conditionalSubtraction, SHARED u64 cells[THREADS]; u64 *const place = cells + thread;
      ATOMIC(u32, a, b, LDS_ASM("ds_cond_sub_rtn_u32"), old < operand ? old : old - operand)
      ATOMIC(u32, a, b, LDS_ASM("ds_sub_clamp_rtn_u32"), old < operand ? 0 : old - operand))
#endif

// Every thread works on one of a few words, so lanes meet within a wave and between waves.
KERNEL(contendedAtomics) {
  SHARED u32 counts[THREADS];
  SHARED f32 sums[THREADS];
  SHARED u32 tickets[THREADS];
  EACH_THREAD counts[thread] = sums[thread] = 0;
  BARRIER;
  EACH_THREAD {
    const u64 value = in.integers[BLOCK * THREADS + thread];
    NATIVE {
      __atomic_fetch_add(&sums[value % 5], f32(value % 9), __ATOMIC_RELAXED);
      __atomic_fetch_add((f32 *)&out[BLOCK][3][value % 3], f32(value % 9), __ATOMIC_RELAXED);
      __atomic_fetch_add((f64 *)&out[BLOCK][4][value % 3], f64(value % 9), __ATOMIC_RELAXED);
    }
    __atomic_fetch_add(&out[BLOCK][5][0], value, __ATOMIC_RELAXED);
    __atomic_fetch_max(&out[BLOCK][5][1 + value % 3], value, __ATOMIC_RELAXED);
    // Each ticket is given once, whatever the order.
    const u32 ticket = __atomic_fetch_add(&counts[thread % 2 * (in.integers[0] | 1) % 2], 1, __ATOMIC_RELAXED);
    tickets[ticket * 2 + thread % 2] = ticket;
  }
  BARRIER;
  EACH_THREAD RESULT(0) = counts[thread], RESULT(1) = bits(sums[thread]), RESULT(2) = tickets[thread];
}

KERNEL(appendAndConsume) {
  SHARED i32 counter[1];
  EACH_THREAD if (thread == 0) *counter = 1000;
  BARRIER;
  EACH_THREAD if (thread < 32 && thread % 3) {
    RESULT(0) = ON(__builtin_amdgcn_ds_append((IN_SPACE(3) i32 *)counter), 1000);
    if (thread < 9) RESULT(1) = ON(__builtin_amdgcn_ds_consume((IN_SPACE(3) i32 *)counter), 1021);
  }
  BARRIER;
  EACH_THREAD RESULT(2) = ON(*counter, 1015);
}
