// The two kernels of the model test.
#include <hip/hip_runtime.h>

__global__ void poke(unsigned char* to, unsigned char value) { *to = value; }
__global__ void peek(const unsigned char* from, unsigned char* out) { *out = *from; }

int main() {}
