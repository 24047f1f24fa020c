// A program of named scenarios, chosen by its first argument, and what several of them need.
#pragma once

#include <cstring>
#include <map>
#include <string>
#include <vector>

#include "case.h"

static std::map<std::string, void (*)()> scenarios;

#define SCENARIO(name)                                  \
  static void name();                                   \
  static auto name##_listed = scenarios[#name] = &name; \
  static void name()

int main(int, char** argv) { scenarios.at(argv[1])(); }

constexpr size_t kPage = 4096;

__global__ void store(int* to, long long index, int value) {
  to[index + threadIdx.x] = value;  // the store
}

__global__ void add_one(int* values) { values[threadIdx.x] += 1; }

template <class T = int>
static T* device_memory(size_t count) {
  T* memory;
  CHECK(hipMalloc(&memory, count * sizeof(T)));
  return memory;
}

static int fetch(const int* from) {
  int value;
  CHECK(hipMemcpy(&value, from, sizeof(value), hipMemcpyDeviceToHost));
  return value;
}

static hipStream_t new_stream() {
  hipStream_t stream;
  CHECK(hipStreamCreateWithFlags(&stream, hipStreamNonBlocking));
  return stream;
}

static hipMemAllocationProp properties_for(int device, int handle_type = hipMemHandleTypeNone) {
  hipMemAllocationProp properties{};
  properties.type = hipMemAllocationTypePinned;
  properties.location = {hipMemLocationTypeDevice, device};
  std::memcpy(&properties.requestedHandleType, &handle_type, sizeof(handle_type));
  return properties;
}

static hipMemGenericAllocationHandle_t new_handle(size_t bytes, int device = 0, int handle_type = hipMemHandleTypeNone) {
  hipMemAllocationProp properties = properties_for(device, handle_type);
  hipMemGenericAllocationHandle_t handle;
  CHECK(hipMemCreate(&handle, bytes, &properties, 0));
  return handle;
}

static int* reserve(size_t bytes) {
  void* range;
  CHECK(hipMemAddressReserve(&range, bytes, 0, nullptr, 0));
  return static_cast<int*>(range);
}

static int* map_page(int* at, hipMemGenericAllocationHandle_t handle,
                     hipMemAccessFlags flags = hipMemAccessFlagsProtReadWrite) {
  CHECK(hipMemMap(at, kPage, 0, handle, 0));
  hipMemAccessDesc grant{{hipMemLocationTypeDevice, 0}, flags};
  CHECK(hipMemSetAccess(at, kPage, &grant, 1));
  return at;
}
