// Shows hipsan the program's own loads and stores to memory that queued work uses: see src/checks/host-races/check.ts.
//
// Watched pages are protected. An access faults, is told, and is let through by a single step. Where that would take too
// long its page is left open instead, and hipsan is told so. A system call on a watched page would fail, so a thread that
// leaves a HIP call is *guarded*: Linux turns its system calls into SIGSYS, and any that might notice the watch ends it
// first. Whatever is unusual ends it too.
#include <dlfcn.h>
#include <errno.h>
#include <linux/futex.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <ucontext.h>

#include "client.h"

enum { MAX_STEPPED_PAGES = 4, KNOWN_PLACES = 16, SET_SYSCALL_USER_DISPATCH = 59, SYS_USER_DISPATCHED = 2, SYSCALL_BYTES = 2 };
// A step takes two signals and four system calls. A page that is left open can take two of Linux's mappings.
enum { MOST_STEPS = 10000, STEPS_FOR_EACH_WATCH = 64, MOST_OPENINGS = 2048 };
#define OUR_SIGNALS (SIGNAL_BIT(SIGSEGV) | SIGNAL_BIT(SIGSYS) | SIGNAL_BIT(SIGTRAP))

static struct range {
  uint64_t low, high;
  int protection;
  // Copies write among these bytes.
  struct window targets;
} ranges[MAX_WATCHED_RANGES];
static uint32_t range_count;
// That of the lock's holder.
static uint64_t saved_mask;
static int steps_left = MOST_STEPS, openings_left;
static atomic_flag busy;
static _Atomic bool has_watched, holds_handlers;
static __thread struct {
  bool in_call, is_guarded;
  uint32_t stepped_count, place_count;
  uint64_t stepped_pages[MAX_STEPPED_PAGES], places[KNOWN_PLACES];
} self;

// Only with signals blocked, and its holder makes only exempt system calls.
static void lock(void) {
  while (atomic_flag_test_and_set(&busy)) exempt_call(SYS_sched_yield, 0, 0, 0, 0, 0);
}

static void unlock(void) { atomic_flag_clear(&busy); }

static void block_and_lock(void) {
  uint64_t all = -1, before;
  exempt_call(SYS_rt_sigprocmask, SIG_BLOCK, ADDRESS(&all), ADDRESS(&before), 8, 0);
  lock();
  saved_mask = before;
}

static void unlock_and_unblock(void) {
  uint64_t mask = saved_mask;
  unlock();
  exempt_call(SYS_rt_sigprocmask, SIG_SETMASK, ADDRESS(&mask), 0, 8, 0);
}

static bool is_watching(void) { return channel && channel->is_watching; }

static bool set_protection(uint64_t low, uint64_t high, int protection) {
  return exempt_call(SYS_mprotect, low, high - low, protection, 0, 0) == 0;
}

bool set_guard(bool on) {
  long low = on ? (long)exempt_start : 0, bytes = on ? exempt_end - exempt_start : 0;
  return exempt_call(SYS_prctl, SET_SYSCALL_USER_DISPATCH, on, low, bytes, 0) == 0;
}

// Needs the lock. Where ranges overlap, the stricter one holds.
static void protect(uint64_t low, uint64_t high) {
  for (int protection = PROT_READ; protection >= PROT_NONE; protection--) {
    for (const struct range *range = ranges; range < ranges + range_count; range++) {
      uint64_t start = range->low > low ? range->low : low, end = least(range->high, high);
      if (range->protection == protection && start < end) set_protection(start, end, protection);
    }
  }
}

// Needs the lock.
static const struct range *find_watched(uint64_t low, uint64_t bytes, bool write) {
  for (const struct range *range = ranges; range < ranges + range_count; range++) {
    bool overlaps = low < range->high && (low >= range->low || bytes > range->low - low);
    if (overlaps && (write || range->protection == PROT_NONE)) return range;
  }
  return NULL;
}

// Needs the lock.
static bool is_target(uint64_t address) {
  for (const struct range *range = ranges; range < ranges + range_count; range++) {
    if (address >= range->targets.low && address < range->targets.high) return true;
  }
  return false;
}

static void lift(void) {
  for (const struct range *range = ranges; range < ranges + range_count; range++) {
    set_protection(range->low, range->high, READ_WRITE);
  }
  if (holds_handlers) release_handlers();
  range_count = holds_handlers = 0;
}

void unwatch(void) {
  if (!is_watching()) return;
  block_and_lock();
  lift();
  channel->is_watching = false;
  unlock_and_unblock();
}

void give_watch_up(void) {
  if (is_watching()) channel->watch_lapses++;
  unwatch();
}

