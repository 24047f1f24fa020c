// Finds where a thread stands that is not waiting for hipsan. It takes over a signal, so it is for a run about to end.
#include <errno.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/syscall.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#include "client.h"

enum { PATIENCE_NS = 300000000 };

static struct sample sample;
static _Atomic pid_t wanted;
static sem_t taken;

static void take_sample(int number, siginfo_t *info, void *context) {
  int saved_errno = errno;
  if (syscall(SYS_gettid) == wanted) {
    struct stack stack;
    unwind(&(struct origin){((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP], 0}, &stack, sample.frames);
    sample.depth = stack.depth;
    add_python_frames(&sample);
    sem_post(&taken);
  }
  errno = saved_errno;
}

// Null if the thread has ended, or blocks signals.
const struct sample *sample_thread(pid_t tid) {
  struct timespec until;
  clock_gettime(CLOCK_REALTIME, &until);
  until.tv_sec += (until.tv_nsec + PATIENCE_NS) / 1000000000;
  until.tv_nsec = (until.tv_nsec + PATIENCE_NS) % 1000000000;
  sem_init(&taken, false, 0);
  wanted = tid;
  sigaction(SIGRTMAX, &(struct sigaction){.sa_sigaction = take_sample, .sa_flags = SA_SIGINFO | SA_RESTART}, NULL);
  return syscall(SYS_tgkill, getpid(), tid, SIGRTMAX) == 0 && sem_timedwait(&taken, &until) == 0 ? &sample : NULL;
}
