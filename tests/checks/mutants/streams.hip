// Common uses of streams. A comment marks each statement that the program does not need, or whose loss no check can see.
#include "mutants.h"

constexpr int kCount = 256;
constexpr size_t kBytes = kCount * sizeof(int);

__global__ void scale(const int* in, int* out, int factor) { out[threadIdx.x] = in[threadIdx.x] * factor; }
__global__ void accumulate(const int* in, int* sum) { sum[threadIdx.x] += in[threadIdx.x]; }

static hipEvent_t mark(hipStream_t stream) {
  hipEvent_t event;
  CHECK(hipEventCreate(&event));
  CHECK(hipEventRecord(event, stream));
  return event;
}

static int* pinned(int count, int value) {
  int* memory;
  CHECK(hipHostMalloc(&memory, count * sizeof(int)));
  std::fill_n(memory, count, value);
  return memory;
}

PROGRAM(double_buffering) {
  const int chunks = 4;
  hipStream_t up = new_stream(), work = new_stream(), down = new_stream();
  int *in = pinned(chunks * kCount, 1), *out = pinned(chunks * kCount, 0);
  int *inputs = device_memory(2 * kCount), *outputs = device_memory(2 * kCount);
  hipEvent_t computed[chunks], fetched[chunks];
  for (int chunk = 0; chunk < chunks; chunk++) {
    int slot = chunk % 2 * kCount;
    if (chunk >= 2) WAIT(hipStreamWaitEvent(up, computed[chunk - 2], 0));
    INIT(CHECK(hipMemcpyAsync(inputs + slot, in + chunk * kCount, kBytes, hipMemcpyHostToDevice, up)));
    WAIT(hipStreamWaitEvent(work, mark(up), 0));
    if (chunk >= 2) WAIT(hipStreamWaitEvent(work, fetched[chunk - 2], 0));
    scale<<<1, kCount, 0, work>>>(inputs + slot, outputs + slot, 3);
    computed[chunk] = mark(work);
    WAIT(hipStreamWaitEvent(down, computed[chunk], 0));
    CHECK(hipMemcpyAsync(out + chunk * kCount, outputs + slot, kBytes, hipMemcpyDeviceToHost, down));
    fetched[chunk] = mark(down);
  }
  WAIT(hipStreamSynchronize(down));
  EXPECT(std::accumulate(out, out + chunks * kCount, 0) == 3 * chunks * kCount);
}

PROGRAM(fork_and_join) {
  hipStream_t trunk = new_stream(), left = new_stream(), right = new_stream();
  int *in = upload(Values(kCount, 1)), *shared = device_memory(kCount), *sum = device_memory(kCount);
  int *a = device_memory(kCount), *b = device_memory(kCount);
  INIT(CHECK(hipMemsetAsync(sum, 0, kBytes, trunk)));
  scale<<<1, kCount, 0, trunk>>>(in, shared, 2);
  hipEvent_t fork = mark(trunk);
  WAIT(hipStreamWaitEvent(left, fork, 0));
  WAIT(hipStreamWaitEvent(right, fork, 0));
  scale<<<1, kCount, 0, left>>>(shared, a, 3);
  scale<<<1, kCount, 0, right>>>(shared, b, 5);
  WAIT(hipStreamWaitEvent(trunk, mark(left), 0));
  accumulate<<<1, kCount, 0, trunk>>>(a, sum);
  WAIT(hipStreamWaitEvent(trunk, mark(right), 0));
  accumulate<<<1, kCount, 0, trunk>>>(b, sum);
  WAIT(hipStreamSynchronize(left));  // spare: the trunk has waited for it
  WAIT(hipStreamSynchronize(trunk));
  EXPECT(download(sum, kCount) == Values(kCount, 16));
}

