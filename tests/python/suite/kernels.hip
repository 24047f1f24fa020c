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
  CHECK(hipMalloc(&values, sizeof(int)));
  store<<<1, 1>>>(values, name == "clean" ? 0 : 1, name == "late-overrun" ? 300000 : 0);
}
