// The host's own loads and stores against queued work. Faulty scenarios mark their line with their name.
#include <dlfcn.h>
#include <fcntl.h>
#include <signal.h>
#include <semaphore.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <fstream>
#include <mutex>
#include <thread>
#include <utility>

#include "../../support/memory-scenarios.h"

constexpr int kInts = 4 * kPage / sizeof(int);
constexpr size_t kBytes = kInts * sizeof(int);

static int* pinned(size_t bytes = kBytes) {
  int* memory;
  CHECK(hipHostMalloc(&memory, bytes));
  std::memset(memory, 0, bytes);
  return memory;
}

static int* filled() {
  int* memory = device_memory(kInts);
  CHECK(hipMemsetD32((hipDeviceptr_t)memory, 7, kInts));
  CHECK(hipDeviceSynchronize());
  return memory;
}

static void send(int* to, const int* from, size_t bytes, hipStream_t stream = 0) {
  CHECK(hipMemcpyAsync(to, from, bytes, hipMemcpyDefault, stream));
}

static void finish() { CHECK(hipDeviceSynchronize()); }

// It wakes often, as the progress threads of MPI and of frameworks do.
template <class Work>
static void beside_thread(Work work, void (*turn)() = [] {}) {
  static std::atomic<bool> stop;
  std::thread other([=] {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, nullptr);
    for (; !stop; usleep(200)) turn();
  });
  work();
  stop = true;
  other.join();
}

__global__ void twice(const int* from, int* to) { to[threadIdx.x] = 2 * from[threadIdx.x]; }

__managed__ int answer;
__global__ void find_answer() { answer = 42; }

__global__ void store_then_flag(int* data, volatile int* flag) {
  *data = 5;
  __threadfence_system();
  *flag = 1;
}

__global__ void set_flag(volatile int* flag) { *flag = 1; }

__global__ void take_when_told(const int* data, volatile int* flag, int* to) {
  while (!*flag);
  __threadfence_system();
  *to = *data;
}

SCENARIO(refills_source) {
  int *host = pinned(), *device = filled();
  send(device, host, 64);
  host[15] = 1;  // refills_source
  finish();
}

SCENARIO(refills_with_memset) {
  int *host = pinned(), *device = filled();
  volatile size_t bytes = kBytes;
  send(device, host + 3000, 64);
  std::memset(host + 2100, 1, bytes - 4 * 2100);  // refills_with_memset
  finish();
}

SCENARIO(refills_by_system_call) {
  int *host = pinned(), *device = filled(), file = open("/dev/zero", O_RDONLY);
  send(device, host, kBytes);
  EXPECT(read(file, host, kBytes) == kBytes);  // refills_by_system_call
  finish();
}

SCENARIO(refills_registered) {
  int *host = (int*)aligned_alloc(kPage, kBytes), *device = filled();
  CHECK(hipHostRegister(host, kBytes, 0));
  send(device, host, kBytes);
  host[2000] = 1;  // refills_registered
  finish();
}

SCENARIO(refills_beside_thread) {
  int *host = pinned(), *device = filled();
  beside_thread([=] {
    send(device, host, kBytes);
    host[2000] = 1;  // refills_beside_thread
    finish();
  });
}

SCENARIO(refills_kernel_input) {
  int *host = pinned(), *device = filled();
  for (int round = 0; round < 4; ++round) {
    twice<<<1, 64>>>(host, device);
    if (round == 3) host[9] = 1;  // refills_kernel_input
    finish();
  }
}

SCENARIO(reads_after_sleep) {
  int *host = pinned(), *device = filled();
  send(host, device, 4);
  usleep(100000);
  std::printf("%d\n", host[0]);  // reads_after_sleep
}

SCENARIO(waits_for_other_stream) {
  int *host = pinned(), *device = filled();
  hipStream_t first = new_stream(), second = new_stream();
  send(host, device, kBytes, first);
  send(device_memory(kInts), device, kBytes, second);
  CHECK(hipStreamSynchronize(second));
  std::printf("%d\n", host[5]);  // waits_for_other_stream
  finish();
}

SCENARIO(reads_managed_variable) {
  find_answer<<<1, 1>>>();
  std::printf("%d\n", answer);  // reads_managed_variable
  finish();
}

SCENARIO(decides_by_result) {
  int *host = pinned(), *device = filled();
  for (int round = 0; round < 9; ++round) {
    send(host, device, 4);
    usleep(50000);
    if (*(volatile int*)host == 7) break;  // decides_by_result
  }
  finish();
}

