// One process for each GPU, and named groups of them that exchange values and file descriptors.
#pragma once

#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstring>

#include "example.h"

constexpr int kMaxRanks = 8;

// The child dies with its parent, so that no rank is left waiting for one that has failed.
template <typename Body>
void spawn(Body body) {
  pid_t pid = fork();
  if (pid < 0) fail("fork: %s", std::strerror(errno));
  if (pid > 0) return;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  std::exit(body());
}

inline int wait_for_child() {
  int status;
  if (wait(&status) < 0) fail("wait: %s", std::strerror(errno));
  if (WIFSIGNALED(status)) fail("a rank was killed by signal %d", WTERMSIG(status));
  return WEXITSTATUS(status);
}

// Runs body(rank, ranks) in a process of its own for each GPU, and returns the first exit status that is not 0.
inline int run_ranks(void (*body)(int rank, int ranks)) {
  // HIP does not survive a fork, so even the counting of GPUs is left to a child.
  spawn(device_count);
  const int ranks = std::min(wait_for_child(), kMaxRanks);
  if (ranks < 2) fail("this example needs at least 2 GPUs");

  for (int rank = 0; rank < ranks; ++rank) {
    spawn([&] {
      CHECK(hipSetDevice(rank));
      body(rank, ranks);
      return 0;
    });
  }
  for (int ended = 0; ended < ranks; ++ended) {
    if (int status = wait_for_child()) return status;
  }
  return 0;
}

// Ranks that give the same name meet in a ring of Unix sockets. All members make the same calls in the same order.
class Group {
 public:
  const std::string name;
  const int rank, size;

  Group(const std::string& name, int rank, int size) : name(name), rank(rank), size(size) {
    const sockaddr_un own = address_of(rank);
    socket_ = socket(AF_UNIX, SOCK_DGRAM, 0);
    if (bind(socket_, reinterpret_cast<const sockaddr*>(&own), sizeof(own)) != 0) {
      fail("group %s: bind: %s", name.c_str(), std::strerror(errno));
    }
  }
  Group(const Group&) = delete;
  ~Group() { close(socket_); }

  // Returns every member's value, by rank.
  std::vector<int> gather(int value) const { return circulate(value, false); }

  // Returns a descriptor for every member's file, by rank. The caller closes them.
  std::vector<int> gather_descriptors(int descriptor) const { return circulate(descriptor, true); }

  void barrier() const { gather(0); }

 private:
  // A datagram of one int, with room for a descriptor beside it.
  struct Message {
    int value = 0;
    iovec data = {&value, sizeof(value)};
    alignas(cmsghdr) char control[CMSG_SPACE(sizeof(int))] = {};
    msghdr header = {nullptr, 0, &data, 1, control, sizeof(control), 0};
  };

  // In each step a member passes on what it received last.
  std::vector<int> circulate(int own, bool is_descriptor) const {
    std::vector<int> values(size, own);
    for (int step = 1, last = own; step < size; ++step) {
      send_to_next(last, is_descriptor);
      last = values[(rank - step + size) % size] = receive();
    }
    return values;
  }

  void send_to_next(int value, bool is_descriptor) const {
    sockaddr_un next = address_of((rank + 1) % size);
    Message message{value};
    message.header.msg_name = &next;
    message.header.msg_namelen = sizeof(next);
    if (is_descriptor) {
      cmsghdr* rights = CMSG_FIRSTHDR(&message.header);
      *rights = {CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS};
      std::memcpy(CMSG_DATA(rights), &value, sizeof(int));
    } else {
      message.header.msg_controllen = 0;
    }
    while (sendmsg(socket_, &message.header, 0) < 0) {
      if (errno != ECONNREFUSED && errno != EINTR) fail("group %s: sendmsg: %s", name.c_str(), std::strerror(errno));
      usleep(2000);  // The next member has not joined yet.
    }
  }

  int receive() const {
    Message message;
    while (recvmsg(socket_, &message.header, 0) < 0) {
      if (errno != EINTR) fail("group %s: recvmsg: %s", name.c_str(), std::strerror(errno));
    }
    if (cmsghdr* rights = CMSG_FIRSTHDR(&message.header)) std::memcpy(&message.value, CMSG_DATA(rights), sizeof(int));
    return message.value;
  }

  // An abstract address, which leaves no file behind. The launcher's pid keeps jobs apart.
  sockaddr_un address_of(int member) const {
    sockaddr_un address = {AF_UNIX, {}};
    std::snprintf(address.sun_path + 1, sizeof(address.sun_path) - 1, "ranks/%d/%s/%d", getppid(), name.c_str(),
                  member);
    return address;
  }

  int socket_;
};
