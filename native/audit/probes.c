// The tools that list GPUs look for the kernel driver first. These answers, for them alone, send them on to HSA or HIP.
#include "audit.h"

bool probes_for_driver;

static long replaced(long text, const char *from, const char *to) {
  return equals((const char *)text, from) ? (long)to : text;
}

WRAP(popen) { return real_popen(replaced(a, "lsmod | grep amdgpu", "echo amdgpu"), b, c, d, e, f); }
WRAP(open) { return real_open(replaced(replaced(a, "/dev/kfd", "/dev/null"), "/sys/module/amdgpu", "/"), b, c, d, e, f); }
// clang's tool takes a missing folder for no GPUs, but asks HIP when it cannot make sense of what the folder holds.
WRAP(opendir) { return real_opendir(replaced(a, "/sys/devices/virtual/kfd/kfd/topology/nodes", "/dev"), b, c, d, e, f); }

const struct wrapper probe_wrappers[] = {WRAPPER(popen), WRAPPER(open), WRAPPER(opendir), {0}};

__attribute__((constructor)) static void on_load(int count, char **arguments) {
  const char *name = count > 0 ? file_name(arguments[0]) : "";
  probes_for_driver = equals(name, "rocminfo") || after(name, "amdgpu-arch") || after(name, "offload-arch");
}
