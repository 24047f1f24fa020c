// Times work on the device beside a plain one-thread C++ loop, and compares their results.
#pragma once
#include <hip/hip_runtime.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <random>
#include <string>
#include <thread>
#include <vector>

static void check(hipError_t error) {
  if (error == hipSuccess) return;
  std::fprintf(stderr, "%s\n", hipGetErrorName(error));
  std::exit(1);
}

static std::mt19937 rng(7);

static std::vector<float> noise(size_t n) {
  std::vector<float> values(n);
  for (float& v : values) v = (rng() >> 8) / 16777216.0f;
  return values;
}

template <class T> static T* upload(const std::vector<T>& host) {
  T* device;
  check(hipMalloc((void**)&device, host.size() * sizeof(T)));
  check(hipMemcpy(device, host.data(), host.size() * sizeof(T), hipMemcpyHostToDevice));
  return device;
}

static double nowMs(clockid_t clock) {
  timespec now;
  clock_gettime(clock, &now);
  return now.tv_sec * 1e3 + now.tv_nsec / 1e6;
}

template <class F> static double bestMs(clockid_t clock, F work) {
  double best = 1e30;
  for (int i = 0; i < 3; i++) {
    double begin = nowMs(clock);
    work();
    best = std::min(best, nowMs(clock) - begin);
  }
  return best;
}

// `outliers` is the share of elements that may differ, for chaotic work where fused rounding matters.
template <class Device, class Native>
static int race(const std::string& name, size_t n, Device device, Native native, double outliers = 0) {
  // Every Python framework has such a thread, and nothing says that it will not wake and submit work.
  if (std::getenv("SECOND_THREAD")) std::thread(pause).detach();
  std::vector<float> want(n), got(n);
  float* out = upload(got);
  double deviceMs = bestMs(CLOCK_MONOTONIC, [&] { device(out); check(hipDeviceSynchronize()); });
  // Processor time, so that a runtime that polls in the background cannot slow the baseline.
  double nativeMs = bestMs(CLOCK_THREAD_CPUTIME_ID, [&] { native(want.data()); asm volatile("" ::"r"(want.data()) : "memory"); });
  check(hipMemcpy(got.data(), out, n * sizeof(float), hipMemcpyDeviceToHost));
  size_t wrong = 0;
  for (size_t i = 0; i < n; i++) wrong += !(std::fabs(got[i] - want[i]) <= 1e-4f * std::fabs(want[i]));
  if (wrong > outliers * n) {
    std::printf("%s: %zu of %zu results are wrong\n", name.c_str(), wrong, n);
    return 1;
  }
  std::printf("%s %.3f %.3f %.2f\n", name.c_str(), deviceMs, nativeMs, deviceMs / nativeMs);
  return 0;
}

static dim3 blocks(int n) { return dim3((n + 255) / 256); }
