// A window on each rank's GPU, all mapped into one flat range: rank p's lies at base + p * stride.
#pragma once

#include "../common/ranks.h"
#include "../common/virtual_memory.h"

template <typename Layout>
struct FlatRange {
  char* base;
  size_t stride;
  int rank, size;

  __host__ __device__ Layout* of(int peer) const { return reinterpret_cast<Layout*>(base + peer * stride); }
  __host__ __device__ Layout* own() const { return of(rank); }
};

// Uncached memory came with 7.0.2, whose version number is also that of 7.0.0 and 7.0.1. So only a higher one will do.
inline bool has_uncached_memory() {
  const int first_version = has_bug("api-error") ? kRocm7_0 : kRocm7_0 + 1;  // The bug: it trusts the shared number.
  return runtime_version() >= first_version;
}

template <typename Layout>
class Windows {
 public:
  // Every member of the group calls this. The windows start as zeros.
  explicit Windows(const Group& group) : group_(group) {
    // A stride as large as a GPU's memory has room for any window. On eight GPUs, that reserves terabytes.
    size_t free_bytes, total_bytes;
    CHECK(hipMemGetInfo(&free_bytes, &total_bytes));
    range_ = {nullptr, round_up(total_bytes, size_t(4) << 30), group.rank, group.size};
    CHECK(hipMemAddressReserve(reinterpret_cast<void**>(&range_.base), reserved_bytes(), 0, nullptr, 0));

    hipMemAllocationProp properties = memory_on(current_device(), hipMemHandleTypePosixFileDescriptor);
    if (has_uncached_memory()) properties.type = kUncachedType;
    bytes_ = granular_size(sizeof(Layout), properties);
    MemoryHandle own;
    CHECK(hipMemCreate(&own, bytes_, &properties, 0));
    map(group.rank, own);
    CHECK(hipMemset(range_.own(), 0, bytes_));
    CHECK(hipDeviceSynchronize());

    const std::vector<int> descriptors = group.gather_descriptors(export_descriptor(own));
    for (int peer = 0; peer < group.size; ++peer) {
      if (peer != group.rank) map(peer, import_descriptor(descriptors[peer]));
      close(descriptors[peer]);
    }
  }

  ~Windows() {
    CHECK(hipDeviceSynchronize());
    group_.barrier();
    for (int peer = 0; peer < group_.size; ++peer) {
      CHECK(hipMemUnmap(range_.of(peer), bytes_));
      CHECK(hipMemRelease(handles_[peer]));
    }
    CHECK(hipMemAddressFree(range_.base, reserved_bytes()));
  }

  const FlatRange<Layout>& range() const { return range_; }
  size_t reserved_bytes() const { return range_.size * range_.stride; }

 private:
  void map(int peer, MemoryHandle handle) {
    handles_[peer] = handle;
    CHECK(hipMemMap(range_.of(peer), bytes_, 0, handle, 0));
    grant_access(range_.of(peer), bytes_, current_device());
  }

  const Group& group_;
  FlatRange<Layout> range_;
  MemoryHandle handles_[kMaxRanks];
  size_t bytes_;
};
