// A shared library of small programs. project/launcher.c and Python call `scenario` with the name of one.
#include <linux/mempolicy.h>
#include <signal.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <map>
#include <string>
#include <thread>
#include <vector>

#include "case.h"

constexpr int kCount = 64;

__global__ void add(int* values, int amount) { values[threadIdx.x] += amount; }
__global__ void overrun(int* values) { values[threadIdx.x + 1] = 1; }  // overrun
__global__ void underrun(int* values) { values[int(threadIdx.x) - 1] = 1; }
__global__ void trap(int* values) { __builtin_trap(); }
__global__ void unknown_instruction(int* values) { asm volatile(".long 0xbfff1234"); }
__global__ void count_forever(volatile unsigned* counter) {
  for (;;) *counter = *counter + 1;  // forever
}
__global__ void sum_up(float* values, int terms) {
  float sum = threadIdx.x;
  for (int term = 0; term < terms; term++) sum += term;
  values[blockIdx.x * kCount + threadIdx.x] = sum;
}
__global__ void await_flag(int* flag) {
  while (__hip_atomic_load(flag, __ATOMIC_ACQUIRE, __HIP_MEMORY_SCOPE_SYSTEM) == 0) {}
}

static void say(const char* text) {
  std::puts(text);
  std::fflush(stdout);
}

static int* zeros() {
  int* values;
  CHECK(hipMalloc(&values, kCount * sizeof(int)));
  CHECK(hipMemset(values, 0, kCount * sizeof(int)));
  return values;
}

static void expect_all(int* values, int wanted) {
  int host[kCount];
  CHECK(hipMemcpy(host, values, sizeof host, hipMemcpyDeviceToHost));
  for (int value : host) EXPECT(value == wanted);
}

static void count_to(int last) {
  int* values = zeros();
  for (int amount = 1; amount <= last; amount++) add<<<1, kCount>>>(values, amount);
  expect_all(values, last * (last + 1) / 2);
  CHECK(hipFree(values));
}

static void run_once(void (*kernel)(int*)) {
  int* values = zeros();
  kernel<<<1, kCount>>>(values);  // launch
  CHECK(hipFree(values));
}

static int status_of(pid_t child) {
  int status;
  EXPECT(waitpid(child, &status, 0) == child);
  return status;
}

template <typename Body>
static pid_t in_child(Body body) {
  pid_t child = fork();
  if (child == 0) body(), std::exit(0);
  return child;
}

static void prefer_node(bool on) {
  unsigned long first_node = 1;
  EXPECT(syscall(SYS_set_mempolicy, on ? MPOL_PREFERRED : MPOL_DEFAULT, on ? &first_node : nullptr, on ? 64 : 0) == 0);
}

static void pin(unsigned flags) {
  void* pinned;
  CHECK(hipHostMalloc(&pinned, 4096, flags));  // pin
  CHECK(hipHostFree(pinned));
}

