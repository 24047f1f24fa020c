// Sums an array over the ranks of a group, inside one kernel on each GPU.
#pragma once

#include "symmetric_memory.h"

constexpr int kThreads = 256;
constexpr size_t kOneShotBytes = 256 * 1024;
constexpr int kAllGpus = __HIP_MEMORY_SCOPE_SYSTEM, kOwnGpu = __HIP_MEMORY_SCOPE_AGENT;

template <int Order, int Scope>
__device__ void change_when_possible(unsigned* flag, unsigned from, unsigned to) {
  unsigned expected;
  do {
    expected = from;
  } while (!__hip_atomic_compare_exchange_strong(flag, &expected, to, Order, __ATOMIC_RELAXED, Scope));
}

// Joins the thread blocks that have the same index on every GPU. So between barriers, a block may only use elements
// that the blocks with its own index wrote. An exit barrier has nothing after it in its kernel, and need not acquire.
template <int Scope, bool IsExit = false>
__device__ void barrier(const Peers& peers) {
  __syncthreads();
  const int peer = threadIdx.x;
  if (peer < peers.size) {
    constexpr int kWaitOrder = IsExit ? __ATOMIC_RELAXED : __ATOMIC_ACQUIRE;
    change_when_possible<__ATOMIC_RELEASE, Scope>(&peers.pads[peer]->flags[blockIdx.x][peers.rank], 0, 1);
    change_when_possible<kWaitOrder, Scope>(&peers.pads[peers.rank]->flags[blockIdx.x][peer], 1, 0);
  }
  if (!IsExit) __syncthreads();
}

// Adding in the order of ranks gives every rank the same rounding.
__device__ float sum_over_ranks(const Peers& peers, size_t i) {
  float sum = 0;
  for (int peer = 0; peer < peers.size; ++peer) sum += peers.data(peer)[i];
  return sum;
}

// Every rank sums everything: the fewest steps.
template <int Scope>
__global__ void one_shot(Peers peers, float* values, size_t count, bool has_exit_barrier) {
  for (size_t i = thread_index(); i < count; i += thread_count()) peers.data(peers.rank)[i] = values[i];
  barrier<Scope>(peers);
  for (size_t i = thread_index(); i < count; i += thread_count()) values[i] = sum_over_ranks(peers, i);
  // Keeps this rank's next call from overwriting what a slower rank has yet to read.
  if (has_exit_barrier) barrier<Scope, true>(peers);
}

template <typename Visit>
__device__ void for_each_in_slice(int slice, int slices, size_t count, Visit visit) {
  const size_t length = ceil_div(count, slices), start = slice * length;
  for (size_t i = thread_index(); i < length && start + i < count; i += thread_count()) visit(start + i);
}

// Every rank sums one slice and hands it to the others: the least traffic.
__global__ void two_shot(Peers peers, float* values, size_t count) {
  float* own = peers.data(peers.rank);
  for (int slice = 0; slice < peers.size; ++slice) {
    for_each_in_slice(slice, peers.size, count, [&](size_t i) { own[i] = values[i]; });
  }
  barrier<kAllGpus>(peers);
  for_each_in_slice(peers.rank, peers.size, count, [&](size_t i) {
    const float sum = sum_over_ranks(peers, i);
    for (int peer = 0; peer < peers.size; ++peer) peers.data(peer)[i] = sum;
  });
  barrier<kAllGpus>(peers);
  for (int slice = 0; slice < peers.size; ++slice) {
    for_each_in_slice(slice, peers.size, count, [&](size_t i) { values[i] = own[i]; });
  }
}

// Queues the sum, in place, and returns the name of the algorithm.
inline const char* all_reduce(const SymmetricMemory& memory, float* values, size_t count) {
  if (count > memory.capacity) fail("%zu floats do not fit into the symmetric memory", count);
  const bool is_small = count * sizeof(float) <= kOneShotBytes;
  const int blocks = std::min<size_t>(ceil_div(count, 16 * kThreads), kMaxBlocks);
  if (is_small) {
    const auto kernel = has_bug("missing-fence") ? one_shot<kOwnGpu> : one_shot<kAllGpus>;
    kernel<<<blocks, kThreads>>>(memory.peers(), values, count, !has_bug("stream-race"));
  } else {
    two_shot<<<blocks, kThreads>>>(memory.peers(), values, count);
  }
  CHECK(hipGetLastError());
  return is_small ? "one-shot" : "two-shot";
}
