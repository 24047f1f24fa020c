// A program of many named scenarios, of which its first argument picks one. A second argument plants the bug.
#pragma once

#include <map>
#include <string>

#include "case.h"

inline std::map<std::string, void (*)()> scenarios;
inline bool bug;

#define SCENARIO(name)                                       \
  static void name();                                        \
  static const bool name##_added = (scenarios[#name] = name); \
  static void name()

#define FAILS(call, error)        \
  do {                            \
    EXPECT((call) == error);      \
    (void)hipGetLastError();      \
  } while (0)

inline hipStream_t new_stream(unsigned flags = hipStreamNonBlocking) {
  hipStream_t stream;
  CHECK(hipStreamCreateWithFlags(&stream, flags));
  return stream;
}

inline hipEvent_t recorded(hipStream_t stream) {
  hipEvent_t event;
  CHECK(hipEventCreate(&event));
  CHECK(hipEventRecord(event, stream));
  return event;
}

inline int* device_zeros(size_t count) {
  int* data;
  CHECK(hipMalloc(&data, count * sizeof(int)));
  CHECK(hipMemset(data, 0, count * sizeof(int)));
  CHECK(hipDeviceSynchronize());
  return data;
}

inline int* pinned_zeros(size_t count) {
  int* data;
  CHECK(hipHostMalloc(&data, count * sizeof(int)));
  std::fill_n(data, count, 0);
  return data;
}

inline int fetch(const int* address) {
  int value;
  CHECK(hipMemcpy(&value, address, sizeof value, hipMemcpyDeviceToHost));
  return value;
}

__device__ inline int acquire(const int* flag) {
  return __hip_atomic_load(flag, __ATOMIC_ACQUIRE, __HIP_MEMORY_SCOPE_SYSTEM);
}

__device__ inline void release(int* flag, int value) {
  __hip_atomic_store(flag, value, __ATOMIC_RELEASE, __HIP_MEMORY_SCOPE_SYSTEM);
}

int main(int argc, char** argv) {
  bug = argc > 2;
  scenarios.at(argv[1])();
  CHECK(hipDeviceSynchronize());
  std::puts("finished");
}
