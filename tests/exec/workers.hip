// Launches that are long enough for workers to take part, with every way of reaching memory. The last has faults.
#include <numeric>
#include <vector>

#include "case.h"

constexpr int kGroup = 256, kGroups = 8192, kThreads = kGroup * kGroups, kRounds = 12;

struct Padded {
  char tag;
  int value;
};

__global__ void tag(Padded* out) {
  int i = blockIdx.x * kGroup + threadIdx.x;
  out[i].tag = 1, out[i].value = i;
}

// Its padding is unwritten, and must stay so.
__global__ void copy(long* out, const long* in) {
  int i = blockIdx.x * kGroup + threadIdx.x;
  out[i] = in[i];
}

__global__ void mix(int* __restrict__ out, unsigned* total, const int* __restrict__ in, const Padded* tags) {
  int i = blockIdx.x * kGroup + threadIdx.x;
  out[i] = in[i] + in[kThreads - 1 - i] + in[i * 77 % kThreads] + in[blockIdx.x] + tags[i].value;
  if (threadIdx.x == 0) atomicAdd(total, 1);
}

// One thread of each group reads past the end, and one branches on padding.
__global__ void faults(int* out, const int* in, const char* tags) {
  int i = blockIdx.x * kGroup + threadIdx.x;
  int value = in[threadIdx.x == 3 ? kThreads : i];
  if (tags[8 * i + (threadIdx.x == 5)] == 7) atomicAdd(out, 1);
  out[i] = value;
}

template <class T> T* allocate(int count) {
  T* memory;
  CHECK(hipMalloc(&memory, count * sizeof(T)));
  return memory;
}

int main() {
  std::vector<int> host(kThreads);
  std::iota(host.begin(), host.end(), 0);
  int* in = allocate<int>(kThreads);
  unsigned *total = allocate<unsigned>(1), counted;
  CHECK(hipMemcpy(in, host.data(), sizeof(int) * kThreads, hipMemcpyHostToDevice));
  CHECK(hipMemset(total, 0, sizeof(unsigned)));
  Padded *tags = allocate<Padded>(kThreads), *copies = allocate<Padded>(kThreads);
  tag<<<kGroups, kGroup>>>(tags);
  copy<<<kGroups, kGroup>>>((long*)copies, (long*)tags);
  int wrong = 0, *out;
  for (int round = 0; round < kRounds; round++) {
    mix<<<kGroups, kGroup>>>(out = allocate<int>(kThreads), total, in, copies);
    CHECK(hipMemcpy(host.data(), out, sizeof(int) * kThreads, hipMemcpyDeviceToHost));
    for (int i = 0; i < kThreads; i++) wrong += host[i] != kThreads - 1 + i * 77 % kThreads + i / kGroup + i;
  }
  CHECK(hipMemcpy(&counted, total, sizeof(unsigned), hipMemcpyDeviceToHost));
  std::printf("%d wrong, %u groups\n", wrong, counted / kRounds);
  faults<<<kGroups, kGroup>>>(allocate<int>(kThreads), out, (char*)copies);
  CHECK(hipDeviceSynchronize());
}
