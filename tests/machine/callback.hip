// A kernel of one module, built with -DLIBRARY, calls a function of another through a pointer.
#include <hip/hip_runtime.h>

#include <cstdio>
#include <string>

using Callback = int (*)(const int *, int);
void apply(Callback direct, Callback *stored, int *values, int count);

#ifdef LIBRARY
__global__ void apply_each(Callback direct, Callback *stored, int *values) {
  values[threadIdx.x] = 1 + (direct ? direct : *stored)(values, threadIdx.x);
}

void apply(Callback direct, Callback *stored, int *values, int count) { apply_each<<<1, count>>>(direct, stored, values); }
#else
__device__ int scale;

__device__ __noinline__ int scaled(int value) { return scale * value; }

__device__ int load(const int *values, int at) {
  int value = values[at];  // loads
  return scaled(value);
}

__device__ Callback callback = load;

int main(int, char **arguments) {
  std::string scenario = arguments[1];
  int values[4] = {1, 2, 3, 4}, ten = 10, *onDevice;
  Callback direct = nullptr, *stored;
  hipMemcpyToSymbol(scale, &ten, sizeof ten);
  hipGetSymbolAddress((void **)&stored, callback);
  if (scenario != "stored") hipMemcpyFromSymbol(&direct, callback, sizeof direct);
  hipMalloc(&onDevice, sizeof values);
  hipMemcpy(onDevice, values, sizeof values, hipMemcpyHostToDevice);
  apply(direct, stored, onDevice, scenario == "overrun" ? 5 : 4);
  hipMemcpy(values, onDevice, sizeof values, hipMemcpyDeviceToHost);
  printf("%d %d %d %d\n", values[0], values[1], values[2], values[3]);
}
#endif
