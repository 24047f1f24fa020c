// Integer instructions and modifiers that ordinary C++ seldom leads to.
#include "pairs.h"

INLINE u32 distances(u32 a, u32 b, u32 width, bool masked) {
  u32 sum = 0;
  for (u32 at = 0; at < 32; at += width) {
    const i32 difference = field(a, at, width) - field(b, at, width);
    if (!masked || field(b, at, width)) sum += difference < 0 ? -difference : difference;
  }
  return sum;
}

INLINE u64 slidingDistances(u64 window, u32 reference, u64 sums, bool masked) {
  u64 result = 0;
  for (u32 i = 0; i < 4; i++) result |= u64(u16((sums >> i * 16) + distances(window >> i * 8, reference, 8, masked))) << i * 16;
  return result;
}

template <class Byte> INLINE u32 fromBytes(Byte byte) {
  return u8(byte(0)) | u8(byte(8)) << 8 | u8(byte(16)) << 16 | u8(byte(24)) << 24;
}

PAIRS(bytesAndFields, const u64 both = u64(a) << 32 | b; const u32 picks = c & 0x0f0f1f0f;
      PAIR(__builtin_amdgcn_perm(a, b, picks), fromBytes([&](u32 bit) {
             const u32 pick = field(picks, bit, 8);
             return pick < 8 ? both >> pick * 8 : pick < 12 ? -field(both, (pick - 8) * 16 + 15, 1) : -(pick > 12);
           }));
      PAIR(__builtin_amdgcn_alignbyte(a, b, c), u32(both >> c % 4 * 8));
      PAIR(__builtin_amdgcn_ubfe(a, b, c), field(a, b % 32, c % 32));
      PAIR(__builtin_amdgcn_sbfe(a, b, c), c % 32 ? u32((i64(i32(a)) >> b % 32 << (64 - c % 32)) >> (64 - c % 32)) : 0);
      PAIR(__builtin_amdgcn_lerp(a, b, c),
           fromBytes([&](u32 bit) { return (field(a, bit, 8) + field(b, bit, 8) + field(c, bit, 1)) / 2; }));
      PAIR(__builtin_amdgcn_sad_u8(a, b, c), distances(a, b, 8, false) + c);
      PAIR(__builtin_amdgcn_msad_u8(a, b, c), distances(a, b, 8, true) + c);
      PAIR(__builtin_amdgcn_sad_hi_u8(a, b, c), (distances(a, b, 8, false) << 16) + c);
      PAIR(__builtin_amdgcn_sad_u16(a, b, c), distances(a, b, 16, false) + c);
      PAIR(u64(__builtin_amdgcn_qsad_pk_u16_u8(wide, a, wider)), slidingDistances(wide, a, wider, false));
      PAIR(u64(__builtin_amdgcn_mqsad_pk_u16_u8(wide, a, wider)), slidingDistances(wide, a, wider, true));
      PAIR(__builtin_amdgcn_mqsad_u32_u8(wide, a, Vector<u32, 4>{0, 0, c, 0})[2], distances(wide >> 16, a, 8, true) + c);
      PAIR(ASM(0u, "v_bfm_b32 %0, %1, %2", a, b, c), ((1u << a % 32) - 1) << b % 32);
      PAIR(ASM(0u, "v_ffbh_i32 %0, %1", a, b, c), u32(a == 0 || a == -1u ? -1 : __builtin_clrsb(a) + 1));
      PAIR(ASM(0u, "v_mul_hi_i32_i24 %0, %1, %2", a, b, c), u32(i64(i32(a << 8) >> 8) * (i32(b << 8) >> 8) >> 32));
      PAIR(as<u32>(__builtin_amdgcn_cvt_pk_i16(a, b)), halves(limit(i32(a), -32768, 32767), limit(i32(b), -32768, 32767)));
      PAIR(as<u32>(__builtin_amdgcn_cvt_pk_u16(a, b)), halves(limit(a, 0, 65535), limit(b, 0, 65535)));)

