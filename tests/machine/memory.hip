// The host's view of memory, and memory at scale.
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <thread>

#include "../support/memory-scenarios.h"

constexpr size_t kMiB = 1 << 20, kGiB = 1 << 30;

static size_t free_bytes() {
  size_t free, total;
  CHECK(hipMemGetInfo(&free, &total));
  return free;
}

// Through a pipe, so that Linux itself writes the word and reads it.
static void pass_through_kernel(int* word, int value) {
  static int ends[2], opened = pipe(ends);
  int back = 0;
  EXPECT(opened == 0 && write(ends[1], &value, 4) == 4 && read(ends[0], word, 4) == 4);
  EXPECT(write(ends[1], word, 4) == 4 && read(ends[0], &back, 4) == 4 && back == value);
}

template <class Work>
static std::thread with_signals_blocked(Work work) {
  return std::thread([=] {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, nullptr);
    work();
  });
}

__device__ int table[64];

static std::vector<int*> crowd() {
  std::vector<int*> all(13000);
  for (int*& memory : all) memory = device_memory(1);
  return all;
}

SCENARIO(system_calls_after_many_allocations) {
  std::vector<int*> all = crowd();
  for (size_t at = 12000; at < all.size(); at += 2) CHECK(hipFree(all[at]));
  int *pinned, *managed, *pooled, *variable;
  CHECK(hipHostMalloc(&pinned, 4));
  CHECK(hipMallocManaged(&managed, 4));
  CHECK(hipMallocAsync((void**)&pooled, 4, 0));
  CHECK(hipFreeAsync(pooled, 0));
  CHECK(hipMallocAsync((void**)&pooled, 4, 0));
  CHECK(hipGetSymbolAddress((void**)&variable, HIP_SYMBOL(table)));
  CHECK(hipDeviceSynchronize());
  int* mapped = map_page(reserve(kPage), new_handle(kPage));
  for (int* word : {all.back(), device_memory(1), device_memory(kGiB), pinned, managed, pooled, variable, mapped}) {
    pass_through_kernel(word, 41);
    add_one<<<1, 1>>>(word);
    CHECK(hipDeviceSynchronize());
    with_signals_blocked([=] { EXPECT(*word == 42); }).join();
  }
}

SCENARIO(host_reads_freed_after_many_allocations) {
  std::vector<int*> all = crowd();
  CHECK(hipFree(all[12900]));
  std::printf("%d\n", *(volatile int*)all[12900]);  // host_reads_freed_after_many_allocations
}

SCENARIO(unwritten_after_many_allocations) {
  std::vector<int*> all = crowd();
  *all[12900] = 1;
  add_one<<<1, 1>>>(all[12900]);
  EXPECT(fetch(all[12900]) == 2);
  add_one<<<1, 1>>>(all[12901]);
  fetch(all[12901]);
}

SCENARIO(all_of_eight_gpus) {
  for (int device = 0; device < 8; ++device) {
    CHECK(hipSetDevice(device));
    size_t free, total;
    CHECK(hipMemGetInfo(&free, &total));
    EXPECT(free == total && total == 192 * kGiB);
    const long long count = free / sizeof(int);
    int *values = device_memory(count), *more;
    EXPECT(free_bytes() == 0 && hipMalloc(&more, 1) == hipErrorOutOfMemory);
    if (device % 2) CHECK(hipMemset(values, 0, free));
    for (long long at : {0ll, count / 2, count - 64}) {
      store<<<1, 64>>>(values, at, device);
      add_one<<<1, 64>>>(values + at);
      EXPECT(fetch(values + at + 63) == device + 1 && values[at] == device + 1);
    }
    if (device % 2) EXPECT(fetch(values + count / 3) == 0);
  }
}

SCENARIO(fragmented) {
  // Each small allocation stays, between large ones that go.
  for (int round = 0; round < 300; ++round) {
    char* large = device_memory<char>(free_bytes() - kMiB);
    device_memory(64);
    CHECK(hipFree(large));
  }
  EXPECT(free_bytes() == 192 * kGiB - 300 * kPage);
  device_memory<char>(free_bytes());
}

SCENARIO(overrun_of_a_whole_gpu) {
  const long long count = free_bytes() / sizeof(int);
  store<<<1, 64>>>(device_memory(count), count - 63, 1);
  CHECK(hipDeviceSynchronize());
}

__global__ void touch_pages(char* bytes) { bytes[(blockIdx.x * 64ull + threadIdx.x) * kPage] = 1; }

SCENARIO(touch_by_kernel) {
  touch_pages<<<kGiB / kPage / 64, 64>>>(device_memory<char>(kGiB));
  CHECK(hipDeviceSynchronize());
  pause();
}

SCENARIO(touch_by_fill) {
  CHECK(hipMemset(device_memory<char>(kGiB), 1, kGiB));
  pause();
}

SCENARIO(touch_by_host) {
  std::memset(device_memory<char>(128 * kMiB), 1, 128 * kMiB);
  pause();
}
