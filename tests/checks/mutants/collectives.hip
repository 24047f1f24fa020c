// Hand-made synchronisation between blocks, streams and GPUs, and hand-written loads. A comment marks each statement that
// the program does not need, or whose loss no check can see.
#include "mutants.h"

constexpr int kRanks = 2, kBlocks = 2, kThreads = 128, kCount = kBlocks * kThreads, kRounds = 3;

__device__ void set(int* flag, int value) { __hip_atomic_store(flag, value, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_SYSTEM); }

__device__ void await(int* flag, int value) {
  while (__hip_atomic_load(flag, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_SYSTEM) < value) {}
}

struct World {
  int *flags[kRanks], *input[kRanks], *scratch[kRanks], *output[kRanks];
};

static World connect() {
  World world;
  for (int rank = 0; rank < kRanks; rank++) {
    CHECK(hipSetDevice(rank));
    CHECK(hipDeviceEnablePeerAccess(1 - rank, 0));
    CHECK(hipExtMallocWithFlags((void**)&world.flags[rank], 256, hipDeviceMallocFinegrained));
    CHECK(hipMemset(world.flags[rank], 0, 256));
    for (int** buffer : {world.input, world.scratch, world.output}) buffer[rank] = upload(Values(kCount));
    CHECK(hipDeviceSynchronize());
  }
  return world;
}

// One thread of each block meets the same block of the other rank.
__device__ void meet(const World& world, int rank, int stage, int round) {
  if (threadIdx.x != 0) return;
  set(&world.flags[1 - rank][stage * kBlocks + blockIdx.x], round);
  await(&world.flags[rank][stage * kBlocks + blockIdx.x], round);
}

__global__ void refill(int* input, int value) { input[blockIdx.x * kThreads + threadIdx.x] = value; }

static void reduce_in_rounds(void (*kernel)(World, int, int)) {
  World world = connect();
  for (int round = 1; round <= kRounds; round++) {
    for (int rank = 0; rank < kRanks; rank++) {
      CHECK(hipSetDevice(rank));
      refill<<<kBlocks, kThreads>>>(world.input[rank], round + rank);
      kernel<<<kBlocks, kThreads>>>(world, rank, round);
    }
  }
  for (int rank = 0; rank < kRanks; rank++) {
    CHECK(hipSetDevice(rank));
    EXPECT(download(world.output[rank], kCount) == Values(kCount, 2 * kRounds + 1));
  }
}

__global__ void one_stage(World world, int rank, int round) {
  int i = blockIdx.x * kThreads + threadIdx.x;
  FLAG(meet(world, rank, 0, round));
  BARRIER();
  SYSTEM_FENCE();
  world.output[rank][i] = world.input[0][i] + world.input[1][i];
  BARRIER();
  FLAG(meet(world, rank, 1, round));
}

PROGRAM(one_stage_all_reduce) {
  reduce_in_rounds(one_stage);
}

// Each rank sums its half of a block's elements, and then both gather the halves.
__global__ void two_stages(World world, int rank, int round) {
  int i = blockIdx.x * kThreads + threadIdx.x, owner = threadIdx.x / (kThreads / kRanks);
  FLAG(meet(world, rank, 0, round));
  __syncthreads();
  SYSTEM_SCOPE(__ATOMIC_ACQUIRE);  // spare on gfx1100: both scopes are the same instructions
  if (owner == rank) world.scratch[rank][i] = world.input[0][i] + world.input[1][i];
  SYSTEM_SCOPE(__ATOMIC_RELEASE);  // spare on gfx1100: both scopes are the same instructions
  BARRIER();  // unseen on gfx942: the second wave happens to write before the first signals
  FLAG(meet(world, rank, 1, round));
  __syncthreads();
  SYSTEM_SCOPE(__ATOMIC_ACQUIRE);  // spare on gfx1100: both scopes are the same instructions
  world.output[rank][i] = world.scratch[owner][i];
}

PROGRAM(two_stage_all_reduce) {
  reduce_in_rounds(two_stages);
}

