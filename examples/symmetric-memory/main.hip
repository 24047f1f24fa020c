// Sums arrays over all ranks, and then over each half of them, and compares the sums with the host's.
#include "all_reduce.h"

static float input(int rank, size_t i) { return 1.0f / float(1 + (i * 7 + rank * 131) % 997); }

static void check_sums(const Group& group, std::initializer_list<size_t> counts) {
  const SymmetricMemory memory(group, std::max(counts));
  const std::vector<int> devices = group.gather(current_device());
  for (size_t count : counts) {
    std::vector<float> own(count);
    for (size_t i = 0; i < count; ++i) own[i] = input(devices[group.rank], i);
    const DeviceArray<float> values(own);
    const char* algorithm = all_reduce(memory, values.data(), count);

    const std::vector<float> sums = values.download();
    for (size_t i = 0; i < count; ++i) {
      float expected = 0;
      for (int device : devices) expected += input(device, i);
      if (sums[i] != expected)
        fail("%s, rank %d: element %zu is %g, not %g", algorithm, group.rank, i, sums[i], expected);
    }
    group.barrier();
    if (group.rank == 0) {
      std::printf("%s: %s all-reduce of %zu floats is right on %d ranks\n", group.name.c_str(), algorithm, count,
                  group.size);
      std::fflush(stdout);
    }
  }
}

static void run_rank(int rank, int ranks) {
  check_sums(Group("world", rank, ranks), {1, 10'000, 70'001});
  if (ranks < 4) return;
  const int parity = rank % 2;
  check_sums(Group(parity ? "odd" : "even", rank / 2, (ranks + 1 - parity) / 2), {1'000});
}

int main(int argc, char** argv) {
  choose_bug(argc, argv, {"double-map"});
  return run_ranks(run_rank);
}
