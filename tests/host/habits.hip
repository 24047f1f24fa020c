// Things that real programs do to their process, each named by the first argument.
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <map>
#include <string>
#include <thread>
#include <vector>

#include "case.h"

constexpr int kCount = 64, kBlocks = 4096;

__global__ void fill(int* values, int value) { values[blockIdx.x * kCount + threadIdx.x] = value; }  // fill
__global__ void copy(int* to, const int* from) { to[threadIdx.x] = from[threadIdx.x]; }
__global__ void greet() { printf("hello\n"); }
__global__ void await_flag(int* flag) {
  while (__hip_atomic_load(flag, __ATOMIC_ACQUIRE, __HIP_MEMORY_SCOPE_SYSTEM) == 0) {}
}

static int* allocate(int blocks) {
  int* values;
  CHECK(hipMalloc(&values, blocks * kCount * sizeof(int)));
  return values;
}

// Through device memory, a pageable copy, and pinned memory that has to be mapped.
static void work() {
  int *values = allocate(1), *pinned, host[kCount];
  CHECK(hipHostMalloc(&pinned, 1 << 26));
  fill<<<1, kCount>>>(values, 7);
  copy<<<1, kCount>>>(pinned, values);
  CHECK(hipMemcpy(host, values, sizeof host, hipMemcpyDeviceToHost));
  EXPECT(host[kCount - 1] == 7 && pinned[kCount - 1] == 7);
}

// The last of many launches overruns. All but the first are queued without an answer.
static void queue_overrun() {
  int* values = allocate(kBlocks);
  for (volatile int launch = 0; launch < 200; launch++) fill<<<launch == 199 ? kBlocks + 1 : 16, kCount>>>(values, 1);
}

static void replace_descriptors() {
  EXPECT(close_range(3, ~0u, 0) == 0);
  FILE* file = tmpfile();
  EXPECT(fileno(file) == 3);
  for (int number = 4; number < 1024; number++) dup2(3, number);
  close_range(100, 200, 0);
  usleep(50'000);
  work();
  greet<<<1, 1>>>();
  CHECK(hipDeviceSynchronize());
  if (!fork()) _exit(fcntl(1016, F_GETFD) < 0 || fcntl(1017, F_GETFD) < 0);
  int status;
  struct stat written;
  EXPECT(wait(&status) > 0 && status == 0 && fstat(3, &written) == 0 && written.st_size == 0);
}

static void call_back() {
  static int shared;
  shared = 0;
  hipStream_t stream;
  CHECK(hipStreamCreate(&stream));
  for (int round = 0; round < 3; round++) {
    shared++;
    CHECK(hipStreamAddCallback(stream, [](hipStream_t, hipError_t, void*) { shared++; }, nullptr, 0));
    CHECK(hipStreamSynchronize(stream));
  }
  EXPECT(shared == 6);
}

static const std::map<std::string, void (*)()> kHabits = {
    {"work", [] { work(), call_back(), puts("right"); }},
    {"overrun", [] { queue_overrun(); }},
    {"exit-at-once", [] { _exit(0); }},
    {"exec", [] { execlp("true", "true", nullptr); }},
    {"leave-waiting-kernel",
     [] {
       int* flag = allocate(1);
       CHECK(hipMemset(flag, 0, sizeof(int)));
       await_flag<<<1, 1>>>(flag);
     }},
    {"leave-host-function",
     [] {
       int* to = allocate(1);
       CHECK(hipStreamAddCallback(nullptr, [](hipStream_t, hipError_t, void*) { pause(); }, nullptr, 0));
       fill<<<2, kCount>>>(to, 1);
     }},
    {"leave-pageable-work",
     [] {
       static int pageable;
       await_flag<<<1, 1>>>(&pageable);
     }},
    {"go-to-background", [] { fork() ? _exit(0) : void(usleep(3'000'000)); }},
    {"exec-with-own-environment",
     [] {
       char* nothing[] = {nullptr};
       execle("/proc/self/exe", "again", "work", nullptr, nothing);
     }},
    {"kill-starting-children",
     [] {
       // hipsan reads the environment at the first call, and a long one takes a while.
       std::vector<char*> settings(100'000, const_cast<char*>("A=1"));
       for (char** setting = environ; *setting; setting++) settings.push_back(*setting);
       settings.push_back(nullptr);
       for (int wait_ms = 10, gpus; wait_ms < 200; wait_ms *= 2) {
         if (!fork()) environ = settings.data(), ualarm(1000 * wait_ms, 0), (void)hipGetDeviceCount(&gpus), _exit(0);
         wait(nullptr);
       }
     }},
    {"hang-up", [] { kill(0, SIGHUP), usleep(200'000); }},
    {"replace-descriptors", replace_descriptors},
    {"use-up-descriptors",
     [] {
       rlimit few = {32, 32};
       EXPECT(setrlimit(RLIMIT_NOFILE, &few) == 0);
       while (open("/dev/null", O_RDONLY) >= 0) {}
       close(20);
     }},
    {"close-output", [] { close(1), work(), printf("lost\n"), fflush(stdout), work(); }},
    {"end-main-thread",
     [] {
       std::thread([] { usleep(100'000), work(), puts("right"), exit(0); }).detach();
       pthread_exit(nullptr);
     }},
    {"print-environment", [] { fflush(stdout), execlp("env", "env", nullptr); }},
};

int main(int count, char** names) {
  for (int at = 1; at < count; at++) kHabits.at(names[at])();
}
