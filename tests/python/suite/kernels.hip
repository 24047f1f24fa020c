// What test_findings.py calls through ctypes. Nothing here waits for a kernel.
#include <string>

#include "case.h"

__global__ void store(int* values, int index, int delay) {
  for (volatile int turn = 0; turn < delay; turn = turn + 1) {}
  values[index] = 1;
}

__global__ void await_flag(int* flag) {
  while (__hip_atomic_load(flag, __ATOMIC_ACQUIRE, __HIP_MEMORY_SCOPE_SYSTEM) == 0) {}
}

__global__ void follow(int* values) { values[values[0] & 1] = 1; }

__global__ void pass_along(int* values) {
  __shared__ int staged[128];
  staged[threadIdx.x] = threadIdx.x;
  values[threadIdx.x] = staged[127 - threadIdx.x];
}

static int* flag;

extern "C" void scenario(const char* text) {
  std::string name = text;
  int* values;
  if (name == "raise-flag") return __atomic_store_n(flag, 1, __ATOMIC_RELEASE);
  if (name == "await-flag") {
    CHECK(hipHostMalloc(&flag, sizeof(int), hipHostMallocCoherent));
    *flag = 0;
    await_flag<<<1, 1>>>(flag);
    return;
  }
  if (name == "uninitialized" || name == "data-race") {
    CHECK(hipMalloc(&values, 128 * sizeof(int)));
    if (name == "data-race") pass_along<<<1, 128>>>(values);
    else follow<<<1, 1>>>(values);
    return;
  }
  CHECK(hipMalloc(&values, sizeof(int)));
  if (name == "use-after-free") CHECK(hipFree(values));
  if (name == "stream-race") {
    hipStream_t other;
    CHECK(hipStreamCreateWithFlags(&other, hipStreamNonBlocking));
    store<<<1, 1, 0, other>>>(values, 0, 0);
  }
  store<<<1, 1>>>(values, name.find("overrun") != name.npos, name == "late-overrun" ? 300000 : 0);
}
