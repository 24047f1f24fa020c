// Ways to set a NUMA preference, and to leave it set or not.
#include <numa.h>
#include <numaif.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <string>

#include "case.h"

static void pin(unsigned flags) {
  void* memory;
  CHECK(hipHostMalloc(&memory, 4096, flags));
  CHECK(hipHostFree(memory));
}

static __attribute__((noinline)) void tidy() {
  numa_set_preferred(0);
  pin(hipHostMallocNumaUser);
  numa_set_preferred(-1);
}

static __attribute__((noinline, disable_tail_calls)) void returns_early() { numa_set_preferred(0); }

int main(int, char** argv) {
  const std::string scenario = argv[1];
  const unsigned long first_node = 1;
  if (numa_available() < 0) return 77;
  if (scenario == "before-hip") returns_early();
  else tidy();
  if (scenario == "at-exit") returns_early();
  if (scenario == "set_mempolicy") set_mempolicy(MPOL_PREFERRED, &first_node, 64);
  if (scenario == "system-call") syscall(SYS_set_mempolicy, MPOL_PREFERRED, &first_node, 64);
  if (scenario != "at-exit") pin(hipHostMallocDefault);
}
