// Every condition on every type. A result has two bits for each: that of v_cmp, and whether v_cmpx left the lane on.
#include "pairs.h"

#if __GFX9__
#define CMPX_DESTINATION "vcc, "
#else
#define CMPX_DESTINATION ""
#endif
#define CONDITION(name, type, holds) \
  found = found * 4 + ON(({ \
    u32 plain, masked = 0; \
    Mask saved; \
    asm volatile("v_cmp_" name "_" type "_e64 " MASK ", %3, %4\nv_cndmask_b32_e64 %0, 0, 1, " MASK "\n" "s_mov" MASK_BITS " %2, " EXEC \
                 "\nv_cmpx_" name "_" type "_e64 " CMPX_DESTINATION "%3, %4\nv_mov_b32 %1, 2\n" "s_mov" MASK_BITS " " EXEC ", %2" \
                 : "=&v"(plain), "+&v"(masked), "=&s"(saved) : "v"(s), "v"(t) : "vcc"); \
    plain + masked; \
  }), 3 * (holds));
#define ORDERS(type) \
  CONDITION("lt", type, s < t) CONDITION("le", type, s <= t) CONDITION("eq", type, s == t) \
  CONDITION("gt", type, s > t) CONDITION("ge", type, s >= t)
#define INTEGER_CONDITIONS(T) { \
    const T s = wide, t = a % 4 ? wider : wide; u64 found = 0; \
    ORDERS(#T) CONDITION("ne", #T, s != t) RESULT(slot++) = found; }
#define FLOAT_CONDITIONS(T, first, second) { \
    const T s = first, t = a % 4 ? second : first; u64 found = 0; \
    ORDERS(#T) CONDITION("lg", #T, s < t || s > t) CONDITION("o", #T, s == s && t == t) CONDITION("u", #T, s != s || t != t) \
    CONDITION("nlt", #T, !(s < t)) CONDITION("nle", #T, !(s <= t)) CONDITION("neq", #T, s != t) CONDITION("ngt", #T, !(s > t)) \
    CONDITION("nge", #T, !(s >= t)) CONDITION("nlg", #T, !(s < t || s > t)) RESULT(slot++) = found; }
PAIRS(comparisons, INTEGER_CONDITIONS(u16) INTEGER_CONDITIONS(i16) INTEGER_CONDITIONS(u32) INTEGER_CONDITIONS(i32)
      INTEGER_CONDITIONS(u64) INTEGER_CONDITIONS(i64) FLOAT_CONDITIONS(f16, g, h) FLOAT_CONDITIONS(f32, x, y)
      FLOAT_CONDITIONS(f64, p, q))
