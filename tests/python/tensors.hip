// A caching allocator that reports its blocks where PyTorch's does, to a libc10.so that is preloaded. The argument names a
// scenario. With -DC10 this is a stand-in for that library.
#include <cstdint>
#include <cstdio>
#include <string>

namespace c10 {
struct Device {
  int8_t type, index;
};
void reportMemoryUsageToProfiler(void* block, int64_t change, size_t allocated, size_t reserved, Device device);
}  // namespace c10

#ifdef C10
void c10::reportMemoryUsageToProfiler(void*, int64_t change, size_t allocated, size_t reserved, Device device) {
  std::printf("%ld %zu %zu %d\n", change, allocated, reserved, device.type);
}
#else
#include "../../include/hipsan.h"
#include "case.h"

constexpr int kCount = 128, kBytes = kCount * sizeof(int);
constexpr c10::Device kGpu = {1, 0};

__global__ void fill(int* values) { values[threadIdx.x] = 1; }
__global__ void add(int* sums, const int* terms) { sums[threadIdx.x] += terms[threadIdx.x]; }

static int* take(int* block) {
  c10::reportMemoryUsageToProfiler(block, kBytes, 1, 2, kGpu);
  return block;
}
static void give(int* block) { c10::reportMemoryUsageToProfiler(block, -kBytes, 3, 4, kGpu); }

int main(int, char** arguments) {
  std::string name = arguments[1];
  int *segment, host[kCount];
  hipStream_t stream;
  CHECK(hipMalloc(&segment, 4 * kBytes));
  CHECK(hipStreamCreate(&stream));
  int *kept = take(segment), *passing = take(segment + kCount);
  if (name == "own-marks") {
    hipsanMarkAllocated(kept, kBytes);
    hipsanMarkAllocated(passing, kBytes);
  }
  fill<<<1, kCount + (name == "overrun"), 0, stream>>>(kept);

  hipGraph_t graph;
  hipGraphExec_t instance;
  if (name == "graph") CHECK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
  fill<<<1, kCount, 0, stream>>>(passing);
  add<<<1, kCount, 0, stream>>>(kept, passing);
  give(passing);
  if (name == "graph") {
    CHECK(hipStreamEndCapture(stream, &graph));
    CHECK(hipGraphInstantiate(&instance, graph, nullptr, nullptr, 0));
    CHECK(hipGraphLaunch(instance, stream));
  }
  // torch.compile reads a graph's outputs through tensors that own no block, and later takes the blocks again.
  if (name == "graph" || name == "stale") add<<<1, kCount, 0, stream>>>(kept, passing);

  int* successor = take(passing);
  if (name != "graph" && name != "unwritten") fill<<<1, kCount, 0, stream>>>(successor);
  add<<<1, kCount, 0, stream>>>(kept, successor);
  CHECK(hipMemcpy(host, kept, kBytes, hipMemcpyDeviceToHost));
  return host[0] != (name == "graph" ? 4 : 3);
}
#endif
