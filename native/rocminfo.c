// rocminfo looks for the kernel driver before it asks HSA anything. Its stand-in for libhsa-runtime64, and no other
// program's, has these two functions, which come before libc's and say that the driver is there.
#undef _FORTIFY_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#define EXPORT __attribute__((visibility("default")))

EXPORT FILE *popen(const char *command, const char *mode) {
  FILE *(*real)(const char *, const char *) = dlsym(RTLD_NEXT, "popen");
  return real(strcmp(command, "lsmod | grep amdgpu") == 0 ? "echo amdgpu" : command, mode);
}

EXPORT int open(const char *path, int flags, ...) {
  va_list rest;
  va_start(rest, flags);
  mode_t mode = va_arg(rest, mode_t);
  va_end(rest);
  if (strcmp(path, "/dev/kfd") == 0) path = "/dev/null";
  if (strcmp(path, "/sys/module/amdgpu") == 0) path = "/";
  return openat(AT_FDCWD, path, flags, mode);
}
