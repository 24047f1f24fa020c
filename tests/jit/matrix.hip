// One word of A, B or C is left unwritten. A NaN in its place shows which results depend on it.
#include <cmath>

#include "../support/memory-scenarios.h"

using Halves = _Float16 __attribute__((ext_vector_type(4)));
using Floats = float __attribute__((ext_vector_type(4)));
struct Lane {
  Halves a, b;
  Floats c;
};
constexpr int kWords = 64 * sizeof(Lane) / 4, kResults = 256;

__global__ void multiply(const Lane* lanes, Floats* out) {
  Lane lane = lanes[threadIdx.x];
  out[threadIdx.x] = __builtin_amdgcn_mfma_f32_16x16x16f16(lane.a, lane.b, lane.c, 0, 0, 0);
}

__global__ void branch_on(const float* result, int* count) {
  if (*result < 1) atomicAdd(count, 1);
}

static float* product_without(int word, bool is_nan) {
  int* words = device_memory<int>(kWords);
  CHECK(hipMemset(words, 0, 4 * word));
  CHECK(hipMemset(words + word + 1, 0, 4 * (kWords - word - 1)));
  if (is_nan) CHECK(hipMemset(words + word, 0xff, 4));
  float* out = device_memory<float>(kResults);
  multiply<<<1, 64>>>((Lane*)words, (Floats*)out);
  return out;
}

static void branch_on_results(bool dependent) {
  int* count = device_memory<int>(1);
  CHECK(hipMemset(count, 0, 4));
  for (int word : {8 * 21 + 1, 8 * 38 + 2, 8 * 59 + 6}) {
    float probed[kResults], *results = product_without(word, false);
    CHECK(hipMemcpy(probed, product_without(word, true), sizeof(probed), hipMemcpyDeviceToHost));
    for (int at = 0; at < kResults; at++)
      if (std::isnan(probed[at]) == dependent) branch_on<<<1, 1>>>(results + at, count);
  }
  CHECK(hipDeviceSynchronize());
}

SCENARIO(independent) { branch_on_results(false); }
SCENARIO(dependent) { branch_on_results(true); }
