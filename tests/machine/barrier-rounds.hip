// Four GPUs pass thousands of barriers in one launch each, and exchange a value in each round.
#include <hip/hip_runtime.h>

#include <cstdio>

constexpr int kGpus = 4, kBlocks = 2, kRounds = 3000;

struct Mailbox {
  int values[kBlocks], reached[kBlocks][kGpus], errors;
};

struct Mailboxes {
  Mailbox* of[kGpus];
};

__device__ void barrier(const Mailboxes& all, int gpu, int number) {
  const int peer = threadIdx.x;
  __syncthreads();
  __hip_atomic_store(&all.of[peer]->reached[blockIdx.x][gpu], number, __ATOMIC_RELEASE, __HIP_MEMORY_SCOPE_SYSTEM);
  int* own = &all.of[gpu]->reached[blockIdx.x][peer];
  while (__hip_atomic_load(own, __ATOMIC_ACQUIRE, __HIP_MEMORY_SCOPE_SYSTEM) < number) {}
  __syncthreads();
}

__global__ void exchange(Mailboxes all, int gpu) {
  for (int round = 1; round <= kRounds; ++round) {
    if (threadIdx.x == 0) all.of[gpu]->values[blockIdx.x] = round;
    barrier(all, gpu, 2 * round - 1);
    if (all.of[threadIdx.x]->values[blockIdx.x] != round) atomicAdd(&all.of[gpu]->errors, 1);
    barrier(all, gpu, 2 * round);
  }
}

int main() {
  Mailboxes all;
  int errors = 0;
  for (int gpu = 0; gpu < kGpus; ++gpu) {
    errors += hipSetDevice(gpu);
    for (int peer = 0; peer < kGpus; ++peer) errors += peer != gpu && hipDeviceEnablePeerAccess(peer, 0);
    errors += hipExtMallocWithFlags((void**)&all.of[gpu], sizeof(Mailbox), hipDeviceMallocFinegrained);
    errors += hipMemset(all.of[gpu], 0, sizeof(Mailbox));
    errors += hipDeviceSynchronize();
  }
  for (int gpu = 0; gpu < kGpus; ++gpu) {
    errors += hipSetDevice(gpu);
    exchange<<<kBlocks, kGpus>>>(all, gpu);
  }
  for (int gpu = 0; gpu < kGpus; ++gpu) {
    Mailbox mailbox;
    errors += hipSetDevice(gpu);
    errors += hipMemcpy(&mailbox, all.of[gpu], sizeof(mailbox), hipMemcpyDeviceToHost);
    errors += mailbox.errors;
  }
  std::puts("finished");
  return errors != 0;
}
