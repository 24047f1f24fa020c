// Calls, registers chosen at run time, and the hardware's own registers.
#include "pairs.h"

#define CALLED DEVICE __attribute__((noinline)) static

struct Large {
  u32 words[40];
};
CALLED Large spread(u32 seed) {
  Large large;
  for (u32 i = 0; i < 40; i++) large.words[i] = seed * (i + 3);
  return large;
}
CALLED u32 pick(Large large, u32 index) { return large.words[index % 40]; }
CALLED u32 twice(u32 a) { return a * 2; }
CALLED u32 inverted(u32 a) { return ~a; }
CALLED u32 either(u32 a) { return a % 2 ? twice(a) : inverted(a); }

struct Shape {
  DEVICE virtual u32 area(u32 side) const = 0;
};
struct Square : Shape {
  DEVICE u32 area(u32 side) const override { return side * side; }
};
struct Triangle : Shape {
  DEVICE u32 area(u32 side) const override { return side * side / 2; }
};

CALLED u32 fibonacci(u32 n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }
CALLED u32 onTheStack(u32 count, u32 index) {
  u32 *const words = (u32 *)__builtin_alloca(count * 4);
  for (u32 i = 0; i < count; i++) words[i] = i * index;
  return words[index % count];
}

// Lanes of one wave call different functions, and recurse to different depths.
PAIRS(calls, RESULT(0) = pick(spread(a), b);
      u32 (*const functions[])(u32) = {twice, inverted, either};
      RESULT(1) = functions[b % 3](a);
      const Square square; const Triangle triangle;
      const Shape *const shapes[] = {&square, &triangle};
      RESULT(2) = shapes[c % 2]->area(a);
      RESULT(3) = fibonacci(a % 8);)

// Where private memory is reached through a buffer, the compiler forgets to divide this address by the wave size.
#if ONLY(__gfx942__ || __gfx950__ || __GFX11__ || __GFX12__)
PAIRS(stackAllocation, RESULT(0) = onTheStack(a % 9 + 1, b);)
#endif

template <class T, int N> INLINE u64 indexed(const u64 *values, u32 written, u32 read) {
  Vector<T, N> vector;
  for (u32 i = 0; i < N; i++) vector[i] = values[i];
  vector[written % N] = 77;
  return vector[read % N] + vector[written % N] + vector[3];
}

PAIRS(registerIndexing, const u32 first = in.integers[BLOCK], second = in.integers[BLOCK + 2];
      RESULT(0) = (indexed<u32, 32>(in.integers + at, first, second));
      RESULT(1) = (indexed<u64, 16>(in.integers + at, first, second));
      RESULT(2) = (indexed<u32, 32>(in.integers + at, a, b));
      RESULT(3) = (indexed<u32, 32>(in.integers + BLOCK, first, second));
      RESULT(4) = (indexed<u64, 16>(in.integers + BLOCK, first, second));)

PAIRS(hardwareRegisters,
      PAIR(u32(__builtin_amdgcn_wavefrontsize()), device.waveSize);
      PAIR(u32(__builtin_amdgcn_s_getreg(1 | 7 << 11)), 0xf0u);
      PAIR(({ const u64 before = __builtin_readsteadycounter(); __builtin_amdgcn_s_sleep(1); __builtin_readsteadycounter() > before; }), true);
      // Cycles pass at least ten times as fast as ticks. Some targets count them in 20 bits.
      PAIR(({
             const u64 before = __builtin_readcyclecounter(), first = __builtin_readsteadycounter();
             const u64 ticks = __builtin_readsteadycounter() - first;
             (__builtin_readcyclecounter() - before) % (1 << 20) >= 10 * ticks;
           }), true);
      PAIR(u32(__builtin_amdgcn_workgroup_size_x() + __builtin_amdgcn_grid_size_x()), THREADS + BLOCKS * THREADS);
      if (thread % 32 % 5 == 0) PAIR(u32(__builtin_amdgcn_read_exec_lo()), 0x42108421u);)

#if ONLY(__gfx90a__ || __gfx942__ || __gfx950__)
PAIRS(accumulatorRegisters, PAIR(({
        u32 held, moved, loaded;
        asm volatile("v_accvgpr_write_b32 %0, %3\nv_accvgpr_mov_b32 %1, %0\nglobal_load_dword %2, %4, off\ns_waitcnt 0"
                     : "=&a"(held), "=&a"(moved), "=&a"(loaded) : "v"(a), "v"(in.integers + at + 256));
        moved - loaded;
      }), a - b);)
#endif
