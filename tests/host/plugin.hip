// A library with variables on the GPU, for a program that opens and closes it.
#include <hip/hip_runtime.h>

__device__ int calls;
__managed__ int total = 41;

__global__ void add_calls() { total += ++calls; }

extern "C" int count(void **address_of_calls) {
  add_calls<<<1, 1>>>();
  return hipDeviceSynchronize() || hipGetSymbolAddress(address_of_calls, HIP_SYMBOL(calls)) ? -1 : total;
}
