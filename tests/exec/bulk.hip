// Accesses that are served in bulk, each with or without one bad lane, and long reads that something else writes.
#include <semaphore.h>
#include <unistd.h>

#include <numeric>
#include <string>
#include <thread>
#include <vector>

#include "case.h"

constexpr int kThreads = 256;

template <class T, int count>
__global__ void neighbours(T* out, const T* in) {
  T sum = 0;
  for (int i = 0; i < count; i++) sum += (i + 1) * in[threadIdx.x + i];
  out[threadIdx.x] = sum;
}

__global__ void fields(int* out, const int* in) {
  __shared__ int tile[3][kThreads];
  for (int row = 0; row < 3; row++) tile[row][threadIdx.x] = in[row * kThreads + threadIdx.x];
  __syncthreads();
  int other = threadIdx.x ^ 16;
  out[threadIdx.x] = tile[0][other] + 2 * tile[1][other] + 3 * tile[2][other];
}

__global__ void gather(int* out, const int* in) { out[threadIdx.x] = in[threadIdx.x * 77 % kThreads]; }

template <class T, int step>
__global__ void staged(T* out) {
  extern __shared__ char bytes[];
  volatile T* tile = reinterpret_cast<T*>(bytes);
  tile[threadIdx.x * step % kThreads] = threadIdx.x;
  __syncthreads();
  out[threadIdx.x] = tile[threadIdx.x];
}

// Two elements in three are padding. One thread may leave its own unwritten, which two others then read.
template <class T>
__global__ void padded(T* out, const T* in, unsigned idle) {
  __shared__ T tile[3 * kThreads];
  if (threadIdx.x != idle) tile[3 * threadIdx.x] = in[threadIdx.x];
  __syncthreads();
  T across = tile[3 * (threadIdx.x * 77 % kThreads)];
  T mirrored = tile[3 * (kThreads - 1 - threadIdx.x)];
  __syncthreads();
  if (idle == kThreads) tile[3 * (threadIdx.x * 77 % kThreads) + 1] = across, tile[3 * threadIdx.x + 2] = mirrored;
  __syncthreads();
  if (idle == kThreads) out[threadIdx.x] = tile[3 * threadIdx.x + 1] + tile[3 * threadIdx.x + 2] + across;
  else if (across[0] == -1) out[0] = in[0];
  __syncthreads();
  if (mirrored[0] == -2) out[1] = in[1];
}

// In each, one thread of a block races.
__global__ void shared_race(int* out) {
  __shared__ int tile[kThreads];
  tile[threadIdx.x] = threadIdx.x;
  __syncthreads();
  out[blockIdx.x * kThreads + threadIdx.x] = tile[kThreads - 1 - threadIdx.x];
  if (threadIdx.x == kThreads - 1) tile[threadIdx.x] = 0;
}

__global__ void global_race(int* out) { out[blockIdx.x * (kThreads - 1) + threadIdx.x] = blockIdx.x; }

__global__ void read_late(int* out, const int* in, volatile int* flag, int rounds) {
  while (flag && !*flag) {}
  for (int i = 0; i < rounds; i++) asm volatile("s_nop 0");
  out[threadIdx.x] = in[threadIdx.x];
}

template <class T>
static T* counting(int count) {
  std::vector<T> host(count);
  std::iota(host.begin(), host.end(), 0);
  T* device;
  CHECK(hipMalloc(&device, count * sizeof(T)));
  CHECK(hipMemcpy(device, host.data(), count * sizeof(T), hipMemcpyHostToDevice));
  return device;
}

// A kernel's first steps test the shadow, and only later ones know that all is written.
template <class T, class Expected>
static void verify(void (*kernel)(T*, const T*), int inputs, bool overruns, Expected expected) {
  T *out = counting<T>(kThreads), *in = counting<T>(inputs - overruns), got[kThreads];
  hipLaunchKernelGGL(kernel, dim3(100), dim3(kThreads), 0, 0, out, in);
  CHECK(hipMemcpy(got, out, sizeof got, hipMemcpyDeviceToHost));
  for (int i = 0; i < kThreads; i++)
    if (!overruns && got[i] != expected(i)) std::exit(1);
}

template <class Element, int count>
static void pad(unsigned idle) {
  typedef Element T __attribute__((ext_vector_type(count)));
  Element *out = counting<Element>(kThreads * count), got[kThreads * count];
  padded<T><<<20, kThreads>>>((T*)out, (T*)counting<Element>(kThreads * count), idle);
  CHECK(hipMemcpy(got, out, sizeof got, hipMemcpyDeviceToHost));
  for (int i = 0; i < kThreads * count && idle == kThreads; i++)
    if (got[i] != (kThreads - 1 + i / count * 77 % kThreads) * count + 3 * (i % count)) std::exit(1);
}

static void race(bool fromThread) {
  int *out = counting<int>(kThreads), *in = counting<int>(kThreads), *flag = counting<int>(1);
  hipStream_t reader, writer;
  CHECK(hipStreamCreate(&reader));
  CHECK(hipStreamCreate(&writer));
  std::thread other;
  if (!fromThread) CHECK(hipMemsetAsync(in, 0, sizeof(int), writer));
  else other = std::thread([&] {
    static sem_t queued;
    sem_init(&queued, 0, 0);
    usleep(500000);
    CHECK(hipStreamAddCallback(writer, [](hipStream_t, hipError_t, void*) { sem_wait(&queued); }, nullptr, 0));
    CHECK(hipMemsetAsync(flag, 1, sizeof(int), writer));
    CHECK(hipMemsetAsync(in, 0, sizeof(int), writer));
    sem_post(&queued);
  });
  read_late<<<1, kThreads, 0, reader>>>(out, in, fromThread ? flag : nullptr, 1000000);
  CHECK(hipStreamSynchronize(reader));
  if (fromThread) other.join();
  CHECK(hipDeviceSynchronize());
}

// LDS that fits exactly, and LDS whose last element lacks one byte.
template <class T, int step>
static void reach_limit() {
  for (int lacking : {0, 1}) staged<T, step><<<100, kThreads, kThreads * sizeof(T) - lacking>>>(counting<T>(kThreads));
}

int main(int, char** argv) {
  std::string mode = argv[1];
  if (mode == "earlier-write" || mode == "later-write") return race(mode == "later-write"), 0;
  if (mode == "lds-limit") {
    reach_limit<int, 1>(), reach_limit<double, 1>(), reach_limit<short, 77>();
    return hipDeviceSynchronize();
  }
  if (mode == "races") {
    shared_race<<<20, kThreads>>>(counting<int>(20 * kThreads));
    global_race<<<20, kThreads>>>(counting<int>(20 * kThreads));
    return hipDeviceSynchronize();
  }
  if (mode == "hole") return pad<short, 1>(201), 0;
  if (mode == "wide-hole") return pad<int, 4>(201), 0;
  bool overruns = mode == "overrun";
  verify(neighbours<float, 3>, kThreads + 2, overruns, [](int i) { return 6 * i + 8; });
  verify(neighbours<float, 4>, kThreads + 3, overruns, [](int i) { return 10 * i + 20; });
  verify(neighbours<double, 2>, kThreads + 1, overruns, [](int i) { return 3 * i + 2; });
  verify(fields, 3 * kThreads, overruns, [](int i) { return 6 * (i ^ 16) + 8 * kThreads; });
  verify(gather, kThreads, overruns, [](int i) { return i * 77 % kThreads; });
  pad<short, 1>(kThreads), pad<int, 1>(kThreads), pad<int, 2>(kThreads), pad<int, 4>(kThreads);
}
