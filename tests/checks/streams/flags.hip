// Flags between launches, GPUs and the host. Each scenario is right as it stands, and wrong with the bug planted.
#include <thread>

#include "../../support/runtime-scenarios.h"

constexpr int kCount = 64, kSystem = __HIP_MEMORY_SCOPE_SYSTEM;

__global__ void read_all(const int* data, int* out) { out[threadIdx.x] = data[threadIdx.x]; }

__global__ void report_often(int* data, int* progress, int* flag, bool writes_late) {
  if (!writes_late) *data = 7;
#pragma nounroll
  for (int step = 0; step < 500; step++) progress[1 + step % 8] = step, release(progress, step);
  release(flag, 1);
  if (writes_late) *data = 7;
}

SCENARIO(many_stores_before_a_host_flag) {
  int *data = device_zeros(kCount), *out = device_zeros(kCount), *progress = device_zeros(9), *flag = pinned_zeros(1);
  report_often<<<1, 1, 0, new_stream()>>>(data, progress, flag, bug);
  while (!__atomic_load_n(flag, __ATOMIC_ACQUIRE)) std::this_thread::yield();
  read_all<<<1, kCount, 0, new_stream()>>>(data, out);
}

__global__ void publish(int* data, int* flag) { *data = 7, release(flag, 1); }

__global__ void take(const int* data, int* flag, int* out, bool reads_early) {
  if (reads_early) out[threadIdx.x] = data[threadIdx.x];
  while (!acquire(flag)) {}
  out[kCount + threadIdx.x] = data[threadIdx.x];
}

SCENARIO(read_before_the_acquire) {
  int *data = device_zeros(kCount), *flag = device_zeros(1), *out = device_zeros(2 * kCount);
  take<<<1, kCount, 0, new_stream()>>>(data, flag, out, bug);
  publish<<<1, 1, 0, new_stream()>>>(data, flag);
}

__global__ void store_relaxed(int* word, int value) { __hip_atomic_store(word, value, __ATOMIC_RELAXED, kSystem); }

SCENARIO(relaxed_stores) {
  int *word = device_zeros(kCount), *out = device_zeros(kCount);
  for (int id : {1, 2}) store_relaxed<<<1, 1, 0, new_stream()>>>(word, id);
  if (bug) read_all<<<1, kCount, 0, new_stream()>>>(word, out);
}

// The first of very many operations is remembered exactly.
SCENARIO(far_apart) {
  constexpr int kLaunches = 1500;
  int *data = device_zeros(2 * kLaunches), *out = device_zeros(1);
  hipStream_t writer = new_stream(), reader = new_stream();
  for (int launch = 0; launch < kLaunches; launch++) {
    CHECK(hipMemsetAsync(data + 2 * launch, 1, sizeof(int), writer));
    if (launch == 700) CHECK(hipStreamWaitEvent(reader, recorded(writer), 0));
  }
  read_all<<<1, 1, 0, reader>>>(data + 2 * (bug ? 701 : 700), out);
}

static void on_two_gpus(int* (&flags)[2], unsigned grain) {
  for (int rank : {0, 1}) {
    CHECK(hipSetDevice(rank));
    CHECK(hipDeviceEnablePeerAccess(1 - rank, 0));
    CHECK(hipExtMallocWithFlags((void**)&flags[rank], sizeof(int), grain));
    CHECK(hipMemset(flags[rank], 0, sizeof(int)));
    CHECK(hipDeviceSynchronize());
  }
}

template <bool kExact>
__global__ void meet(int* mine, int* theirs, int call) {
  release(theirs, call);
  while (kExact ? acquire(mine) != call : acquire(mine) < call) {}
}

static void meet_often(int* (&flags)[2], bool exact, int calls) {
  for (int call = 1; call <= calls; call++) {
    for (int rank : {0, 1}) {
      CHECK(hipSetDevice(rank));
      (exact ? meet<true> : meet<false>)<<<1, 1>>>(flags[rank], flags[1 - rank], call);
    }
  }
  CHECK(hipSetDevice(0));
}

