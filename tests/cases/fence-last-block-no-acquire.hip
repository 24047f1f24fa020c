// Blocks publish partial maxima with committed stores and count in; the last block reads them with plain loads and no acquire.
// expect: missing-fence
// arch: gfx942
// needs: all-checks
#include "case.h"

#include <vector>

constexpr int kBlocks = 12, kThreads = 128, kCount = 20000;

struct Best {
  float value;
  int index;
};

__device__ Best better(Best a, Best b) { return b.value > a.value || (b.value == a.value && b.index < a.index) ? b : a; }

__device__ Best block_best(Best mine, Best* shared) {
  shared[threadIdx.x] = mine;
  for (int step = kThreads / 2; step > 0; step /= 2) {
    __syncthreads();
    if (threadIdx.x < step) shared[threadIdx.x] = mine = better(mine, shared[threadIdx.x + step]);
  }
  __syncthreads();
  return mine;
}

// Goes past the caches and is waited for, so that the producer needs no fence.
__device__ void commit(Best* slot, Best value) {
  unsigned long long bits;
  __builtin_memcpy(&bits, &value, sizeof(bits));
  __hip_atomic_store((unsigned long long*)slot, bits, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
  __atomic_signal_fence(__ATOMIC_SEQ_CST);
  asm volatile("s_waitcnt vmcnt(0)" ::: "memory");
}

__global__ void arg_max(const float* in, Best* staging, int* arrived, int* out) {
  __shared__ Best shared[kThreads];
  __shared__ bool last;
  Best mine{-1e30f, 0};
  for (int i = blockIdx.x * kThreads + threadIdx.x; i < kCount; i += kBlocks * kThreads) mine = better(mine, {in[i], i});
  mine = block_best(mine, shared);
  if (threadIdx.x == 0) commit(&staging[blockIdx.x], mine);
  __syncthreads();
  if (threadIdx.x == 0) last = atomicAdd(arrived, 1) == kBlocks - 1;
  __syncthreads();
  if (!last) return;
#ifdef FIXED
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "agent");
#endif
  mine = {-1e30f, 0};
  for (int b = threadIdx.x; b < kBlocks; b += kThreads) mine = better(mine, staging[b]);  // here
  mine = block_best(mine, shared);
  if (threadIdx.x == 0) *out = mine.index;
}

int main() {
  std::vector<float> host(kCount);
  float* in;
  Best* staging;
  int *arrived, *out;
  CHECK(hipMalloc(&in, kCount * sizeof(float)));
  CHECK(hipMalloc(&staging, kBlocks * sizeof(Best)));
  CHECK(hipMalloc(&arrived, sizeof(int)));
  CHECK(hipMalloc(&out, sizeof(int)));
  for (int peak : {777, 15001}) {
    for (int i = 0; i < kCount; ++i) host[i] = i == peak ? 500 : i * 37 % 101;
    CHECK(hipMemcpy(in, host.data(), kCount * sizeof(float), hipMemcpyHostToDevice));
    CHECK(hipMemsetAsync(arrived, 0, sizeof(int)));
    arg_max<<<kBlocks, kThreads>>>(in, staging, arrived, out);
    int index;
    CHECK(hipMemcpy(&index, out, sizeof(int), hipMemcpyDeviceToHost));
    EXPECT(index == peak);
  }
  for (void* buffer : {(void*)in, (void*)staging, (void*)arrived, (void*)out}) CHECK(hipFree(buffer));
  return 0;
}
