// What the library programs share: arrays of exactly the size asked for, seeded inputs, and named scenarios.
#pragma once

#include <cstring>
#include <functional>
#include <map>
#include <random>
#include <string>
#include <vector>

#include "case.h"

// Both libraries' status codes are zero for success.
#define CALL(call) EXPECT(static_cast<int>(call) == 0)

// Device memory that stays unwritten unless it is given values.
template <class T>
class DeviceArray {
 public:
  explicit DeviceArray(size_t count) : count_(count) { CHECK(hipMalloc(&data_, count * sizeof(T))); }
  DeviceArray(const std::vector<T>& values) : DeviceArray(values.size()) {
    CHECK(hipMemcpy(data_, values.data(), count_ * sizeof(T), hipMemcpyHostToDevice));
  }
  DeviceArray(const DeviceArray&) = delete;
  ~DeviceArray() { CHECK(hipFree(data_)); }

  operator T*() const { return data_; }
  T* get() const { return data_; }

  std::vector<T> read() const { return read(count_); }
  std::vector<T> read(size_t count) const {
    std::vector<T> values(count);
    CHECK(hipMemcpy(values.data(), data_, count * sizeof(T), hipMemcpyDeviceToHost));
    return values;
  }

 private:
  T* data_ = nullptr;
  size_t count_;
};

inline int randomBelow(int limit) {
  static std::mt19937 engine(1);
  return engine() % limit;
}

using Scenarios = std::map<std::string, std::function<void()>>;

// Without arguments, lists the scenarios. A scenario that finds a wrong result exits with 1.
inline int runScenarios(int argc, char** argv, const Scenarios& scenarios) {
  if (argc == 1)
    for (const auto& scenario : scenarios) std::puts(scenario.first.c_str());
  for (int at = 1; at < argc; at++) {
    scenarios.at(argv[at])();
    std::printf("%s agrees\n", argv[at]);
  }
  return 0;
}
