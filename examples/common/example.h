// What every example needs: checked calls, the bug switch and device buffers.
#pragma once

#include <hip/hip_runtime.h>

#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <initializer_list>
#include <string>
#include <vector>

[[noreturn]] __attribute__((format(printf, 1, 2))) inline void fail(const char* format, ...) {
  char message[512];
  va_list arguments;
  va_start(arguments, format);
  std::vsnprintf(message, sizeof(message), format, arguments);
  va_end(arguments);
  std::fprintf(stderr, "%s\n", message);
  std::exit(1);
}

#define CHECK(call)                                                                                        \
  do {                                                                                                     \
    hipError_t status_ = (call);                                                                           \
    if (status_ != hipSuccess) fail("%s:%d: %s: %s", __FILE__, __LINE__, #call, hipGetErrorName(status_)); \
  } while (0)

inline std::string chosen_bug;

// Each bug is named after the finding that hipsan gives for it.
inline bool has_bug(const char* kind) { return chosen_bug == kind; }

inline void choose_bug(int argc, char** argv, std::initializer_list<const char*> kinds) {
  if (argc == 1) return;
  std::string choices;
  for (const char* kind : kinds) {
    if (argc == 3 && argv[1] == std::string("--bug") && argv[2] == std::string(kind)) chosen_bug = kind;
    choices += (choices.empty() ? "" : "|") + std::string(kind);
  }
  if (chosen_bug.empty()) fail("usage: %s [--bug %s]", argv[0], choices.c_str());
}

constexpr size_t ceil_div(size_t value, size_t divisor) { return (value + divisor - 1) / divisor; }
constexpr size_t round_up(size_t value, size_t multiple) { return ceil_div(value, multiple) * multiple; }

__device__ inline size_t thread_index() { return size_t(blockIdx.x) * blockDim.x + threadIdx.x; }
__device__ inline size_t thread_count() { return size_t(gridDim.x) * blockDim.x; }

inline int device_count() {
  int count;
  CHECK(hipGetDeviceCount(&count));
  return count;
}

inline int current_device() {
  int device;
  CHECK(hipGetDevice(&device));
  return device;
}

inline int runtime_version() {
  int version;
  CHECK(hipRuntimeGetVersion(&version));
  return version;
}

// An array on the device that is current when it is made.
template <typename T>
class DeviceArray {
 public:
  explicit DeviceArray(size_t count) : count_(count) { CHECK(hipMalloc(&data_, count * sizeof(T))); }
  explicit DeviceArray(const std::vector<T>& values) : DeviceArray(values.size()) {
    CHECK(hipMemcpy(data_, values.data(), count_ * sizeof(T), hipMemcpyHostToDevice));
  }
  DeviceArray(const DeviceArray&) = delete;
  DeviceArray& operator=(const DeviceArray&) = delete;
  ~DeviceArray() { CHECK(hipFree(data_)); }

  T* data() const { return data_; }

  std::vector<T> download() const {
    std::vector<T> values(count_);
    CHECK(hipMemcpy(values.data(), data_, count_ * sizeof(T), hipMemcpyDeviceToHost));
    return values;
  }

 private:
  T* data_;
  size_t count_;
};
