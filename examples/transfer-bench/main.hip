// Times a copy between every two kinds and places of memory, with each executor, and validates every one.
#include "executors.h"
#include "topology.h"

constexpr size_t kCount = 4099;  // Not a multiple of 4, so that the kernel has a tail.
constexpr size_t kBytes = kCount * sizeof(float);

struct Endpoint {
  Buffer source, destination;
};

static std::vector<Endpoint> allocate_endpoints() {
  std::vector<Place> places;
  for (Kind kind : {Kind::kHost, Kind::kHostFabric}) {
    for (int node : numa_nodes()) places.push_back({kind, node});
  }
  for (Kind kind : {Kind::kDevice, Kind::kFineGrained, Kind::kFabric}) {
    for (int device = 0; device < device_count(); ++device) places.push_back({kind, device});
  }

  std::vector<Endpoint> endpoints;
  for (Place place : places) {
    if (const std::optional<Buffer> source = allocate(place, kBytes)) {
      endpoints.push_back({*source, allocate(place, kBytes).value()});
    } else {
      std::printf("%s is not available\n", place.name().c_str());
    }
  }
  return endpoints;
}

// Gives every transfer data of its own, so that what an earlier one left behind cannot pass for its result.
class Validator {
 public:
  Validator() { CHECK(hipHostMalloc(&staging_, kBytes, hipHostMallocDefault)); }
  ~Validator() { CHECK(hipHostFree(staging_)); }

  int validated = 0;

  // Returns GB/s.
  double run(Executor executor, const Transfer& transfer) {
    std::vector<float> expected(kCount);
    for (const Buffer* source : transfer.sources) {
      ++fills_;
      for (size_t i = 0; i < kCount; ++i) expected[i] += staging_[i] = float(i * 31 % 1021) + 0.5f * fills_;
      CHECK(hipMemcpy(source->data, staging_, kBytes, hipMemcpyDefault));
    }
    const double seconds = execute(executor, transfer);
    for (const Buffer* destination : transfer.destinations) {
      CHECK(hipMemcpy(staging_, destination->data, kBytes, hipMemcpyDefault));
      if (!std::equal(expected.begin(), expected.end(), staging_)) {
        fail("the transfer from %s to %s gave wrong data", transfer.sources[0]->place.name().c_str(),
             destination->place.name().c_str());
      }
    }
    ++validated;
    return kBytes / seconds / 1e9;
  }

 private:
  float* staging_;
  int fills_ = 0;
};

static void print_all_pairs(const char* title, Executor executor, const std::vector<Endpoint>& endpoints,
                            Validator& validator) {
  std::printf("\n%-6s", title);
  for (const Endpoint& to : endpoints) std::printf(" %6s", to.destination.place.name().c_str());
  for (const Endpoint& from : endpoints) {
    std::printf("\n%-6s", from.source.place.name().c_str());
    for (const Endpoint& to : endpoints) {
      const Transfer copy = {{&from.source}, {&to.destination}, kCount};
      if (can_execute(executor, copy)) {
        std::printf(" %6.2f", validator.run(executor, copy));
      } else {
        std::printf(" %6s", "-");
      }
    }
  }
  std::printf("\n");
}

// One kernel sums several places into all of them.
static void reduce_and_broadcast(const std::vector<Endpoint>& endpoints, Validator& validator) {
  Transfer transfer = {{}, {}, kCount};
  for (size_t i = 0; i < endpoints.size() && i < kMaxEnds; ++i) {
    transfer.sources.push_back(&endpoints[i].source);
    transfer.destinations.push_back(&endpoints[i].destination);
  }
  const double speed = validator.run(Executor::kKernel, transfer);
  std::printf("\nsum of %zu sources into as many destinations: %.2f\n", transfer.sources.size(), speed);
}

int main(int argc, char** argv) {
  choose_bug(argc, argv, {"wrong-device", "numa-policy"});
  print_topology();
  enable_all_peers();
  const std::vector<Endpoint> endpoints = allocate_endpoints();
  Validator validator;

  std::printf(
      "\nGB/s from row to column. H: host, D: device, F: fine-grained, X: fabric handle, Y: host by fabric handle.\n"
      "Under hipsan these speeds are the emulation's, not a GPU's.\n");
  print_all_pairs("CPU", Executor::kCpu, endpoints, validator);
  print_all_pairs("kernel", Executor::kKernel, endpoints, validator);
  print_all_pairs("DMA", Executor::kDma, endpoints, validator);
  reduce_and_broadcast(endpoints, validator);
  std::printf("%d transfers validated\n", validator.validated);

  for (const Endpoint& endpoint : endpoints) {
    release(endpoint.source);
    release(endpoint.destination);
  }
}
