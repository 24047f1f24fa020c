// Kernels whose waves share memory: rightly, in ways that tempt a false alarm, and wrongly.
#include <hip/hip_runtime.h>

#include <hip/hip_cooperative_groups.h>

#include "../support/memory-scenarios.h"

constexpr int kThreads = 256, kBlocks = 6;
constexpr int kBlock = __HIP_MEMORY_SCOPE_WORKGROUP, kDevice = __HIP_MEMORY_SCOPE_AGENT;

// Runs a kernel on zeroed memory, and returns the first word.
static int launch(void (*kernel)(int*), int blocks = 1) {
  int* memory = device_memory(8192);
  CHECK(hipMemset(memory, 0, 8192 * sizeof(int)));
  kernel<<<blocks, kThreads>>>(memory);
  return fetch(memory);
}

#define KERNEL(name, blocks, result)                                      \
  __global__ void name##_kernel(int*);                                    \
  SCENARIO(name) { EXPECT(launch(name##_kernel, blocks) == (result)); }   \
  __global__ void name##_kernel(int* out)

#define FAULTY(name, blocks)                         \
  __global__ void name##_kernel(int*);               \
  SCENARIO(name) { launch(name##_kernel, blocks); }  \
  __global__ void name##_kernel(int* out)

template <int scope>
__device__ void await(int* flag, int value) {
  while (__hip_atomic_load(flag, __ATOMIC_ACQUIRE, scope) != value) __builtin_amdgcn_s_sleep(1);
}

template <int scope>
__device__ void signal(int* flag, int value) {
  __hip_atomic_store(flag, value, __ATOMIC_RELEASE, scope);
}

__device__ void hand_over(int* out, int from, int to) {
  __shared__ int flag, parcel;
  if (threadIdx.x == 0) flag = 0;
  __syncthreads();
  if (threadIdx.x == from) parcel = 42, signal<kBlock>(&flag, 1);
  if (threadIdx.x == to) await<kBlock>(&flag, 1), *out = parcel;
}

KERNEL(lds_flag_set_first, 1, 42) { hand_over(out, 0, 200); }
KERNEL(lds_flag_awaited_first, 1, 42) { hand_over(out, 200, 0); }

KERNEL(lds_ring, 1, 4950) {
  __shared__ int ring[8], head, tail;
  if (threadIdx.x == 0) head = tail = 0;
  __syncthreads();
  for (int i = 0; threadIdx.x == 0 && i < 100; i++) {
    while (i - __hip_atomic_load(&tail, __ATOMIC_ACQUIRE, kBlock) >= 8) {}
    ring[i % 8] = i;
    signal<kBlock>(&head, i + 1);
  }
  for (int i = 0; threadIdx.x == 128 && i < 100; i++) {
    while (__hip_atomic_load(&head, __ATOMIC_ACQUIRE, kBlock) <= i) {}
    *out += ring[i % 8];
    signal<kBlock>(&tail, i + 1);
  }
}

// The producer is the first wave, and so runs until the ring is full before the consumer looks.
template <int kCredit>
__device__ void pass_through_ring(int* out) {
  __shared__ int ring[4], sent, taken;
  if (threadIdx.x == 0) sent = taken = 0;
  __syncthreads();
#pragma nounroll
  for (int i = 0; threadIdx.x == 0 && i < 12; i++) {
    while (__hip_atomic_load(&taken, __ATOMIC_ACQUIRE, kBlock) <= i - kCredit) __builtin_amdgcn_s_sleep(1);
    ring[i % 4] = i;
    signal<kBlock>(&sent, i + 1);
  }
#pragma nounroll
  for (int i = 0; threadIdx.x == 128 && i < 12; i++) {
    while (__hip_atomic_load(&sent, __ATOMIC_ACQUIRE, kBlock) <= i) __builtin_amdgcn_s_sleep(1);
    *out += ring[i % 4];
    signal<kBlock>(&taken, i + 1);
  }
}

KERNEL(full_ring, 1, 66) { pass_through_ring<4>(out); }
FAULTY(overfull_ring, 1) { pass_through_ring<5>(out); }

KERNEL(newest_in_lds, 1, 42) {
  __shared__ int values[8], ready;
  if (threadIdx.x == 0) ready = 0;
  __syncthreads();
#pragma nounroll
  for (int i = 0; threadIdx.x == 0 && i < 8; i++) values[i] = 42, signal<kBlock>(&ready, i + 1);
  if (threadIdx.x != 128) return;
  int count;
  while ((count = __hip_atomic_load(&ready, __ATOMIC_ACQUIRE, kBlock)) < 1) {}
  *out = values[count - 1];
}

KERNEL(cached_count_in_lds, 1, 28) {
  __shared__ int values[8], sent;
  if (threadIdx.x == 0) sent = 0;
  __syncthreads();
#pragma nounroll
  for (int i = 0; threadIdx.x == 0 && i < 8; i++) values[i] = i, signal<kBlock>(&sent, i + 1);
  int taken = 0, ready = 0;
#pragma nounroll
  while (threadIdx.x == 128 && taken < 8) {
    if (taken < ready) *out += values[taken++];
    else ready = __hip_atomic_load(&sent, __ATOMIC_ACQUIRE, kBlock);
  }
}

KERNEL(volatile_flag, 1, 42) {
  __shared__ volatile int flag;
  if (threadIdx.x == 0) flag = 0;
  __syncthreads();
  if (threadIdx.x == 0) out[1] = 42, __threadfence_block(), flag = 1;
  if (threadIdx.x != 255) return;
  while (!flag) {}
  __threadfence_block();
  out[0] = out[1];
}

KERNEL(lds_lock, 1, 4) {
  __shared__ int lock, count;
  if (threadIdx.x == 0) lock = count = 0;
  __syncthreads();
  if (threadIdx.x % 64 == 0) {
    while (atomicCAS(&lock, 0, 1) != 0) {}
    __threadfence_block();
    count++;
    signal<kBlock>(&lock, 0);
  }
  __syncthreads();
  if (threadIdx.x == 0) *out = count;
}

KERNEL(global_lock, kBlocks, 4 * kBlocks) {
  if (threadIdx.x % 64 != 0) return;
  while (__hip_atomic_exchange(&out[1], 1, __ATOMIC_ACQUIRE, kDevice) != 0) {}
  out[0]++;
  signal<kDevice>(&out[1], 0);
}

KERNEL(ticket_lock, kBlocks, 4 * kBlocks) {
  if (threadIdx.x % 64 != 0) return;
  int ticket = atomicAdd(&out[1], 1);
  await<kDevice>(&out[2], ticket);
  out[0]++;
  signal<kDevice>(&out[2], ticket + 1);
}

// Each block waits for the next, and reads what all later ones wrote.
KERNEL(chain_of_blocks, kBlocks, kBlocks) {
  int *flags = out + 1, *data = out + 256, sum = 1;
  if (threadIdx.x == 0 && blockIdx.x + 1 < kBlocks) await<kDevice>(&flags[blockIdx.x + 1], 1);
  __syncthreads();
  for (int block = blockIdx.x + 1; block < kBlocks; block++) sum += data[block * kThreads + 255 - threadIdx.x];
  data[blockIdx.x * kThreads + threadIdx.x] = 1;
  __syncthreads();
  if (threadIdx.x == 0) signal<kDevice>(&flags[blockIdx.x], 1);
  if (threadIdx.x == 0 && blockIdx.x == 0) *out = sum;
}

KERNEL(byte_flags, 4, 3) {
  char* flags = (char*)&out[1];
  if (threadIdx.x != 0) return;
  if (blockIdx.x < 3) out[2 + blockIdx.x] = 1, __hip_atomic_store(&flags[blockIdx.x], 1, __ATOMIC_RELEASE, kDevice);
  for (int block = 0; blockIdx.x == 3 && block < 3; block++) {
    while (!__hip_atomic_load(&flags[block], __ATOMIC_ACQUIRE, kDevice)) {}
    *out += out[2 + block];
  }
}

KERNEL(counter_barrier, kBlocks, 3) {
  int *count = out + 1, *generation = out + 2, *data = out + 256, value = 0;
  for (int round = 0; round < 6; round++) {
    if (round % 2 == 0) data[blockIdx.x * kThreads + threadIdx.x] = value + 1;
    else value = data[(blockIdx.x + 1) % kBlocks * kThreads + 255 - threadIdx.x];
    __syncthreads();
    if (threadIdx.x == 0) {
      __threadfence();
      if (atomicAdd(count, 1) == kBlocks - 1) *count = 0, __threadfence(), atomicAdd(generation, 1);
      while (atomicAdd(generation, 0) == round) {}
      __threadfence();
    }
    __syncthreads();
  }
  if (threadIdx.x + blockIdx.x == 0) *out = value;
}

__device__ int arrivals;

__device__ void sync_grid(int round) {
#ifdef __GFX12__
  // Debian's device library knows only a barrier in hardware that gfx12 lacks.
  __syncthreads();
  if (threadIdx.x == 0) {
    __hip_atomic_fetch_add(&arrivals, 1, __ATOMIC_RELEASE, kDevice);
    while (__hip_atomic_load(&arrivals, __ATOMIC_ACQUIRE, kDevice) < round * kBlocks) {}
  }
  __syncthreads();
#else
  cooperative_groups::this_grid().sync();
#endif
}

__global__ void rotate(int* data) {
  int i = blockIdx.x * kThreads + threadIdx.x;
  data[i] = i;
  sync_grid(1);
  int next = data[(i + 300) % (kBlocks * kThreads)];
  sync_grid(2);
  data[i] = next;
}

SCENARIO(grid_sync) {
  int* data = device_memory(kBlocks * kThreads);
  void* arguments[] = {&data};
  CHECK(hipLaunchCooperativeKernel((void*)rotate, dim3(kBlocks), dim3(kThreads), arguments, 0, 0));
  EXPECT(fetch(data) == 300);
}

KERNEL(same_value, kBlocks, 1) { *out = 1; }

KERNEL(neighbouring_bytes, 4, 0x03020100) {
  __shared__ char bytes[kThreads];
  int at = threadIdx.x % 64 * 4 + threadIdx.x / 64;
  bytes[at] = blockIdx.x;
  asm volatile("" ::: "memory");
  ((char*)out)[at * 4 + blockIdx.x] = bytes[at];
}

// Unoptimised, Debian's device libraries keep wave shifts that RDNA lacks, and do not compile.
#if !defined(__OPTIMIZE__) && (defined(__GFX10__) || defined(__GFX11__) || defined(__GFX12__))
__device__ int count_votes(bool vote) {
  __shared__ int count;
  __syncthreads();
  if (threadIdx.x == 0) count = 0;
  __syncthreads();
  atomicAdd(&count, vote);
  __syncthreads();
  return count;
}
#define __syncthreads_count(vote) count_votes(vote)
#define __syncthreads_or(vote) (count_votes(vote) > 0)
#define __syncthreads_and(vote) (count_votes(vote) == kThreads)
#endif

KERNEL(votes, 1, 128 + 1 + 0) {
  int count = __syncthreads_count(threadIdx.x % 2), any = __syncthreads_or(threadIdx.x == 200);
  int all = __syncthreads_and(threadIdx.x != 200);
  if (threadIdx.x == 255) *out = count + any + all;
}

KERNEL(early_exit, 1, 200) {
  __shared__ int values[kThreads];
  values[threadIdx.x] = threadIdx.x;
  if (threadIdx.x >= 64) return;
  __syncthreads();
  if (threadIdx.x == 0) *out = values[200];
}

KERNEL(compare_and_swap_loops, kBlocks, 1535) {
  int value = blockIdx.x * kThreads + threadIdx.x;
  for (int seen = *out; seen < value;) seen = atomicCAS(out, seen, value);
  atomicAdd((float*)&out[1], 1.0f);
}

// The compiler may load `own` in every thread and then select.
KERNEL(speculated_load, 1, 7) {
  __shared__ int own;
  if (threadIdx.x == 0) own = 7;
  asm volatile("" ::: "memory");
  out[threadIdx.x] = threadIdx.x == 0 ? own : 0;
}

// One thread tests and sets each variable, but all of them load it.
KERNEL(guarded_tests, 1, 12) {
  __shared__ int first, last;
  if (threadIdx.x == 0) first = last = 0;
  for (int round = 0; round < 6 * gridDim.x; round++) {
    __syncthreads();
    if (threadIdx.x == 0 && first == 0) first = round + 5;
    asm volatile("" ::: "memory");
    if (threadIdx.x == kThreads - 1 && last == 0) last = round + 7;
    asm volatile("" ::: "memory");
    if (threadIdx.x == 0 && first != 0) out[kThreads + round] = first;
  }
  __syncthreads();
  out[threadIdx.x] = first + last;
}

// Every wave passes the test before the load, until only the first does.
KERNEL(guard_closes_late, 1, 1) {
  __shared__ int found;
  if (threadIdx.x == 0) found = 0;
  for (int round = 0; round < 200 * gridDim.x; round++) {
    __syncthreads();
    if (threadIdx.x < (round < 100 ? kThreads : 1) && found == 0) out[kThreads + threadIdx.x] = round;
    asm volatile("" ::: "memory");
    if (threadIdx.x == 0 && round >= 100) found = round == 199;
  }
  __syncthreads();
  out[threadIdx.x] = found;
}

FAULTY(late_behind_guard, 1) {
  __shared__ int found;
  if (threadIdx.x == 0) found = 0;
  for (int round = 0; round < 200 * gridDim.x; round++) {
    __syncthreads(); if (threadIdx.x % 64 == 1 && found == 0) out[kThreads + threadIdx.x] = round;  // late_behind_guard
    asm volatile("" ::: "memory");
    if (threadIdx.x == 0 && round >= 100) found = round == 199;  // late_behind_guard
  }
}

FAULTY(first_come, 1) {
  __shared__ int first;
  if (threadIdx.x == 0) first = 0;
  // The load may get the barrier's line.
  __syncthreads(); if (threadIdx.x % 64 == 1 && first == 0) first = threadIdx.x;  // first_come
  __syncthreads();
  out[threadIdx.x] = first;
}

FAULTY(read_after_write, 1) {
  __shared__ int values[kThreads];
  values[threadIdx.x] = threadIdx.x;  // read_after_write
  out[threadIdx.x] = values[threadIdx.x / 2];  // read_after_write
}

FAULTY(unwritten_index, 1) {
  __shared__ int order[kThreads];
  order[threadIdx.x] = threadIdx.x;  // unwritten_index
  out[order[255 - threadIdx.x]] = 1;  // unwritten_index
}

FAULTY(write_after_read, 1) {
  __shared__ int values[kThreads];
  values[threadIdx.x] = threadIdx.x;
  __syncthreads();
  int next = values[min(threadIdx.x + 1, 255u)];  // write_after_read
  values[threadIdx.x] = next;  // write_after_read
  __syncthreads();
  out[threadIdx.x] = values[0];
}

FAULTY(loop_bound, 1) {
  __shared__ int count;
  if (threadIdx.x == 0) count = 100;  // loop_bound
  int sum = 0;
  for (int i = 0; i < count; i++) sum += out[1024 + i];  // loop_bound
  out[threadIdx.x] = sum;
}

FAULTY(cleared_too_late, 1) {
  __shared__ int count;
  if (threadIdx.x == 0) count = 0;  // cleared_too_late
  out[atomicAdd(&count, 1)] = threadIdx.x;  // cleared_too_late
}

FAULTY(last_block_is_not_last, kBlocks) {
  if (threadIdx.x != 0) return;
  atomicAdd(&out[1], 1);  // last_block_is_not_last
  if (blockIdx.x == kBlocks - 1) out[0] = out[1];  // last_block_is_not_last
}

FAULTY(one_byte, 2) {
  if (threadIdx.x == 0) ((char*)out)[5] = blockIdx.x + 1;  // one_byte
}

FAULTY(in_place_stencil, kBlocks) {
  int i = blockIdx.x * kThreads + threadIdx.x, next = out[i + 1];  // in_place_stencil
  __syncthreads();
  out[i] = next + 1;  // in_place_stencil
}

FAULTY(flag_before_data, 2) {
  if (threadIdx.x != 0) return;
  if (blockIdx.x == 0) signal<kDevice>(&out[1], 1), out[2] = 42;  // flag_before_data
  else await<kDevice>(&out[1], 1), out[0] = out[2];  // flag_before_data
}

FAULTY(no_fence, kBlocks) {
  if (threadIdx.x != 0) return;
  out[2 + blockIdx.x] = 1;  // no_fence
  if (atomicAdd(&out[1], 1) == kBlocks - 1) out[0] = out[2 + (blockIdx.x + 1) % kBlocks];  // no_fence
}

// Only the first block is late, and its write is long past when the last one reads it.
FAULTY(write_after_ticket, kBlocks) {
  if (threadIdx.x != 0) return;
  __threadfence();
  int ticket = atomicAdd(&out[1], 1);
  __threadfence();
  if (ticket == 0) out[2] = 42;  // write_after_ticket
  if (ticket == kBlocks - 1) out[0] = out[2];  // write_after_ticket
}

FAULTY(volatile_elements, 1) {
  __shared__ int sums[kThreads];
  volatile int* sum = sums;
  sum[threadIdx.x] = 1;
  __syncthreads();
  if (threadIdx.x < 128) sum[threadIdx.x] = 2;  // volatile_elements
  if (threadIdx.x < 64) out[threadIdx.x] = sum[threadIdx.x + 64];  // volatile_elements
}

KERNEL(relaxed_peek, 1, 255) {
  __shared__ int largest;
  if (threadIdx.x == 0) largest = 0;
  __syncthreads();
  int seen = __hip_atomic_load(&largest, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_WORKGROUP);
  if (seen < (int)threadIdx.x) atomicMax(&largest, threadIdx.x);
  __syncthreads();
  if (threadIdx.x == 0) out[0] = largest;
}

// Unoptimised, so that the first load's value goes through the stack.
__device__ __attribute__((noinline, optnone)) void increment_by_swaps(unsigned long long* word) {
  unsigned long long old = __hip_atomic_load(word, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_WORKGROUP), seen;
  while ((seen = atomicCAS(word, old, old + 1)) != old) old = seen;
}

KERNEL(wide_swap_loop, 1, kThreads) {
  __shared__ unsigned long long sum;
  if (threadIdx.x == 0) sum = 0;
  __syncthreads();
  increment_by_swaps(&sum);
  __syncthreads();
  if (threadIdx.x == 0) out[0] = sum;
}

KERNEL(volatile_peek, 1, 248) {
  __shared__ int largest[8];
  if (threadIdx.x < 8) largest[threadIdx.x] = 0;
  __syncthreads();
  int* own = &largest[threadIdx.x % 8];
  if (*(volatile int*)own < (int)threadIdx.x) atomicMax(own, threadIdx.x);
  __syncthreads();
  if (threadIdx.x == 0) *out = *own;
}

// Walking a list is no polling, though another link could make it go round for ever.
FAULTY(linked_list, kBlocks) {
  if (threadIdx.x != 0) return;
  int length = 0;
  out[blockIdx.x + 1] = blockIdx.x;  // linked_list
  for (int node = blockIdx.x; node != 0; node = out[node]) length++;  // linked_list
  out[100 + blockIdx.x] = length;
}

FAULTY(either_first, 1) {
  __shared__ int tile[kThreads];
  tile[threadIdx.x] = 0;
  __syncthreads();
  tile[threadIdx.x] = threadIdx.x + 1;  // either_first
  out[threadIdx.x] = tile[kThreads - 1 - threadIdx.x];  // either_first
}

// The stores meet only because the waves disagree on `mirrored`.
FAULTY(parted_ways, 1) {
  __shared__ int mirrored, tile[kThreads];
  if (threadIdx.x == 0) mirrored = 0;
  __syncthreads();
  if (threadIdx.x == 64) mirrored = 1;  // parted_ways
  asm volatile("" ::: "memory");
  const int at = mirrored ? kThreads - 1 - threadIdx.x : threadIdx.x;  // parted_ways
  tile[at] = threadIdx.x;
  out[at] = threadIdx.x;
  __syncthreads();
  if (threadIdx.x == 0) out[0] = tile[out[1] & 1];
}

FAULTY(two_missing_barriers, 1) {
  __shared__ int first[kThreads], second[kThreads];
  first[threadIdx.x] = threadIdx.x;
  second[threadIdx.x] = first[kThreads - 1 - threadIdx.x];
  out[threadIdx.x] = second[kThreads - 1 - threadIdx.x];
}

// The code takes a wave for 16 lanes.
FAULTY(lanes_in_lds, 1) {
  __shared__ int slots[kThreads];
  slots[threadIdx.x / 32 * 16 + threadIdx.x % 16] = threadIdx.x;  // lanes_in_lds
  __syncthreads();
  if (threadIdx.x == 0) *out = slots[out[1]];
}

FAULTY(lanes_in_rows, 1) {
  if (threadIdx.x < 32) out[threadIdx.x % 16] = threadIdx.x;  // lanes_in_rows
}

KERNEL(lanes_agree, 1, 3) {
  __shared__ int quarters[4];
  quarters[threadIdx.x / 64] = threadIdx.x / 64;
  __syncthreads();
  out[threadIdx.x / 64] = quarters[3];
}

// As Triton does: every wave loads the elements, and only the first stores them.
KERNEL(replicated_update, 1, 1) {
  int value = out[threadIdx.x % 64];
  asm volatile("" : "+v"(value));
  if (threadIdx.x < 64) out[threadIdx.x] = value + 1;
}

KERNEL(tested_once, 1, 255) {
  __shared__ int found, looked;
  if (threadIdx.x == 0) found = looked = 0;
  __syncthreads();
  if (!__hip_atomic_load(&found, __ATOMIC_RELAXED, kBlock)) atomicAdd(&looked, 1);
  if (threadIdx.x == 100) __hip_atomic_store(&found, 1, __ATOMIC_RELAXED, kBlock);
  __syncthreads();
  if (threadIdx.x == 0) *out = looked ? 255 : 0;
}

KERNEL(acquired_once, 1, 42) {
  __shared__ int ready, parcel;
  if (threadIdx.x == 0) ready = 0, *out = 42;
  __syncthreads();
  if (threadIdx.x == 0) parcel = 42, signal<kBlock>(&ready, 1);
  if (threadIdx.x == 200 && __hip_atomic_load(&ready, __ATOMIC_ACQUIRE, kBlock)) *out = parcel;
}

#define LOAD_FLAG(word) __hip_atomic_load(word, __ATOMIC_RELAXED, kBlock)

KERNEL(tested_in_a_macro, 1, 42) {
  __shared__ int ready;
  if (threadIdx.x == 0) ready = 0, *out = 42;
  __syncthreads();
  if (threadIdx.x == 0) signal<kBlock>(&ready, 1);
  if (threadIdx.x == 200 && LOAD_FLAG(&ready)) out[1] = 1;
}

KERNEL(relaxed_stores, kBlocks, 0) {
  if (threadIdx.x == 0) __hip_atomic_store(&out[1], blockIdx.x, __ATOMIC_RELAXED, kDevice);
}

KERNEL(relaxed_stores_in_lds, 1, 1) {
  __shared__ int any;
  __hip_atomic_store(&any, threadIdx.x, __ATOMIC_RELAXED, kBlock);
  __syncthreads();
  if (threadIdx.x == 0) *out = any < kThreads;
}

// One scalar load fetches all four fields.
__global__ void beside_three(const int4* __restrict__ fields, int* __restrict__ fourth, int* __restrict__ out) {
  if (blockIdx.x == 0) out[threadIdx.x] = fields->x * threadIdx.x + fields->y * fields->z;
  else if (threadIdx.x == 0) *fourth = 1;
}

SCENARIO(field_beside_a_widened_load) {
  int* memory = device_memory(512);
  CHECK(hipMemset(memory, 0, 512 * sizeof(int)));
  beside_three<<<2, kThreads>>>((int4*)memory, memory + 3, memory + 4);
  EXPECT(fetch(memory + 3) == 1);
}

// It is long enough for the check to stop watching memory that it never writes.
__global__ void copy_and_mark(int* out, const int* in, int* mark) {
  int i = blockIdx.x * kThreads + threadIdx.x;
  out[i] = in[i];  // input_written_last
  if (i == gridDim.x * kThreads - 1) *mark = 1;  // input_written_last
}

SCENARIO(input_written_last) {
  constexpr int kCount = 1 << 20;
  int* in = device_memory(kCount);
  CHECK(hipMemset(in, 0, kCount * sizeof(int)));
  copy_and_mark<<<kCount / kThreads, kThreads>>>(device_memory(kCount), in, in + kCount - 2 * kThreads);
  CHECK(hipDeviceSynchronize());
}

// Each block waits for the one before it, and reads from the one before that, which never waited for anything.
FAULTY(wrong_flag, 4) {
  if (threadIdx.x != 0) return;
  if (blockIdx.x < 2) out[8 + blockIdx.x] = 1, signal<kDevice>(&out[1 + blockIdx.x], 1);  // wrong_flag
  if (blockIdx.x == 3) await<kDevice>(&out[2], 1), out[0] = out[8];  // wrong_flag
}

// The waves meet at different barrier instructions, and the consumer starts a round too early.
FAULTY(specialised_waves, 1) {
  __shared__ int tile[64];
  if (__builtin_amdgcn_readfirstlane(threadIdx.x) < 64) {
    __syncthreads();
    tile[threadIdx.x] = 1;  // specialised_waves
    asm volatile("; producer");
  } else {
    asm volatile("; consumer");
    __syncthreads();
    out[threadIdx.x] = tile[threadIdx.x % 64];  // specialised_waves
  }
}

// Only a late round of a late block goes wrong.
FAULTY(late_round, 64) {
  __shared__ int tile[kThreads];
  int sum = 0;
  for (int round = 0; round < 40; round++) {
    tile[threadIdx.x] = round;  // late_round
    asm volatile("" ::: "memory");
    sum += tile[blockIdx.x == 63 && round == 39 ? threadIdx.x / 2 : threadIdx.x ^ 1];  // late_round
    __syncthreads();
  }
  if (sum < 0) *out = sum;
}
