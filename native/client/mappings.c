// Shows device and pinned memory in the program, as hipsan orders.
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <ucontext.h>

#include "client.h"

enum { PAGE_FAULT_WRITE = 2, PASSED_ON = -1 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct sigaction program_action;

static void pass_on(int number, siginfo_t *info, void *context) {
  // A handler that the program installed over ours may hand the signal back.
  bool came_back = info->si_errno == PASSED_ON;
  info->si_errno = PASSED_ON;
  if (came_back || program_action.sa_handler == SIG_DFL || program_action.sa_handler == SIG_IGN) {
    signal(number, SIG_DFL);
    raise(number);
  } else if (program_action.sa_flags & SA_SIGINFO) {
    program_action.sa_sigaction(number, info, context);
  } else {
    program_action.sa_handler(number);
  }
}

static void on_fault(int number, siginfo_t *info, void *context) {
  const greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
  uint64_t words[ARGUMENT_WORDS] = {ADDRESS(info->si_addr), (registers[REG_ERR] & PAGE_FAULT_WRITE) != 0};
  int saved_errno = errno;
  bool ours = info->si_code > 0 && words[0] >= device_window.low && words[0] < device_window.high && is_connected();
  bool mended = ours ? call_host(CALL_HOST_FAULT, words, &(struct origin){registers[REG_RIP], 0}) == 0
                     : info->si_code == SEGV_ACCERR && words[1] && waited_for_move(words[0]);
  errno = saved_errno;
  if (!mended) pass_on(number, info, context);
}

static int catch_faults(void) {
  struct sigaction before;
  sigaction(SIGSEGV, NULL, &before);
  if (before.sa_sigaction == on_fault) return 0;
  program_action = before;
  // A program that reports its own stack overflows needs its handler to run on the stack that it set aside.
  int flags = SA_SIGINFO | (before.sa_flags & SA_ONSTACK);
  return sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = on_fault, .sa_flags = flags}, NULL);
}

static bool apply(const struct order *order) {
  void *address = (void *)order->address;
  switch (order->kind) {
    case ORDER_MAP:
      // A core dump would read every page, and so give each RAM.
      return mmap(address, order->bytes, order->protection, MAP_SHARED | MAP_FIXED, arena_descriptor(), order->offset) == address &&
             madvise(address, order->bytes, MADV_DONTDUMP) == 0;
    case ORDER_UNMAP:
      return munmap(address, order->bytes) == 0;
    case ORDER_SERVE_UPDATES:
      start_serving_updates();
      return true;
    default:
      return catch_faults() == 0;
  }
}

void apply_orders(void) {
  if (channel->orders_applied == channel->orders_written) return;
  pthread_mutex_lock(&lock);
  for (; channel->orders_applied != channel->orders_written; channel->orders_applied++) {
    if (!apply(&channel->orders[channel->orders_applied % MAX_ORDERS])) fail("cannot map device memory");
  }
  pthread_mutex_unlock(&lock);
}

// As on real hardware, a forked child has none of its parent's device or pinned memory.
void forget_mappings(void) {
  pthread_mutex_init(&lock, NULL);
  munmap((void *)device_window.low, device_window.high - device_window.low);
}
