// A ballot is kept in 32 bits and the lane taken modulo 32, so two lanes of one wave store to the same slot.
// expect: data-race
// needs: wave64 all-checks
#include "case.h"

__global__ void keep_even(const int* in, int* out) {
  int value = in[threadIdx.x];
  bool keep = value % 2 == 0;
#ifdef FIXED
  int slot = __popcll(__ballot(keep) & ((1ull << threadIdx.x) - 1));
#else
  unsigned votes = __ballot(keep);
  int slot = __popc(votes & ((1u << threadIdx.x % 32) - 1));
#endif
  if (keep) out[slot] = value;  // here
}

int main() {
  int lanes, host[64], *in, *out;
  CHECK(hipDeviceGetAttribute(&lanes, hipDeviceAttributeWarpSize, 0));
  for (int i = 0; i < 64; ++i) host[i] = i;
  CHECK(hipMalloc(&in, sizeof(host)));
  CHECK(hipMalloc(&out, sizeof(host)));
  CHECK(hipMemcpy(in, host, sizeof(host), hipMemcpyHostToDevice));
  CHECK(hipMemset(out, 0, sizeof(host)));
  keep_even<<<1, lanes>>>(in, out);
  CHECK(hipMemcpy(host, out, sizeof(host), hipMemcpyDeviceToHost));
  for (int i = 0; i < lanes / 2; ++i) EXPECT(host[i] == 2 * i);
  CHECK(hipFree(in));
  CHECK(hipFree(out));
  return 0;
}
