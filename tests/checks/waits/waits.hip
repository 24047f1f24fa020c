// Hand-written loads for gfx942. Each kernel is right, and wrong as `<true>`.
#include "../../support/runtime-scenarios.h"

#define KERNEL(name, threads)                                                           \
  template <bool kBug> __global__ void name##_kernel(int*, int);                        \
  SCENARIO(name) { (bug ? name##_kernel<true> : name##_kernel<false>)<<<1, threads>>>(device_zeros(512), 3); } \
  template <bool kBug> __global__ void name##_kernel(int* data, int three)

#define WAIT(counter, right, wrong) asm volatile("s_waitcnt " #counter "(%0)" ::"n"(kBug ? wrong : right) : "memory")

__device__ int load(const int* address) {
  int value;
  asm volatile("global_load_dword %0, %1, off" : "=v"(value) : "v"(address) : "memory");
  return value;
}

__device__ int use(int value) {
  asm volatile("v_add_u32 %0, 1, %0" : "+v"(value));
  return value;
}

__device__ unsigned lds_address(int* pointer) { return (size_t)(__attribute__((address_space(3))) int*)pointer; }

__device__ void fetch_to_lds(const int* from, int* tile) {
  unsigned base = __builtin_amdgcn_readfirstlane(lds_address(tile));
  asm volatile("s_mov_b32 m0, %1\n s_nop 4\n global_load_lds_dword %0, off" ::"v"(from), "s"(base) : "memory", "m0");
}

KERNEL(one_too_many_left, 64) {
  int first = load(data + threadIdx.x), second = load(data + 64 + threadIdx.x);
  WAIT(vmcnt, 1, 2);
  first = use(first);
  WAIT(vmcnt, 0, 0);
  data[threadIdx.x] = first + use(second);
}

// A prefetch whose value turns out not to be needed still lands.
KERNEL(register_used_again, 64) {
  int value;
  asm volatile("global_load_dword %0, %1, off\n s_waitcnt vmcnt(%2)\n v_mov_b32 %0, 7\n s_waitcnt vmcnt(0)"
               : "=&v"(value) : "v"(data + threadIdx.x), "n"(kBug ? 1 : 0) : "memory");
  data[64 + threadIdx.x] = value;
}

// The lanes that do not load may be given their value meanwhile.
KERNEL(default_for_other_lanes, 64) {
  int value;
  asm volatile("s_mov_b64 exec, 0xff\n global_load_dword %0, %1, off\n s_not_b64 exec, exec\n v_mov_b32 %0, 0\n"
               "s_mov_b64 exec, -1\n s_waitcnt vmcnt(%2)\n v_add_u32 %0, 1, %0\n s_waitcnt vmcnt(0)"
               : "=&v"(value) : "v"(data + threadIdx.x), "n"(kBug ? 1 : 0) : "memory", "scc");
  data[64 + threadIdx.x] = value;
}

// The LDS load is done when one operation is left, but that may be the earlier scalar load.
KERNEL(scalar_loads_in_any_order, 64) {
  __shared__ int tile[64];
  int scalar, value;
  tile[threadIdx.x] = 1;
  asm volatile("s_load_dword %0, %2, 0\n ds_read_b32 %1, %3\n s_waitcnt lgkmcnt(%4)\n v_mov_b32 %1, %0\n s_waitcnt lgkmcnt(0)"
               : "=&s"(scalar), "=&v"(value) : "s"(data), "v"(lds_address(tile)), "n"(kBug ? 1 : 0) : "memory");
  data[64 + threadIdx.x] = value;
}

// The code has a path with the load and without the wait, which only the bug takes.
KERNEL(path_that_no_wave_takes, 64) {
  int value = 0;
  asm volatile("s_cmp_eq_u32 %2, 3\n s_cbranch_scc0 1f\n global_load_dword %0, %1, off\n"
               "1: s_cmp_eq_u32 %2, %3\n s_cbranch_scc0 2f\n global_store_dword %1, %4, off offset:1024\n s_waitcnt vmcnt(1)\n"
               "2: v_add_u32 %0, 1, %0\n s_waitcnt vmcnt(0)"
               : "+&v"(value) : "v"(data + threadIdx.x), "s"(three), "n"(kBug ? 4 : 3), "v"(0) : "memory", "scc");
  data[threadIdx.x] = value;
}

// Neither way round the wait holds a memory instruction. The loop is long enough to be compiled for speed.
KERNEL(skipped_in_one_round, 64) {
  int sum = 0;
#pragma nounroll
  for (int round = 0; round < 10000 * three; round++) {
    asm volatile("global_load_dword v20, %1, off\n s_cmp_eq_u32 %2, %3\n s_cbranch_scc1 1f\n s_waitcnt vmcnt(0)\n1: v_add_u32 %0, %0, v20"
                 : "+v"(sum) : "v"(data + threadIdx.x), "s"(round), "n"(kBug ? 29000 : -1) : "memory", "scc", "v20");
  }
  data[64 + threadIdx.x] = sum;
}

// One arm uses the value at once, and the other waits first.
KERNEL(arm_that_does_not_wait, 64) {
  int value;
  asm volatile("global_load_dword %0, %1, off\n s_cmp_eq_u32 %2, %3\n s_cbranch_scc0 1f\n v_add_u32 %0, 1, %0\n s_branch 2f\n"
               "1: s_waitcnt vmcnt(0)\n v_add_u32 %0, 2, %0\n2: s_waitcnt vmcnt(0)"
               : "=&v"(value) : "v"(data + threadIdx.x), "s"(three), "n"(kBug ? 3 : 4) : "memory", "scc");
  data[64 + threadIdx.x] = value;
}

// A wave with no lane on skips the wait. That is right if the load had none either.
KERNEL(load_for_no_lane, 64) {
  int value = 0;
  asm volatile("s_mov_b64 exec, %2\n global_load_dword %0, %1, off\n s_mov_b64 exec, 0\n s_cbranch_execz 1f\n s_waitcnt vmcnt(0)\n"
               "1: s_mov_b64 exec, -1\n v_add_u32 %0, 1, %0\n s_waitcnt vmcnt(0)"
               : "+&v"(value) : "v"(data + threadIdx.x), "n"(kBug ? -1 : 0) : "memory");
  data[64 + threadIdx.x] = value;
}

// Or if the use has none. Those of the bug are off again by the next branch.
KERNEL(use_by_no_lane, 64) {
  int value;
  asm volatile("global_load_dword %0, %1, off\n s_mov_b64 exec, 0\n s_cbranch_execz 1f\n s_waitcnt vmcnt(0)\n"
               "1: v_add_u32 %0, 1, %0\n s_mov_b64 exec, -1\n .if %2\n v_add_u32 %0, 1, %0\n .endif\n"
               "s_mov_b64 exec, 0\n v_add_u32 %0, 1, %0\n s_cbranch_execz 2f\n2: s_mov_b64 exec, -1\n s_waitcnt vmcnt(0)"
               : "=&v"(value) : "v"(data + threadIdx.x), "n"(int(kBug)) : "memory");
  data[64 + threadIdx.x] = value;
}

KERNEL(tile_awaited_on_one_path, 64) {
  __shared__ int tile[64];
  fetch_to_lds(data + threadIdx.x, tile);
  asm volatile("s_cmp_eq_u32 %0, %1\n s_cbranch_scc1 1f\n s_waitcnt vmcnt(0)\n1:" ::"s"(three), "n"(kBug ? 3 : 4) : "memory", "scc");
  data[256 + threadIdx.x] = tile[threadIdx.x];
}

KERNEL(double_buffered_tiles, 64) {
  __shared__ int tiles[2][64];
  int sum = 0;
  fetch_to_lds(data + threadIdx.x, tiles[0]);
#pragma nounroll
  for (int round = 0; round < three; round++) {
    fetch_to_lds(data + 64 * (round + 1) + threadIdx.x, tiles[(round + 1) % 2]);
    WAIT(vmcnt, 1, 2);
    sum += tiles[round % 2][threadIdx.x];
  }
  WAIT(vmcnt, 0, 0);
  data[256 + threadIdx.x] = sum;
}

KERNEL(wait_after_the_barrier, 128) {
  __shared__ int tile[128];
  fetch_to_lds(data + threadIdx.x, tile + threadIdx.x / 64 * 64);
  WAIT(vmcnt, 0, 1);
  asm volatile("s_barrier\n s_waitcnt vmcnt(0)" ::: "memory");
  data[256 + threadIdx.x] = tile[127 - threadIdx.x];
}
