// A block of memory on each rank's GPU, mapped into every rank of a group.
#pragma once

#include "../common/ranks.h"
#include "../common/virtual_memory.h"

constexpr int kMaxBlocks = 24;

// Starts each rank's memory. In a barrier, thread block b of rank r raises flags[b][r].
struct SignalPad {
  unsigned flags[kMaxBlocks][kMaxRanks];
};

// What a kernel needs to reach its peers. The addresses differ from one rank's process to another's.
struct Peers {
  int rank, size;
  SignalPad* pads[kMaxRanks];

  __device__ float* data(int peer) const { return reinterpret_cast<float*>(pads[peer] + 1); }
};

inline SignalPad* map_block(MemoryHandle handle, size_t bytes) {
  void* address;
  CHECK(hipMemAddressReserve(&address, bytes, 0, nullptr, 0));
  CHECK(hipMemMap(address, bytes, 0, handle, 0));
  if (has_bug("double-map")) {
    CHECK(hipMemMap(address, bytes, 0, handle, 0));  // A line pasted twice. The real runtime returns hipSuccess.
  }
  grant_access(address, bytes, current_device());
  return static_cast<SignalPad*>(address);
}

class SymmetricMemory {
 public:
  const size_t capacity;

  // Every member of the group calls this, with the same number of floats.
  SymmetricMemory(const Group& group, size_t capacity)
      : capacity(capacity), group_(group), peers_{group.rank, group.size, {}} {
    require_full_connectivity();
    allocate_own_block();
    rendezvous();
  }

  ~SymmetricMemory() {
    CHECK(hipDeviceSynchronize());
    group_.barrier();
    for (int peer = 0; peer < group_.size; ++peer) {
      CHECK(hipMemUnmap(peers_.pads[peer], bytes_));
      CHECK(hipMemRelease(handles_[peer]));
      CHECK(hipMemAddressFree(peers_.pads[peer], bytes_));
    }
  }

  const Peers& peers() const { return peers_; }

 private:
  void require_full_connectivity() const {
    const std::vector<int> devices = group_.gather(current_device());
    for (int peer = 0; peer < group_.size; ++peer) {
      if (peer == group_.rank) continue;
      int reachable;
      CHECK(hipDeviceCanAccessPeer(&reachable, current_device(), devices[peer]));
      if (!reachable) fail("GPU %d cannot reach GPU %d", current_device(), devices[peer]);
    }
  }

  void allocate_own_block() {
    const int rank = group_.rank;
    const hipMemAllocationProp properties = memory_on(current_device(), hipMemHandleTypePosixFileDescriptor);
    bytes_ = granular_size(sizeof(SignalPad) + capacity * sizeof(float), properties);
    CHECK(hipMemCreate(&handles_[rank], bytes_, &properties, 0));
    peers_.pads[rank] = map_block(handles_[rank], bytes_);
    CHECK(hipMemset(peers_.pads[rank], 0, sizeof(SignalPad)));
    CHECK(hipDeviceSynchronize());
  }

  void rendezvous() {
    const std::vector<int> descriptors = group_.gather_descriptors(export_descriptor(handles_[group_.rank]));
    for (int peer = 0; peer < group_.size; ++peer) {
      if (peer == group_.rank) continue;
      handles_[peer] = import_descriptor(descriptors[peer]);
      peers_.pads[peer] = map_block(handles_[peer], bytes_);
    }
    group_.barrier();
    for (int descriptor : descriptors) close(descriptor);
  }

  const Group& group_;
  Peers peers_;
  MemoryHandle handles_[kMaxRanks];
  size_t bytes_;
};
