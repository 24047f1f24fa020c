// Correct programs, from which the environment variable REMOVED takes out the statement on one line.
// Each program checks its own result.
#pragma once

#include <numeric>

#include "../../support/memory-scenarios.h"

static const int removed_on_host = std::getenv("REMOVED") ? std::atoi(std::getenv("REMOVED")) : 0;
__constant__ int removed_on_device;

__host__ __device__ inline bool is_kept(int line) {
#ifdef __HIP_DEVICE_COMPILE__
  return line != removed_on_device;
#else
  return line != removed_on_host;
#endif
}

#define REMOVABLE(...) \
  if (is_kept(__LINE__)) __VA_ARGS__
#define BARRIER() REMOVABLE(__syncthreads())
#define FENCE() REMOVABLE(__threadfence())
#define SYSTEM_FENCE() REMOVABLE(__threadfence_system())
// One half of a fence, in the scope that it needs, or else in the next narrower one.
#define DEVICE_SCOPE(order) \
  if (is_kept(__LINE__)) __builtin_amdgcn_fence(order, "agent"); else __builtin_amdgcn_fence(order, "workgroup")
#define SYSTEM_SCOPE(order) \
  if (is_kept(__LINE__)) __builtin_amdgcn_fence(order, ""); else __builtin_amdgcn_fence(order, "agent")
#define FLAG(...) REMOVABLE(__VA_ARGS__)
// Assembly with and without its wait.
#define COUNTER(before, wait, ...) \
  if (is_kept(__LINE__)) asm volatile(before "\n" wait "\n" __VA_ARGS__); else asm volatile(before "\n" __VA_ARGS__)
#define INIT(...) REMOVABLE(__VA_ARGS__)
#define WAIT(call) REMOVABLE(CHECK(call))

#define PROGRAM(name)                                                                       \
  static void name##_body();                                                                \
  SCENARIO(name) {                                                                          \
    CHECK(hipMemcpyToSymbol(HIP_SYMBOL(removed_on_device), &removed_on_host, sizeof(int))); \
    name##_body();                                                                          \
  }                                                                                         \
  static void name##_body()

using Values = std::vector<int>;

static Values sample(int count, int range = 100) {
  Values values(count);
  for (int i = 0; i < count; i++) values[i] = (i * 7919 + i / 13) % range;
  return values;
}

static int* upload(const Values& values) {
  int* memory = device_memory(values.size());
  CHECK(hipMemcpy(memory, values.data(), values.size() * sizeof(int), hipMemcpyHostToDevice));
  return memory;
}

static Values download(const int* memory, int count) {
  Values values(count);
  CHECK(hipMemcpy(values.data(), memory, count * sizeof(int), hipMemcpyDeviceToHost));
  return values;
}

static int total(const Values& values) { return std::accumulate(values.begin(), values.end(), 0); }