SCENARIO(measures_target) {
  int *host = pinned(), *device = filled();
  send(host + 16, device, 64);
  std::printf("%zu\n", std::strlen((char*)(host + 16)));  // measures_target
  finish();
}

SCENARIO(saves_target) {
  int *host = pinned(), *device = filled();
  send(host, device, kBytes);
  std::ofstream("/dev/null").write((char*)host, kBytes);  // saves_target
  finish();
}

SCENARIO(reads_after_much_work) {
  int *host = pinned(), *other = pinned(), *device = filled();
  for (int round = 0; round < 700; ++round) {
    send(other, device, 64);
    for (int at = 16; at < 32; ++at) ((volatile int*)other)[at] = round;
    finish();
  }
  for (int round = 0; round < 100; ++round) send(other + round, device, 16), twice<<<1, 1>>>(device, other);
  send(host, device, kBytes);
  std::printf("%d\n", host[2000]);  // reads_after_much_work
  finish();
}

// More stores than are stepped through, beside the kernel's bytes.
static int* work_beside_kernel(int first) {
  int *host = pinned(64 * kPage), *device = filled();
  twice<<<1, 64>>>(device, host);
  for (int at = 64 * 1024 - 1; at >= first; --at) ((volatile int*)host)[at] = at;
  return host;
}

SCENARIO(reads_after_many_accesses) {
  int* host = work_beside_kernel(1024);
  std::printf("%d\n", host[3]);  // reads_after_many_accesses
  finish();
}

SCENARIO(many_accesses) { work_beside_kernel(1024), finish(); }

SCENARIO(many_accesses_on_its_page) { work_beside_kernel(64), finish(); }

SCENARIO(refills_registered_beside_thread) {
  int *host = (int*)aligned_alloc(kPage, kBytes), *device = filled();
  beside_thread([=] {
    CHECK(hipHostRegister(host, kBytes, 0));
    send(device, host, kBytes);
    usleep(50000);
    host[2000] = 1;  // refills_registered_beside_thread
    finish();
  });
}

// The loader is asleep while the copy of its buffer is queued.
template <class Refill, class Queue>
static void hand_back(Refill refill, Queue queue) {
  sem_t is_free;
  sem_init(&is_free, 0, 0);
  std::atomic<bool> started{false};
  std::thread loader([&] {
    started = true;
    sem_wait(&is_free);
    refill();
  });
  do usleep(200000);
  while (!started);
  queue();
  sem_post(&is_free);
  loader.join();
  finish();
}

SCENARIO(woken_loader_refills) {
  int *host = pinned(), *device = filled();
  auto refill = [=] { host[2000] = 1; };  // woken_loader_refills
  hand_back(refill, [=] { send(device, host, kBytes); });
}

// Each step sends a batch and copies a value back. The loader gets the batch's buffer as soon as the step is queued.
template <class Refill>
static void train(int steps, int* batch, Refill refill, size_t result_bytes = 4) {
  int *loss = pinned(), *device = filled(), *sevens = filled();
  sem_t is_free, is_full;
  sem_init(&is_free, 0, 0), sem_init(&is_full, 0, 0);
  std::thread loader([&] {
    for (int step = 1; step <= steps; ++step) sem_wait(&is_free), refill(step, loss), sem_post(&is_full);
  });
  for (int step = 1; step <= steps; ++step) {
    usleep(20000);
    send(device, batch, kBytes);
    twice<<<1, 64>>>(device, device);
    send(loss, sevens, result_bytes);
    sem_post(&is_free), sem_wait(&is_full);
    finish();
    EXPECT(std::exchange(*loss, 0) == 7);
  }
  loader.join();
}

static void refill_early(int steps, int* batch, size_t result_bytes = 4) {
  auto refill = [=](int step, int*) { batch[2000] = step; };  // loader_refills_beside_loss
  train(steps, batch, refill, result_bytes);
}

SCENARIO(loader_refills_beside_loss) { refill_early(3, pinned()); }

SCENARIO(loader_refills_beside_results) {
  int* batch = (int*)aligned_alloc(kPage, kBytes);
  beside_thread([=] {
    CHECK(hipHostRegister(batch, kBytes, 0));
    refill_early(3, batch, kBytes);
  });
}

SCENARIO(loader_refills_once) { refill_early(1, pinned()); }

