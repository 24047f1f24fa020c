// Shows device and pinned memory in the program, as hipsan orders.
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <ucontext.h>

#include "client.h"

enum { PAGE_FAULT_WRITE = 2 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void on_fault(int number, siginfo_t *info, void *context) {
  const greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
  uint64_t address = ADDRESS(info->si_addr), writes = (registers[REG_ERR] & PAGE_FAULT_WRITE) != 0;
  int saved_errno = errno;
  bool mended = passed_watch(info, context, writes);
  if (!mended && info->si_code > 0 && address >= device_window.low && address < device_window.high && is_connected()) {
    uint64_t words[ARGUMENT_WORDS] = {address, writes};
    call_host(CALL_HOST_FAULT, words, &(struct origin){registers[REG_RIP], 0});
  } else if (!mended && info->si_code == SEGV_ACCERR && writes) {
    mended = waited_for_move(address);
  }
  errno = saved_errno;
  if (!mended) pass_on(number, info, context);
}

bool catch_faults(void) { return catch_signal(SIGSEGV, on_fault); }

static bool apply(const struct order *order) {
  void *address = (void *)order->address;
  switch (order->kind) {
    case ORDER_MAP:
      // A core dump would read every page, and so give each RAM.
      return mmap(address, order->bytes, READ_WRITE, MAP_SHARED | MAP_FIXED, arena_descriptor(), order->offset) == address &&
             madvise(address, order->bytes, MADV_DONTDUMP) == 0;
    case ORDER_UNMAP:
      return munmap(address, order->bytes) == 0;
    case ORDER_SERVE_UPDATES:
      start_serving_updates();
      return true;
    case ORDER_START_WATCH:
      start_watch(order->detail);
      return true;
    case ORDER_WATCH:
      watch(order->offset, order->address, order->bytes, order->detail);
      return true;
    case ORDER_MARK_TARGETS:
      mark_targets(order->offset, order->address, order->bytes);
      return true;
    case ORDER_MERGE:
      merge(order->address, order->bytes, order->offset, order->detail);
      return true;
    case ORDER_DROP_PAGES:
      // It fails for locked pages, which hipsan then sees.
      exempt_call(SYS_madvise, order->address, order->bytes, MADV_DONTNEED, 0, 0);
      return true;
    case ORDER_UNWATCH:
      unwatch();
      return true;
    default:
      return catch_faults();
  }
}

void apply_orders(void) {
  if (channel->orders_applied == channel->orders_written) return;
  pthread_mutex_lock(&lock);
  for (; channel->orders_applied != channel->orders_written; channel->orders_applied++) {
    if (apply(&channel->orders[channel->orders_applied % MAX_ORDERS])) continue;
    fail("cannot map device memory, for which `ulimit -v` and vm.max_map_count must leave room");
  }
  pthread_mutex_unlock(&lock);
}

// As on real hardware, a forked child has none of its parent's device or pinned memory.
void forget_mappings(void) {
  pthread_mutex_init(&lock, NULL);
  forget_watch();
  munmap((void *)device_window.low, device_window.high - device_window.low);
}
