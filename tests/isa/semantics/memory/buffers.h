// Access through buffer descriptors: what lies outside their range reads as zero and is not written.
#include "places.h"

#ifdef __HIP__
// The descriptor's last word: 32-bit elements, with RDNA's range check for raw buffers.
#if __GFX9__
constexpr u32 RAW = 0x00020000;
#elif __GFX10__
constexpr u32 RAW = 0x31014000;
#else
constexpr u32 RAW = 0x31004000;
#endif
#define BUFFER(base, bytes) __builtin_amdgcn_make_buffer_rsrc((void *)(base), 0, bytes, RAW)
#endif

template <class T> INLINE T fetched(const void *base, u32 size, u32 offset) {
  T value{};
  if (offset < size) __builtin_memcpy(&value, (const u8 *)base + offset, sizeof value);
  return value;
}

#define LOAD(width, offset) __builtin_amdgcn_raw_buffer_load_b##width(BUFFER(in.integers, 640), offset, 0, 0)
PAIRS(bufferLoads, const u32 offset = a % 64 * 16;
      PAIR(u8(LOAD(8, offset + 3)), fetched<u8>(in.integers, 640, offset + 3));
      PAIR(i8(LOAD(8, offset + 5)), fetched<i8>(in.integers, 640, offset + 5));
      PAIR(i16(LOAD(16, offset + 2)), fetched<i16>(in.integers, 640, offset + 2));
      PAIR(u32(LOAD(32, offset + 4)), fetched<u32>(in.integers, 640, offset + 4));
      PAIR(as<u64>(LOAD(64, offset + 8)), fetched<u64>(in.integers, 640, offset + 8));
      PAIR(({ const auto words = LOAD(96, offset); words[0] ^ words[2]; }),
           fetched<u32>(in.integers, 640, offset) ^ fetched<u32>(in.integers, 640, offset + 8));
      PAIR(({ const auto words = LOAD(128, offset); words[0] ^ words[3]; }),
           fetched<u32>(in.integers, 640, offset) ^ fetched<u32>(in.integers, 640, offset + 12));
      // Libraries mask a lane by giving it a huge offset.
      PAIR(u32(LOAD(32, b % 2 ? 0x80000000 + offset : 16)), b % 2 ? 0 : u32(in.integers[2]));
      PAIR(u32(__builtin_amdgcn_raw_buffer_load_b32(BUFFER(in.integers, 8192), offset, BLOCK * 64 + 8, 0)),
           fetched<u32>(in.integers, 8192, offset + BLOCK * 64 + 8));)

#define STORE(width, T, value, offset) \
  ON(__builtin_amdgcn_raw_buffer_store_b##width(as<T>(value), BUFFER(GLOBAL_AREA, 4800), thread * 64 + offset, 0, 0), \
     ({ if (thread < 75) *(decltype(+value) *)((u8 *)GLOBAL_AREA + thread * 64 + offset) = value; }))
using u32x2 = Vector<u32, 2>;
using u32x4 = Vector<u32, 4>;
PAIRS(bufferStores, STORE(32, u32, a, 4); STORE(64, u32x2, wide, 8); STORE(128, u32x4, (u32x4{a, b, c, a}), 16);
      u8 *const bytes = (u8 *)GLOBAL_AREA + thread * 64;
      ON(__builtin_amdgcn_raw_buffer_store_b8(b, BUFFER(GLOBAL_AREA, 4800), thread * 64 + 33, 0, 0),
         bytes[33] = thread < 75 ? b : 0);
      const i32 addend = a;
      for (u32 turn = 0; turn < 2; turn++)
        PAIR(__builtin_amdgcn_raw_ptr_buffer_atomic_add_i32(addend, BUFFER(GLOBAL_AREA, 4800), thread * 64 + 40, 0, 0),
             thread < 75 ? __atomic_fetch_add((i32 *)(bytes + 40), addend, __ATOMIC_RELAXED) : 0);)

#if ONLY(__GFX9__ || __GFX10__)
// Each lane's word goes to its own place after the address that the whole wave gives.
KERNEL(loadsIntoLds) {
  SHARED u32 tile[2][THREADS];
  EACH_THREAD {
    const u32 from = in.integers[thread] % 200, first = ON(__builtin_amdgcn_readfirstlane(thread), 0);
    ON(__builtin_amdgcn_load_to_lds((IN_SPACE(1) void *)(in.singles + from), (IN_SPACE(3) void *)(tile[0] + first), 4, 0, 0),
       tile[0][thread] = as<u32>(in.singles[from]));
    ON(__builtin_amdgcn_raw_ptr_buffer_load_lds(BUFFER(in.singles, 640), (IN_SPACE(3) void *)(tile[1] + first), 4, from * 4, 0, 0, 0),
       tile[1][thread] = fetched<u32>(in.singles, 640, from * 4));
  }
  BARRIER;
  EACH_THREAD RESULT(0) = tile[0][thread ^ 77], RESULT(1) = tile[1][thread ^ 77];
}
#endif
