// For the streams check. Each scenario is right as it stands, and races with the bug planted.
#include <dlfcn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <fstream>
#include <thread>

#include "../support/runtime-scenarios.h"

constexpr int kCount = 64;

__global__ void produce(int* data) { data[threadIdx.x] = threadIdx.x; }
__global__ void consume(const int* data, int* out) { out[threadIdx.x] = data[threadIdx.x] + 1; }
__global__ void write_column(char* matrix, int column) { matrix[threadIdx.x * 3 + column] = column; }
__global__ void count(int* total) { atomicAdd(total, 1); }

__global__ void produce_and_signal(int* data, int* flag) {
  data[threadIdx.x] = threadIdx.x;
  __syncthreads();
  if (flag && threadIdx.x == 0) release(flag, 1);
}

__global__ void await_and_consume(const int* data, int* out, int* flag, bool swaps) {
  if (flag && threadIdx.x == 0) {
    while (swaps ? atomicCAS(flag, 1, 0) != 1 : !acquire(flag)) {}
    __threadfence();
  }
  __syncthreads();
  out[threadIdx.x] = data[threadIdx.x] + 1;
}

struct Pair {
  int *data = device_zeros(kCount), *out = device_zeros(kCount);
  hipStream_t first = new_stream(), second = new_stream();
  void write(hipStream_t stream) { produce<<<1, kCount, 0, stream>>>(data); }
  void read(hipStream_t stream) { consume<<<1, kCount, 0, stream>>>(data, out); }
};

SCENARIO(event_recorded_too_early) {
  Pair pair;
  if (!bug) pair.write(pair.first);
  CHECK(hipStreamWaitEvent(pair.second, recorded(pair.first), 0));
  if (bug) pair.write(pair.first);
  pair.read(pair.second);
}

SCENARIO(through_a_third_stream) {
  Pair pair;
  hipStream_t third = new_stream();
  pair.read(pair.first);
  if (!bug) CHECK(hipStreamWaitEvent(third, recorded(pair.first), 0));
  CHECK(hipStreamWaitEvent(pair.second, recorded(third), 0));
  pair.write(pair.second);
}

SCENARIO(two_missing_waits) {
  Pair one, other;
  one.write(one.first);
  one.read(one.second);
  other.write(other.first);
  other.read(other.second);
}

SCENARIO(reused_pool_block) {
  Pair pair;
  for (hipStream_t user : {pair.first, pair.second}) {
    CHECK(hipMallocAsync((void**)&pair.data, kCount * sizeof(int), pair.first));
    if (!bug) CHECK(hipStreamWaitEvent(user, recorded(pair.first), 0));
    pair.write(user);
    CHECK(hipStreamWaitEvent(pair.first, recorded(user), 0));
    CHECK(hipFreeAsync(pair.data, pair.first));
  }
}

__global__ void produce_slowly(int* data, int rounds) {
  int value = threadIdx.x;
  for (int round = 0; round < rounds; round++) value = (value * value + 1) % kCount;
  data[threadIdx.x] = value;
}

__global__ void look_up(const int* indexes, int* table) { atomicAdd(&table[indexes[threadIdx.x]], 1); }

SCENARIO(reader_runs_first) {
  Pair pair;
  CHECK(hipMalloc(&pair.data, kCount * sizeof(int)));
  produce_slowly<<<1, kCount, 0, pair.first>>>(pair.data, 1000000);
  if (!bug) CHECK(hipStreamWaitEvent(pair.second, recorded(pair.first), 0));
  look_up<<<1, kCount, 0, pair.second>>>(pair.data, pair.out);
}

SCENARIO(null_stream) {
  Pair pair;
  pair.write(new_stream(bug ? hipStreamNonBlocking : hipStreamDefault));
  pair.read(nullptr);
}

SCENARIO(fill_that_does_not_wait) {
  Pair pair;
  CHECK(hipMemset(pair.data, 1, kCount * sizeof(int)));
  if (!bug) CHECK(hipStreamSynchronize(nullptr));
  pair.read(pair.first);
}

SCENARIO(fill_that_was_asked_to_wait) {
  Pair pair;
  unsigned waits = !bug;
  // Older releases lack it.
  auto set = (hipError_t (*)(const void*, int, void*))dlsym(RTLD_DEFAULT, "hipPointerSetAttribute");
  CHECK(set(&waits, HIP_POINTER_ATTRIBUTE_SYNC_MEMOPS, pair.data));
  CHECK(hipMemset(pair.data, 1, kCount * sizeof(int)));
  pair.read(pair.first);
}