// At the end of a handler.
static void resume(void) {
  if (self.is_guarded) self.is_guarded = is_watching() && set_guard(true);
}

// The stack is only unwound at a place that is new since the last call. A leaf such as memcpy has its caller on top of the stack.
// With `premise` it waits for hipsan, which says whether it has filled that in for a rehearsal.
static bool tell(const greg_t *registers, struct access access, struct premise *premise) {
  uint64_t top = registers[REG_RSP], frame = top << 17 ^ *(const uint64_t *)top << 29;
  uint64_t place = registers[REG_RIP] ^ frame ^ python_fingerprint();
  uint32_t scan = !access.write && may_scan(registers[REG_RIP]) ? (frame ^ frame >> 32) | 1 : 0;
  uint32_t slot = 0, known = least(self.place_count, KNOWN_PLACES);
  while (slot < known && self.places[slot] != place) slot++;
  const struct origin *origin = slot < known ? NULL : &(struct origin){registers[REG_RIP], 0};
  if (origin) self.places[slot = self.place_count++ % KNOWN_PLACES] = place;
  uint64_t words[ARGUMENT_WORDS] = {
      access.address, access.write, access.bytes, access.value, registers[REG_RIP], slot, origin != NULL,
      channel->watch_lapses, scan, access.sequel, ADDRESS(premise),
  };
  if (premise) return carry(CALL_HOST_FAULT, words, origin);
  tell_host(CALL_HOST_FAULT, words, origin);
  return false;
}

// How far a `rep movs` or `rep stos` has yet to go from the address, which stepping would take byte by byte; otherwise 0.
static uint64_t string_bytes(const greg_t *registers, uint64_t address, bool write) {
  const uint8_t *code = (const uint8_t *)registers[REG_RIP];
  if (*code++ != 0xf3) return 0;
  bool is_wide = *code == 0x48;
  uint8_t opcode = code[is_wide];
  if ((opcode | 1) != 0xa5 && (opcode | 1) != 0xab) return 0;
  uint64_t end = registers[write ? REG_RDI : REG_RSI] + registers[REG_RCX] * (!(opcode & 1) ? 1 : is_wide ? 8 : 4);
  return end > address ? end - address : 1;
}

// Takes over the lock.
static void let_through(ucontext_t *context, const struct range *range, uint64_t address, bool write) {
  greg_t *registers = context->uc_mcontext.gregs;
  uint64_t page = address & -PAGE, string = string_bytes(registers, address, write);
  struct premise premise;
  struct access access = {address, string ? least(string, range->high - address) : 1, write, 0, SEQUEL_STEP};
  bool can_step = self.stepped_count < MAX_STEPPED_PAGES && !sigismember(&context->uc_sigmask, SIGTRAP);
  if (string || !can_step || steps_left == 0) access.sequel = openings_left-- > 0 ? SEQUEL_OPEN : SEQUEL_END;
  else steps_left--;
  if (access.sequel == SEQUEL_OPEN) channel->watch_lapses++;
  // A store to a page that is left open for loads is still seen.
  int protection = write || access.sequel == SEQUEL_STEP ? READ_WRITE : PROT_READ;
  if (set_protection(page, (address + access.bytes + PAGE - 1) & -PAGE, protection)) {
    access.value = *(volatile uint32_t *)(address & -4);
  } else {
    access.sequel = SEQUEL_END;
  }
  bool may_poll = !write && !string && is_target(address);
  unlock();
  if (self.in_call) return give_watch_up();
  enum rehearsal verdict = tell(registers, access, may_poll ? &premise : NULL) ? rehearse(context, address, &premise) : GOES_ON;
  if (verdict != GOES_ON) {
    access.sequel = verdict == POLLS ? SEQUEL_POLL : SEQUEL_UNDECIDED;
    tell(registers, access, NULL);
  }
  if (access.sequel == SEQUEL_OPEN) return;
  if (access.sequel != SEQUEL_STEP) return give_watch_up();
  self.stepped_pages[self.stepped_count++] = page;
  registers[REG_EFL] |= TRAP_FLAG;
}

bool passed_watch(const siginfo_t *info, ucontext_t *context, bool write) {
  if (!has_watched) return false;
  set_guard(false);
  uint64_t address = ADDRESS(info->si_addr);
  bool is_protected = info->si_code == SEGV_ACCERR;
  lock();
  const struct range *range = is_protected ? find_watched(address, 1, write) : NULL;
  if (range) {
    let_through(context, range, address, write);
  } else {
    bool was_lifted = is_protected && is_writable(address);
    unlock();
    if (!was_lifted) {
      if (self.stepped_count) context->uc_mcontext.gregs[REG_EFL] &= ~TRAP_FLAG;
      self.stepped_count = 0;
      give_watch_up();
      return false;
    }
  }
  resume();
  return true;
}

