// Loads and stores of every width and alignment in every address space, and the permutes of the LDS unit.
#include "places.h"

template <class T> struct __attribute__((packed, may_alias)) Unaligned {
  T value;
};

// `bytes` has 64 bytes, and `shift` is 0 to 3.
template <class Bytes> INLINE u64 transfer(Bytes bytes, u32 shift, u64 wide, u32 a) {
  u64 hash = 0;
  const auto fence = [] { asm volatile("" ::: "memory"); };
  const auto see = [&](u64 value) { hash = hash * 0x9e3779b1 + value, fence(); };
  for (u32 i = 0; i < 8; i++) ((u64 *)bytes)[i] = wide * (2 * i + 1);
  fence();
  ((u8 *)bytes)[shift] = a, ((u8 *)bytes)[9 + shift * 2] = a >> 16, fence();
  ((u16 *)bytes)[9 + shift] = a, ((u16 *)bytes)[16 + shift * 2] = a >> 16, fence();
  ((Unaligned<u64> *)(bytes + 49 + shift))->value = ~wide, fence();
  see(((i8 *)bytes)[3 + shift]), see(((u8 *)bytes)[7 + shift]);
  see(((i16 *)bytes)[8 + shift]), see(((u16 *)bytes)[15 + shift]);
  see(((Unaligned<u32> *)(bytes + 45 + shift))->value);
  see(((u32 *)bytes)[shift] ^ ((u32 *)bytes)[shift + 7]);
  see(((u64 *)bytes)[shift] ^ ((u64 *)bytes)[shift + 3]);
  const auto three = ((Vector<u32, 3> *)bytes)[shift];
  see(three.x + three.y * 3 + three.z * 5);
  const auto four = ((Vector<u32, 4> *)bytes)[shift];
  ((Vector<u32, 4> *)bytes)[3 - shift] = four.wzyx, fence();
  // Loads into one half of a register.
  const i16x2 base = as<i16x2>(a);
  see(as<u32>(i16x2{base.x, ((i16 *)bytes)[shift]})), see(as<u32>(i16x2{((i16 *)bytes)[shift + 9], base.y}));
  see(as<u32>(i16x2{base.x, ((i8 *)bytes)[shift + 20]})), see(as<u32>(i16x2{((i8 *)bytes)[shift + 30], base.y}));
  see(as<u32>(i16x2{base.x, ((u8 *)bytes)[shift + 40]})), see(as<u32>(i16x2{((u8 *)bytes)[shift + 50], base.y}));
  return hash;
}

PAIRS(transfers, alignas(16) SHARED u8 tile[THREADS][64]; alignas(16) u8 own[64];
      u8 *const places[] = {tile[thread], (u8 *)GLOBAL_AREA + thread * 64, own};
      RESULT(0) = transfer(tile[thread], c % 4, wide, a);
      RESULT(1) = transfer((u8 *)GLOBAL_AREA + thread * 64, c % 4, wider, a);
      RESULT(2) = transfer(own, c % 4, wide, b);
      RESULT(3) = transfer(opaque(places[b % 3]), c % 4, wider, b);
      const u8 *const uniform = (const u8 *)in.integers + BLOCK * 64;
      RESULT(4) = ((const i8 *)uniform)[5] + ((const u16 *)uniform)[7] + ((const u32 *)uniform)[-i32(BLOCK)];
      slot = 5;
      PAIR(u32(__builtin_amdgcn_is_shared(opaque(places[b % 3]))), u32(b % 3 == 0));
      PAIR(u32(__builtin_amdgcn_is_private(opaque(places[b % 3]))), u32(b % 3 == 2));)

// Two places at once, 64 words apart.
KERNEL(distantPairs) {
  SHARED u32 words[3][THREADS];
  SHARED u64 doubles[3][THREADS];
  EACH_THREAD for (u32 row = 0; row < 3; row++) words[row][thread] = doubles[row][thread] = in.integers[thread + row];
  BARRIER;
  EACH_THREAD RESULT(0) = words[0][thread ^ 5] - words[2][thread ^ 5], RESULT(1) = doubles[1][thread ^ 9] - doubles[2][thread ^ 9];
}

#define OF_LANE(lane) u32(in.integers[(at & ~31) + (lane)])
#define SWIZZLE(pattern, from) PAIR(u32(__builtin_amdgcn_ds_swizzle(a, pattern)), OF_LANE(from))
PAIRS(ldsPermutes, const u32 lane = thread % 32;
      SWIZZLE(0x801b, lane ^ 3); SWIZZLE(0x401f, lane ^ 16); SWIZZLE(0x0078, lane / 8 * 8 + 3);
      SWIZZLE(0xc020, (lane + 1) % 32); SWIZZLE(0xc440, (lane + 30) % 32);
      SWIZZLE(0xe000, __builtin_bitreverse32(lane) >> 27);
      // 13 undoes 5, modulo 32.
      PAIR(u32(__builtin_amdgcn_ds_permute(((thread & 32) + lane * 5 % 32) * 4, a)), OF_LANE(lane * 13 % 32));
      if (lane % 4) PAIR(u32(__builtin_amdgcn_ds_bpermute(((thread & 32) + (b | 1) % 32) * 4, a)), OF_LANE((b | 1) % 32));)
