#include <hip/hip_runtime.h>

texture<int, 2> plane;

extern "C" __global__ void read_plane(int* out) { *out = tex2D(plane, 1.f, 0.f); }
