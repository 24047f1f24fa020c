// Loaded through the module API, and by the Machine API.
#include <hip/hip_runtime.h>

__device__ int total = 100;

extern "C" __global__ void append(int* number, int digit) {
  *number = *number * 10 + digit;
  total += digit;
}

__global__ void await(int* flag) {
  while (!__hip_atomic_load(flag, __ATOMIC_ACQUIRE, __HIP_MEMORY_SCOPE_SYSTEM)) {}
}
