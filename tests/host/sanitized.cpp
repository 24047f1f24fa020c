// Host code for ThreadSanitizer. It touches pinned and device memory, and shares a counter with callbacks. With an
// argument it races.
#include <hip/hip_runtime_api.h>

#include <cstdio>
#include <thread>

int main(int count, char**) {
  int *pinned, *device;
  hipStream_t stream;
  if (hipHostMalloc(&pinned, 4096) || hipMalloc(&device, 4096) || hipStreamCreate(&stream)) return 1;
  *pinned = *device = 0;
  for (int round = 0; round < 3; round++) {
    ++*pinned;
    auto increment = [](hipStream_t, hipError_t, void* counter) { ++*static_cast<int*>(counter); };
    if (hipStreamAddCallback(stream, increment, pinned, 0) || hipStreamSynchronize(stream)) return 1;
  }
  std::printf("%d %d\n", *pinned, *device);
  if (count == 1) return 0;
  std::thread other([=] { ++*pinned; });
  ++*pinned;
  other.join();
}
