// Two GPUs exchange data behind a flag that is stored relaxed and polled relaxed at device scope.
// expect: missing-fence
// arch: gfx942
// needs: all-checks
// options: --gpus 2
#include "case.h"

#ifdef FIXED
#define STORE __ATOMIC_RELEASE, __HIP_MEMORY_SCOPE_SYSTEM
#define LOAD __ATOMIC_ACQUIRE, __HIP_MEMORY_SCOPE_SYSTEM
#else
#define STORE __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_SYSTEM
#define LOAD __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT
#endif

__global__ void pair_sum(int rank, int* mine, const int* theirs, int* my_flag, int* their_flag, int* out) {
  mine[threadIdx.x] = 100 * rank + threadIdx.x;
  __syncthreads();
  if (threadIdx.x == 0) {
    __hip_atomic_store(their_flag, 1, STORE);
    while (__hip_atomic_load(my_flag, LOAD) == 0) {}
  }
  __syncthreads();
  out[threadIdx.x] = mine[threadIdx.x] + theirs[threadIdx.x];  // here
}

int main() {
  int *data[2], *flag[2], *out[2], host[64];
  for (int d = 0; d < 2; ++d) {
    CHECK(hipSetDevice(d));
    CHECK(hipDeviceEnablePeerAccess(1 - d, 0));
    CHECK(hipExtMallocWithFlags((void**)&data[d], sizeof(host), hipDeviceMallocFinegrained));
    CHECK(hipExtMallocWithFlags((void**)&flag[d], sizeof(int), hipDeviceMallocFinegrained));
    CHECK(hipMalloc(&out[d], sizeof(host)));
    CHECK(hipMemset(flag[d], 0, sizeof(int)));
    CHECK(hipDeviceSynchronize());
  }
  for (int d = 0; d < 2; ++d) {
    CHECK(hipSetDevice(d));
    pair_sum<<<1, 64>>>(d, data[d], data[1 - d], flag[d], flag[1 - d], out[d]);
  }
  for (int d = 0; d < 2; ++d) {
    CHECK(hipSetDevice(d));
    CHECK(hipMemcpy(host, out[d], sizeof(host), hipMemcpyDeviceToHost));
    for (int i = 0; i < 64; ++i) EXPECT(host[i] == 100 + 2 * i);
  }
  for (int d = 0; d < 2; ++d)
    for (int* buffer : {data[d], flag[d], out[d]}) CHECK(hipFree(buffer));
  return 0;
}