// Each GPU adds the other's values to its own, twice.
PROGRAM(exchange_between_gpus) {
  hipStream_t streams[2];
  hipEvent_t ready[2], taken[2];
  int *own[2], *received[2];
  for (int gpu = 0; gpu < 2; gpu++) {
    CHECK(hipSetDevice(gpu));
    streams[gpu] = new_stream(), own[gpu] = upload(Values(kCount, 1)), received[gpu] = device_memory(kCount);
    ready[gpu] = mark(streams[gpu]);
  }
  for (int round = 0; round < 2; round++) {
    for (int gpu = 0; gpu < 2; gpu++) {
      CHECK(hipSetDevice(gpu));
      WAIT(hipStreamWaitEvent(streams[gpu], ready[1 - gpu], 0));
      INIT(CHECK(hipMemcpyPeerAsync(received[gpu], gpu, own[1 - gpu], 1 - gpu, kBytes, streams[gpu])));
      taken[gpu] = mark(streams[gpu]);
    }
    for (int gpu = 0; gpu < 2; gpu++) {
      CHECK(hipSetDevice(gpu));
      WAIT(hipStreamWaitEvent(streams[gpu], taken[1 - gpu], 0));
      accumulate<<<1, kCount, 0, streams[gpu]>>>(received[gpu], own[gpu]);
      ready[gpu] = mark(streams[gpu]);
    }
  }
  WAIT(hipEventSynchronize(ready[1]));
  EXPECT(download(own[1], kCount) == Values(kCount, 4));
}

PROGRAM(scratch_from_a_pool) {
  hipStream_t owner = new_stream(), user = new_stream();
  int *in = upload(Values(kCount, 1)), *out = device_memory(kCount), *scratch;
  for (int round = 0; round < 2; round++) {
    CHECK(hipMallocAsync((void**)&scratch, kBytes, owner));
    if (round == 0) INIT(CHECK(hipMemsetAsync(scratch, 0, kBytes, owner)));  // spare: overwritten by the next round
    if (round == 1) INIT(CHECK(hipMemsetAsync(scratch, 0, kBytes, owner)));
    accumulate<<<1, kCount, 0, owner>>>(in, scratch);
    WAIT(hipStreamWaitEvent(user, mark(owner), 0));
    scale<<<1, kCount, 0, user>>>(scratch, out, 7);
    WAIT(hipStreamWaitEvent(owner, mark(user), 0));
    CHECK(hipFreeAsync(scratch, owner));
  }
  WAIT(hipStreamSynchronize(user));
  EXPECT(download(out, kCount) == Values(kCount, 7));
  CHECK(hipDeviceSynchronize());
}

PROGRAM(captured_graph) {
  hipStream_t trunk = new_stream(), side = new_stream();
  int *in = upload(Values(kCount, 1)), *a = device_memory(kCount), *b = device_memory(kCount);
  int* sum = device_memory(kCount);
  INIT(CHECK(hipMemset(sum, 0, kBytes)));
  WAIT(hipDeviceSynchronize());
  hipGraph_t graph;
  hipGraphExec_t runnable;
  CHECK(hipStreamBeginCapture(trunk, hipStreamCaptureModeGlobal));
  CHECK(hipStreamWaitEvent(side, mark(trunk), 0));
  scale<<<1, kCount, 0, trunk>>>(in, a, 2);
  WAIT(hipStreamWaitEvent(side, mark(trunk), 0));
  scale<<<1, kCount, 0, side>>>(a, b, 3);
  WAIT(hipStreamWaitEvent(trunk, mark(side), 0));
  accumulate<<<1, kCount, 0, trunk>>>(b, sum);
  CHECK(hipStreamWaitEvent(trunk, mark(side), 0));
  CHECK(hipStreamEndCapture(trunk, &graph));
  CHECK(hipGraphInstantiate(&runnable, graph, nullptr, nullptr, 0));
  for (int round = 0; round < 2; round++) CHECK(hipGraphLaunch(runnable, trunk));
  WAIT(hipStreamSynchronize(trunk));
  EXPECT(download(sum, kCount) == Values(kCount, 12));
}

PROGRAM(staging_buffer) {
  hipStream_t stream = new_stream();
  int *staging = pinned(kCount, 0), *in = device_memory(kCount), *sum = upload(Values(kCount, 0));
  for (int round = 1; round <= 3; round++) {
    std::fill_n(staging, kCount, round);
    CHECK(hipMemcpyAsync(in, staging, kBytes, hipMemcpyHostToDevice, stream));
    WAIT(hipEventSynchronize(mark(stream)));
    accumulate<<<1, kCount, 0, stream>>>(in, sum);
  }
  WAIT(hipStreamSynchronize(stream));
  EXPECT(download(sum, kCount) == Values(kCount, 6));
}
