// A scale is stored after a two-byte header, and all lanes read it with a load that ignores the address's low bits.
// expect: misaligned
// needs: optimised
#include "case.h"

__global__ void apply(const int* __restrict__ scale, int* __restrict__ out) {
  out[threadIdx.x] = threadIdx.x * *scale;  // here
}

int main() {
#ifdef FIXED
  const int header = 4;
#else
  const int header = 2;
#endif
  char* packet;
  int host[64], *out, scale = 3;
  CHECK(hipMalloc(&packet, 16));
  CHECK(hipMalloc(&out, sizeof(host)));
  CHECK(hipMemset(packet, 0, 16));
  CHECK(hipMemcpy(packet + header, &scale, sizeof(scale), hipMemcpyHostToDevice));
  apply<<<1, 64>>>((const int*)(packet + header), out);
  CHECK(hipMemcpy(host, out, sizeof(host), hipMemcpyDeviceToHost));
  for (int i = 0; i < 64; ++i) EXPECT(host[i] == 3 * i);
  CHECK(hipFree(packet));
  CHECK(hipFree(out));
  return 0;
}
