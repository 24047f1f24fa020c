// The compiler merges each pair of branches into one store or one call, for which it records line 0.
#include <hip/hip_runtime.h>

namespace shapes {
template <class T>
__global__ void store(T* out, int at) {
  if (threadIdx.x & 1) {
    out[at] = __builtin_amdgcn_s_memtime();
  } else {
    out[at] = __builtin_amdgcn_s_memrealtime();
  }
}
}  // namespace shapes

__attribute__((noinline)) void launch(long* out, bool is_small) {
  if (is_small) {
    shapes::store<<<1, 2>>>(out, 1);
  } else {
    shapes::store<<<1, 4>>>(out, 2);
  }
  hipDeviceSynchronize();
}

int main(int argc, char**) {
  long* out;
  hipMalloc(&out, sizeof *out);
  launch(out, argc == 1);
}