SCENARIO(destroyed_stream) {
  Pair pair;
  pair.write(pair.first);
  if (!bug) CHECK(hipStreamDestroy(pair.first));
  pair.read(pair.second);
}

// The graph that the update came from owns the memory, and goes before the launch.
SCENARIO(updated_graph_with_memory) {
  Pair pair;
  auto capture = [&] {
    hipGraph_t graph;
    int* scratch;
    CHECK(hipStreamBeginCapture(pair.first, hipStreamCaptureModeGlobal));
    CHECK(hipMallocAsync((void**)&scratch, kCount * sizeof(int), pair.first));
    produce<<<1, kCount, 0, pair.first>>>(scratch);
    consume<<<1, kCount, 0, pair.first>>>(scratch, pair.data);
    CHECK(hipFreeAsync(scratch, pair.first));
    CHECK(hipStreamEndCapture(pair.first, &graph));
    return graph;
  };
  hipGraphExec_t instance;
  hipGraphNode_t culprit;
  hipGraphExecUpdateResult result;
  CHECK(hipGraphInstantiate(&instance, capture(), nullptr, nullptr, 0));
  hipGraph_t update = capture();
  CHECK(hipGraphExecUpdate(instance, update, &culprit, &result));
  CHECK(hipGraphDestroy(update));
  CHECK(hipGraphLaunch(instance, pair.first));
  pair.read(bug ? pair.second : pair.first);
}

SCENARIO(finished_but_never_waited_for) {
  Pair pair;
  pair.write(pair.first);
  usleep(50000);
  if (!bug) while (hipStreamQuery(pair.first) == hipErrorNotReady) {}
  pair.read(pair.second);
}

SCENARIO(another_host_thread) {
  Pair pair;
  std::thread([&] {
    pair.write(hipStreamPerThread);
    if (!bug) CHECK(hipStreamSynchronize(hipStreamPerThread));
  }).join();
  pair.read(hipStreamPerThread);
}

SCENARIO(interleaved_columns) {
  Pair pair;
  write_column<<<1, kCount, 0, pair.first>>>((char*)pair.data, 0);
  write_column<<<1, kCount, 0, pair.second>>>((char*)pair.data, 1);
  CHECK(hipMemset2DAsync((char*)pair.data + (bug ? 1 : 2), 3, 0, 1, kCount - 1, new_stream()));
}

SCENARIO(atomics_and_their_reset) {
  Pair pair;
  CHECK(hipMemsetAsync(pair.data, 0, sizeof(int), pair.first));
  if (!bug) CHECK(hipStreamWaitEvent(pair.second, recorded(pair.first), 0));
  for (hipStream_t stream : {pair.first, pair.second}) count<<<1, kCount, 0, stream>>>(pair.data);
}

static void by_flag(bool swaps) {
  Pair pair;
  int* flag = device_zeros(1);
  await_and_consume<<<1, kCount, 0, pair.second>>>(pair.data, pair.out, bug ? nullptr : flag, swaps);
  produce_and_signal<<<1, kCount, 0, pair.first>>>(pair.data, flag);
}

SCENARIO(release_and_acquire) { by_flag(false); }
SCENARIO(compare_and_swap) { by_flag(true); }

SCENARIO(host_polls_a_flag) {
  Pair pair;
  int* flag = pinned_zeros(1);
  produce_and_signal<<<1, kCount, 0, pair.first>>>(pair.data, bug ? nullptr : flag);
  while (!bug && !__atomic_load_n(flag, __ATOMIC_ACQUIRE)) usleep(100);
  pair.read(pair.second);
}

SCENARIO(host_sets_a_flag) {
  Pair pair;
  int* flag = pinned_zeros(1);
  await_and_consume<<<1, kCount, 0, pair.second>>>(pair.data, pair.out, flag, false);
  pair.write(pair.first);
  if (!bug) CHECK(hipStreamSynchronize(pair.first));
  __atomic_store_n(flag, 1, __ATOMIC_RELEASE);
}

