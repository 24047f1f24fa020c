// Blocks that all do the same, which must not cost more than it has to.
#include <hip/hip_runtime.h>

#include "../support/memory-scenarios.h"

constexpr int kBlocks = 4, kThreads = 64;

// One lane of the last block may differ from the others.
__global__ void fill(int* out, int stride, int odd_lane) {
  out[threadIdx.x * stride] = threadIdx.x * stride + (blockIdx.x == kBlocks - 1 && threadIdx.x == odd_lane);
}

static void fill_three_ways(int odd_lane) {
  for (int stride : {0, 1, 7}) fill<<<kBlocks, kThreads>>>(device_memory(kThreads * 7), stride, odd_lane);
  CHECK(hipDeviceSynchronize());
}

SCENARIO(same_values) { fill_three_ways(-1); }
SCENARIO(one_other_value) { fill_three_ways(61); }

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
