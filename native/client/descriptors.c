// The socket and the arena's file. The program may close them, or reuse their numbers, so each use checks them first
// and asks hipsan for new ones.
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "client.h"

// Above the numbers that the program expects `open` to give, and below those that `select` cannot take.
enum { HIGH_NUMBERS_END = 1024, HIGH_NUMBERS = 8 };
// A flag in the greeting.
enum { NAME_TRACER = 1 };

static struct held {
  int number;
  dev_t device;
  ino_t inode;
} host = {-1}, arena = {-1};
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static _Atomic bool doorbell_is_lost;
static struct sockaddr_un host_address = {.sun_family = AF_UNIX};

static bool is_intact(const struct held *held) {
  struct stat now;
  return fstat(held->number, &now) == 0 && now.st_ino == held->inode && now.st_dev == held->device;
}

static void let_go(struct held *held) {
  if (is_intact(held)) close(held->number);
  held->number = -1;
}

static void hold(struct held *held, int number) {
  struct rlimit limit;
  struct stat status;
  getrlimit(RLIMIT_NOFILE, &limit);
  int end = limit.rlim_cur < HIGH_NUMBERS_END ? limit.rlim_cur : HIGH_NUMBERS_END;
  int high = fcntl(number, F_DUPFD_CLOEXEC, end - HIGH_NUMBERS);
  if (high >= 0) close(number), number = high;
  fstat(number, &status);
  *held = (struct held){number, status.st_dev, status.st_ino};
}

static _Noreturn void fail_for_descriptors(void) {
  errno = 0;
  fail("has too many open files to call hipsan, which needs two more; raise `ulimit -n`");
}

// Yama lets only ancestors do so unasked, and the machine of a launcher's ranks is none.
static void let_host_read_memory(void) {
  struct ucred peer;
  if (getsockopt(host.number, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) == 0) prctl(PR_SET_PTRACER, peer.pid);
}

// hipsan greets with the arena's descriptor, and where in it this process's channel lies. Or with an errno alone.
static uint64_t receive_arena(void) {
  uint64_t word;
  _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
  struct iovec data = {&word, sizeof word};
  struct msghdr header = {.msg_iov = &data, .msg_iovlen = 1, .msg_control = control, .msg_controllen = sizeof control};
  ssize_t received = TEMP_FAILURE_RETRY(recvmsg(host.number, &header, MSG_CMSG_CLOEXEC));
  errno = 0;
  if (received != sizeof word) fail("got no answer from hipsan, which has ended or has too many open files (`ulimit -n`)");
  if (header.msg_flags & MSG_CTRUNC) fail_for_descriptors();
  if (!CMSG_FIRSTHDR(&header)) {
    errno = word;
    fail(word == EACCES ? "belongs to another user than hipsan does" : "was refused by hipsan");
  }
  int number;
  memcpy(&number, CMSG_DATA(CMSG_FIRSTHDR(&header)), sizeof number);
  hold(&arena, number);
  if (word & NAME_TRACER) let_host_read_memory();
  return word & ~(uint64_t)NAME_TRACER;
}

uint64_t open_descriptors(void) {
  errno = 0;
  if (!host_address.sun_path[1]) fail("has loaded hipsan's libraries outside `hipsan run`");
  int number = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
  if (number < 0) errno == EMFILE ? fail_for_descriptors() : fail("cannot make a socket");
  hold(&host, number);
  if (TEMP_FAILURE_RETRY(connect(host.number, (struct sockaddr *)&host_address, sizeof host_address)) < 0) {
    fail("cannot reach hipsan, which has ended or is in another network namespace");
  }
  return receive_arena();
}

static int renewed(const struct held *held) {
  pthread_mutex_lock(&lock);
  if (!is_intact(held)) {
    let_go(&host);
    let_go(&arena);
    channel->reconnecting = true;
    open_descriptors();
    channel->reconnecting = false;
  }
  int number = held->number;
  pthread_mutex_unlock(&lock);
  return number;
}

int arena_descriptor(void) { return renewed(&arena); }

// hipsan polls a process that has no socket. Only a call of the program's own renews it, because a thread of ours
// might take a number that the program has just freed for itself.
void ring_doorbell(void) {
  if (!channel->host_asleep || !atomic_exchange(&channel->host_asleep, 0)) return;
  if (is_intact(&host)) send(host.number, "", 1, MSG_NOSIGNAL | MSG_DONTWAIT);
  else doorbell_is_lost = true;
}

void mend_doorbell(void) {
  if (doorbell_is_lost && atomic_exchange(&doorbell_is_lost, false)) renewed(&host);
}

void check_host_lives(void) {
  pthread_mutex_lock(&lock);
  struct pollfd watch = {.fd = host.number, .events = POLLRDHUP};
  bool has_hung_up = poll(&watch, 1, 0) > 0 && is_intact(&host);
  pthread_mutex_unlock(&lock);
  errno = 0;
  if (has_hung_up) fail("has lost its connection to hipsan");
}

void forget_descriptors(void) {
  pthread_mutex_init(&lock, NULL);
  doorbell_is_lost = false;
  let_go(&host);
  let_go(&arena);
}

// Read at load, because a program may clear its environment before its first call.
__attribute__((constructor)) static void on_load(void) {
  const char *name = getenv("HIPSAN_SOCKET");
  if (name) memcpy(host_address.sun_path + 1, name, strnlen(name, sizeof host_address.sun_path - 1));
}
