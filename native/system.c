// The system calls that hipsan's own process needs and Node lacks. src/os/system.ts binds them.
#include <errno.h>
#include <linux/futex.h>
#include <sched.h>
#include <stdint.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#define EXPORT __attribute__((visibility("default")))

// Returns the bytes copied, or minus errno if none were.
EXPORT int64_t copy_with_process(int pid, uint64_t address, char *bytes, uint64_t length, int writes) {
  uint64_t done = 0;
  while (done < length) {
    struct iovec here = {bytes + done, length - done}, there = {(void *)(address + done), length - done};
    ssize_t copied = (writes ? process_vm_writev : process_vm_readv)(pid, &here, 1, &there, 1, 0);
    if (copied <= 0) return done ? (int64_t)done : -errno;
    done += copied;
  }
  return done;
}

// The process at the other end, or -1 if it is another user's.
EXPORT int peer_of_same_user(int socket) {
  struct ucred peer;
  socklen_t size = sizeof peer;
  return getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.uid == geteuid() ? peer.pid : -1;
}

EXPORT int send_descriptor(int socket, int descriptor, uint64_t word) {
  _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof descriptor)] = {0};
  struct iovec data = {&word, sizeof word};
  struct msghdr header = {.msg_iov = &data, .msg_iovlen = 1, .msg_control = control, .msg_controllen = sizeof control};
  struct cmsghdr *rights = CMSG_FIRSTHDR(&header);
  *rights = (struct cmsghdr){.cmsg_len = CMSG_LEN(sizeof descriptor), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
  memcpy(CMSG_DATA(rights), &descriptor, sizeof descriptor);
  return sendmsg(socket, &header, MSG_NOSIGNAL);
}

EXPORT void wake_thread(uint64_t futex) { syscall(SYS_futex, futex, FUTEX_WAKE, 1); }

EXPORT void yield_processor(void) { sched_yield(); }

enum { PIDFD_OPEN = 434, PIDFD_INFO_EXIT = 8 };

EXPORT int open_process(int pid) { return syscall(PIDFD_OPEN, pid, 0); }

// The wait status of a process that its parent has reaped, or -1. Linux keeps it from 6.15 on.
EXPORT int status_of_reaped(int process) {
  struct {
    uint64_t mask, cgroup;
    uint32_t identities[11];
    int32_t status;
  } info = {.mask = PIDFD_INFO_EXIT};
  return ioctl(process, _IOWR(0xff, 11, info), &info) == 0 && info.mask & PIDFD_INFO_EXIT ? info.status : -1;
}
