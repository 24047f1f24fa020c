// The scenario "all" runs every other one of its program.
#pragma once

#include <algorithm>
#include <cstring>
#include <numeric>
#include <vector>

#include "../../support/runtime-scenarios.h"

SCENARIO(all) {
  for (auto& [name, scenario] : scenarios) {
    if (name == "all") continue;
    CHECK(hipSetDevice(0));
    scenario();
  }
}

using Ints = std::vector<int>;

// What a call puts in its argument `got`.
#define GIVES(type, call, expected) \
  do {                              \
    type got{};                     \
    CHECK(call);                    \
    EXPECT(got == (expected));      \
  } while (0)

inline Ints fetch(const int* address, size_t count) {
  Ints values(count);
  CHECK(hipDeviceSynchronize());
  CHECK(hipMemcpy(values.data(), address, count * sizeof(int), hipMemcpyDefault));
  return values;
}

inline int* device_copy(const Ints& values) {
  int* data = device_zeros(values.size());
  CHECK(hipMemcpy(data, values.data(), values.size() * sizeof(int), hipMemcpyHostToDevice));
  return data;
}

inline std::vector<char> module_image() {
  std::vector<char> image(1 << 20);
  FILE* file = std::fopen(std::getenv("MODULE"), "rb");
  image.resize(std::fread(image.data(), 1, image.size(), file));
  std::fclose(file);
  return image;
}

extern "C" __global__ void append(int* number, int digit) { *number = *number * 10 + digit; }
