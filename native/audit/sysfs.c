// Shows the virtual GPUs in /sys: libc's calls that take a path are sent to the files of src/host/sysfs/.
#include <errno.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>

#include "audit.h"

static struct sockaddr_un overlay = {.sun_family = AF_UNIX};
static bool is_rocminfo;

static bool may_be_virtual(const char *path) {
  static const char *const starts[] = {"class/kfd",   "class/drm",           "class/pci_bus", "bus/pci/d",
                                       "devices/pci", "devices/virtual/kfd", "module/amdgpu"};
  if (!path || !overlay.sun_path[1] || !(path = after(path, "/sys/"))) return false;
  for (unsigned at = 0; at < sizeof starts / sizeof *starts; at++) {
    if (after(path, starts[at])) return true;
  }
  return false;
}

static long uninterrupted(long number, long first, long second, long third, long fourth) {
  long result;
  while ((result = system_call(number, first, second, third, fourth)) == -EINTR) continue;
  return result;
}

// hipsan answers with the folder to put before the path, or with nothing if the path is the host's.
static const char *locate(const char *path, char room[PATH_BYTES]) {
  long length = 0, got = 0, connection = system_call(SYS_socket, AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, 0);
  if (connection < 0) return path;
  while (path[length]) length++;
  struct msghdr question = {.msg_iov = &(struct iovec){(void *)path, length}, .msg_iovlen = 1};
  if (uninterrupted(SYS_connect, connection, (long)&overlay, sizeof overlay, 0) == 0 &&
      uninterrupted(SYS_sendmsg, connection, (long)&question, MSG_NOSIGNAL, 0) == length) {
    system_call(SYS_shutdown, connection, SHUT_WR, 0, 0);
    got = uninterrupted(SYS_read, connection, (long)room, PATH_BYTES, 0);
  }
  system_call(SYS_close, connection, 0, 0, 0);
  return got > 0 && copy(room + got, path, PATH_BYTES - got) ? room : path;
}

// Programs only look whether the driver's device is there, before they go on to HSA or HIP.
static long device_path(const char *path) { return (long)(path && equals(path, "/dev/kfd") ? "/dev/null" : path); }

// Other paths take no room on the stack, which may be a signal handler's.
#define MOVED(path) \
  (may_be_virtual((char *)path) ? (long)locate((char *)path, __builtin_alloca(PATH_BYTES)) : device_path((char *)path))

#define PATH_CALLS(FIRST, SECOND, THIRD)                                                                          \
  FIRST(open) FIRST(open64) FIRST(__open_2) FIRST(__open64_2) FIRST(fopen) FIRST(fopen64) FIRST(opendir)          \
  FIRST(scandir) FIRST(scandir64) FIRST(glob) FIRST(glob64) FIRST(chdir) FIRST(access) FIRST(euidaccess)          \
  FIRST(eaccess) FIRST(stat) FIRST(stat64) FIRST(lstat) FIRST(lstat64) FIRST(readlink) FIRST(__readlink_chk)      \
  FIRST(realpath) FIRST(__realpath_chk) FIRST(canonicalize_file_name) FIRST(getxattr) FIRST(lgetxattr)            \
  FIRST(listxattr) FIRST(llistxattr) SECOND(openat) SECOND(openat64) SECOND(__openat_2) SECOND(__openat64_2)      \
  SECOND(faccessat) SECOND(fstatat) SECOND(fstatat64) SECOND(statx) SECOND(readlinkat) SECOND(__xstat)            \
  SECOND(__xstat64) SECOND(__lxstat) SECOND(__lxstat64) THIRD(__fxstatat) THIRD(__fxstatat64)

#define PATH_FIRST(name) WRAP(name) { return real_##name(MOVED(a), b, c, d, e, f); }
#define PATH_SECOND(name) WRAP(name) { return real_##name(a, MOVED(b), c, d, e, f); }
#define PATH_THIRD(name) WRAP(name) { return real_##name(a, b, MOVED(c), d, e, f); }
PATH_CALLS(PATH_FIRST, PATH_SECOND, PATH_THIRD)

// Before ROCm 6, rocminfo asks lsmod for the driver.
WRAP(popen) {
  return real_popen(equals((const char *)a, "lsmod | grep amdgpu") ? (long)"echo amdgpu" : a, b, c, d, e, f);
}

#define LISTED(name) WRAPPER(name),
static const struct wrapper wrappers[] = {WRAPPER(popen), PATH_CALLS(LISTED, LISTED, LISTED){0}};

const struct wrapper *sysfs_wrappers(void) { return is_rocminfo ? wrappers : wrappers + 1; }

__attribute__((constructor)) static void on_load(int count, char **arguments, char **environment) {
  is_rocminfo = count > 0 && equals(file_name(arguments[0]), "rocminfo");
  for (const char *name; *environment; environment++) {
    if (!(name = after(*environment, "HIPSAN_SOCKET="))) continue;
    for (unsigned at = 1; at < sizeof overlay.sun_path && *name; at++) overlay.sun_path[at] = *name++;
    overlay.sun_path[sizeof overlay.sun_path - 1] = '+';
  }
}