SCENARIO(one_call_ahead) {
  int* flags[2];
  on_two_gpus(flags, hipDeviceMallocFinegrained);
  meet_often(flags, bug, 3);
}

SCENARIO(coarse_flags_between_gpus) {
  int* flags[2];
  on_two_gpus(flags, bug ? hipDeviceMallocDefault : hipDeviceMallocFinegrained);
  meet_often(flags, false, 1);
}

__global__ void play(int* mine, int* theirs, int side) {
  for (int turn = 1; turn <= 20; turn++) {
    if (side == 0) release(theirs, turn);
    while (acquire(mine) != turn) {}
    if (side == 1) release(theirs, turn);
  }
}

// Exact waits are right where the writer waits for an answer.
SCENARIO(exact_waits_in_turn) {
  int* flags = device_zeros(2);
  for (int side : {0, 1}) play<<<1, 1, 0, new_stream()>>>(flags + side, flags + 1 - side, side);
}

__global__ void count_under_lock(int* lock, int* count) {
  for (int round = 0; round < 10; round++) {
    do {
      while (acquire(lock) != 0) {}
    } while (atomicCAS(lock, 0, 1) != 0);
    __threadfence();
    ++*count;
    release(lock, 0);
  }
}

SCENARIO(lock_between_streams) {
  int *lock = device_zeros(1), *count = device_zeros(1);
  for (int stream = 0; stream < 3; stream++) count_under_lock<<<1, 1, 0, new_stream()>>>(lock, count);
  CHECK(hipDeviceSynchronize());
  EXPECT(fetch(count) == 30);
}

SCENARIO(replayed_graph) {
  int *data = device_zeros(kCount), *flag = device_zeros(1), *out = device_zeros(kCount);
  hipStream_t stream = new_stream();
  hipGraph_t graph;
  hipGraphExec_t instance;
  CHECK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
  read_all<<<1, kCount, 0, stream>>>(data, out);
  CHECK(hipStreamEndCapture(stream, &graph));
  CHECK(hipGraphInstantiate(&instance, graph, nullptr, nullptr, 0));
  publish<<<1, 1, 0, bug ? new_stream() : stream>>>(data, flag);
  for (int replay = 0; replay < 3; replay++) CHECK(hipGraphLaunch(instance, stream));
}

// One scalar load fetches all four fields.
__global__ void use_three(const int4* __restrict__ fields, int* __restrict__ out) {
  out[threadIdx.x] = fields->x * threadIdx.x + fields->y * fields->z;
}

__global__ void store(int* word) { *word = 1; }

SCENARIO(field_beside_a_widened_load) {
  int *fields = device_zeros(4), *out = device_zeros(kCount);
  use_three<<<1, kCount, 0, new_stream()>>>((int4*)fields, out);
  store<<<1, 1, 0, new_stream()>>>(fields + (bug ? 2 : 3));
}

__global__ void produce(int* slot, int* flags, int first, int last, bool waits) {
  for (int step = first; step <= last; step++) {
    while (waits && acquire(flags + 1) < step - 1) {}
    *slot = step;
    release(flags, step);
  }
}

__global__ void consume(const int* slot, int* flags, int first, int last, int* sum) {
  for (int step = first; step <= last; step++) {
    while (acquire(flags) < step) {}
    *sum += *slot;
    release(flags + 1, step);
  }
}

// Left to itself, the producer would be done before the consumer first polls.
static void pipeline(int steps_a_launch) {
  int *slot = device_zeros(1), *flags = device_zeros(2), *sum = device_zeros(1);
  hipStream_t writer = new_stream(), reader = new_stream();
  int* all_queued = pinned_zeros(1);
  for (hipStream_t stream : {writer, reader}) CHECK(hipStreamWaitValue32(stream, all_queued, 1, hipStreamWaitValueGte, ~0u));
  for (int step = 1; step <= 6; step += steps_a_launch) {
    produce<<<1, 1, 0, writer>>>(slot, flags, step, step + steps_a_launch - 1, !bug);
    consume<<<1, 1, 0, reader>>>(slot, flags, step, step + steps_a_launch - 1, sum);
  }
  CHECK(hipStreamWriteValue32(new_stream(), all_queued, 1, 0));
}

