// A library in the manner of ROCm's, for library-user.cpp.
#include <hip/hip_runtime.h>

template <typename T> __global__ void fill(T *values) { values[threadIdx.x] = 1; }

__global__ void square(const float *from, float *to) { *to = *from * *from; }

// The entry point jumps here, and so leaves no frame.
[[gnu::noinline]] static int fill_both(void *values) {
  fill<<<1, 64>>>((float *)values);
  fill<<<1, 64>>>((double *)values);
  return hipDeviceSynchronize();
}

extern "C" int library_fill(void *values) { return fill_both(values); }

extern "C" void library_square(const float *from, float *to) { square<<<1, 1>>>(from, to); }

extern "C" int library_launch(const char *name, char **paths) {
  hipFunction_t function = nullptr;
  for (hipModule_t module; *paths && !function; paths++) {
    hipModuleLoad(&module, *paths);
    if (hipModuleGetFunction(&function, module, name) != hipSuccess) function = nullptr;
  }
  if (function) hipModuleLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, nullptr, nullptr, nullptr);
  return hipDeviceSynchronize();
}