SCENARIO(loader_waits_beside_loss) {
  int* batch = pinned();
  train(3, batch, [=](int step, int*) { finish(), batch[2000] = step; });
}

// It waits at first, and polls only later. Neither its system call nor its store may meet a protected page.
SCENARIO(loader_polls_loss) {
  int *batch = pinned(), noise = open("/dev/urandom", O_RDONLY);
  auto refill = [=](int step, volatile int* loss) {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, nullptr);
    if (step < 3) finish();
    for (usleep(20000); !*loss;) usleep(200);
    EXPECT(read(noise, batch, 256) == 256);
    batch[2000] = step;
  };
  train(4, batch, refill);
  beside_thread([=] { train(4, batch, refill); });
}

// A source also changes by later work in its stream.
SCENARIO(gpu_refills_beside_loss) {
  int *batch = pinned(), *loss = pinned(), *device = filled(), *sevens = filled();
  beside_thread([=] {
    for (int round = 0; round < 8; ++round) {
      std::memset(batch, 0, kBytes);
      send(device, batch, kBytes);
      send(loss, sevens, 4);
      if (round % 4) twice<<<1, 64>>>(sevens, batch);
      else send(batch, sevens, kBytes);
      finish();
    }
  });
}

__global__ void set_for_own_gpu(int* flag) { __hip_atomic_store(flag, 1, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT); }

// The first half of a page, and all of a buffer whose copy a kernel has told the end of.
SCENARIO(woken_loader_reads_file) {
  int *host = pinned(), *flag = pinned(4), *device = filled(), zeros = open("/dev/zero", O_RDONLY);
  auto fill = [=](size_t bytes) { EXPECT(read(zeros, host, bytes) == bytes); };
  hand_back([=] { fill(kPage / 2); }, [=] { send(device, host + kPage / 8, kBytes - kPage / 2); });
  hand_back([=] { fill(kBytes); },
            [=] {
              send(device, host, kBytes);
              set_for_own_gpu<<<1, 1>>>(flag);
              for (usleep(100000); !*(volatile int*)flag;) usleep(100000);
            });
}

SCENARIO(polls_own_target) {
  int *host = pinned(), *device = filled();
  for (int ints : {1, 3, kInts}) {
    for (int round = 0; round < 2; ++round) {
      host[ints - 1] = 0xdead;
      send(host, device, 4 * ints);
      for (usleep(30000); __atomic_load_n(host + ints - 1, __ATOMIC_ACQUIRE) == 0xdead;) std::this_thread::yield();
      EXPECT(host[0] == 7);
      finish();
    }
  }
  *host = 0;
  send(host, device, 4);
  for (usleep(30000); *(volatile int*)host != 7; usleep(100)) (void)hipStreamQuery(0), ++host[1000];
  finish();
  *host = 0;
  send(host, device, 4);
  for (usleep(30000); !*(volatile int*)host;) CHECK(hipPeekAtLastError());
  finish();
  EXPECT(host[1000] < 100 && wait(nullptr) < 0);
}

SCENARIO(polls_with_calls) {
  int *host = pinned(), *device = filled(), ordinal;
  hipStream_t stream = new_stream(), other = new_stream();
  send(host, device, 4, stream);
  for (usleep(30000); !*(volatile int*)host;) {
    CHECK(hipGetDevice(&ordinal));
    CHECK(hipStreamSynchronize(other));
    for (int nap = 0; nap < 5000; ++nap) sched_yield();
  }
  finish();
}

SCENARIO(polls_and_waits) {
  int *host = pinned(), *device = filled();
  send(host, device, 4);
  for (usleep(30000); !*(volatile int*)host;) CHECK(hipStreamSynchronize(0));
  finish();
}

__attribute__((noinline)) static void show(const int* host) { std::printf("%d\n", *host); }  // shows_before_and_after

SCENARIO(shows_before_and_after) {
  int *host = pinned(), *device = filled();
  send(host, device, 4);
  usleep(30000);
  show(host);
  finish();
  show(host);
}

// Once its flag is up, the thread refills the source of an earlier copy.
static void refill_after_flag(int* flag, bool polls_early) {
  int *host = pinned(), *device = filled(), *sevens = filled();
  std::atomic<bool> queued{polls_early};
  std::thread refiller([&] {
    while (!queued) usleep(200);
    while (!*(volatile int*)flag) usleep(200);
    host[2000] = 1;
  });
  usleep(20000);
  send(device, host, kBytes);
  send(flag, sevens, 64);
  queued = true;
  refiller.join();
  finish();
}

