// Sends tokens to the ranks that hold their experts, applies the experts, and sums the answers at home.
#pragma once

#include "windows.h"

constexpr int kTokens = 16;  // On each rank.
constexpr int kHidden = 96, kChoices = 3, kExpertsPerRank = 2;
constexpr int kBlocks = 2, kThreads = 128;  // Few enough blocks that all run at once, since they wait for each other.

struct Token {
  int experts[kChoices];
  float weights[kChoices];
  float values[kHidden];
};

// Where one choice of a token went.
struct Route {
  int rank, slot;
};
constexpr int kNoSlot = -1;

struct Window {
  // Written by peers.
  uint64_t reached_call[kMaxRanks];  // The barrier: the number of the last call that each rank has reached.
  unsigned mailbox[kMaxRanks];       // One more than the number of tokens that each rank has sent.
  unsigned slots_taken;
  Token inbox[kMaxRanks * kTokens];
  // Read by peers.
  float outbox[kMaxRanks * kTokens][kHidden];
  // For this rank alone.
  uint64_t calls_made;
  unsigned blocks_arrived, received;
  Route routes[kTokens][kChoices];
};

using Ranks = FlatRange<Window>;

template <typename T>
__device__ T acquire(const T* flag) {
  return __hip_atomic_load(flag, __ATOMIC_ACQUIRE, __HIP_MEMORY_SCOPE_SYSTEM);
}

template <typename T>
__device__ void release(T* flag, T value) {
  __hip_atomic_store(flag, value, __ATOMIC_RELEASE, __HIP_MEMORY_SCOPE_SYSTEM);
}

// Leaves the compute unit to other waves for a moment.
__device__ void back_off() { __builtin_amdgcn_s_sleep(1); }

__device__ unsigned fetch_add(unsigned* counter, unsigned value) {
  return __hip_atomic_fetch_add(counter, value, __ATOMIC_ACQ_REL, __HIP_MEMORY_SCOPE_SYSTEM);
}

// Block 0 returns once every block has called this; the others return at once.
__device__ void gather_blocks(Window* own) {
  __syncthreads();
  if (threadIdx.x == 0) {
    fetch_add(&own->blocks_arrived, 1);
    if (blockIdx.x == 0) {
      while (acquire(&own->blocks_arrived) < gridDim.x) back_off();
      release(&own->blocks_arrived, 0u);
    }
  }
  __syncthreads();
}

// One wave sends one choice of a token, unless an earlier choice has taken the token to the same rank.
__device__ Route send(const Ranks& ranks, const Token& token, int choice, int lane) {
  const int destination = token.experts[choice] / kExpertsPerRank;
  for (int earlier = 0; earlier < choice; ++earlier) {
    if (token.experts[earlier] / kExpertsPerRank == destination) return {destination, kNoSlot};
  }
  Window* remote = ranks.of(destination);
  const int slot = __shfl(lane == 0 ? int(fetch_add(&remote->slots_taken, 1)) : 0, 0);
  Token& copy = remote->inbox[slot];
  if (lane < kChoices) {
    copy.experts[lane] = token.experts[lane];
    copy.weights[lane] = token.weights[lane];
  }
  for (int i = lane; i < kHidden; i += warpSize) copy.values[i] = token.values[i];
  return {destination, slot};
}

// Thread p tells rank p how many tokens it was sent, and returns how many came from there.
__device__ unsigned exchange_counts(const Ranks& ranks, int peer) {
  Window* own = ranks.own();
  unsigned sent = 0;
  for (const auto& routes : own->routes) {
    for (const Route& route : routes) sent += route.rank == peer && route.slot != kNoSlot;
  }
  unsigned* outgoing = &ranks.of(peer)->mailbox[ranks.rank];
  while (acquire(outgoing) != 0) back_off();
  release(outgoing, sent + 1);

  unsigned letter;
  while ((letter = acquire(&own->mailbox[peer])) == 0) back_off();
  release(&own->mailbox[peer], 0u);
  return letter - 1;
}

__global__ void dispatch(Ranks ranks, const Token* tokens) {
  Window* own = ranks.own();
  const int lane = threadIdx.x % warpSize;
  for (int job = thread_index() / warpSize; job < kTokens * kChoices; job += thread_count() / warpSize) {
    const Route route = send(ranks, tokens[job / kChoices], job % kChoices, lane);
    if (lane == 0) own->routes[job / kChoices][job % kChoices] = route;
  }
  gather_blocks(own);
  if (blockIdx.x != 0) return;

  __shared__ unsigned counts[kMaxRanks];
  if (int(threadIdx.x) < ranks.size) counts[threadIdx.x] = exchange_counts(ranks, threadIdx.x);
  __syncthreads();
  if (threadIdx.x == 0) {
    unsigned total = 0;
    for (int peer = 0; peer < ranks.size; ++peer) total += counts[peer];
    own->received = total;
    release(&own->slots_taken, 0u);
  }
}

// Stands in for an expert's network.
constexpr float gain_of(int expert) { return 1 + 0.25f * expert; }

__global__ void apply_experts(Ranks ranks) {
  Window* own = ranks.own();
  for (size_t i = thread_index(); i < own->received * kHidden; i += thread_count()) {
    const Token& token = own->inbox[i / kHidden];
    float gain = 0;
    for (int choice = 0; choice < kChoices; ++choice) {
      const int expert = token.experts[choice];
      if (expert / kExpertsPerRank == ranks.rank) gain += token.weights[choice] * gain_of(expert);
    }
    own->outbox[i / kHidden][i % kHidden] = gain * token.values[i % kHidden];
  }
}

// Every block waits until all ranks have reached this call.
__device__ void cross_device_barrier(const Ranks& ranks, bool wants_equal) {
  Window* own = ranks.own();
  const uint64_t call = own->calls_made + 1;
  gather_blocks(own);
  if (thread_index() == 0) own->calls_made = call;

  const int peer = threadIdx.x;
  if (peer < ranks.size) {
    if (blockIdx.x == 0) release(&ranks.of(peer)->reached_call[ranks.rank], call);
    if (wants_equal) {
      // The bug: a peer that has passed this barrier may reach the next, and overwrite its number, before we look.
      while (acquire(&own->reached_call[peer]) != call) back_off();
    } else {
      while (acquire(&own->reached_call[peer]) < call) back_off();
    }
  }
  __syncthreads();
}

__global__ void combine(Ranks ranks, float* results, bool wants_equal) {
  cross_device_barrier(ranks, wants_equal);
  for (size_t i = thread_index(); i < kTokens * kHidden; i += thread_count()) {
    float sum = 0;
    for (const Route& route : ranks.own()->routes[i / kHidden]) {
      if (route.slot != kNoSlot) sum += ranks.of(route.rank)->outbox[route.slot][i % kHidden];
    }
    results[i] = sum;
  }
}
