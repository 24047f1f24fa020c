// Puts a handler in front of the program's, and passes on the signals that are not hipsan's doing.
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <sys/syscall.h>
#include <ucontext.h>

#include "client.h"

enum { PASSED_ON = -1 };

static struct sigaction program_actions[NSIG];
static void (*held_handlers[NSIG])(int, siginfo_t *, void *);
static uint64_t held;

void swap_action(int number, const struct kernel_action *next, struct kernel_action *old) {
  exempt_call(SYS_rt_sigaction, number, ADDRESS(next), ADDRESS(old), 8, 0);
}

// Those of the signals that hipsan catches are behind its own.
static bool find_handler(int number, struct kernel_action *action) {
  if (number == SIGSEGV || number == SIGSYS || number == SIGTRAP) return false;
  swap_action(number, NULL, action);
  return ADDRESS(action->handler) > ADDRESS(SIG_IGN);
}

struct handlers list_handlers(void) {
  struct handlers all = {0};
  struct kernel_action action;
  for (int number = 1; number < NSIG; number++) {
    if (!find_handler(number, &action)) continue;
    all.signals |= SIGNAL_BIT(number);
    all.blocked |= action.mask;
  }
  return all;
}

static void before_handler(int number, siginfo_t *info, void *context) {
  int saved_errno = errno;
  give_watch_up();
  wait_for_move();
  errno = saved_errno;
  held_handlers[number](number, info, context);
}

void hold_handlers(uint64_t signals) {
  struct kernel_action action;
  for (int number = 1; number < NSIG; number++) {
    if (!(signals & SIGNAL_BIT(number)) || !find_handler(number, &action) || action.handler == before_handler) continue;
    held |= SIGNAL_BIT(number);
    held_handlers[number] = action.handler;
    action.handler = before_handler;
    swap_action(number, &action, NULL);
  }
}

void release_handlers(void) {
  struct kernel_action action;
  for (int number = 1; number < NSIG; number++) {
    if (!(held & SIGNAL_BIT(number)) || !find_handler(number, &action) || action.handler != before_handler) continue;
    action.handler = held_handlers[number];
    swap_action(number, &action, NULL);
  }
  held = 0;
}

bool catch_signal(int number, void (*handler)(int, siginfo_t *, void *)) {
  struct sigaction before;
  sigaction(number, NULL, &before);
  if (before.sa_sigaction == handler) return true;
  program_actions[number] = before;
  // A program that reports its own stack overflows needs its handler to run on the stack that it set aside.
  struct sigaction action = {.sa_sigaction = handler, .sa_flags = SA_SIGINFO | (before.sa_flags & SA_ONSTACK)};
  sigfillset(&action.sa_mask);
  return sigaction(number, &action, NULL) == 0;
}

void pass_on(int number, siginfo_t *info, void *context) {
  const struct sigaction *action = &program_actions[number];
  // A handler that the program installed over ours may hand the signal back.
  bool came_back = info->si_errno == PASSED_ON;
  info->si_errno = PASSED_ON;
  if (action->sa_handler == SIG_IGN && info->si_code <= 0) return;
  if (came_back || action->sa_handler == SIG_DFL || action->sa_handler == SIG_IGN) {
    signal(number, SIG_DFL);
    raise(number);
    return;
  }
  sigset_t blocked;
  sigorset(&blocked, &((ucontext_t *)context)->uc_sigmask, &action->sa_mask);
  if (!(action->sa_flags & SA_NODEFER)) sigaddset(&blocked, number);
  pthread_sigmask(SIG_SETMASK, &blocked, NULL);
  if (action->sa_flags & SA_RESETHAND) signal(number, SIG_DFL);
  if (action->sa_flags & SA_SIGINFO) action->sa_sigaction(number, info, context);
  else action->sa_handler(number);
}
