// Allocates enough to start workers, and gives them time to.
#include <hip/hip_runtime.h>
#include <unistd.h>

__global__ void fill(int* out) { out[threadIdx.x] = 1; }

int main() {
  int* block;
  if (hipMalloc(&block, 16 << 20) != hipSuccess) return 1;
  usleep(400000);
  fill<<<1, 64>>>(block);
  return hipFree(block);
}
