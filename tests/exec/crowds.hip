// Blocks that all do the same, which must not cost more than it has to.
#include <hip/hip_runtime.h>

#include "../support/memory-scenarios.h"

constexpr int kBlocks = 4, kThreads = 64;

using Words = int __attribute__((ext_vector_type(4)));

// One lane of the last block may differ from the others, in its last word.
template <class T>
__global__ void fill(T* out, int stride, int odd_lane, T oddity) {
  T value = threadIdx.x * stride;
  out[threadIdx.x * stride] = blockIdx.x == kBlocks - 1 && threadIdx.x == odd_lane ? value + oddity : value;
}

template <class T>
static void fill_three_ways(int odd_lane, T oddity) {
  for (int stride : {0, 1, 7}) fill<<<kBlocks, kThreads>>>(device_memory<T>(kThreads * 7), stride, odd_lane, oddity);
  CHECK(hipDeviceSynchronize());
}

SCENARIO(same_values) { fill_three_ways(-1, 0), fill_three_ways(-1, Words{}); }
SCENARIO(other_word) { fill_three_ways(61, 1); }
SCENARIO(other_vector) { fill_three_ways(61, Words{0, 0, 0, 1}); }

__global__ void watch_clock(int* counts) {
  atomicAdd(counts, 1);
  for (int reading = 0; reading < 50'000 && clock64() != 0; reading++) {}
  atomicMin(counts + 1, atomicOr(counts, 0));
}

SCENARIO(delays) {
  int *counts = device_memory(2), started_and_fewest[] = {0, kBlocks};
  CHECK(hipMemcpy(counts, started_and_fewest, sizeof started_and_fewest, hipMemcpyHostToDevice));
  watch_clock<<<kBlocks, 1>>>(counts);
  EXPECT(fetch(counts + 1) == kBlocks);
}
