// The all-reduce of examples/symmetric-memory beside RCCL's, on the same input. Prints "equal" if all sums are.
#include <rccl/rccl.h>

#include "../../../examples/symmetric-memory/all_reduce.h"

#define CHECK_RCCL(call) \
  if (ncclResult_t status = (call)) fail("%s: %s", #call, ncclGetErrorString(status))

// Sixteenths, so that a sum is exact in any order.
static float input(int rank, size_t i) { return float(1 + (i * 31 + rank * 17 + i / 97) % 251) / 16; }

static ncclComm_t join(const Group& group) {
  union {
    ncclUniqueId id;
    int words[sizeof(ncclUniqueId) / sizeof(int)];
  } shared = {};
  if (group.rank == 0) CHECK_RCCL(ncclGetUniqueId(&shared.id));
  for (int& word : shared.words) word = group.gather(word)[0];
  ncclComm_t communicator;
  CHECK_RCCL(ncclCommInitRank(&communicator, group.size, shared.id, group.rank));
  return communicator;
}

static void run_rank(int rank, int ranks) {
  const auto counts = {1, 10'000, 70'001};  // The last takes the two-shot kernel.
  const Group group("world", rank, ranks);
  const SymmetricMemory memory(group, std::max(counts));
  const ncclComm_t communicator = join(group);
  for (size_t count : counts) {
    std::vector<float> own(count);
    for (size_t i = 0; i < count; ++i) own[i] = input(rank, i);
    const DeviceArray<float> ours(own), theirs(count);
    CHECK_RCCL(ncclAllReduce(ours.data(), theirs.data(), count, ncclFloat, ncclSum, communicator, nullptr));
    const char* algorithm = all_reduce(memory, ours.data(), count);
    if (ours.download() != theirs.download()) fail("rank %d: %s sums of %zu floats differ", rank, algorithm, count);
  }
  CHECK_RCCL(ncclCommDestroy(communicator));
}

int main() {
  const int status = run_ranks(run_rank);
  if (status == 0) std::puts("equal");
  return status;
}
