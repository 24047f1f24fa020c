// Hand-written kernels clear registers by reading LDS at a constant address beyond any LDS, which gives 0.
// expect: clean
#include "case.h"

__global__ void clear(int* out) {
  __shared__ int tile[64];
  tile[threadIdx.x] = 1;
  __syncthreads();
  auto beyond = (__attribute__((address_space(3))) int*)0xF00000;
  asm volatile("" : "+v"(beyond));
  out[threadIdx.x] = tile[63 - threadIdx.x] + beyond[0] + beyond[5];
}

int main() {
  int host[64], *out;
  CHECK(hipMalloc(&out, sizeof(host)));
  clear<<<1, 64>>>(out);
  CHECK(hipMemcpy(host, out, sizeof(host), hipMemcpyDeviceToHost));
  for (int value : host) EXPECT(value == 1);
  CHECK(hipFree(out));
  return 0;
}
