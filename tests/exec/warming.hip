// A kernel that takes another branch in each long launch, so that code which was compiled for speed lacks it.
// Usage: warming WIDTH GROUPS   Groups that are 8 wide get no rows.
#include <vector>

#include "case.h"

constexpr int kGroup = 64, kWords = 8192 * kGroup;

template <int way = 0>
__host__ __device__ unsigned follow(int chosen, unsigned value) {
  if constexpr (way == 8) return value;
  else {
    if (chosen != way) return follow<way + 1>(chosen, value);
    for (int round = 0; round < chosen + 8; round++) {
      asm volatile("");
      value = (value ^ value >> (way + 3)) * (2 * way + 5) + round;
    }
    return value;
  }
}

__global__ void branches(unsigned* out, int chosen) {
  for (unsigned i = blockIdx.x * kGroup + threadIdx.y * blockDim.x + threadIdx.x; i < kWords; i += gridDim.x * kGroup)
    out[i] = follow(chosen, i) + i;
}

int main(int, char** argv) {
  int width = atoi(argv[1]);
  std::vector<unsigned> got(kWords);
  unsigned* out;
  CHECK(hipMalloc(&out, 4 * got.size()));
  for (int chosen = 0; chosen < 8; chosen++) {
    branches<<<atoi(argv[2]), dim3(width, kGroup / width)>>>(out, chosen);
    CHECK(hipMemcpy(got.data(), out, 4 * got.size(), hipMemcpyDeviceToHost));
    for (unsigned i = 0; i < got.size(); i++)
      if (got[i] != follow(chosen, i) + i) return printf("launch %d: word %u is wrong\n", chosen, i), 1;
  }
}
