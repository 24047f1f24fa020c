// RCCL's five collectives on every GPU, checked against the host:  collectives process|processes GPUS SEED COUNT...
// Each case prints "ok NAME" or "failed NAME".
#include <hip/hip_runtime_api.h>
#include <rccl/rccl.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>

#define CHECK(call)                                         \
  if (int status = (call)) {                                \
    printf("failed %s with status %d\n", #call, status);    \
    exit(1);                                                \
  }

struct Rank {
  int number;
  ncclComm_t communicator;
  hipStream_t stream;
  float *input, *output;
};

static int ranks, seed;
static size_t count;

// Small whole numbers, so that a sum is exact in any order.
static float value(int rank, size_t at) { return (at * 31 + rank * 17 + seed * 7 + at / 97) % 251; }

static float sum(size_t at) {
  float total = 0;
  for (int rank = 0; rank < ranks; rank++) total += value(rank, at);
  return total;
}

struct Collective {
  const char *name;
  bool takesAll, givesAll;
  int (*start)(Rank &);
  float (*expected)(int rank, size_t at);
};

static const Collective collectives[] = {
    {"all-reduce", false, false,
     [](Rank &r) -> int { return ncclAllReduce(r.input, r.output, count, ncclFloat, ncclSum, r.communicator, r.stream); },
     [](int, size_t at) { return sum(at); }},
    {"all-gather", false, true,
     [](Rank &r) -> int { return ncclAllGather(r.input, r.output, count, ncclFloat, r.communicator, r.stream); },
     [](int, size_t at) { return value(at / count, at % count); }},
    {"reduce-scatter", true, false,
     [](Rank &r) -> int { return ncclReduceScatter(r.input, r.output, count, ncclFloat, ncclSum, r.communicator, r.stream); },
     [](int rank, size_t at) { return sum(rank * count + at); }},
    {"broadcast", false, false,
     [](Rank &r) -> int { return ncclBroadcast(r.input, r.output, count, ncclFloat, seed % ranks, r.communicator, r.stream); },
     [](int, size_t at) { return value(seed % ranks, at); }},
    {"send-receive", false, false,
     [](Rank &r) -> int {
       CHECK(ncclSend(r.input, count, ncclFloat, (r.number + 1) % ranks, r.communicator, r.stream));
       return ncclRecv(r.output, count, ncclFloat, (r.number + ranks - 1) % ranks, r.communicator, r.stream);
     },
     [](int rank, size_t at) { return value((rank + ranks - 1) % ranks, at); }},
};

// Buffers have their exact size, and outputs start unwritten.
static bool run(const Collective &collective, std::vector<Rank> &own) {
  std::vector<float> input(collective.takesAll ? ranks * count : count), output(collective.givesAll ? ranks * count : count);
  for (Rank &rank : own) {
    for (size_t at = 0; at < input.size(); at++) input[at] = value(rank.number, at);
    CHECK(hipSetDevice(rank.number));
    CHECK(hipMalloc((void **)&rank.input, input.size() * sizeof(float)));
    CHECK(hipMalloc((void **)&rank.output, output.size() * sizeof(float)));
    CHECK(hipMemcpy(rank.input, input.data(), input.size() * sizeof(float), hipMemcpyHostToDevice));
  }
  CHECK(ncclGroupStart());
  for (Rank &rank : own) CHECK(collective.start(rank));
  CHECK(ncclGroupEnd());
  for (Rank &rank : own) CHECK(hipStreamSynchronize(rank.stream));
  bool isRight = true;
  for (Rank &rank : own) {
    CHECK(hipSetDevice(rank.number));
    CHECK(hipMemcpy(output.data(), rank.output, output.size() * sizeof(float), hipMemcpyDeviceToHost));
    for (size_t at = 0; at < output.size(); at++) isRight &= output[at] == collective.expected(rank.number, at);
    CHECK(hipFree(rank.input));
    CHECK(hipFree(rank.output));
  }
  return isRight;
}

static void runAll(std::vector<Rank> own, char **counts) {
  for (Rank &rank : own) {
    CHECK(hipSetDevice(rank.number));
    CHECK(hipStreamCreate(&rank.stream));
  }
  for (; *counts; counts++) {
    count = atol(*counts);
    for (const Collective &collective : collectives) {
      bool isRight = run(collective, own);
      if (!isRight || own[0].number == 0) printf("%s %s of %zu\n", isRight ? "ok" : "failed", collective.name, count);
    }
  }
  for (Rank &rank : own) {
    CHECK(ncclCommDestroy(rank.communicator));
    CHECK(hipStreamDestroy(rank.stream));
  }
}

static int runInOneProcess(char **counts) {
  CHECK(hipSetDevice(0));
  std::vector<ncclComm_t> communicators(ranks);
  CHECK(ncclCommInitAll(communicators.data(), ranks, nullptr));
  std::vector<Rank> own;
  for (int number = 0; number < ranks; number++) own.push_back({number, communicators[number]});
  runAll(own, counts);
  return 0;
}

static int runInProcesses(char **counts) {
  struct Meeting {
    ncclUniqueId id;
    std::atomic<bool> hasId;
  };
  auto *meeting = (Meeting *)mmap(nullptr, sizeof(Meeting), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  for (int number = 0; number < ranks; number++) {
    if (fork() != 0) continue;
    Rank rank{number};
    CHECK(hipSetDevice(number));
    if (number == 0) {
      CHECK(ncclGetUniqueId(&meeting->id));
      meeting->hasId = true;
    }
    while (!meeting->hasId) usleep(10000);
    CHECK(ncclCommInitRank(&rank.communicator, ranks, meeting->id, number));
    runAll({rank}, counts);
    exit(0);
  }
  for (int status; wait(&status) > 0;) {
    if (status != 0) return 1;
  }
  return 0;
}

int main(int, char **arguments) {
  setlinebuf(stdout);
  ranks = atoi(arguments[2]);
  seed = atoi(arguments[3]);
  return std::string(arguments[1]) == "processes" ? runInProcesses(arguments + 4) : runInOneProcess(arguments + 4);
}
