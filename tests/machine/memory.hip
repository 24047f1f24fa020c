// The host's view of memory, and memory at scale.
#include <fcntl.h>
#include <linux/io_uring.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <thread>

#include "../support/memory-scenarios.h"

constexpr size_t kMiB = 1 << 20, kGiB = 1 << 30;

static size_t free_bytes() {
  size_t free, total;
  CHECK(hipMemGetInfo(&free, &total));
  return free;
}

// Through a pipe, so that Linux itself writes the word and reads it.
static void pass_through_kernel(int* word, int value) {
  static int ends[2], opened = pipe(ends);
  int back = 0;
  EXPECT(opened == 0 && write(ends[1], &value, 4) == 4 && read(ends[0], word, 4) == 4);
  EXPECT(write(ends[1], word, 4) == 4 && read(ends[0], &back, 4) == 4 && back == value);
}

template <class Work>
static std::thread with_signals_blocked(Work work) {
  return std::thread([=] {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, nullptr);
    work();
  });
}

__device__ int table[64];

static std::vector<int*> crowd() {
  std::vector<int*> all(13000);
  for (int*& memory : all) memory = device_memory(1);
  return all;
}

SCENARIO(system_calls_after_many_allocations) {
  std::vector<int*> all = crowd();
  for (size_t at = 12000; at < all.size(); at += 2) CHECK(hipFree(all[at]));
  int *pinned, *managed, *pooled, *variable;
  CHECK(hipHostMalloc(&pinned, 4));
  CHECK(hipMallocManaged(&managed, 4));
  CHECK(hipMallocAsync((void**)&pooled, 4, 0));
  CHECK(hipFreeAsync(pooled, 0));
  CHECK(hipMallocAsync((void**)&pooled, 4, 0));
  CHECK(hipGetSymbolAddress((void**)&variable, HIP_SYMBOL(table)));
  CHECK(hipDeviceSynchronize());
  int* mapped = map_page(reserve(kPage), new_handle(kPage));
  for (int* word : {all.back(), device_memory(1), device_memory(kGiB), pinned, managed, pooled, variable, mapped}) {
    pass_through_kernel(word, 41);
    add_one<<<1, 1>>>(word);
    CHECK(hipDeviceSynchronize());
    with_signals_blocked([=] { EXPECT(*word == 42); }).join();
  }
}

SCENARIO(host_reads_freed_after_many_allocations) {
  std::vector<int*> all = crowd();
  CHECK(hipFree(all[12900]));
  std::printf("%d\n", *(volatile int*)all[12900]);  // host_reads_freed_after_many_allocations
}

SCENARIO(unwritten_after_many_allocations) {
  std::vector<int*> all = crowd();
  *all[12900] = 1;
  add_one<<<1, 1>>>(all[12900]);
  EXPECT(fetch(all[12900]) == 2);
  add_one<<<1, 1>>>(all[12901]);
  fetch(all[12901]);
}

SCENARIO(all_of_eight_gpus) {
  for (int device = 0; device < 8; ++device) {
    CHECK(hipSetDevice(device));
    size_t free, total;
    CHECK(hipMemGetInfo(&free, &total));
    EXPECT(free == total && total == 192 * kGiB);
    const long long count = free / sizeof(int);
    int *values = device_memory(count), *more;
    EXPECT(free_bytes() == 0 && hipMalloc(&more, 1) == hipErrorOutOfMemory);
    if (device % 2) CHECK(hipMemset(values, 0, free));
    for (long long at : {0ll, count / 2, count - 64}) {
      store<<<1, 64>>>(values, at, device);
      add_one<<<1, 64>>>(values + at);
      EXPECT(fetch(values + at + 63) == device + 1 && values[at] == device + 1);
    }
    if (device % 2) EXPECT(fetch(values + count / 3) == 0);
  }
}

SCENARIO(fragmented) {
  // Each small allocation stays, between large ones that go.
  for (int round = 0; round < 300; ++round) {
    char* large = device_memory<char>(free_bytes() - kMiB);
    device_memory(64);
    CHECK(hipFree(large));
  }
  EXPECT(free_bytes() == 192 * kGiB - 300 * kPage);
  device_memory<char>(free_bytes());
}

SCENARIO(overrun_of_a_whole_gpu) {
  const long long count = free_bytes() / sizeof(int);
  store<<<1, 64>>>(device_memory(count), count - 63, 1);
  CHECK(hipDeviceSynchronize());
}

__global__ void touch_pages(char* bytes) { bytes[(blockIdx.x * 64ull + threadIdx.x) * kPage] = 1; }

