// All lanes read LDS with one index that was never reduced, and so land beyond any LDS.
// expect: out-of-bounds
#include "case.h"

__global__ void pick(int* out, unsigned key) {
  __shared__ int table[64];
  table[threadIdx.x] = threadIdx.x;
  __syncthreads();
#ifdef FIXED
  key %= 64;
#endif
  out[threadIdx.x] = table[key];  // here
}

int main() {
  int host[64], *out;
  CHECK(hipMalloc(&out, sizeof(host)));
  pick<<<1, 64>>>(out, 0xF00000 / 4);
  CHECK(hipMemcpy(host, out, sizeof(host), hipMemcpyDeviceToHost));
  for (int value : host) EXPECT(value == 0);
  CHECK(hipFree(out));
  return 0;
}
