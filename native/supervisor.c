// Starts the program and outlives hipsan just long enough to leave no process behind, even after a SIGKILL.
// Usage: supervisor SOCKET AUDIT-SETTING PROGRAM [ARG...], where SOCKET is a descriptor that leads to hipsan.
// It reads signal numbers there, a byte each, and writes lines: "started PID", "failed ERRNO", "ended STATUS",
// and "killed COUNT" for what the program left running, which lasts until the next signal. Signal 0 lets that live.
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { SAME_SIGNAL_MS = 500 };

static int host;

static long now_ms(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static int kill_children(void) {
  int killed = 0;
  DIR *processes = opendir("/proc");
  for (struct dirent *entry; processes && (entry = readdir(processes));) {
    char path[64], stat[512] = {0}, *name_end;
    int pid = atoi(entry->d_name), parent;
    snprintf(path, sizeof path, "/proc/%d/stat", pid);
    int file = pid > 0 ? open(path, O_RDONLY) : -1;
    if (file < 0) continue;
    bool known = read(file, stat, sizeof stat - 1) > 0 && (name_end = strrchr(stat, ')')) &&
                 sscanf(name_end, ") %*c %d", &parent) == 1;
    close(file);
    if (known && parent == getpid() && kill(pid, SIGKILL) == 0) killed++;
  }
  if (processes) closedir(processes);
  return killed;
}

// Orphans become this process's children, so killing children until there are none kills all descendants.
static int kill_descendants(void) {
  int total = 0;
  for (int killed; (killed = kill_children()) > 0; total += killed) {
    for (int left = killed; left > 0; left--) wait(NULL);
  }
  return total;
}

static _Noreturn void become_program(char **arguments, const sigset_t *mask, pid_t supervisor) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != supervisor) _exit(125);
  // Said here, so that hipsan knows before the program's first call.
  dprintf(host, "started %d\n", getpid());
  sigprocmask(SIG_SETMASK, mask, NULL);
  if (getenv("HIPSAN_NOHUP")) signal(SIGHUP, SIG_IGN);
  putenv(arguments[0]);
  execvp(arguments[1], arguments + 1);
  dprintf(host, "failed %d\n", errno);
  _exit(127);
}

int main(int count, char **arguments) {
  if (count < 4) return 125;
  host = atoi(arguments[1]);
  sigset_t held, original;
  sigfillset(&held);
  sigprocmask(SIG_BLOCK, &held, &original);
  fcntl(host, F_SETFD, FD_CLOEXEC);
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  pid_t supervisor = getpid(), program = fork();
  if (program == 0) become_program(arguments + 2, &original, supervisor);
  if (program < 0) return dprintf(host, "failed %d\n", errno), 0;

  struct pollfd watched[] = {{signalfd(-1, &held, SFD_NONBLOCK), POLLIN, 0}, {host, POLLIN, 0}};
  long received_at[NSIG] = {0};
  bool has_ended = false;
  for (;;) {
    poll(watched, 2, -1);
    for (struct signalfd_siginfo info; read(watched[0].fd, &info, sizeof info) > 0;) {
      received_at[info.ssi_signo] = now_ms();
    }
    int status;
    pid_t ended;
    while ((ended = waitpid(-1, &status, WNOHANG)) > 0) {
      if (ended != program) continue;
      dprintf(host, "ended %d\n", status);
      has_ended = true;
    }
    if (ended < 0) return 0;
    if (!watched[1].revents) continue;
    unsigned char wanted;
    if (read(host, &wanted, 1) != 1) break;
    if (wanted == 0) return 0;
    if (wanted == SIGKILL || wanted >= NSIG || has_ended) break;
    // A terminal sends Ctrl-C to the whole group, and the program must not get it twice.
    if (now_ms() - received_at[wanted] > SAME_SIGNAL_MS || getpgid(program) != getpgrp()) kill(program, wanted);
  }
  int killed = kill_descendants();
  if (has_ended) dprintf(host, "killed %d\n", killed);
  else dprintf(host, "ended %d\n", SIGKILL);
  return 0;
}