static void on_step(int number, siginfo_t *info, void *context) {
  set_guard(false);
  int saved_errno = errno;
  if (info->si_code != TRAP_TRACE) {
    give_watch_up();
    errno = saved_errno;
    return pass_on(number, info, context);
  }
  ((ucontext_t *)context)->uc_mcontext.gregs[REG_EFL] &= ~TRAP_FLAG;
  lock();
  while (self.stepped_count) {
    uint64_t page = self.stepped_pages[--self.stepped_count];
    protect(page, page + PAGE);
  }
  unlock();
  errno = saved_errno;
  resume();
}

static bool is_clear(uint64_t low, uint64_t bytes, bool write) {
  lock();
  bool is_watched = find_watched(low, bytes, write);
  unlock();
  return !is_watched;
}

// A call that reads or fills a watched buffer is told as an access. It may fill fewer bytes than it asks for.
static bool is_clear_buffer(const greg_t *registers, uint64_t low, uint64_t bytes, bool fills) {
  if (!bytes || is_clear(low, bytes, fills)) return true;
  tell(registers, (struct access){low, fills ? 1 : bytes, fills, 0, SEQUEL_STEP}, NULL);
  return false;
}

static bool is_wake(int operation) {
  return (operation & FUTEX_CMD_MASK) == FUTEX_WAKE || (operation & FUTEX_CMD_MASK) == FUTEX_WAKE_BITSET;
}

static bool waits_or_wakes(int operation) {
  return is_wake(operation) || (operation & FUTEX_CMD_MASK) == FUTEX_WAIT || (operation & FUTEX_CMD_MASK) == FUTEX_WAIT_BITSET;
}

// Whether the call can be made with the watch in place.
static bool leaves_watch_alone(const greg_t *registers) {
  const uint64_t arguments[] = {registers[REG_RDI], registers[REG_RSI], registers[REG_RDX], registers[REG_R10]};
  long number = registers[REG_RAX];
  // Streams of C++ write two pieces at a time.
  struct iovec pieces[2], copy = {pieces, arguments[2] * sizeof *pieces}, original = {(void *)arguments[1], copy.iov_len};
  switch (number) {
    case SYS_read:
    case SYS_pread64:
    case SYS_write:
    case SYS_pwrite64:
      return is_clear_buffer(registers, arguments[1], arguments[2], number == SYS_read || number == SYS_pread64);
    case SYS_writev:
      return arguments[2] == 2 &&
             exempt_call(SYS_process_vm_readv, exempt_call(SYS_gettid, 0, 0, 0, 0, 0), ADDRESS(&copy), 1, ADDRESS(&original), 1) == sizeof pieces &&
             is_clear_buffer(registers, ADDRESS(pieces[0].iov_base), pieces[0].iov_len, false) &&
             is_clear_buffer(registers, ADDRESS(pieces[1].iov_base), pieces[1].iov_len, false);
    case SYS_futex:
      // Other threads can run already.
      if (!holds_handlers && waits_or_wakes(arguments[1])) return is_clear(arguments[0], 4, true) && is_clear(arguments[3], PAGE, true);
      // As after a `pthread_once`, if nobody waits. Moving the waiters to where they are counts them.
      return arguments[1] == FUTEX_WAKE_PRIVATE && exempt_call(SYS_futex, arguments[0], FUTEX_REQUEUE_PRIVATE, 0, 1, arguments[0]) == 0;
    case SYS_ioctl:
      return arguments[1] == TCGETS && is_clear(arguments[2], PAGE, true);
    case SYS_mmap:
      return !(arguments[3] & MAP_FIXED);
    case SYS_munmap:
      return is_clear(arguments[0], arguments[1], true);
    case SYS_clock_gettime:
    case SYS_clock_nanosleep:
    case SYS_close:
    case SYS_fstat:
    case SYS_getpid:
    case SYS_getrusage:
    case SYS_gettid:
    case SYS_lseek:
    case SYS_nanosleep:
    case SYS_newfstatat:
    case SYS_openat:
    case SYS_sched_yield:
      for (int at = 0; at < 4; at++) {
        if (!is_clear(arguments[at], PAGE, true)) return false;
      }
      return true;
    case SYS_brk:
      return arguments[0] >= (uint64_t)exempt_call(SYS_brk, 0, 0, 0, 0, 0);
    default:
      return false;
  }
}

