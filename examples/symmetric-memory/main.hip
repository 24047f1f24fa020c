// Sums arrays over all ranks, and then over each half of them, and compares the sums with the host's.
#include <deque>

#include "all_reduce.h"

static float input(int rank, size_t i) { return 1.0f / float(1 + (i * 7 + rank * 131) % 997); }

static void check_sums(const Group& group, std::initializer_list<size_t> counts) {
  const SymmetricMemory memory(group, std::max(counts));
  const std::vector<int> devices = group.gather(current_device());
  std::deque<DeviceArray<float>> arrays;
  for (size_t count : counts) {
    std::vector<float> own(count);
    for (size_t i = 0; i < count; ++i) own[i] = input(devices[group.rank], i);
    arrays.emplace_back(own);
  }
  // One call follows another with no word between the hosts, as in a model's layers.
  std::vector<const char*> algorithms;
  for (size_t count : counts) algorithms.push_back(all_reduce(memory, arrays[algorithms.size()].data(), count));

  for (size_t call = 0; call < counts.size(); ++call) {
    const size_t count = counts.begin()[call];
    const char* algorithm = algorithms[call];
    const std::vector<float> sums = arrays[call].download();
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
  choose_bug(argc, argv, {"double-map", "stream-race", "missing-fence"});
  return run_ranks(run_rank);
}
