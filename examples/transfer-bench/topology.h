// The machine's NUMA nodes and GPUs, and the links between the GPUs.
#pragma once

#include "memory.h"

// The nodes on which this process may allocate.
inline std::vector<int> numa_nodes() {
  if (!has_numa()) return {0};
  std::vector<int> nodes;
  for (int node = 0; node <= numa_max_node(); ++node) {
    if (numa_bitmask_isbitset(numa_all_nodes_ptr, node)) nodes.push_back(node);
  }
  return nodes;
}

inline std::string describe_link(int from, int to) {
  if (from == to) return "-";
  uint32_t type, hops;
  CHECK(hipExtGetLinkTypeAndHopCount(from, to, &type, &hops));
  // The numbers are those of hsa_amd_link_info_type_t.
  return (type == 4 ? "xGMI/" : type == 2 ? "PCIe/" : "other/") + std::to_string(hops);
}

inline void print_topology() {
  if (has_numa()) {
    std::printf("NUMA nodes: %zu\n", numa_nodes().size());
  } else {
    std::printf("NUMA policies are not available here, so none will be set\n");
  }
  for (int device = 0; device < device_count(); ++device) {
    hipDeviceProp_t properties;
    char bus[32];
    CHECK(hipGetDeviceProperties(&properties, device));
    CHECK(hipDeviceGetPCIBusId(bus, sizeof(bus), device));
    std::printf("GPU %d: %s at %s, link/hops to each GPU:", device, properties.name, bus);
    for (int peer = 0; peer < device_count(); ++peer) std::printf(" %6s", describe_link(device, peer).c_str());
    std::printf("\n");
  }
}

inline void enable_all_peers() {
  for (int device = 0; device < device_count(); ++device) {
    CHECK(hipSetDevice(device));
    for (int peer = 0; peer < device_count(); ++peer) {
      if (peer != device) CHECK(hipDeviceEnablePeerAccess(peer, 0));
    }
  }
}
