// Connects a process to hipsan at its first real call, and lets a forked child start afresh.
#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "client.h"

struct channel *channel;
int arena_fd = -1;
static int socket_fd = -1;
static _Atomic pid_t connected_pid;
static pthread_mutex_t connecting = PTHREAD_MUTEX_INITIALIZER;
static struct sockaddr_un host_address = {.sun_family = AF_UNIX};

_Noreturn void fail(const char *what) {
  dprintf(2, "hipsan: process %d %s%s%s\n", getpid(), what, errno ? ": " : "", errno ? strerror(errno) : "");
  _exit(125);
}

bool is_connected(void) { return connected_pid == getpid(); }

void ring_doorbell(void) {
  if (channel->host_asleep && atomic_exchange(&channel->host_asleep, 0)) {
    send(socket_fd, "", 1, MSG_NOSIGNAL | MSG_DONTWAIT);
  }
}

void check_host_lives(void) {
  struct pollfd watch = {.fd = socket_fd, .events = POLLRDHUP};
  if (poll(&watch, 1, 0) <= 0) return;
  errno = 0;
  fail(watch.revents & POLLNVAL ? "has closed the descriptor through which it calls hipsan" : "has lost its connection to hipsan");
}

// hipsan greets with the arena's descriptor, and where in it this process's channel lies.
static uint64_t receive_arena(void) {
  uint64_t offset;
  _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
  struct iovec data = {&offset, sizeof offset};
  struct msghdr header = {.msg_iov = &data, .msg_iovlen = 1, .msg_control = control, .msg_controllen = sizeof control};
  ssize_t received;
  do {
    errno = 0;
    received = recvmsg(socket_fd, &header, MSG_CMSG_CLOEXEC);
  } while (received < 0 && errno == EINTR);
  if (received != sizeof offset || !CMSG_FIRSTHDR(&header)) fail("was refused by hipsan");
  memcpy(&arena_fd, CMSG_DATA(CMSG_FIRSTHDR(&header)), sizeof arena_fd);
  return offset;
}

static void check_window_is_free(void) {
  void *low = (void *)DEVICE_WINDOW_LOW;
  size_t bytes = DEVICE_WINDOW_HIGH - DEVICE_WINDOW_LOW;
  void *probe = mmap(low, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED_NOREPLACE, -1, 0);
  if (probe != MAP_FAILED) munmap(probe, bytes);
  else if (errno == EEXIST) fail("already uses addresses from 0x200000000000 to 0x500000000000, which devices need");
}

static void introduce_process(void) {
  uint64_t words[ARGUMENT_WORDS] = {ADDRESS(channel), ADDRESS(&environ), ADDRESS(&records), ADDRESS(services)};
  call_host(CALL_START, words, NULL);
}

static void connect_to_host(void) {
  errno = 0;
  if (!host_address.sun_path[1]) fail("has loaded hipsan's libraries outside `hipsan run`");
  check_window_is_free();
  socket_fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
  while (connect(socket_fd, (struct sockaddr *)&host_address, sizeof host_address) < 0) {
    if (errno != EINTR) fail("cannot reach hipsan, which has ended or is in another network namespace");
  }
  uint64_t offset = receive_arena();
  channel = mmap(NULL, sizeof *channel, PROT_READ | PROT_WRITE, MAP_SHARED, arena_fd, offset);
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
  if (socket_fd < 0) return;
  close(socket_fd);
  close(arena_fd);
  if (channel) mprotect(channel, sizeof *channel, PROT_READ);
  socket_fd = arena_fd = -1;
  channel = NULL;
  connected_pid = 0;
  pthread_mutex_init(&connecting, NULL);
  forget_threads();
  forget_stacks();
  forget_launches();
  forget_mappings();
}

// Read at load, because a program may clear its environment before its first call.
__attribute__((constructor)) static void on_load(void) {
  const char *name = getenv("HIPSAN_SOCKET");
  if (name) memcpy(host_address.sun_path + 1, name, strnlen(name, sizeof host_address.sun_path - 1));
  pthread_atfork(NULL, NULL, start_afresh);
}

__attribute__((destructor)) static void on_exit_of_process(void) {
  if (is_connected()) call_host(CALL_EXIT, (uint64_t[ARGUMENT_WORDS]){0}, NULL);
}
