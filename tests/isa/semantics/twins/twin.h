// A twin is one source, built once as HIP kernels and once as host functions that must give the same words.
// It includes no HIP header, which makes it some ten times quicker to compile.
#pragma once

using u8 = unsigned char;
using i8 = signed char;
using u16 = unsigned short;
using i16 = short;
using u32 = unsigned;
using i32 = int;
using u64 = unsigned long long;
using i64 = long long;
using f16 = _Float16;
using f32 = float;
using f64 = double;
template <class T, int N> using Vector = T __attribute__((ext_vector_type(N)));
using u16x2 = Vector<u16, 2>;
using i16x2 = Vector<i16, 2>;
using f16x2 = Vector<f16, 2>;
using f32x2 = Vector<f32, 2>;

constexpr u32 THREADS = 128, BLOCKS = 2, RESULTS = 32, INPUTS = 1024;

// Ordinary values, mixed with the edges of each type.
struct Inputs {
  u64 integers[INPUTS];
  f64 doubles[INPUTS];
  f32 singles[INPUTS];
  f16 halves[INPUTS];
};

using Results = u64[BLOCKS][RESULTS][THREADS];

// The host follows `gfx`, the target's number read as hexadecimal, and `waveSize` where targets differ.
struct Device {
  u32 gfx, waveSize;
};

struct Twin {
  const char *name;
  // `seen` is what the GPU gave, for results that may be any within a bound.
  void (*run)(const Inputs &, Results &, Device, u32 block, const Results &seen);
  const Twin *next;
};

#ifdef __HIP__
#define DEVICE __attribute__((device))
#define SHARED __attribute__((shared))
#define ON(device, host) (device)
#define KERNEL(name) \
  extern "C" __attribute__((global, amdgpu_flat_work_group_size(1, THREADS))) void name( \
      const Inputs &__restrict in, Results &__restrict out, Device device)
#define BLOCK __builtin_amdgcn_workgroup_id_x()
// Code between two synchronisations. On the host it is a loop over the block's threads.
#define EACH_THREAD if (const u32 thread = __builtin_amdgcn_workitem_id_x(); true)
#define PER_THREAD(type, name) type name##s[1]
#define MINE(name) name##s[0]
#define BARRIER \
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup"), __builtin_amdgcn_s_barrier(), \
      __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup")
#else
#define DEVICE
#define SHARED
#define ON(device, host) (host)
extern "C" {
inline const Twin *twins;
}
#define KERNEL(name) \
  static void name(const Inputs &, Results &, Device, u32, const Results &); \
  static const Twin name##_twin{#name, name, __atomic_exchange_n(&twins, &name##_twin, 0)}; \
  static void name(const Inputs &in, Results &out, Device device, u32 block, const Results &seen)
#define BLOCK block
#define EACH_THREAD for (u32 thread = 0; thread < THREADS; thread++)
#define PER_THREAD(type, name) type name##s[THREADS]
#define MINE(name) name##s[thread]
#define BARRIER (void)0
#endif

#define INLINE DEVICE inline __attribute__((always_inline))
#define RESULT(slot) out[BLOCK][slot][thread]

template <class To, class From> INLINE To as(From value) { return __builtin_bit_cast(To, value); }

// All NaNs count as one: the host and the GPU make different ones.
INLINE u64 bits(f16 x) { return x != x ? 0x7e00 : __builtin_bit_cast(u16, x); }
INLINE u64 bits(f32 x) { return x != x ? 0x7fc00000 : __builtin_bit_cast(u32, x); }
INLINE u64 bits(f64 x) { return x != x ? 0x7ff8ull << 48 : __builtin_bit_cast(u64, x); }
template <class T> requires(__is_integral(T)) INLINE u64 bits(T x) { return x; }
template <class T> INLINE u64 bits(Vector<T, 2> x) { return bits(T(x.x)) ^ bits(T(x.y)) << 32; }
