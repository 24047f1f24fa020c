// The three ways to carry out a transfer.
#pragma once

#include <algorithm>
#include <chrono>
#include <thread>

#include "memory.h"

enum class Executor { kCpu, kKernel, kDma };

// Sums the sources into every destination. With one of each, it is a copy.
struct Transfer {
  std::vector<const Buffer*> sources, destinations;
  size_t count;
};

constexpr int kMaxEnds = 8;

// A transfer as plain pointers, which a kernel can take.
struct Ends {
  int source_count = 0, destination_count = 0;
  float *sources[kMaxEnds] = {}, *destinations[kMaxEnds] = {};

  explicit Ends(const Transfer& transfer) {
    for (const Buffer* buffer : transfer.sources) sources[source_count++] = buffer->data;
    for (const Buffer* buffer : transfer.destinations) destinations[destination_count++] = buffer->data;
  }

  template <typename Element>
  __host__ __device__ void move(size_t i) const {
    Element sum = reinterpret_cast<const Element*>(sources[0])[i];
    for (int end = 1; end < source_count; ++end) sum += reinterpret_cast<const Element*>(sources[end])[i];
    for (int end = 0; end < destination_count; ++end) reinterpret_cast<Element*>(destinations[end])[i] = sum;
  }
};

__global__ void transfer_kernel(Ends ends, size_t count) {
  for (size_t i = thread_index(); i < count / 4; i += thread_count()) ends.move<float4>(i);
  if (thread_index() < count % 4) ends.move<float>(count / 4 * 4 + thread_index());
}

// The CPU reaches a GPU's memory only through a large BAR, and fabric memory not at all.
inline bool cpu_reaches(const Buffer* buffer) {
  if (buffer->place.is_fabric()) return false;
  int is_reachable = buffer->place.is_host();
  if (!is_reachable) CHECK(hipDeviceGetAttribute(&is_reachable, hipDeviceAttributeIsLargeBar, buffer->place.index));
  return is_reachable;
}

inline bool can_execute(Executor executor, const Transfer& transfer) {
  if (executor == Executor::kDma) return transfer.sources.size() == 1 && transfer.destinations.size() == 1;
  return executor == Executor::kKernel ||
         (std::all_of(transfer.sources.begin(), transfer.sources.end(), cpu_reaches) &&
          std::all_of(transfer.destinations.begin(), transfer.destinations.end(), cpu_reaches));
}

inline double execute_on_cpu(const Transfer& transfer) {
  const Ends ends(transfer);
  const Place source = transfer.sources[0]->place;
  const auto move_slice = [&](size_t begin, size_t end) {
    if (has_numa() && source.is_host()) numa_run_on_node(source.index);
    for (size_t i = begin; i < end; ++i) ends.move<float>(i);
  };
  const auto start = std::chrono::steady_clock::now();
  std::thread first(move_slice, 0, transfer.count / 2), second(move_slice, transfer.count / 2, transfer.count);
  first.join();
  second.join();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

// The source's GPU pushes the data; from host memory, the destination's GPU pulls it.
inline double execute_on_gpu(Executor executor, const Transfer& transfer) {
  const Buffer &source = *transfer.sources[0], &destination = *transfer.destinations[0];
  CHECK(hipSetDevice(!source.place.is_host()        ? source.place.index
                     : !destination.place.is_host() ? destination.place.index
                                                    : 0));
  hipStream_t stream;
  hipEvent_t start, stop;
  CHECK(hipStreamCreateWithFlags(&stream, hipStreamNonBlocking));
  CHECK(hipEventCreate(&start));
  CHECK(hipEventCreate(&stop));

  CHECK(hipEventRecord(start, stream));
  if (executor == Executor::kKernel) {
    transfer_kernel<<<4, 256, 0, stream>>>(Ends(transfer), transfer.count);
    CHECK(hipGetLastError());
  } else {
    CHECK(hipMemcpyAsync(destination.data, source.data, transfer.count * sizeof(float), hipMemcpyDefault, stream));
  }
  CHECK(hipEventRecord(stop, stream));
  CHECK(hipStreamSynchronize(stream));

  float milliseconds;
  CHECK(hipEventElapsedTime(&milliseconds, start, stop));
  CHECK(hipEventDestroy(start));
  CHECK(hipEventDestroy(stop));
  CHECK(hipStreamDestroy(stream));
  return milliseconds / 1e3;
}

// Returns the seconds that it took.
inline double execute(Executor executor, const Transfer& transfer) {
  return executor == Executor::kCpu ? execute_on_cpu(transfer) : execute_on_gpu(executor, transfer);
}
