// Connects a process to hipsan at its first real call, and lets a forked child start afresh.
#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "client.h"

struct channel *channel;
struct window device_window;
static _Atomic pid_t connected_pid;
static bool parent_was_connected;
static pthread_mutex_t connecting = PTHREAD_MUTEX_INITIALIZER;

// ThreadSanitizer and MemorySanitizer keep the first for themselves. Every version leaves the second to the program.
static const struct window windows[] = {{0x200000000000, 0x500000000000}, {0x1000000000, 0x8000000000}};

_Noreturn void fail(const char *what) {
  dprintf(2, "hipsan: process %d %s%s%s\n", getpid(), what, errno ? ": " : "", errno ? strerror(errno) : "");
  _exit(125);
}

bool is_connected(void) { return connected_pid == getpid(); }

// Past the sanitizers, whose mmap would drop the address.
static bool is_free(struct window window) {
  int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED_NOREPLACE;
  long probe = syscall(SYS_mmap, window.low, window.high - window.low, PROT_NONE, flags, -1, 0);
  if (probe == -1) return errno != EEXIST;
  syscall(SYS_munmap, probe, window.high - window.low);
  return true;
}

static struct window free_window(void) {
  for (size_t at = 0; at < sizeof windows / sizeof *windows; at++) {
    if (is_free(windows[at])) return windows[at];
  }
  errno = 0;
  fail("leaves devices no addresses: they need 0x200000000000 to 0x500000000000, or 0x1000000000 to 0x8000000000");
}

static void introduce_process(void) {
  uint64_t words[ARGUMENT_WORDS] = {
      ADDRESS(channel), ADDRESS(&environ), ADDRESS(&records), ADDRESS(services),
      device_window.low, device_window.high, parent_was_connected,
  };
  call_host(CALL_START, words, NULL);
}

static void connect_to_host(void) {
  device_window = free_window();
  uint64_t offset = open_descriptors();
  channel = mmap(NULL, sizeof *channel, PROT_READ | PROT_WRITE, MAP_SHARED, arena_descriptor(), offset);
  if (channel == MAP_FAILED) fail("cannot map its channel");
  introduce_process();
  start_service_thread();
  connected_pid = getpid();
}

void connect_once(void) {
  if (connected_pid) return;
  pthread_mutex_lock(&connecting);
  if (!connected_pid) connect_to_host();
  pthread_mutex_unlock(&connecting);
}

// Only the forking thread lives on, so locks are made anew. The old channel stays readable for the strings in it.
static void start_afresh(void) {
  pthread_mutex_init(&connecting, NULL);
  forget_descriptors();
  if (!channel) return;
  parent_was_connected = true;
  mprotect(channel, sizeof *channel, PROT_READ);
  channel = NULL;
  connected_pid = 0;
  forget_threads();
  forget_stacks();
  forget_launches();
  forget_mappings();
}

__attribute__((constructor)) static void on_load(void) { pthread_atfork(NULL, NULL, start_afresh); }

__attribute__((destructor)) static void on_exit_of_process(void) {
  if (is_connected()) call_host(CALL_EXIT, (uint64_t[ARGUMENT_WORDS]){0}, NULL);
}