SCENARIO(touch_by_kernel) {
  touch_pages<<<kGiB / kPage / 64, 64>>>(device_memory<char>(kGiB));
  CHECK(hipDeviceSynchronize());
  pause();
}

SCENARIO(touch_by_fill) {
  CHECK(hipMemset(device_memory<char>(kGiB), 1, kGiB));
  pause();
}

SCENARIO(touch_by_host) {
  std::memset(device_memory<char>(128 * kMiB), 1, 128 * kMiB);
  pause();
}

template <class T>
static T* registered(T* memory, size_t bytes) {
  T* device;
  CHECK(hipHostRegister(memory, bytes, hipHostRegisterMapped));
  CHECK(hipHostGetDevicePointer((void**)&device, memory, 0));
  return device;
}

struct Counters {
  unsigned sum, highest, tickets;
  float total;
};

__global__ void count(Counters* counters, unsigned* tickets) {
  unsigned id = blockIdx.x * blockDim.x + threadIdx.x;
  atomicAdd_system(&counters->sum, 1u);
  atomicMax_system(&counters->highest, id);
  tickets[id] = atomicAdd_system(&counters->tickets, 1u);
  if (id % 64 == 0) unsafeAtomicAdd(&counters->total, 1.0f);
}

static void count_against_host(Counters* counters, Counters* device) {
  constexpr unsigned kThreads = 2048;
  std::atomic<bool> stop{false};
  unsigned mine = 0, *tickets = device_memory<unsigned>(kThreads);
  std::thread host([&] {
    for (; !stop; ++mine) __atomic_fetch_add(&counters->sum, 1, __ATOMIC_SEQ_CST);
  });
  count<<<kThreads / 64, 64>>>(device, tickets);
  CHECK(hipDeviceSynchronize());
  stop = true;
  host.join();
  EXPECT(counters->sum == mine + kThreads && counters->highest == kThreads - 1 && counters->total == kThreads / 64);
  std::sort(tickets, tickets + kThreads);
  for (unsigned at = 0; at < kThreads; ++at) EXPECT(tickets[at] == at);
}

static void* pages(size_t bytes, int flags = MAP_PRIVATE | MAP_ANONYMOUS, int file = -1, void* at = nullptr) {
  void* memory = mmap(at, bytes, PROT_READ | PROT_WRITE, flags, file, 0);
  EXPECT(memory != MAP_FAILED);
  return memory;
}

SCENARIO(atomics_on_registered_memory) {
  int file = memfd_create("counters", 0);
  EXPECT(ftruncate(file, kPage) == 0);
  for (void* page : {pages(kPage), pages(kPage, MAP_SHARED, file), pages(kPage, MAP_SHARED | MAP_ANONYMOUS)}) {
    count_against_host((Counters*)page, registered((Counters*)page, kPage));
  }
  Counters on_stack{};
  for (Counters* small : {&on_stack, new Counters{}}) count_against_host(small, registered(small, sizeof *small));
}

SCENARIO(atomics_on_pageable_memory) {
  Counters counters{};
  count_against_host(&counters, &counters);
}

__global__ void triple(int* values, int count) {
  int at = blockIdx.x * blockDim.x + threadIdx.x;
  if (at < count) values[at] *= 3;
}

static void triple_all(int* device, int count) {
  triple<<<(count + 255) / 256, 256>>>(device, count);
  CHECK(hipDeviceSynchronize());
}

// Neither end lies at a page's edge.
constexpr int kInts = 5 * kPage / sizeof(int);

static int* numbered() {
  int* values = (int*)pages(7 * kPage) + 101;
  for (int at = -1; at <= kInts; ++at) values[at] = at;
  return values;
}

static bool holds_multiples(const int* values, int factor) {
  for (int at = 0; at < kInts; ++at) {
    if (values[at] != factor * at) return false;
  }
  return values[-1] == -1 && values[kInts] == kInts;
}