SCENARIO(thread_polls_device_memory) {
  for (bool polls_early : {false, true}) {
    int* flag = device_memory(16);
    CHECK(hipMemset(flag, 0, 64));
    finish();
    refill_after_flag(flag, polls_early);
  }
}

SCENARIO(thread_polls_pageable_memory) {
  for (int round = 0; round < 10; ++round) refill_after_flag(new int[16]{}, true);
}

// In a rehearsal, a turn of its loop never ends.
SCENARIO(polls_seldom) {
  int *host = pinned(), *device = filled();
  send(host, device, 4);
  for (usleep(200000); !*(volatile int*)host;) {
    while (hipStreamQuery(0) != hipSuccess) usleep(1000);
  }
  finish();
}

SCENARIO(sums_target) {
  int *host = pinned(), *device = filled(), sum = 0;
  hipStream_t stream = new_stream();
  send(host, device, kBytes, stream);
#pragma nounroll
  for (int at = 0; at < kInts; ++at) sum += ((volatile int*)host)[at];  // sums_target
  CHECK(hipStreamSynchronize(stream));
  while (hipStreamQuery(stream) != hipSuccess);
  std::printf("%d\n", sum);
}

using Floats = float __attribute__((ext_vector_type(3)));
using Ints = int __attribute__((ext_vector_type(3)));

// Each loads three dwords with one scalar load of four, and has the fourth in an operand that is a pair.
__global__ void scale_by(const Floats* __restrict points, float4* __restrict to) {
  Floats point = *points;
  float t = threadIdx.x;
  using Pair = float __attribute__((ext_vector_type(2)));
  Pair low = point.xy * Pair{t, t + 1}, high = point.zz * Pair{t, t + 1};
  to[threadIdx.x] = make_float4(low.x, low.y, high.x, high.y);
}

__global__ void count_from(const Ints* __restrict steps, int* __restrict to) {
  Ints step = *steps;
  to[threadIdx.x] = (step.x ^ threadIdx.x) * (step.y ^ threadIdx.x) + step.z;
}

SCENARIO(field_in_widened_load) {
  int *host = pinned(), *device = filled();
  scale_by<<<1, 64>>>((Floats*)host, (float4*)device);
  count_from<<<1, 64>>>((Ints*)host, device);
  host[3] = 1;
  finish();
}

SCENARIO(strings_beside_target) {
  char *text = (char*)pinned(), *device = (char*)filled();
  size_t (*volatile measure)(const char*) = std::strlen;
  char* (*volatile find)(const char*, int) = (char* (*)(const char*, int))dlsym(RTLD_DEFAULT, "strrchr");
  for (size_t length = 1; length < 600; length += 23) {
    std::memset(text, 'a', length);
    text[length] = 0;
    send((int*)(text + length + 1), (int*)device, 256);
    EXPECT(measure(text) == length && find(text, 'a') == text + length - 1);
    finish();
  }
  std::strcpy(text + kPage - 8, "after");
  send((int*)text, (int*)device, kPage - 8);
  EXPECT(measure(text + kPage - 8) == 5);
  finish();
}

static int ends[2];
static int* spare;

static void use_in_system_calls(int* words) {
  int value = 9;
  iovec piece{words + 1, 4};
  EXPECT(write(ends[1], &value, 4) == 4 && read(ends[0], words, 4) == 4);
  EXPECT(write(ends[1], words, 4) == 4 && readv(ends[0], &piece, 1) == 4 && words[1] == 9);
}

// The other half of a page, and of a kernel's buffer.
static void use_other_halves() {
  int *host = pinned(), *device = filled();
  for (int round = 0; round < 3; ++round) {
    send(host, device, 64);
    host[16] = round;
    use_in_system_calls(host + 16);
    twice<<<1, 16>>>(device, host);
    host[17] += host[2000];
    use_in_system_calls(host + 16);
    // The runtime writes there too.
    send(host, device, 64);
    CHECK(hipGetDevice(host + 20));
    finish();
    EXPECT(host[15] == 7);
  }
}

SCENARIO(other_halves) {
  EXPECT(pipe(ends) == 0);
  use_other_halves();
  int *host = pinned(), *device = filled(), status;
  send(device, host, 64);
  EXPECT(write(ends[1], host, 4) == 4 && read(ends[0], &status, 4) == 4);
  std::thread([=] { use_in_system_calls(host + 16); }).join();
  send(device, host, 64);
  EXPECT(std::system("true") == 0);
  finish();
}

