// Has what a loader and a symboliser must handle: relocations, variables, hidden arguments and an inlined call.
#include <hip/hip_runtime.h>

__device__ int table[24] = {1, 2, 3};
__device__ int* third = &table[2];

__device__ __forceinline__ void stop_unless(bool fine) {
  if (!fine) __builtin_trap();  // inner
}

__global__ void scale(char tag, double factor, float* values) {
  __shared__ float tile[64];
  stop_unless(tag == *third);  // outer
  tile[threadIdx.x] = values[blockIdx.x * blockDim.x + threadIdx.x];
  __syncthreads();
  values[threadIdx.x] = tile[63 - threadIdx.x] * factor;
}

extern "C" __global__ void copy(int* out) { *out = table[0]; }
extern "C" __global__ void copy_twice(int* out, int index) { out[index] = out[0] = table[1]; }

int main() {  // main
  scale<<<1, 64>>>(3, 2.0, nullptr);
  return hipDeviceSynchronize();
}