static void touch_many_allocations() {
  std::vector<int*> all(17'000);
  CHECK(hipInit(0));
  signal(SIGSEGV, [](int) { _exit(3); });
  for (auto& one : all) CHECK(hipMalloc(&one, sizeof(int)));
  for (size_t at = 0; at < all.size(); at++) *all[at] = at;
  for (size_t at = 0; at < all.size(); at++) EXPECT(*all[at] == int(at));
  int last;
  CHECK(hipMemcpy(&last, all.back(), sizeof last, hipMemcpyDeviceToHost));
  EXPECT(last == 16'999);
  say("all touched");
  *(volatile int*)8 = 1;
}

static void queue_launches() {
  // More than the channel's ring holds, and one that fails after like ones that did not.
  count_to(5000);
  int* values = zeros();
  hipStream_t stream;
  CHECK(hipStreamCreate(&stream));
  void* arguments[] = {&values, (void*)&kCount};
  for (int turn = 0; turn < 5; turn++) {
    if (turn == 4) CHECK(hipStreamDestroy(stream));
    hipError_t status = hipLaunchKernel((void*)add, dim3(turn == 3 ? 0 : 1), dim3(kCount), arguments, 0, stream);
    EXPECT((status == hipSuccess) == (turn < 3));
    for (int ask = 0; ask < 2; ask++) EXPECT(hipGetLastError() == (ask == 0 ? status : hipSuccess));
  }
  expect_all(values, 3 * kCount);
  // A queued launch on the null stream goes to the device that is current by then.
  int* on[2];
  for (int turn = 0; turn < 8; turn++) {
    CHECK(hipSetDevice(turn % 2));
    if (turn < 2) on[turn] = zeros();
    add<<<1, kCount>>>(on[turn % 2], 1);
  }
  for (int* each : on) expect_all(each, 4);
}

static void describe_devices() {
  int count, version;
  hipDeviceProp_t properties;
  CHECK(hipGetDeviceCount(&count));
  CHECK(hipRuntimeGetVersion(&version));
  CHECK(hipGetDeviceProperties(&properties, 0));
  std::printf("%d x %s, HIP %d\n", count, properties.name, version);
}

static void stand_still() {
  int* values = zeros();
  std::thread([] { for (;;) pause(); }).detach();  // idle
  count_forever<<<1, 1>>>((unsigned*)values);
  say("started");
  CHECK(hipDeviceSynchronize());  // wait
}

static void keep_busy() {
  say("started");
  std::thread other([] { for (;;) count_to(20); });
  for (;;) count_to(3), run_once(overrun);
}

static void spin_until_input() {
  int* flag;
  CHECK(hipHostMalloc(&flag, sizeof(int)));
  *flag = 0;
  await_flag<<<1, 1>>>(flag);
  getchar();
  __atomic_store_n(flag, 1, __ATOMIC_RELEASE);
  CHECK(hipDeviceSynchronize());
}

static const std::map<std::string, void (*)()> kScenarios = {
    {"clean", [] { count_to(3), say("right"); }},
    {"devices", describe_devices},
    {"overrun", [] { run_once(overrun); }},
    {"underrun", [] { run_once(underrun); }},
    {"trap", [] { run_once(trap); }},
    {"unknown-instruction", [] { run_once(unknown_instruction); }},
    {"deadlock", [] { run_once(await_flag); }},
    {"large-launch",
     [] {
       float* values;
       CHECK(hipMalloc(&values, 4096 * kCount * sizeof(float)));
       sum_up<<<4096, kCount>>>(values, 1000);
       CHECK(hipFree(values));
     }},
    {"leak", [] { zeros(); }},
    {"crash", [] { raise(SIGSEGV); }},
    {"exit-7", [] { std::exit(7); }},
    {"pause", [] { say("started"), pause(); }},
    {"ignore-interrupt", [] { signal(SIGINT, SIG_IGN); }},
    {"stand-still", stand_still},
    {"keep-busy", keep_busy},
    {"spin-until-input", spin_until_input},
    {"queue", queue_launches},
    {"many-allocations", touch_many_allocations},
    {"host-use-after-free",
     [] {
       int* values = zeros();
       CHECK(hipFree(values));
       *(volatile int*)values = 1;  // stale
     }},
    {"threads",
     [] {
       std::vector<std::thread> threads;
       for (int at = 0; at < 40; at++) threads.emplace_back(count_to, 10 + at);
       for (auto& thread : threads) thread.join();
     }},
    {"fork",
     [] {
       int* values = zeros();
       EXPECT(status_of(in_child([] { count_to(4), run_once(overrun); })) == 0);
       expect_all(values, 0);
     }},
    {"exec", [] { execl("/proc/self/exe", "again", "overrun", "clean", nullptr); }},
    {"fill-memory",
     [] {
       void* most;
       CHECK(hipMalloc(&most, size_t(9) << 30));
     }},
    {"numa-left-set", [] { prefer_node(true), pin(hipHostMallocNumaUser), pin(0), prefer_node(false); }},
    {"numa-at-exit", [] { prefer_node(true), pin(hipHostMallocNumaUser); }},
    {"numa-reset", [] { prefer_node(true), pin(hipHostMallocNumaUser), prefer_node(false), pin(0); }},
};

extern "C" void scenario(const char* name) { kScenarios.at(name)(); }