// A queue of two slots, between kernels on two streams.
__global__ void produce(int* slots, int* head, int* tail) {
  for (int item = 0; item < 6; item++) {
    FLAG(await(tail, item - 1));
    slots[item % 2 * kThreads + threadIdx.x] = item;
    DEVICE_SCOPE(__ATOMIC_RELEASE);  // spare on gfx1100: both scopes are the same instructions
    BARRIER();
    if (threadIdx.x == 0) set(head, item + 1);
  }
}

__global__ void consume(const int* slots, int* head, int* tail, int* sums) {
  for (int item = 0; item < 6; item++) {
    FLAG(await(head, item + 1));
    DEVICE_SCOPE(__ATOMIC_ACQUIRE);
    sums[threadIdx.x] += slots[item % 2 * kThreads + threadIdx.x];
    BARRIER();
    if (threadIdx.x == 0) set(tail, item + 1);
  }
}

PROGRAM(queue_between_streams) {
  int *slots = upload(Values(2 * kThreads)), *head = upload({0}), *tail = upload({0}), *sums = upload(Values(kThreads));
  hipStream_t streams[2];
  for (hipStream_t& stream : streams) CHECK(hipStreamCreate(&stream));
  produce<<<1, kThreads, 0, streams[0]>>>(slots, head, tail);
  consume<<<1, kThreads, 0, streams[1]>>>(slots, head, tail, sums);
  EXPECT(download(sums, kThreads) == Values(kThreads, 15));
}

__global__ void add_to_previous(int* sums, int* ready) {
  int i = blockIdx.x * kThreads + threadIdx.x;
  if (blockIdx.x > 0 && threadIdx.x == 0) FLAG(await(&ready[blockIdx.x - 1], 1));
  BARRIER();
  DEVICE_SCOPE(__ATOMIC_ACQUIRE);
  sums[i] = 1 + (blockIdx.x > 0 ? sums[i - kThreads] : 0);
  DEVICE_SCOPE(__ATOMIC_RELEASE);  // spare on gfx1100: both scopes are the same instructions
  BARRIER();
  if (threadIdx.x == 0) set(&ready[blockIdx.x], 1);
}

PROGRAM(chained_scan) {
  int* sums = upload(Values(4 * kThreads));
  add_to_previous<<<4, kThreads>>>(sums, upload(Values(4)));
  EXPECT(fetch(sums + 3 * kThreads) == 4);
}

__global__ void rotate_in_grid(int* data, int* arrived) {
  int i = blockIdx.x * kThreads + threadIdx.x;
  data[i] = i;
  BARRIER();
  if (threadIdx.x == 0) {
    FENCE();  // spare on gfx1100: the barrier has waited for the stores
    atomicAdd(arrived, 1);
    FLAG(await(arrived, kBlocks));
    FENCE();
  }
  BARRIER();
  data[kCount + i] = data[(i + kThreads) % kCount];
}

PROGRAM(grid_barrier) {
  int* data = upload(Values(2 * kCount));
  rotate_in_grid<<<kBlocks, kThreads>>>(data, upload({0}));
  EXPECT(fetch(data + kCount) == kThreads);
}

__global__ void add_by_hand(const int* in, int* out) {
  __shared__ int staged[kThreads];
  int first, second, again;
  const int* own = in + threadIdx.x;
  COUNTER("global_load_dword %0, %2, off\n global_load_dword %1, %2, off offset:4", "s_waitcnt vmcnt(1)", "v_mov_b32 %0, %0\n s_waitcnt vmcnt(0)" : "=&v"(first), "=&v"(second) : "v"(own));
  unsigned place = (unsigned)(size_t)(__attribute__((address_space(3))) int*)&staged[threadIdx.x];
  COUNTER("global_load_dword %0, %2, off", "s_waitcnt vmcnt(0)", "ds_write_b32 %1, %0" : "=&v"(again) : "v"(place), "v"(own + first - 5) : "memory");
  COUNTER("ds_read_b32 %0, %1", "s_waitcnt lgkmcnt(0)", "v_mov_b32 %0, %0" : "=&v"(again) : "v"(place) : "memory");
  out[threadIdx.x] = again + second;
}

PROGRAM(hand_written_loads) {
  int* out = device_memory(kThreads);
  add_by_hand<<<1, kThreads>>>(upload(Values(kThreads + 1, 5)), out);
  EXPECT(fetch(out) == 10);
}