// The thread that is woken may be a loader that refills a copy's source, which can stay watched beside it.
static bool watches_beside_woken(const greg_t *registers) {
  if (!holds_handlers || registers[REG_RAX] != SYS_futex || !is_wake(registers[REG_RSI])) return false;
  bool has_source = false;
  lock();
  for (const struct range *range = ranges; range < ranges + range_count; range++) has_source |= range->protection == PROT_READ;
  unlock();
  if (!has_source) return false;
  give_watch_up();
  tell(registers, (struct access){.bytes = 1, .sequel = SEQUEL_WAKE}, &(struct premise){0});
  return is_watching() && leaves_watch_alone(registers);
}

static void on_system_call(int number, siginfo_t *info, void *context) {
  set_guard(false);
  int saved_errno = errno;
  greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
  if (info->si_code == SYS_USER_DISPATCHED && (leaves_watch_alone(registers) || watches_beside_woken(registers))) {
    registers[REG_RCX] = registers[REG_RIP];
    registers[REG_RIP] = ADDRESS(exempt_repeat);
    errno = saved_errno;
    return resume();
  }
  give_watch_up();
  self.is_guarded = false;
  errno = saved_errno;
  if (info->si_code == SYS_USER_DISPATCHED) registers[REG_RIP] -= SYSCALL_BYTES;
  else pass_on(number, info, context);
}

// Linux kills a thread that has one of our signals blocked when it is raised, and sanitizers wrap handlers in code that
// makes system calls.
static bool take_signals(struct handlers handlers) {
  if (!has_watched && (dlsym(RTLD_DEFAULT, "__sanitizer_set_report_path") || !set_guard(false))) channel->cannot_watch = true;
  if (handlers.blocked & OUR_SIGNALS) channel->blocked_watch = true;
  if (channel->cannot_watch || handlers.blocked & OUR_SIGNALS) return false;
  if (!catch_faults() || !catch_signal(SIGTRAP, on_step) || !catch_signal(SIGSYS, on_system_call)) return false;
  for (const int *number = (const int[]){SIGSEGV, SIGSYS, SIGTRAP, 0}; *number; number++) {
    struct kernel_action action;
    swap_action(*number, NULL, &action);
    if (action.restorer == exempt_signal_return) continue;
    action.restorer = exempt_signal_return;
    swap_action(*number, &action, NULL);
  }
  return true;
}

void start_watch(bool is_alone) {
  struct handlers handlers = list_handlers();
  if (is_watching() || !take_signals(handlers)) return;
  find_scanners();
  block_and_lock();
  channel->is_watching = has_watched = true;
  steps_left = least(steps_left + STEPS_FOR_EACH_WATCH, MOST_STEPS);
  openings_left = MOST_OPENINGS;
  if ((holds_handlers = is_alone)) hold_handlers(handlers.signals);
  unlock_and_unblock();
}

// The program may have protected pages of its own, which the end of a watch would undo. Needs the lock.
static bool may_protect(uint64_t low, uint64_t high) {
  if (low >= device_window.low && low < device_window.high) return true;
  for (uint64_t page = low; page < high;) {
    const struct range *range = find_watched(page, 1, true);
    if (!range && !is_writable(page)) return false;
    page = range ? range->high : page + PAGE;
  }
  return true;
}

void watch(uint32_t slot, uint64_t low, uint64_t bytes, int protection) {
  block_and_lock();
  while (is_watching() && range_count <= slot) ranges[range_count++] = (struct range){0};
  if (is_watching() && may_protect(low, low + bytes)) {
    ranges[slot] = (struct range){low, low + bytes, protection, ranges[slot].targets};
    protect(low, low + bytes);
  }
  unlock_and_unblock();
}

void mark_targets(uint32_t slot, uint64_t low, uint64_t bytes) { ranges[slot].targets = (struct window){low, low + bytes}; }

bool enter_call(void) {
  bool was_in_call = self.in_call;
  if (self.is_guarded) set_guard(false);
  self.is_guarded = false;
  self.in_call = true;
  self.place_count = 0;
  return was_in_call;
}

void leave_call(bool was_in_call) {
  self.in_call = was_in_call;
  if (!is_watching() || was_in_call) return;
  uint64_t blocked;
  exempt_call(SYS_rt_sigprocmask, SIG_BLOCK, 0, ADDRESS(&blocked), 8, 0);
  self.is_guarded = !(blocked & OUR_SIGNALS) && set_guard(true);
  if (self.is_guarded) return;
  channel->blocked_watch = true;
  give_watch_up();
}

void forget_watch(void) {
  atomic_flag_clear(&busy);
  lift();
}
