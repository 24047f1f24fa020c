// printf, assert and malloc in kernels. The first argument names the scenario.
#include <cassert>
#include <cstring>

#include "case.h"

#ifdef OWN_PRINTF_ALLOC
// What -mprintf-kind=buffered calls for room. Debian's device library is too old to have it.
extern "C" __device__ __attribute__((used)) char __attribute__((address_space(1))) * __printf_alloc(unsigned bytes) {
  constexpr int buffer_argument = 9;
  unsigned* header = ((unsigned* const*)__builtin_amdgcn_implicitarg_ptr())[buffer_argument];
  return (char __attribute__((address_space(1)))*)((char*)(header + 2) + atomicAdd(header, bytes));
}
#endif

// The host prints the same lines through the C library.
__host__ __device__ void print_formats(const char* text, int width) {
  printf("plain 100%%\n");
  printf("%d %u %5x|%-6o|%+ld %llu %c\n", -7, 4000000000u, 255, 8, -1234567890123L, ~0ull, 'q');
  printf("%f %.3e %g %a %8.2f\n", 1.5f, -1e-300, 1e21, 0.1, __builtin_inf());
  printf("[%s] [%-8s] [%.3s] [%s]\n", "literal", "é", text, text);
  printf("%*d|%.*f|%hhd %zu %p\n", width, 42, width, 0.25, 300, size_t{9}, reinterpret_cast<void*>(0x1230));
  printf("%d %d %d %d %d %d %d %d %d %d\n", 1, 2, 3, 4, 5, 6, 7, 8, 9, width);
}

struct Text {
  char letters[96] = "a string that is longer than the fifty-six bytes that one packet of a hostcall holds";
};
__device__ Text device_text;

__global__ void formats(int width) { print_formats(device_text.letters, width); }

__global__ void crowd() { printf("thread %d\n", blockIdx.x * blockDim.x + threadIdx.x); }

__global__ void asserts(int limit) {
  assert(threadIdx.x < limit);  // assertion
}

#ifndef NO_HEAP
__global__ void heap(int* sums, size_t count, size_t overrun, int frees) {
  volatile int* mine = static_cast<int*>(malloc(count * sizeof(int)));
  if (!mine) return;
  for (size_t i = count - 4; i < count + overrun; i++) mine[i] = threadIdx.x;  // heap store
  __syncthreads();
  for (size_t i = count - 4; i < count; i++) sums[threadIdx.x] += mine[i];
  for (int i = 0; i < frees; i++) free(const_cast<int*>(mine));
}

__global__ void stale(size_t count) {
  volatile int* mine = static_cast<int*>(malloc(count * sizeof(int)));
  mine[0] = 1;
  free(const_cast<int*>(mine));
  mine[1] = 2;
}

void use_heap(int threads, size_t count, size_t overrun = 0, int frees = 1) {
  int* sums;
  CHECK(hipMallocManaged(&sums, threads * sizeof(int)));
  memset(sums, 0, threads * sizeof(int));
  heap<<<1, threads>>>(sums, count, overrun, frees);
  CHECK(hipDeviceSynchronize());
  for (int i = 0; i < threads; i++) EXPECT(sums[i] == 4 * i);
  CHECK(hipFree(sums));
  puts("right");
}
#endif

int main(int, char** argv) {
  const auto is = [&](const char* name) { return strcmp(argv[1], name) == 0; };
  if (is("host-formats")) print_formats(Text().letters, 6);
  if (is("formats")) formats<<<1, 1>>>(6);
  if (is("crowd")) crowd<<<5, 200>>>();
  if (is("assert-holds")) asserts<<<1, 64>>>(64);
  if (is("assert-fails")) asserts<<<1, 64>>>(63);
#ifndef NO_HEAP
  if (is("heap")) use_heap(130, 5), use_heap(130, 300), use_heap(3, 1 << 18);
  if (is("heap-overrun")) use_heap(1, 1 << 18, 1);
  if (is("heap-stale")) stale<<<1, 1>>>(1 << 18);
  if (is("heap-free-twice")) use_heap(1, 1 << 18, 0, 2);
#endif
  CHECK(hipDeviceSynchronize());
}