SCENARIO(registered_memory_stays_the_programs) {
  int *values = numbered(), *device = registered(values, kInts * sizeof(int)), go[2], status;
  triple_all(device, kInts);
  EXPECT(holds_multiples(values, 3) && pipe(go) == 0);
  if (fork() == 0) {
    bool is_as_at_fork = read(go[0], &status, 1) == 1 && holds_multiples(values, 3);
    values[kInts / 2] = 0;
    _exit(!is_as_at_fork);
  }
  triple_all(device, kInts);
  EXPECT(write(go[1], "", 1) == 1 && wait(&status) > 0 && status == 0 && holds_multiples(values, 9));
  int* copy = device_memory(kInts);
  CHECK(hipMemcpy(copy, device, kInts * sizeof(int), hipMemcpyDefault));
  triple_all(copy, kInts);
  CHECK(hipMemcpy(values, copy, kInts * sizeof(int), hipMemcpyDefault));
  // One that overlaps, and outlives the first.
  int* second = registered(values + 2000, (kInts - 2000) * sizeof(int));
  triple_all(device, 2000);
  CHECK(hipHostUnregister(values));
  triple_all(second, kInts - 2000);
  CHECK(hipHostUnregister(values + 2000));
  EXPECT(holds_multiples(values, 81));
  // Only private memory is cleared by this.
  int* page = values - 101 + 2 * kPage / sizeof(int);
  EXPECT(madvise(page, kPage, MADV_DONTNEED) == 0 && page[5] == 0);
}

__global__ void mark_even_bytes(char* bytes, int count) {
  for (int at = 2 * threadIdx.x; at < count; at += 128) bytes[at] += 1;
}

// Beside a running thread no page moves, so the kernel works on a copy.
SCENARIO(host_writes_between_a_kernels_bytes) {
  constexpr int kBytes = 70 * kPage;
  char* bytes = (char*)pages(kBytes + 2 * kPage) + 101;
  std::atomic<bool> stop{false};
  char rounds = 0;
  std::thread writer([&] {
    for (; !stop; ++rounds, usleep(100)) {
      for (int at = -1; at <= kBytes; at += 2) ++((volatile char*)bytes)[at];
    }
  });
  char* device = registered(bytes, kBytes);
  for (int launch = 0; launch < 5; ++launch) mark_even_bytes<<<1, 64>>>(device, kBytes);
  CHECK(hipDeviceSynchronize());
  stop = true;
  writer.join();
  for (int at = -1; at < kBytes; ++at) EXPECT(bytes[at] == (at % 2 ? rounds : 5));
}

SCENARIO(registered_buffer_from_malloc) {
  constexpr int kCount = 100000;
  int* values = (int*)std::calloc(kCount, sizeof(int));
  values[0] = values[kCount - 1] = 2;
  triple_all(registered(values, kCount * sizeof(int)), kCount);
  values = (int*)std::realloc(values, 4 * kCount * sizeof(int));
  values[4 * kCount - 1] = 1;
  EXPECT(values[0] == 6 && values[kCount - 1] == 6);
  std::free(values);
}

// Beside a running thread the pages cannot move back, and malloc hands them out again.
SCENARIO(forks_after_freeing_registered_memory) {
  char *buffer = (char*)std::malloc(100000), *volatile next = (char*)std::malloc(100000);
  registered(buffer, 100000);
  std::atomic<bool> stop{false};
  std::thread other([&] {
    while (!stop) usleep(200);
  });
  CHECK(hipHostUnregister(buffer));
  stop = true;
  other.join();
  std::free(buffer);
  for (int round = 0, status; round < 20; ++round) {
    for (int count = 0; count < 40; ++count) next = (char*)std::malloc(32);
    if (fork() == 0) _exit(0);
    EXPECT(wait(&status) > 0 && status == 0);
  }
}

// An io_uring for one read of a word from a pipe. Containers may forbid it.
struct Ring {
  io_uring_params layout{};
  int ring = syscall(SYS_io_uring_setup, 1, &layout), ends[2];

  Ring() {
    if (ring < 0) std::exit(77);
    EXPECT(pipe(ends) == 0);
  }
  char* part(off_t offset) { return (char*)mmap(nullptr, kPage, PROT_READ | PROT_WRITE, MAP_SHARED, ring, offset); }
  void ask(int opcode, int* word) {
    auto* request = (io_uring_sqe*)part(IORING_OFF_SQES);
    request->opcode = opcode, request->fd = ends[0], request->addr = (uintptr_t)word, request->len = 4;
    *(unsigned*)(part(IORING_OFF_SQ_RING) + layout.sq_off.tail) = 1;
    EXPECT(syscall(SYS_io_uring_enter, ring, 1, 0, 0, 0, 0) == 1);
  }
  void answer(int value) {
    EXPECT(write(ends[1], &value, 4) == 4 && syscall(SYS_io_uring_enter, ring, 0, 1, IORING_ENTER_GETEVENTS, 0, 0) == 0);
  }
};

