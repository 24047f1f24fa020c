// Loaded as a module and as a library.
#include <hip/hip_runtime.h>

__device__ int total = 100;
__managed__ int shared_total = 7;

struct Constructed {
  int value;
  __device__ Constructed() : value(total + 42) {}
};
__device__ Constructed constructed;

extern "C" __global__ void append(int* number, int digit) { *number = *number * 10 + digit; }

extern "C" __global__ void count() {
  total++;
  shared_total++;
}
