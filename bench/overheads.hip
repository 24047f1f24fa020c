// What hipsan costs apart from running kernels. Each scenario checks its result and prints the milliseconds that it took.
// Usage: overheads kernel|work|allocations|launches|memory|pinned|registered|small-pinned|small-registered COUNT
#include "race.h"

__global__ void fill(unsigned* out, size_t n) {
  size_t i = blockIdx.x * size_t(blockDim.x) + threadIdx.x;
  if (i < n) out[i] = i;
}

__global__ void increment(unsigned* out) { out[blockIdx.x * size_t(blockDim.x) + threadIdx.x]++; }

static unsigned* filled(size_t n) {
  unsigned* device;
  check(hipMalloc((void**)&device, n * sizeof(unsigned)));
  fill<<<blocks(n), 256>>>(device, n);
  return device;
}

static void expect(const unsigned* device, unsigned wanted) {
  unsigned value;
  check(hipMemcpy(&value, device, sizeof value, hipMemcpyDeviceToHost));
  if (value == wanted) return;
  std::fprintf(stderr, "got %u, not %u\n", value, wanted);
  std::exit(1);
}

int main(int argc, char** argv) {
  std::string name = argc > 1 ? argv[1] : "";
  size_t count = argc > 2 ? std::atoll(argv[2]) : 1;
  unsigned* small = filled(256);
  expect(small + 255, 255);
  double begin = nowMs(CLOCK_MONOTONIC);

  if (name == "work" || name == "memory") {  // COUNT is in MiB
    size_t n = count << 18;
    unsigned* large = filled(n);
    increment<<<blocks(n), 256>>>(large);
    expect(large + n - 1, n);
  } else if (name == "allocations") {
    std::vector<unsigned*> all(count);
    for (auto& one : all) one = filled(64);
    expect(all.back() + 63, 63);
    for (auto one : all) check(hipFree(one));
  } else if (name == "launches") {
    for (size_t i = 0; i < count; i++) increment<<<1, 64>>>(small);
    expect(small, count);
  } else if (name.find("pinned") != name.npos || name.find("registered") != name.npos) {
    // COUNT is in MiB, or for the small ones counts passes over 64 KiB.
    bool isSmall = name.find("small") == 0, isPinned = name.find("pinned") != name.npos;
    size_t n = isSmall ? 1 << 14 : count << 18, passes = isSmall ? count : 3;
    unsigned *host, *device;
    if (isPinned) check(hipHostMalloc((void**)&host, 4 * n));
    else host = new unsigned[n];
    std::fill(host, host + n, 0);
    if (!isPinned) check(hipHostRegister(host, 4 * n, hipHostRegisterMapped));
    check(hipHostGetDevicePointer((void**)&device, host, 0));
    auto pass = [&] {
      increment<<<blocks(n), 256>>>(device);
      check(hipDeviceSynchronize());
    };
    pass();
    begin = nowMs(CLOCK_MONOTONIC);
    for (size_t round = 0; round < passes; round++) pass();
    if (host[n - 1] != passes + 1) return 1;
  } else if (name != "kernel") {
    return 2;
  }
  std::printf("%.3f\n", nowMs(CLOCK_MONOTONIC) - begin);
  std::fflush(stdout);
  // The caller reads the peak memory of the run before it closes standard input.
  if (name == "memory") std::getchar();
}