SCENARIO(pipeline_of_launches) { pipeline(1); }
SCENARIO(pipeline_in_a_loop) { pipeline(6); }

template <bool kExact>
__global__ void work_and_meet(int* count, int* data) {
  for (int round = 1; round <= 2; round++) {
    for (int i = 0; i < 3000; i++) data[blockIdx.x] += i ^ data[32 + i % 32];
    atomicAdd(count, 1);
    const int goal = round * gridDim.x;
    while (kExact ? acquire(count) != goal : acquire(count) < goal) {}
  }
}

SCENARIO(one_block_ahead) {
  (bug ? work_and_meet<true> : work_and_meet<false>)<<<4, 1>>>(device_zeros(1), device_zeros(kCount));
}

SCENARIO(stream_waits_for_one_value) {
  int* flag = device_zeros(1);
  hipStream_t writer = new_stream(), waiter = new_stream();
  CHECK(hipStreamWaitValue32(waiter, flag, 1, bug ? hipStreamWaitValueEq : hipStreamWaitValueGte, ~0u));
  CHECK(hipStreamWriteValue32(writer, flag, 1, 0));
  CHECK(hipStreamSynchronize(writer));
  CHECK(hipStreamWriteValue32(writer, flag, 2, 0));
}

// Alone on its GPU, it takes a ticket lock, reads what the last holder wrote, and then sets a flag somewhere else.
__global__ void add_in_turn(int* lock, int* sum, int* done) {
  const int ticket = atomicAdd(lock, 1);
  while (acquire(lock + 1) != ticket) {}
  *sum += 1;
  release(done, 1);
  release(lock + 1, ticket + 1);
}

SCENARIO(ticket_lock_and_a_flag) {
  int *lock = device_zeros(2), *sum = device_zeros(1), *done = device_zeros(1);
  for (int launch = 0; launch < 3; launch++) {
    add_in_turn<<<1, 1, 0, new_stream()>>>(lock, sum, done);
    std::this_thread::sleep_for(std::chrono::milliseconds(200));
  }
}

__global__ void take_command(int* mailbox, int* out) {
  __shared__ int command;
  if (threadIdx.x == 0) while (!(command = acquire(mailbox))) {}
  __syncthreads();
  out[threadIdx.x] = command;
}

SCENARIO(poll_into_shared_memory) {
  int* mailbox;
  CHECK(hipHostMalloc(&mailbox, sizeof(int), bug ? hipHostMallocNonCoherent : hipHostMallocCoherent));
  *mailbox = 0;
  take_command<<<1, 2 * kCount>>>(mailbox, device_zeros(2 * kCount));
  __atomic_store_n(mailbox, 1, __ATOMIC_RELEASE);
}

constexpr int kSlots = 4, kSteps = 12;

__global__ void send_through_ring(int* ring, int slots, int* tail, int* head, int credit) {
  for (int step = 0; step < kSteps; step++) {
    while (acquire(head) + credit <= step) {}
    ring[step % slots * kCount + threadIdx.x] = step;
    release(tail, step + 1);
  }
}

__global__ void receive(const int* ring, int slots, int* tail, int* head, int* out) {
#pragma nounroll
  for (int step = 0; step < kSteps; step++) {
    while (acquire(tail) <= step) {}
    out[threadIdx.x] += ring[step % slots * kCount + threadIdx.x];
    release(head, step + 1);
  }
}

// The producer gets as far ahead as it can before the consumer is queued.
static void use_ring(int slots, int credit) {
  int *ring = device_zeros(slots * kCount), *tail = device_zeros(1), *head = device_zeros(1), *out = device_zeros(kCount);
  hipStream_t sender = new_stream(), receiver = new_stream();
  send_through_ring<<<1, kCount, 0, sender>>>(ring, slots, tail, head, credit);
  std::this_thread::sleep_for(std::chrono::milliseconds(300));
  receive<<<1, kCount, 0, receiver>>>(ring, slots, tail, head, out);
}