SCENARIO(other_half_in_thread) {
  EXPECT(pipe(ends) == 0);
  int *host = pinned(), *device = filled();
  spare = host + kInts - 8;
  beside_thread(
      [=] {
        for (int round = 0; round < 20; ++round) {
          send(host, device, kBytes - 64);
          twice<<<1, 16>>>(device, host);
          usleep(500);
          finish();
        }
      },
      [] { use_in_system_calls(spare); });
}

SCENARIO(system_calls_in_handler) {
  static volatile int ticks;
  EXPECT(pipe(ends) == 0);
  int *host = pinned(), *device = filled();
  spare = host + 16;
  auto handler = [](int) { use_in_system_calls(spare), ++ticks; };
  signal(SIGALRM, handler);
  itimerval often{{0, 300}, {0, 300}};
  setitimer(ITIMER_REAL, &often, nullptr);
  while (ticks < 300) send(host, device, 64), finish();
  send(host, device, 64);
  EXPECT(signal(SIGALRM, SIG_IGN) == +handler);
  finish();
}

static void tick(int) { getppid(); }

SCENARIO(own_signals) {
  EXPECT(pipe(ends) == 0);
  static char* page = (char*)mmap(nullptr, kPage, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  static volatile int traps;
  int *host = pinned(), *device = filled();
  signal(SIGSEGV, [](int) { mprotect(page, kPage, PROT_WRITE); });
  signal(SIGTRAP, [](int) { ++traps; });
  send(device, host, 64);
  host[16] = *(volatile char*)page = 1;
  send(device, host, 64);
  asm volatile("int3");
  EXPECT(traps == 1);
  itimerval often{{0, 200}, {0, 200}};
  signal(SIGALRM, tick);
  setitimer(ITIMER_REAL, &often, nullptr);
  use_other_halves();
  struct sigaction blocks_all{};
  blocks_all.sa_handler = tick;
  blocks_all.sa_flags = SA_RESTART;
  sigfillset(&blocks_all.sa_mask);
  sigaction(SIGALRM, &blocks_all, nullptr);
  use_other_halves();
  signal(SIGALRM, SIG_IGN);
  sigprocmask(SIG_BLOCK, &blocks_all.sa_mask, nullptr);
  use_other_halves();
}

SCENARIO(ordered_by_calls) {
  int *host = pinned(), *device = filled();
  hipStream_t first = new_stream(), second = new_stream();
  hipEvent_t event;
  CHECK(hipEventCreate(&event));
  send(host, device, kBytes, first);
  CHECK(hipEventRecord(event, first));
  CHECK(hipStreamWaitEvent(second, event, 0));
  CHECK(hipStreamSynchronize(second));
  EXPECT(host[0]++ == 7);
  send(host, device, kBytes, first);
  while (hipStreamQuery(first) != hipSuccess);
  EXPECT(host[0]++ == 7);
  twice<<<1, 64>>>(device, host);
  EXPECT(fetch(device) == 7 && host[0]++ == 14);
}

SCENARIO(ordered_by_memory) {
  int *host = pinned(), *device = filled();
  volatile int* flag = pinned();
  static std::atomic<bool> called;
  // The flag is up before the host first looks.
  store_then_flag<<<1, 1>>>(host, flag);
  for (usleep(200000); !*flag;);
  EXPECT(*host == 5);
  finish();
  *flag = 0;
  send(host, device, kBytes);
  set_flag<<<1, 1>>>(flag);
  while (!*flag);
  EXPECT(host[100]++ == 7);
  finish();
  *flag = 0;
  take_when_told<<<1, 1>>>(host, flag, device);
  *host = 11;
  *flag = 1;
  EXPECT(fetch(device) == 11);
  send(host, device, kBytes);
  CHECK(hipStreamAddCallback(0, [](hipStream_t, hipError_t, void*) { called = true; }, nullptr, 0));
  while (!called);
  EXPECT(host[1]++ == 7);
  finish();
  send(host, device, kBytes);
  CHECK(hipStreamWriteValue32(0, (void*)flag, 2, 0));
  while (*flag != 2);
  EXPECT(host[1]++ == 7);
  finish();
}

SCENARIO(copied_flag_in_thread) {
  static int *host = pinned(), *flag = pinned(4), *device = filled();
  static std::atomic<bool> seen;
  beside_thread(
      [] {
        send(host, device, kBytes);
        send(flag, device, 4);
        while (!seen) usleep(200);
      },
      [] { seen = *(volatile int*)flag && host[2000] == 7; });
  finish();
}

SCENARIO(copied_status_in_thread) {
  static int *host = pinned(), *status = pinned(), *device = filled(), file = fileno(std::tmpfile());
  std::atomic<bool> saved{false};
  std::thread saver([&] {
    while (!*(volatile int*)status) usleep(200);
    saved = write(file, host, kBytes) == kBytes;
    EXPECT(saved);
  });
  usleep(20000);
  send(host, device, kBytes);
  send(status, device, 16);
  while (!saved) usleep(200);
  saver.join();
  finish();
}

SCENARIO(target_polled_with_signals_blocked) {
  static int *host = pinned(), *device = filled();
  static std::atomic<int> last{-1};
  beside_thread(
      [] {
        while (last < 0) usleep(200);
        send(host, device, kBytes);
        while (last != 7) usleep(200);
      },
      [] { last = ((volatile int*)host)[kInts - 1]; });
  finish();
}

// The thread blocks its signals only once the copy is queued.
static void save_polled_target(int ints) {
  int *host = pinned(), *device = filled(), file = fileno(std::tmpfile());
  std::atomic<bool> queued{false};
  std::thread saver([&] {
    while (!queued) usleep(200);
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, nullptr);
    while (!((volatile int*)host)[ints - 1]) usleep(200);
    EXPECT(write(file, host, kPage) == kPage);
    queued = false;
  });
  usleep(20000);
  send(host, device, 4 * ints);
  for (queued = true; queued;);
  saver.join();
  finish();
}

