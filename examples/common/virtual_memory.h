// Helpers for HIP's virtual memory calls, with the names that older headers lack.
#pragma once

#include <cstdint>

#include "example.h"

// HIP_VERSION of some releases. 7.0.0, 7.0.1 and 7.0.2 all have the same.
constexpr int kRocm7_0 = 70051831, kRocm7_1 = 70100000, kRocm7_14 = 71400000;

#if HIP_VERSION > 70051831
inline const auto kUncachedType = hipMemAllocationTypeUncached;
#else
inline const auto kUncachedType = hipMemAllocationType(0x40000000);
#endif

#if HIP_VERSION >= 71400000
inline const auto kFabricHandleType = hipMemHandleTypeFabric;
#else
inline const auto kFabricHandleType = hipMemAllocationHandleType(8);
#endif

using MemoryHandle = hipMemGenericAllocationHandle_t;

inline hipMemAllocationProp memory_on(int device, hipMemAllocationHandleType shared_as) {
  hipMemAllocationProp properties = {};
  properties.type = hipMemAllocationTypePinned;
  properties.requestedHandleType = shared_as;
  properties.location = {hipMemLocationTypeDevice, device};
  return properties;
}

inline size_t granular_size(size_t bytes, const hipMemAllocationProp& properties) {
  size_t granularity;
  CHECK(hipMemGetAllocationGranularity(&granularity, &properties, hipMemAllocationGranularityRecommended));
  return round_up(bytes, granularity);
}

inline void grant_access(void* address, size_t bytes, int device) {
  hipMemAccessDesc access = {{hipMemLocationTypeDevice, device}, hipMemAccessFlagsProtReadWrite};
  CHECK(hipMemSetAccess(address, bytes, &access, 1));
}

inline int export_descriptor(MemoryHandle handle) {
  int descriptor;
  CHECK(hipMemExportToShareableHandle(&descriptor, handle, hipMemHandleTypePosixFileDescriptor, 0));
  return descriptor;
}

inline MemoryHandle import_descriptor(int descriptor) {
  // Up to 7.0 the call takes the descriptor's address, and from 7.1 the descriptor itself.
  void* argument = runtime_version() >= kRocm7_1 ? reinterpret_cast<void*>(intptr_t(descriptor)) : &descriptor;
  MemoryHandle handle;
  CHECK(hipMemImportFromShareableHandle(&handle, argument, hipMemHandleTypePosixFileDescriptor));
  return handle;
}
