// Buffers in each kind of memory.
#pragma once

#include <numa.h>
#include <numaif.h>

#include <cstring>
#include <optional>

#include "../common/virtual_memory.h"

// Each is the letter that stands for it in the tables.
enum class Kind : char { kHost = 'H', kHostFabric = 'Y', kDevice = 'D', kFineGrained = 'F', kFabric = 'X' };

struct Place {
  Kind kind;
  int index;  // A NUMA node for host memory, and otherwise a GPU.

  bool is_host() const { return kind == Kind::kHost || kind == Kind::kHostFabric; }
  bool is_fabric() const { return kind == Kind::kFabric || kind == Kind::kHostFabric; }
  std::string name() const { return char(kind) + std::to_string(index); }
};

struct Buffer {
  Place place;
  size_t bytes;
  float* data = nullptr;
  MemoryHandle created = {}, imported = {};  // Of fabric memory.
};

// Containers often forbid the NUMA system calls.
inline bool has_numa() { return numa_available() >= 0; }

constexpr int kAnyNode = -1;

inline void prefer_node(int node) {
  if (has_numa()) numa_set_preferred(node);
}

inline void verify_node(const Buffer& buffer) {
  if (!has_numa()) return;
  for (size_t offset = 0; offset < buffer.bytes; offset += numa_pagesize()) {
    void* page = reinterpret_cast<char*>(buffer.data) + offset;
    int node;
    if (move_pages(0, 1, &page, nullptr, &node, 0) != 0) return;  // Not allowed here.
    if (node != buffer.place.index) fail("a page of %s is on node %d", buffer.place.name().c_str(), node);
  }
}

// The memory is mapped through its exported handle, as a rank on another machine of the fabric would map it.
inline bool create_fabric_memory(Buffer& buffer) {
  if (buffer.place.is_host() || runtime_version() < kRocm7_14) return false;
  const hipMemAllocationProp properties = memory_on(buffer.place.index, kFabricHandleType);
  const hipError_t created = hipMemCreate(&buffer.created, granular_size(buffer.bytes, properties), &properties, 0);
  if (created == hipErrorNotSupported) {
    (void)hipGetLastError();
    return false;
  }
  CHECK(created);

  unsigned char shared[64];
  CHECK(hipMemExportToShareableHandle(shared, buffer.created, kFabricHandleType, 0));
  CHECK(hipMemImportFromShareableHandle(&buffer.imported, shared, kFabricHandleType));
  buffer.bytes = granular_size(buffer.bytes, properties);
  CHECK(hipMemAddressReserve(reinterpret_cast<void**>(&buffer.data), buffer.bytes, 0, nullptr, 0));
  CHECK(hipMemMap(buffer.data, buffer.bytes, 0, buffer.imported, 0));
  for (int device = 0; device < device_count(); ++device) grant_access(buffer.data, buffer.bytes, device);
  return true;
}

// Returns nothing if this machine has no such memory.
inline std::optional<Buffer> allocate(Place place, size_t bytes) {
  Buffer buffer = {place, bytes};
  void** data = reinterpret_cast<void**>(&buffer.data);

  // The bug: naming the GPU in hipMemCreate's properties looks like enough, but from ROCm 7.2 it is not.
  const bool skips_selection = has_bug("wrong-device") && place.kind == Kind::kFabric;
  if (place.is_host()) {
    prefer_node(place.index);
  } else if (!skips_selection) {
    CHECK(hipSetDevice(place.index));
  }

  if (place.is_fabric()) {
    if (!create_fabric_memory(buffer)) {
      if (!has_bug("numa-policy")) prefer_node(kAnyNode);  // The bug: this early return leaves the preference set.
      return std::nullopt;
    }
  } else if (place.kind == Kind::kHost) {
    CHECK(hipHostMalloc(data, bytes, hipHostMallocNumaUser));
    std::memset(buffer.data, 0, bytes);
    verify_node(buffer);
  } else if (place.kind == Kind::kFineGrained) {
    CHECK(hipExtMallocWithFlags(data, bytes, hipDeviceMallocFinegrained));
  } else {
    CHECK(hipMalloc(data, bytes));
  }
  if (place.is_host()) prefer_node(kAnyNode);
  return buffer;
}

inline void release(const Buffer& buffer) {
  if (buffer.place.is_fabric()) {
    CHECK(hipMemUnmap(buffer.data, buffer.bytes));
    CHECK(hipMemAddressFree(buffer.data, buffer.bytes));
    CHECK(hipMemRelease(buffer.imported));
    CHECK(hipMemRelease(buffer.created));
  } else {
    CHECK(buffer.place.is_host() ? hipHostFree(buffer.data) : hipFree(buffer.data));
  }
}