PAIRS(clampedIntegers,
      PAIR(ASM(0u, "v_mad_u32_u24 %0, %1, %2, %3 clamp", a, b, c), u32(limit(i64(a & 0xffffff) * (b & 0xffffff) + c, 0, -1u)));
      PAIR(ASM(0, "v_mad_i32_i24 %0, %1, %2, %3 clamp", a, b, c),
           i32(limit(i64(i32(a << 8) >> 8) * (i32(b << 8) >> 8) + i32(c), -0x80000000ll, 0x7fffffff)));
      PAIR(ASM(0u, "v_pk_mad_i16 %0, %1, %2, %3 op_sel:[1,0,0] op_sel_hi:[0,1,0] clamp", a, b, c),
           halves(limit(i16(a >> 16) * i16(b) + i16(c), -32768, 32767), limit(i16(a) * i16(b >> 16) + i16(c), -32768, 32767)));
      PAIR(ASM(0u, "v_pk_sub_u16 %0, %1, %2 clamp", a, b, c),
           halves(limit(u16(a) - u16(b), 0, 65535), limit(i64(a >> 16) - (b >> 16), 0, 65535)));
      PAIR(ASM(0u, "v_sad_u32 %0, %1, %2, %3 clamp", a, b, c), u32(limit(std::abs(i64(a) - b) + c, 0, -1u)));)

#if ONLY(__GFX9__ || __GFX10__)
#define SDWA(old, operation, fields) ASM(old, operation " " fields, a, b, c)
PAIRS(subWords,
      PAIR(SDWA(c, "v_xor_b32_sdwa %0, %1, %2", "dst_sel:BYTE_1 dst_unused:UNUSED_PRESERVE src0_sel:BYTE_3 src1_sel:WORD_1"),
           (c & ~0xff00) | u8(a >> 24 ^ b >> 16) << 8);
      PAIR(SDWA(c, "v_or_b32_sdwa %0, %1, %2", "dst_sel:BYTE_2 dst_unused:UNUSED_SEXT src0_sel:DWORD src1_sel:BYTE_0"),
           u32(i8(a | b) << 16));
      PAIR(SDWA(c, "v_max_i32_sdwa %0, sext(%1), %2", "dst_sel:WORD_1 dst_unused:UNUSED_PAD src0_sel:BYTE_2 src1_sel:BYTE_1"),
           u32(std::max<i32>(i8(a >> 16), u8(b >> 8)) << 16));
      PAIR(SDWA(x, "v_cvt_f32_i32_sdwa %0, sext(%1)", "dst_sel:DWORD dst_unused:UNUSED_PAD src0_sel:WORD_1"), f32(i16(a >> 16)));
      PAIR(ASM(c, "v_mad_u16 %0, %1, %2, %3 op_sel:[1,0,1,1]", a, b, c), halves(c, (a >> 16) * b + (c >> 16)));
      PAIR(ASM(c, "v_max3_u16 %0, %1, %2, %3", a, b, c), halves(std::max<u16>({u16(a), u16(b), u16(c)}), c >> 16));
      PAIR(ASM(c, "v_mul_lo_u16 %0, %1, %2", a, b, c), halves(a * b, device.gfx < 0x1000 ? 0 : c >> 16));)
#endif

#if ONLY(__gfx950__)
PAIRS(truthTables, PAIR(u32(__builtin_amdgcn_bitop3_b32(a, b, c, 0xca)), (a & b) | (~a & c));
      PAIR(u32(__builtin_amdgcn_bitop3_b32(a, b, c, 0x96)), a ^ b ^ c);
      PAIR(u32(__builtin_amdgcn_bitop3_b32(a, b, c, 0x2f)), ~a | (~b & c));
      PAIR(u16(__builtin_amdgcn_bitop3_b16(a, b, c, 0xe8)), u16((a & b) | (b & c) | (a & c)));
      PAIR(__builtin_amdgcn_prng_b32(a), a << 1 ^ (a >> 31) * 197);
      PAIR(u16(__builtin_amdgcn_ashr_pk_i8_i32(a, b, c)),
           u16(u8(limit(i32(a) >> c % 32, -128, 127)) | limit(i32(b) >> c % 32, -128, 127) << 8));)
#endif
