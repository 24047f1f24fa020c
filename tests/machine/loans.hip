// A pool of two adjoining arrays, lent as python/_hipsan/cupy_adapter.py has CuPy's lent. The argument names a scenario.
#include <dlfcn.h>

#include <string>

#include "case.h"

constexpr int kCount = 128, kBytes = kCount * sizeof(int);

__global__ void fill(int* values, int delay = 0) {
  for (volatile int turn = 0; turn < delay; turn = turn + 1) {}
  values[threadIdx.x] = 1;
}
__global__ void add(int* sums, const int* terms) { sums[threadIdx.x] += terms[threadIdx.x]; }

int main(int, char** arguments) {
  std::string name = arguments[1];
  auto lend = (int* (*)(int*, size_t))dlsym(RTLD_DEFAULT, "hipsanLendArray");
  auto take_back = (void (*)(int*))dlsym(RTLD_DEFAULT, "hipsanTakeBackArray");
  int *pool, host[kCount];
  hipStream_t stream, other;
  CHECK(hipMalloc(&pool, 2 * kBytes));
  CHECK(hipStreamCreateWithFlags(&stream, hipStreamNonBlocking));
  CHECK(hipStreamCreateWithFlags(&other, hipStreamNonBlocking));
  int *kept = lend(pool, kBytes), *passing = lend(pool + kCount, kBytes);
  fill<<<1, kCount + (name == "overrun"), 0, stream>>>(kept);

  hipGraph_t graph;
  hipGraphExec_t instance;
  if (name == "graph") CHECK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
  fill<<<1, kCount, 0, stream>>>(passing, 3000);
  add<<<1, kCount, 0, stream>>>(kept, passing);
  take_back(passing);
  if (name == "graph") {
    CHECK(hipStreamEndCapture(stream, &graph));
    CHECK(hipGraphInstantiate(&instance, graph, nullptr, nullptr, 0));
    CHECK(hipGraphLaunch(instance, stream));
  }

  int* successor = lend(pool + kCount, kBytes);
  if (name != "unwritten") fill<<<1, kCount, 0, name == "early-reuse" ? other : stream>>>(successor);
  if (name == "stale") fill<<<1, kCount, 0, stream>>>(passing);
  CHECK(hipDeviceSynchronize());
  add<<<1, kCount, 0, stream>>>(kept, successor);
  CHECK(hipMemcpyAsync(host, kept, kBytes, hipMemcpyDeviceToHost, stream));
  CHECK(hipStreamSynchronize(stream));
  EXPECT(host[kCount - 1] == 3);
  // As far as HIP knows, the pool still has it.
  hipPointerAttribute_t attributes;
  CHECK(hipPointerGetAttributes(&attributes, passing));
  EXPECT(attributes.device == 0 && attributes.devicePointer == passing);
  // The host sees the same bytes at both addresses.
  EXPECT(successor[1] == 1 && pool[kCount + 1] == 1);
}
