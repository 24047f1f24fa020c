// One thread waits for a kernel that notes its progress now and then. Another learns from a flag that the data is ready.
#include <hip/hip_runtime.h>
#include <cstdio>
#include <cstdlib>
#include <thread>

#define STORE(place, value) __hip_atomic_store(place, value, __ATOMIC_RELEASE, __HIP_MEMORY_SCOPE_SYSTEM)

constexpr int kGroups = 40000;

__global__ void produce(unsigned* data, unsigned* progress, unsigned* flag, int announcer, int rounds) {
  unsigned value = threadIdx.x;
#pragma nounroll
  for (int round = 0; round < rounds; round++) value = value * value + round;
  data[blockIdx.x * 64 + threadIdx.x] = value;
  if (threadIdx.x != 0) return;
  if (blockIdx.x % 16 == 0) STORE(progress, blockIdx.x);
  if (blockIdx.x == announcer) STORE(flag, 1u);
}

int main(int, char** arguments) {
  int announcer = atoi(arguments[1]);
  unsigned *data, *copy, *progress, *flag;
  hipStream_t producer, consumer;
  (void)hipMalloc(&data, 256 * kGroups);
  (void)hipMalloc(&copy, 256);
  (void)hipMalloc(&progress, 4);
  (void)hipHostMalloc(&flag, 4);
  *flag = 0;
  (void)hipStreamCreateWithFlags(&producer, hipStreamNonBlocking);
  (void)hipStreamCreateWithFlags(&consumer, hipStreamNonBlocking);
  std::thread other([&] {
    while (!__atomic_load_n(flag, __ATOMIC_ACQUIRE)) std::this_thread::yield();
    (void)hipMemcpyAsync(copy, data + 64 * announcer, 256, hipMemcpyDeviceToDevice, consumer);
    (void)hipStreamSynchronize(consumer);
  });
  produce<<<kGroups, 64, 0, producer>>>(data, progress, flag, announcer, 200);
  (void)hipStreamSynchronize(producer);
  other.join();
  puts("done");
}