SCENARIO(value_wait) {
  Pair pair;
  int* flag = device_zeros(1);
  if (!bug) CHECK(hipStreamWaitValue32(pair.second, flag, 1, hipStreamWaitValueEq, ~0u));
  pair.read(pair.second);
  pair.write(pair.first);
  CHECK(hipStreamWriteValue32(pair.first, flag, 1, 0));
}

SCENARIO(graph_edge) {
  Pair pair;
  hipGraph_t graph;
  hipGraphExec_t instance;
  CHECK(hipStreamBeginCapture(pair.first, hipStreamCaptureModeGlobal));
  if (!bug) pair.write(pair.first);
  CHECK(hipStreamWaitEvent(pair.second, recorded(pair.first), 0));
  if (bug) pair.write(pair.first);
  pair.read(pair.second);
  CHECK(hipStreamWaitEvent(pair.first, recorded(pair.second), 0));
  CHECK(hipStreamEndCapture(pair.first, &graph));
  CHECK(hipGraphInstantiate(&instance, graph, nullptr, nullptr, 0));
  for (hipStream_t stream : {pair.first, pair.second, pair.first}) CHECK(hipGraphLaunch(instance, stream));
}

SCENARIO(free_under_a_peer) {
  int* data = device_zeros(kCount);
  CHECK(hipSetDevice(1));
  CHECK(hipDeviceEnablePeerAccess(0, 0));
  produce<<<1, kCount>>>(data);
  usleep(300000);
  if (!bug) CHECK(hipDeviceSynchronize());
  CHECK(hipFree(data));
}

SCENARIO(another_process) {
  int channel[2], status;
  hipIpcMemHandle_t handle;
  EXPECT(pipe(channel) == 0);
  if (fork() == 0) {
    int* data;
    EXPECT(read(channel[0], &handle, sizeof handle) == sizeof handle);
    CHECK(hipIpcOpenMemHandle((void**)&data, handle, hipIpcMemLazyEnablePeerAccess));
    consume<<<1, kCount>>>(data, device_zeros(kCount));
    CHECK(hipDeviceSynchronize());
    std::exit(0);
  }
  Pair pair;
  CHECK(hipIpcGetMemHandle(&handle, pair.data));
  pair.write(pair.first);
  if (!bug) CHECK(hipStreamSynchronize(pair.first));
  EXPECT(write(channel[1], &handle, sizeof handle) == sizeof handle);
  EXPECT(wait(&status) > 0 && status == 0);
}

__global__ void step(int* data, int offset, int work) {
  unsigned state = offset;
  for (int turn = 0; turn < work; ++turn) state = state * state + 1;
  data[offset + threadIdx.x] += state;
}

static int parent_of(int pid) {
  std::ifstream stat("/proc/" + std::to_string(pid) + "/stat");
  std::string word;
  for (int field = 0; field < 4; ++field) stat >> word;
  return std::stoi(word);
}

/** hipsan is the parent of the process that watches over this one. */
static void print_peak_kilobytes() {
  std::ifstream status("/proc/" + std::to_string(parent_of(getppid())) + "/status");
  std::string word;
  while (status >> word && word != "VmHWM:") {}
  status >> word;
  std::puts(word.c_str());
}

// Two streams hand a moving window back and forth. The host, which is faster, waits only to take the measure.
SCENARIO(many_launches) {
  int* data = device_zeros(4096);
  hipStream_t streams[] = {new_stream(), new_stream()};
  hipEvent_t event = recorded(streams[0]);
  for (int count : {100'000, 300'000}) {
    for (int launch = 0; launch < count; ++launch) {
      if (launch % 50 == 0) {
        CHECK(hipEventRecord(event, streams[(launch / 50 + 1) % 2]));
        CHECK(hipStreamWaitEvent(streams[launch / 50 % 2], event, 0));
      }
      step<<<1, 64, 0, streams[launch / 50 % 2]>>>(data, launch % 2048, launch % 16 ? 1 : 10'000);
    }
    CHECK(hipDeviceSynchronize());
    print_peak_kilobytes();
  }
}

SCENARIO(queue_behind_a_gate) {
  Pair pair;
  int* flag = pinned_zeros(1);
  await_and_consume<<<1, kCount, 0, pair.first>>>(pair.data, pair.out, flag, false);
  for (int launch = 0; launch < 10'000; ++launch) pair.write(pair.first);
  CHECK(hipGetLastError());
  __atomic_store_n(flag, 1, __ATOMIC_RELEASE);
}