SCENARIO(reads_into_fixed_buffer) {
  Ring ring;
  int* values = (int*)pages(kPage);
  iovec buffer{values, kPage};
  if (syscall(SYS_io_uring_register, ring.ring, IORING_REGISTER_BUFFERS, &buffer, 1) < 0) std::exit(77);
  registered(values, kPage);
  ring.ask(IORING_OP_READ_FIXED, values);
  ring.answer(9);
  EXPECT(*values == 9);
}

SCENARIO(read_under_way_beside_a_copy) {
  Ring ring;
  int *values, *source = device_memory(64);
  CHECK(hipHostMalloc(&values, kPage));
  CHECK(hipMemset(source, 0, 256));
  ring.ask(IORING_OP_READ, values + 512);
  CHECK(hipMemcpyAsync(values, source, 256, hipMemcpyDeviceToHost));
  ring.answer(9);
  CHECK(hipDeviceSynchronize());
  EXPECT(values[512] == 9);
}

SCENARIO(clears_registered_memory) {
  char* bytes = (char*)std::memset(pages(40 * kMiB), 1, 40 * kMiB);
  CHECK(hipMemset(registered(bytes, 40 * kMiB), 0, 40 * kMiB));
  EXPECT(!std::memchr(bytes, 1, 40 * kMiB));
}

SCENARIO(registering_loses_no_store) {
  unsigned *words = (unsigned*)pages(64 * kPage), mine = 0;
  std::atomic<bool> stop{false};
  std::thread writer([&] {
    for (; !stop; ++mine) __atomic_fetch_add(words + mine % 64 * 1024, 1, __ATOMIC_RELAXED);
  });
  for (int round = 0; round < 20; ++round) {
    registered(words, 64 * kPage);
    CHECK(hipHostUnregister(words));
  }
  stop = true;
  writer.join();
  for (int page = 0; page < 64; ++page) mine -= words[page * 1024];
  EXPECT(mine == 0);
}

SCENARIO(registering_fails_no_system_call) {
  static int* words = (int*)pages(256 * kPage);
  static std::atomic<int> calls;
  auto rounds = [] {
    for (calls = 0; calls < 100;) {
      registered(words, 256 * kPage);
      CHECK(hipHostUnregister(words));
    }
  };
  signal(SIGALRM, [](int) { pass_through_kernel(words + 5000, ++calls); });
  ualarm(500, 500);
  rounds();
  signal(SIGALRM, SIG_IGN);
  registered(words, 256 * kPage);
  std::atomic<bool> stop{false};
  std::thread reader([&] {
    for (; !stop; usleep(300)) pass_through_kernel(words + 5000, ++calls);
  });
  CHECK(hipHostUnregister(words));
  words = (int*)pages(256 * kPage);
  rounds();
  stop = true;
  reader.join();
}

SCENARIO(discards_registered_pages) {
  int *values = (int*)std::memset(pages(3 * kPage), 1, 3 * kPage), *device = registered(values, 3 * kPage);
  EXPECT(madvise(values, kPage, MADV_DONTNEED) == 0 && madvise(values + 2048, kPage, MADV_FREE) == 0);
  add_one<<<1, 1>>>(device);
  CHECK(hipDeviceSynchronize());
  EXPECT(values[0] == 1 && values[1] == 0 && values[1024] == 0x01010101);
  mprotect(values, 3 * kPage, PROT_READ);
  CHECK(hipHostUnregister(values));
  EXPECT(values[0] == 1 && syscall(SYS_madvise, values, kPage, MADV_DONTNEED) == 0 && values[0] == 0);
}

SCENARIO(registered_memory_mapped_anew) {
  int *values = (int*)pages(kPage), *device = registered(values, kPage);
  pages(kPage, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, values);
  values[3] = 5;
  triple_all(device, 64);
  EXPECT(values[3] == 15);
}

SCENARIO(store_to_unmapped_registered_memory) {
  int *values = (int*)pages(4 * kPage), *device = registered(values, 4 * kPage);
  munmap(values + 2048, kPage);
  store<<<1, 64>>>(device, 0, 1);
  store<<<1, 64>>>(device, 2048, 1);
  CHECK(hipDeviceSynchronize());
  EXPECT(values[0] == 1);
}

SCENARIO(host_address_in_kernel) {
  int* values = numbered();
  registered(values, kInts * sizeof(int));
  triple_all(values, kInts);
  EXPECT(holds_multiples(values, 3));
}

SCENARIO(host_address_never_translated) {
  int* values = numbered();
  CHECK(hipHostRegister(values, kInts * sizeof(int), 0));
  triple_all(values, kInts);
}

SCENARIO(device_address_on_host) {
  *(volatile int*)registered(numbered(), kPage) = 1;
}
