// The last block of a generic reduction joins the others' results with no acquire. One fence mends it for every operator.
// expect: missing-fence
// needs: all-checks optimised
#include "case.h"

constexpr int BLOCKS = 4;

struct Sum {
  __device__ void operator()(int& into, const int& value) const { into += value; }
};

struct Product {
  __device__ void operator()(int& into, const int& value) const { into *= value; }
};

template <class Join>
__global__ void reduce(int* parts, unsigned* done, int* result) {
  parts[blockIdx.x] = blockIdx.x + 1;
  __threadfence();
  if (atomicAdd(done, 1) % BLOCKS != BLOCKS - 1) return;
#ifdef FIXED
  __threadfence();
#endif
  int all = blockIdx.x + 1;
  for (int block = threadIdx.x; block < BLOCKS; block += blockDim.x) {
    if (block != blockIdx.x) Join()(all, parts[block]);  // here
  }
  *result = all;
}

int main() {
  int *parts, *results, host[2];
  unsigned* done;
  CHECK(hipMalloc(&parts, BLOCKS * sizeof(int)));
  CHECK(hipMalloc(&results, sizeof(host)));
  CHECK(hipMalloc(&done, sizeof(unsigned)));
  CHECK(hipMemset(done, 0, sizeof(unsigned)));
  reduce<Sum><<<BLOCKS, 1>>>(parts, done, results);
  reduce<Product><<<BLOCKS, 1>>>(parts, done, results + 1);
  CHECK(hipMemcpy(host, results, sizeof(host), hipMemcpyDeviceToHost));
  EXPECT(host[0] == 10 && host[1] == 24);
  return 0;
}
