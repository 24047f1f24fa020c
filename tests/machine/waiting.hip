// For the deadlock check: kernels that wait for ever with the bug planted, and ones that only seem to.
#include <poll.h>
#include <signal.h>
#include <unistd.h>

#include <thread>

#include "../support/runtime-scenarios.h"

__global__ void set(int* flag, int value) { release(flag, value); }
__global__ void await(int* flag) { while (!acquire(flag)) {} }

// As collective libraries wait: by a streaming load, and with a look at an abort flag whenever a count is full.
__global__ void await_abortable(int* flag, int* abort) {
  for (int spins = 0; !__builtin_nontemporal_load(flag);) {
    asm volatile("" ::: "memory");
    if (++spins < 10000) continue;
    spins = 0;
    if (acquire(abort)) return;
  }
}

__global__ void scribble(int* word) { *word = 2; }

__global__ void open_if_clear(int* flag) {
  if (acquire(flag) == 0) release(flag, 1);
  while (acquire(flag) != 1) {}
}

__global__ void await_counting(int* flag, long* spins_out) {
  long spins = 0;
  while (acquire(flag) != 1) ++spins;
  *spins_out = spins;
}

__global__ void await_with_backoff(int* flag) {
  for (int spins = 0; acquire(flag) < 1; ++spins) {
    if (spins > 100) __builtin_amdgcn_s_sleep(1);
  }
}

__global__ void await_napping(int* flag) {
  for (unsigned spins = 1; !acquire(flag); ++spins) {
    if (spins % 1024 == 0) __builtin_amdgcn_s_sleep(1);
  }
}

__global__ void await_as_a_block(int* flag) {
  __shared__ int ready;
  do {
    __syncthreads();
    if (threadIdx.x == 0) ready = acquire(flag);
    __syncthreads();
  } while (!ready);
}

__global__ void await_any(int* flags, int count) {
  for (;;) {
    for (int at = 0; at < count; ++at) {
      if (acquire(flags + at)) return;
    }
  }
}

__global__ void lock(int* mutex) {
  while (atomicCAS(mutex, 1, 0) != 1) {}
}

__global__ void keep_lock(int* mutex) {
  while (atomicExch(mutex, 1) != 0) {}
  if (blockIdx.x == 0) atomicExch(mutex, 0);
}

__global__ void gather(int* arrived, int expected) {
  if (threadIdx.x == 0) {
    atomicAdd(arrived, 1);
    while (acquire(arrived) < expected) {}
  }
  __syncthreads();
}

__global__ void poll_bounded(int* flag, unsigned tries) {
  for (unsigned at = 0; at < tries && !acquire(flag); ++at) {}
}

__global__ void poll_timed(int* flag, long ticks) {
  for (long start = __builtin_readcyclecounter(); !acquire(flag) && __builtin_readcyclecounter() - start < ticks;) {}
}

__global__ void search(int* stop, unsigned wanted) {
  for (unsigned state = 1; !acquire(stop); state = state * 1664525 + 1013904223) {
    if (state == wanted) release(stop, 1);
  }
}

__global__ void take_turns(int* turn, int parity, int rounds) {
  for (int round = 0; round < rounds; ++round) {
    while (acquire(turn) != 2 * round + parity) {}
    release(turn, 2 * round + parity + 1);
  }
}

__global__ void barrier(int* mine, int* peer, int call, bool wants_equal) {
  release(peer, call);
  while (wants_equal ? acquire(mine) != call : acquire(mine) < call) {}
}

// Wave 1 counts on wave 0's having run first.
__global__ void hurry(int* flag, int* seen) {
  if (threadIdx.x == 0) release(flag, 1);
  if (threadIdx.x == 64) *seen = acquire(flag);
}

__global__ void append(int* number, int digit) {
  for (int old = 0, seen; (seen = atomicCAS(number, old, old * 10 + digit)) != old;) old = seen;
}

/** A flag that another stream sets, unless the bug is planted. */
struct Flag {
  int* word = device_zeros(8);
  hipStream_t stream = new_stream();
  ~Flag() { if (!bug) set<<<1, 1, 0, new_stream()>>>(word, 1); }
};

SCENARIO(counting) { Flag flag; await_counting<<<1, 1, 0, flag.stream>>>(flag.word, (long*)flag.word + 1); }
SCENARIO(backoff) { Flag flag; await_with_backoff<<<2, 128, 0, flag.stream>>>(flag.word); }
SCENARIO(napping) { Flag flag; await_napping<<<1, 1, 0, flag.stream>>>(flag.word); }
SCENARIO(whole_block) { Flag flag; await_as_a_block<<<2, 192, 0, flag.stream>>>(flag.word); }
SCENARIO(any_of_several) { Flag flag; await_any<<<1, 1, 0, flag.stream>>>(flag.word, 5); }
SCENARIO(mutex) { Flag flag; lock<<<1, 1, 0, flag.stream>>>(flag.word); }
SCENARIO(lock_never_released) { keep_lock<<<3, 1>>>(device_zeros(1)); }
SCENARIO(value_wait) { Flag flag; CHECK(hipStreamWaitValue32(flag.stream, flag.word, 1, hipStreamWaitValueEq, ~0u)); }

