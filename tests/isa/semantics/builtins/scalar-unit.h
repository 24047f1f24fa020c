// Scalar instructions that compilers seldom choose, each by its name.
#include "pairs.h"

// Runs a scalar instruction on 200 pairs of inputs, and hashes its results and SCC. The host sets `d` and `scc`.
#define SCALAR(Result, First, Second, text, ...) \
  { \
    u64 hash = 0; \
    _Pragma("nounroll") for (u32 i = 0; i < 200; i++) { \
      const First s = in.integers[BLOCK * 200 + i]; \
      const Second t = in.integers[BLOCK * 200 + i + 512]; \
      Result d = 0x51; \
      u32 scc = 0; \
      ON(({ asm("s_cmp_eq_u32 0, 1\n" text "\ns_cselect_b32 %1, 1, 0" : "+&s"(d), "=s"(scc) : "s"(s), "s"(t) : "scc", "vcc", "m0", "s40", "s41", "s42", "s43"); }), \
         ({ __VA_ARGS__; })); \
      hash = hash * 0x9e3779b1 + d * 3 + scc; \
    } \
    RESULT(slot++) = hash; \
  }

template <class Bit> INLINE u64 fromBits(u32 count, Bit bit) {
  u64 word = 0;
  for (u32 i = 0; i < count; i++) word |= u64(bool(bit(i))) << i;
  return word;
}

PAIRS(scalarUnit, SCALAR(u32, u32, u32, "s_add_i32 %0, %2, %3", i32 sum; scc = __builtin_sadd_overflow(s, t, &sum); d = sum);
      SCALAR(u32, u32, u32, "s_sub_i32 %0, %2, %3", i32 rest; scc = __builtin_ssub_overflow(s, t, &rest); d = rest);
      SCALAR(u32, u32, u32, "s_lshl3_add_u32 %0, %2, %3", d = s * 8 + t; scc = s * 8ull + t > -1u);
      SCALAR(u32, u32, u32, "s_absdiff_i32 %0, %2, %3", d = i32(s - t) < 0 ? t - s : s - t; scc = d != 0);
      SCALAR(u32, u32, u32, "s_min_i32 %0, %2, %3", scc = i32(s) < i32(t); d = scc ? s : t);
      SCALAR(u64, u64, u32, "s_bfe_u64 %0, %2, %3", d = fromBits(std::min(field(t, 16, 7), 64 - t % 64), [&](u32 i) { return s >> (t % 64 + i) & 1; }); scc = d != 0);
      SCALAR(u32, u32, u32, "s_bfe_i32 %0, %2, %3", const u32 width = field(t, 16, 7);
             d = width ? fromBits(32, [&](u32 i) { return s >> std::min(t % 32 + std::min(i, width - 1), 31u) & 1; }) : 0; scc = d != 0);
      SCALAR(u64, u32, u32, "s_bfm_b64 %0, %2, %3", d = ((1ull << s % 64) - 1) << t % 64);
      SCALAR(u64, u64, u32, "s_wqm_b64 %0, %2", d = fromBits(64, [&](u32 i) { return field(s, i / 4 * 4, 4); }); scc = d != 0);
      SCALAR(u64, u64, u32, "s_quadmask_b64 %0, %2", d = fromBits(16, [&](u32 i) { return field(s, i * 4, 4); }); scc = d != 0);
      SCALAR(u64, u32, u32, "s_bitreplicate_b64_b32 %0, %2", d = fromBits(64, [&](u32 i) { return field(s, i / 2, 1); }));
      SCALAR(u64, u64, u32, "s_brev_b64 %0, %2", d = __builtin_bitreverse64(s));
      SCALAR(u32, u64, u32, "s_flbit_i32_i64 %0, %2", d = s == 0 || s == -1ull ? -1 : __builtin_clrsbll(s) + 1);
      SCALAR(u32, u64, u32, "s_bcnt0_i32_b64 %0, %2", d = __builtin_popcountll(~s); scc = d != 0);
      SCALAR(u64, u32, u32, "s_bitset1_b64 %0, %2\ns_bitset0_b64 %0, %3", d = (d | 1ull << s % 64) & ~(1ull << t % 64));
      SCALAR(u32, u64, u32, "s_bitcmp0_b64 %2, %3\ns_cmovk_i32 %0, -77", scc = !field(s, t % 64, 1); if (scc) d = -77);
      SCALAR(u64, u64, u64, "s_xnor_b64 %0, %2, %3", d = ~(s ^ t); scc = d != 0);
      SCALAR(u32, u32, u32, "s_pack_lh_b32_b16 %0, %2, %3", d = halves(s, t >> 16));)