SCENARIO(thread_polls_target) { save_polled_target(kInts); }

SCENARIO(thread_polls_partial_page) { save_polled_target(kInts - 16); }

SCENARIO(reads_beside_sleeper) {
  int *host = pinned(), *device = filled();
  std::mutex held;
  held.lock();
  std::atomic<bool> started{false};
  std::thread sleeper([&] {
    started = true;
    std::lock_guard<std::mutex> wait(held);
  });
  do usleep(200000);
  while (!started);
  send(host, device, 64);
  std::printf("%d\n", host[2]);  // reads_beside_sleeper
  finish();
  held.unlock();
  sleeper.join();
}

SCENARIO(copied_flag_is_up) {
  int *host = pinned(), *flag = pinned(4), *device = filled();
  send(host, device, kBytes);
  send(flag, device, 4);
  for (usleep(200000); !*(volatile int*)flag;);
  EXPECT(host[2000] == 7);
  finish();
}

SCENARIO(own_protection) {
  static int* host = (int*)aligned_alloc(kPage, kBytes);
  static volatile int faults;
  CHECK(hipHostRegister(host, kBytes, 0));
  signal(SIGSEGV, [](int) { faults += mprotect(host, kBytes, PROT_READ | PROT_WRITE) == 0; });
  int* device = filled();
  mprotect(host, kBytes, PROT_READ);
  send(device, host, kBytes);
  finish();
  *(volatile int*)host = 1;
  EXPECT(faults == 1);
}

// As on a busy machine, a new thread is long in starting.
extern "C" int pthread_create(pthread_t* thread, const pthread_attr_t* attributes, void* (*run)(void*), void* argument) noexcept {
  const auto create = (decltype(&pthread_create))dlsym(RTLD_NEXT, "pthread_create");
  if (!getenv("SLOW_THREADS")) return create(thread, attributes, run, argument);
  using Start = std::pair<decltype(run), void*>;
  const auto later = [](void* start) {
    sleep(2);
    return ((Start*)start)->first(((Start*)start)->second);
  };
  return create(thread, attributes, later, new Start(run, argument));
}

__global__ void set_word(int* word) { *word = 1; }

SCENARIO(reads_once_a_thread_rests) {
  static std::atomic<bool> is_busy{true};
  static sem_t never;
  sem_init(&never, 0, 0);
  std::thread([] {
    while (is_busy) usleep(100);
    sem_wait(&never);
  }).detach();
  int *result = pinned(), sum = 0;
  for (int step = 0; step < 8; step++) {
    set_word<<<1, 1>>>(result);
    if (step < 7) finish();
    sum += *(volatile int*)result;  // reads_once_a_thread_rests
    if (is_busy.exchange(false)) usleep(300'000);
  }
  finish();
}