// With all its shared memory taken, a compute unit holds one block.
SCENARIO(full_device) {
  hipDeviceProp_t properties;
  CHECK(hipGetDeviceProperties(&properties, 0));
  const int blocks = properties.multiProcessorCount + (bug ? 2000 : 0);
  gather<<<blocks, 128, properties.sharedMemPerBlock>>>(device_zeros(1), blocks);
}

SCENARIO(joining_host) {
  await<<<1, 1>>>(device_zeros(1));
  std::thread([] { CHECK(hipDeviceSynchronize()); }).join();
}

SCENARIO(polling_host) {
  await<<<1, 1>>>(device_zeros(1));
  while (hipStreamQuery(nullptr) == hipErrorNotReady) usleep(1000);
}

SCENARIO(callback_waits_for_itself) {
  CHECK(hipStreamAddCallback(nullptr, [](hipStream_t, hipError_t, void*) { (void)hipDeviceSynchronize(); }, nullptr, 0));
}

static const unsigned long_enough = std::getenv("TRIES") ? std::atoi(std::getenv("TRIES")) : 0;

SCENARIO(bounded_poll) { poll_bounded<<<1, 1>>>(device_zeros(1), long_enough); }
SCENARIO(timed_poll) { poll_timed<<<1, 1>>>(device_zeros(1), 80'000'000); }

SCENARIO(long_search) {
  unsigned state = 1;
  for (unsigned at = 0; at < long_enough; ++at) state = state * 1664525 + 1013904223;
  search<<<1, 1>>>(device_zeros(1), state);
}

SCENARIO(ping_pong) {
  int* turn = device_zeros(1);
  for (int parity : {0, 1}) take_turns<<<1, 1, 0, new_stream()>>>(turn, parity, 500);
}

// The thread that sets the flag never calls HIP.
SCENARIO(sleeping_host) {
  int* flag = pinned_zeros(1);
  await<<<1, 1>>>(flag);
  std::thread([flag] {
    usleep(1500000);
    __atomic_store_n(flag, 1, __ATOMIC_RELEASE);
  }).detach();
}

SCENARIO(listening_host) {
  int *flag = pinned_zeros(1), ends[2];
  EXPECT(pipe(ends) == 0);
  await<<<1, 1>>>(flag);
  std::thread([flag, silent = pollfd{ends[0], POLLIN}]() mutable {
    poll(&silent, 1, 1500);
    __atomic_store_n(flag, 1, __ATOMIC_RELEASE);
  }).detach();
}

SCENARIO(listening_callback) {
  auto listen = [](hipStream_t, hipError_t, void*) {
    int ends[2];
    EXPECT(pipe(ends) == 0);
    pollfd silent = {ends[0], POLLIN};
    poll(&silent, 1, 1500);
  };
  CHECK(hipStreamAddCallback(nullptr, listen, nullptr, 0));
}

// Nobody but the thread that reads standard input, by another number, can end the wait. It has yet to call HIP.
SCENARIO(fed_from_outside) {
  int* flag = device_zeros(1);
  await<<<1, 1, 0, new_stream()>>>(flag);
  std::thread([flag, other = new_stream()] {
    char byte;
    if (read(dup(0), &byte, 1) == 1) set<<<1, 1, 0, other>>>(flag, 1);
  }).detach();
}

SCENARIO(collective) {
  for (int rank : {0, 1}) {
    CHECK(hipSetDevice(rank));
    await_abortable<<<1, 64>>>(device_zeros(1), pinned_zeros(1));
  }
}

SCENARIO(alarmed_host) {
  static int* flag = pinned_zeros(1);
  signal(SIGALRM, [](int) { __atomic_store_n(flag, 1, __ATOMIC_RELEASE); });
  await<<<1, 1>>>(flag);
  alarm(1);
}

// Another kernel uses the flag as scratch, so the second round never sees it go from 0 to 1.
SCENARIO(dirty_flag) {
  int* flag = device_zeros(1);
  for (int round = 0; round < 2; round++) {
    open_if_clear<<<1, 1>>>(flag);
    scribble<<<1, 1>>>(flag);
  }
}

SCENARIO(overrun) {
  int* slots[2];
  for (int rank : {0, 1}) {
    CHECK(hipSetDevice(rank));
    CHECK(hipDeviceEnablePeerAccess(1 - rank, 0));
    CHECK(hipExtMallocWithFlags((void**)&slots[rank], sizeof(int), hipDeviceMallocFinegrained));
    CHECK(hipMemset(slots[rank], 0, sizeof(int)));
    CHECK(hipDeviceSynchronize());
  }
  for (int call : {7, 8}) {
    for (int rank : {0, 1}) {
      CHECK(hipSetDevice(rank));
      barrier<<<1, 1>>>(slots[rank], slots[1 - rank], call, bug);
    }
  }
  CHECK(hipDeviceSynchronize());
  CHECK(hipSetDevice(0));
}

SCENARIO(order_of_waves) {
  int* words = device_zeros(2);
  hurry<<<1, 128>>>(words, words + 1);
  EXPECT(fetch(words + 1) == 1);
}

SCENARIO(order_of_streams) {
  int* number = device_zeros(1);
  for (int digit = 1; digit <= 4; ++digit) {
    hipStream_t stream = new_stream();
    for (int times = 0; times < 2; ++times) append<<<1, 1, 0, stream>>>(number, digit);
  }
  CHECK(hipDeviceSynchronize());
  std::printf("%d\n", fetch(number));
}