PAIRS(scalarLogic, SCALAR(u32, u32, u32, "s_orn2_b32 %0, %2, %3", d = s | ~t; scc = d != 0);
      SCALAR(u64, u64, u64, "s_nand_b64 %0, %2, %3", d = ~(s & t); scc = d != 0);
      SCALAR(u32, u32, u32, "s_nor_b32 %0, %2, %3", d = ~(s | t); scc = d != 0);
      SCALAR(u64, u64, u32, "s_not_b64 %0, %2", d = ~s; scc = d != 0);
      SCALAR(u64, u64, u32, "s_lshr_b64 %0, %2, %3", d = s >> t % 64; scc = d != 0);
      SCALAR(u64, u64, u32, "s_ashr_i64 %0, %2, %3", d = i64(s) >> t % 64; scc = d != 0);
      SCALAR(u64, u64, u32, "s_bfe_i64 %0, %2, %3", const u32 width = field(t, 16, 7);
             d = width ? fromBits(64, [&](u32 i) { return s >> std::min(t % 64 + std::min(i, width - 1), 63u) & 1; }) : 0; scc = d != 0);
      SCALAR(u32, u32, u32, "s_abs_i32 %0, %2", d = i32(s) < 0 ? -s : s; scc = d != 0);
      SCALAR(u32, u32, u32, "s_max_i32 %0, %2, %3\ns_cmp_lg_u32 %0, %2", d = std::max<i32>(s, t); scc = d != s);
      SCALAR(u32, u32, u32, "s_bcnt1_i32_b32 %0, %2", d = __builtin_popcount(s); scc = d != 0);
      SCALAR(u32, u64, u32, "s_flbit_i32_b64 %0, %2", d = s ? __builtin_clzll(s) : -1);
      SCALAR(u64, u64, u32, "s_bitcmp1_b32 %3, 5\ns_cmov_b64 %0, %2", scc = t >> 5 & 1; if (scc) d = s);
      SCALAR(u32, u32, u32, "s_pack_hh_b32_b16 %0, %2, %3", d = halves(s >> 16, t >> 16));
      SCALAR(u32, u32, u32, "s_mov_b32 %0, %2\ns_mulk_i32 %0, -3\ns_addk_i32 %0, 0x7000",
             i32 sum; scc = __builtin_sadd_overflow(s * -3, 0x7000, &sum); d = sum);
      SCALAR(u32, u32, u32, "s_cmp_lt_u32 %2, %3\ns_subb_u32 %0, %3, %2", d = t - s - (s < t); scc = u64(s) + (s < t) > t);
      SCALAR(u32, u32, u32, "s_cmp_lt_i32 %2, %3\ns_addc_u32 %0, %3, %2", const u64 sum = u64(s) + t + (i32(s) < i32(t)); d = sum; scc = sum >> 32);
      SCALAR(u64, u32, u32, "s_mov_b64 %0, 0x80000001", d = 0x80000001);
      SCALAR(u64, u32, u32, "s_mov_b64 %0, -5", d = -5);
      SCALAR(u64, u32, u32, "s_mov_b64 %0, 2.0", d = as<u64>(2.0));
      SCALAR(u32, u32, u32, "s_call_b64 vcc, 1\ns_branch 2\ns_mov_b32 %0, %2\ns_setpc_b64 vcc", d = s);)

// EXEC starts as t. The result mixes what the instruction leaves in EXEC with what it writes to its destination.
#define ON_EXEC(name, formula, written) \
  SCALAR(u64, u64, u64, "s_mov_b64 vcc, exec\ns_mov_b64 exec, %3\ns_" name "_b64 %0, %2\ns_cselect_b32 m0, 1, 0\n" \
         "s_lshl_b64 %0, %0, 1\ns_xor_b64 %0, %0, exec\ns_mov_b64 exec, vcc\ns_cmp_eq_u32 m0, 1", \
         const u64 exec = formula; d = (written) << 1 ^ exec; scc = exec != 0)
#if ONLY(WAVE64)
PAIRS(execMask, ON_EXEC("and_saveexec", s & t, t); ON_EXEC("or_saveexec", s | t, t); ON_EXEC("xor_saveexec", s ^ t, t);
      ON_EXEC("andn1_saveexec", ~s & t, t); ON_EXEC("andn2_saveexec", s & ~t, t); ON_EXEC("orn1_saveexec", ~s | t, t);
      ON_EXEC("orn2_saveexec", s | ~t, t); ON_EXEC("nand_saveexec", ~(s & t), t); ON_EXEC("nor_saveexec", ~(s | t), t);
      ON_EXEC("xnor_saveexec", ~(s ^ t), t); ON_EXEC("andn1_wrexec", ~s & t, exec); ON_EXEC("andn2_wrexec", s & ~t, exec);)
#endif

// s40 to s43 hold s, t, 7 and 9, and M0 is 0 or 2.
#define RELATIVE(text, host) \
  SCALAR(u32, u32, u32, "s_mov_b32 s40, %2\ns_mov_b32 s41, %3\ns_mov_b32 s42, 7\ns_mov_b32 s43, 9\ns_and_b32 m0, %2, 2\n" text, \
         scc = s >> 1 & 1; d = host)
PAIRS(scalarIndexing, RELATIVE("s_movrels_b32 %0, s41", scc ? 9 : t);
      RELATIVE("s_movrels_b64 vcc, s[40:41]\ns_mov_b32 %0, vcc_hi", scc ? 9 : t);
      RELATIVE("s_movreld_b32 s40, 5\ns_mul_i32 %0, s40, s42", scc ? s * 5 : 35);
      RELATIVE("s_movreld_b64 s[40:41], -1\ns_mul_i32 %0, s41, s43", scc ? -t : -9);)