SCENARIO(ring_with_a_late_consumer) { use_ring(kSlots, kSlots + bug); }
SCENARIO(ring_after_its_producer) { use_ring(bug ? kSlots : kSteps, kSteps); }

__global__ void count_up(int* data, int* flag) {
#pragma nounroll
  for (int step = 0; step < kSteps; step++) data[step] = step, release(flag, step + 1);
}

__global__ void take_newest(const int* data, int* flag, int* out) {
  int ready;
  while ((ready = acquire(flag)) < 1) {}
  *out = data[ready - 1];
}

__global__ void take_last_if_there(const int* data, int* flag, int* out) {
  int ready;
  while ((ready = acquire(flag)) < 1) {}
  if (ready >= kSteps) *out = data[kSteps - 1];
}

__global__ void take_last_or_give_up(const int* data, int* flag, int* out, int tries) {
#pragma nounroll
  while (acquire(flag) < kSteps)
    if (--tries == 0) return;
  *out = data[kSteps - 1];
}

__global__ void hand_over(int* data, int* mailbox) {
#pragma nounroll
  for (int step = 1; step < kSteps; step++) {
    while (acquire(mailbox) > 0) {}
    *data = step, release(mailbox, step);
  }
}

__global__ void empty_mailbox(const int* data, int* mailbox, int* out) {
#pragma nounroll
  for (int step = 1; step < kSteps; step++) {
    while (acquire(mailbox) < 1) {}
    *out += *data, release(mailbox, 0);
  }
}

__global__ void take_as_many_as_lanes_see(const int* data, int* flag, int* out) {
  uint64_t ready;
  while (!(ready = __ballot(acquire(flag) > int(threadIdx.x)))) {}
  if (threadIdx.x == 0) *out = data[__popcll(ready) - 1];
}

__global__ void take_up_to_a_cached_count(const int* data, const volatile int* flag, int* out) {
  int taken = 0, ready = 0;
#pragma nounroll
  while (taken < kSteps) {
    if (taken < ready) *out += data[taken++];
    else ready = *flag, __threadfence_system();
  }
}

__global__ void count_in_halves(int* data, uint64_t* counts) {
#pragma nounroll
  for (uint64_t step = 1; step <= kSteps; step++) {
    data[step - 1] = step;
    __hip_atomic_store(counts, step / 3 << 32 | step, __ATOMIC_RELEASE, kSystem);
  }
}

__global__ void take_by_the_high_half(const int* data, int* counts, int* out, int count) {
  while (acquire(counts + 1) < count) {}
  *out = data[3 * count - 1];
}

SCENARIO(late_polls_that_need_what_they_read) {
  int *data = device_zeros(kSteps), *flag = device_zeros(1), *out = device_zeros(8);
  int *halved = device_zeros(kSteps), *counts = device_zeros(2);
  count_in_halves<<<1, 1, 0, new_stream()>>>(halved, (uint64_t*)counts);
  int *letter = device_zeros(1), *mailbox = device_zeros(1);
  count_up<<<1, 1, 0, new_stream()>>>(data, flag);
  std::this_thread::sleep_for(std::chrono::milliseconds(300));
  take_newest<<<1, 1, 0, new_stream()>>>(data, flag, out);
  take_last_if_there<<<1, 1, 0, new_stream()>>>(data, flag, out + 1);
  take_last_or_give_up<<<1, 1, 0, new_stream()>>>(data, flag, out + 2, 1000);
  take_last_or_give_up<<<1, 1, 0, new_stream()>>>(data, flag, out + 3, 1);
  take_as_many_as_lanes_see<<<1, kCount, 0, new_stream()>>>(data, flag, out + 5);
  take_up_to_a_cached_count<<<1, 1, 0, new_stream()>>>(data, flag, out + 6);
  take_by_the_high_half<<<1, 1, 0, new_stream()>>>(halved, counts, out + 7, 2);
  hand_over<<<1, 1, 0, new_stream()>>>(letter, mailbox);
  empty_mailbox<<<1, 1, 0, new_stream()>>>(letter, mailbox, out + 4);
}
