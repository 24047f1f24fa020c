// Shows hipsan the program's own loads and stores to memory that queued work uses: see src/checks/host-races/check.ts.
//
// Watched pages are protected. An access faults, is told, and is let through by a single step. A system call on such a
// page would fail instead, so a thread that leaves a HIP call is *guarded*: Linux turns its system calls into SIGSYS,
// and any that might notice the watch ends it first. Whatever is unusual ends it too.
#include <dlfcn.h>
#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <ucontext.h>

#include "client.h"

enum { PAGE = 4096, READ_WRITE = PROT_READ | PROT_WRITE, MAX_RANGES = 64, MAX_OPEN_PAGES = 4, TRAP_FLAG = 0x100 };
enum { SET_SYSCALL_USER_DISPATCH = 59, SYS_USER_DISPATCHED = 2, SYSCALL_BYTES = 2 };
#define BIT(signal) (1ull << ((signal)-1))
#define OUR_SIGNALS (BIT(SIGSEGV) | BIT(SIGSYS) | BIT(SIGTRAP))

// exempt.S
extern const char exempt_start[], exempt_repeat[], exempt_signal_return[], exempt_end[];
long exempt_call(long number, long a, long b, long c, long d, long e);

struct kernel_action {
  void *handler;
  uint64_t flags;
  const void *restorer;
  uint64_t mask;
};

// `channel->watched` says how many there are.
static struct range {
  uint64_t low, high;
  int protection;
} ranges[MAX_RANGES];
static int64_t steps_left;
static atomic_flag busy;
static _Atomic bool has_watched;
static __thread struct {
  bool in_call, is_guarded, has_lock;
  uint32_t open_count;
  uint64_t open_pages[MAX_OPEN_PAGES], last_place;
} self;

static void lock(void) {
  self.has_lock = true;
  while (atomic_flag_test_and_set(&busy)) sched_yield();
}

static void unlock(void) {
  atomic_flag_clear(&busy);
  self.has_lock = false;
}

static bool is_watching(void) { return channel && channel->watched; }

static bool set_guard(bool on) {
  long low = on ? (long)exempt_start : 0, bytes = on ? exempt_end - exempt_start : 0;
  return exempt_call(SYS_prctl, SET_SYSCALL_USER_DISPATCH, on, low, bytes, 0) == 0;
}

// Needs the lock. Where ranges overlap, the stricter one holds.
static void protect(uint64_t low, uint64_t high) {
  for (int protection = PROT_READ; protection >= PROT_NONE; protection--) {
    for (const struct range *range = ranges; range < ranges + channel->watched; range++) {
      uint64_t start = range->low > low ? range->low : low, end = range->high < high ? range->high : high;
      if (range->protection == protection && start < end) mprotect((void *)start, end - start, protection);
    }
  }
}

// Needs the lock.
static bool is_watched(uint64_t low, uint64_t bytes, bool write) {
  for (const struct range *range = ranges; channel && range < ranges + channel->watched; range++) {
    bool overlaps = low < range->high && (low >= range->low || bytes > range->low - low);
    if (overlaps && (write || range->protection == PROT_NONE)) return true;
  }
  return false;
}

void unwatch(void) {
  lock();
  for (const struct range *range = ranges; channel && range < ranges + channel->watched; range++) {
    mprotect((void *)range->low, range->high - range->low, READ_WRITE);
  }
  if (channel) channel->watched = 0;
  unlock();
}

// hipsan must know that it has not seen all.
static void give_up(void) {
  if (is_watching()) channel->watches_given_up++;
  unwatch();
}

// At the end of a handler.
static void resume(void) {
  if (self.is_guarded) self.is_guarded = is_watching() && set_guard(true);
}

// The stack is only unwound when the place is a new one. A leaf such as memcpy has its caller on top of the stack.
static void tell(const greg_t *registers, uint64_t address, uint64_t bytes, bool write, uint32_t value) {
  uint64_t top = registers[REG_RSP];
  uint64_t place = registers[REG_RIP] ^ top << 17 ^ *(const uint64_t *)top << 29 ^ python_fingerprint();
  uint64_t words[ARGUMENT_WORDS] = {address, write, bytes, value, registers[REG_RIP], place == self.last_place,
                                    channel->watches_given_up};
  tell_host(CALL_HOST_FAULT, words, place == self.last_place ? NULL : &(struct origin){registers[REG_RIP], 0});
  self.last_place = place;
}

// How many bytes a `rep movs` or `rep stos` has yet to move, which stepping would take one by one; otherwise 0.
static uint64_t string_bytes(const greg_t *registers) {
  const uint8_t *code = (const uint8_t *)registers[REG_RIP];
  if (*code++ != 0xf3) return 0;
  bool is_wide = *code == 0x48;
  uint8_t opcode = code[is_wide];
  if ((opcode | 1) != 0xa5 && (opcode | 1) != 0xab) return 0;
  return registers[REG_RCX] * (!(opcode & 1) ? 1 : is_wide ? 8 : 4);
}

static void let_through(ucontext_t *context, uint64_t address, bool write) {
  greg_t *registers = context->uc_mcontext.gregs;
  uint64_t page = address & -PAGE, string = string_bytes(registers);
  bool can_step = self.open_count < MAX_OPEN_PAGES && !sigismember(&context->uc_sigmask, SIGTRAP) && !string;
  uint32_t value = 0;
  if (mprotect((void *)page, PAGE, READ_WRITE) == 0) value = *(volatile uint32_t *)(address & -4);
  else can_step = false;
  can_step &= steps_left-- > 0;
  unlock();
  if (!self.in_call) tell(registers, address, string ? string : 1, write, value);
  if (!can_step || self.in_call) return give_up();
  self.open_pages[self.open_count++] = page;
  registers[REG_EFL] |= TRAP_FLAG;
}

bool passed_watch(const siginfo_t *info, ucontext_t *context, bool write) {
  if (!has_watched) return false;
  set_guard(false);
  uint64_t address = ADDRESS(info->si_addr);
  bool is_protected = info->si_code == SEGV_ACCERR;
  // A handler of the program's has interrupted this file.
  if (self.has_lock) return is_protected && mprotect((void *)(address & -PAGE), PAGE, READ_WRITE) == 0;
  lock();
  if (is_protected && is_watched(address, 1, write)) {
    let_through(context, address, write);
  } else {
    bool was_lifted = is_protected && is_writable(address);
    unlock();
    if (!was_lifted) {
      if (self.open_count) context->uc_mcontext.gregs[REG_EFL] &= ~TRAP_FLAG;
      self.open_count = 0;
      give_up();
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
    give_up();
    errno = saved_errno;
    return pass_on(number, info, context);
  }
  ((ucontext_t *)context)->uc_mcontext.gregs[REG_EFL] &= ~TRAP_FLAG;
  lock();
  while (self.open_count) {
    uint64_t page = self.open_pages[--self.open_count];
    if (channel) protect(page, page + PAGE);
  }
  unlock();
  errno = saved_errno;
  resume();
}

// Whether the call can be made with the watch in place. One that reads or fills a watched buffer is told as an access.
static bool leaves_watch_alone(const greg_t *registers) {
  const uint64_t arguments[] = {registers[REG_RDI], registers[REG_RSI], registers[REG_RDX], registers[REG_R10]};
  long number = registers[REG_RAX];
  bool fills = number == SYS_read || number == SYS_pread64, is_clear = true;
  switch (number) {
    case SYS_read:
    case SYS_pread64:
    case SYS_write:
    case SYS_pwrite64:
      lock();
      is_clear = !is_watched(arguments[1], arguments[2], fills);
      unlock();
      // A read may bring fewer bytes than it asks for.
      if (!is_clear && arguments[2]) tell(registers, arguments[1], fills ? 1 : arguments[2], fills, 0);
      return is_clear;
    case SYS_mmap:
      return !(arguments[3] & MAP_FIXED);
    case SYS_clock_gettime:
    case SYS_clock_nanosleep:
    case SYS_fstat:
    case SYS_getpid:
    case SYS_gettid:
    case SYS_nanosleep:
    case SYS_newfstatat:
    case SYS_sched_yield:
      lock();
      for (int at = 0; at < 4; at++) is_clear &= !is_watched(arguments[at], PAGE, true);
      unlock();
      return is_clear;
    default:
      return false;
  }
}

static void on_system_call(int number, siginfo_t *info, void *context) {
  set_guard(false);
  int saved_errno = errno;
  greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
  if (info->si_code == SYS_USER_DISPATCHED && leaves_watch_alone(registers)) {
    registers[REG_RCX] = registers[REG_RIP];
    registers[REG_RIP] = ADDRESS(exempt_repeat);
    errno = saved_errno;
    return resume();
  }
  give_up();
  self.is_guarded = false;
  errno = saved_errno;
  if (info->si_code == SYS_USER_DISPATCHED) registers[REG_RIP] -= SYSCALL_BYTES;
  else pass_on(number, info, context);
}

// Linux kills a thread that has one of our signals blocked when it is raised, and sanitizers wrap handlers in code that
// makes system calls.
static bool take_signals(void) {
  static enum { UNKNOWN, ABSENT, PRESENT } sanitizer;
  if (!sanitizer) sanitizer = dlsym(RTLD_DEFAULT, "__sanitizer_set_report_path") ? PRESENT : ABSENT;
  if (sanitizer == PRESENT || !set_guard(false)) return false;
  struct kernel_action action;
  for (int number = 1; number < NSIG; number++) {
    if (BIT(number) & OUR_SIGNALS || exempt_call(SYS_rt_sigaction, number, 0, ADDRESS(&action), 8, 0) != 0) continue;
    if (action.handler != SIG_DFL && action.handler != SIG_IGN && action.mask & OUR_SIGNALS) return false;
  }
  if (!catch_faults() || !catch_signal(SIGTRAP, on_step) || !catch_signal(SIGSYS, on_system_call)) return false;
  for (const int *number = (const int[]){SIGSEGV, SIGSYS, SIGTRAP, 0}; *number; number++) {
    exempt_call(SYS_rt_sigaction, *number, 0, ADDRESS(&action), 8, 0);
    action.restorer = exempt_signal_return;
    exempt_call(SYS_rt_sigaction, *number, ADDRESS(&action), 0, 8, 0);
  }
  return true;
}

void watch(uint64_t low, uint64_t bytes, int protection, uint64_t steps) {
  if (channel->watched == MAX_RANGES || (!channel->watched && !take_signals())) return;
  lock();
  // The program may have protected pages of its own, which the end of a watch would undo.
  bool is_own = low < device_window.low || low >= device_window.high;
  if (!is_own || is_watched(low, 1, true) || is_writable(low)) {
    has_watched = true;
    steps_left = steps;
    ranges[channel->watched++] = (struct range){low, low + bytes, protection};
    protect(low, low + bytes);
  }
  unlock();
}

bool enter_call(void) {
  bool was_in_call = self.in_call;
  if (self.is_guarded) set_guard(false);
  self.is_guarded = false;
  self.in_call = true;
  self.last_place = 0;
  return was_in_call;
}

void leave_call(bool was_in_call) {
  self.in_call = was_in_call;
  if (!is_watching() || was_in_call) return;
  uint64_t blocked;
  exempt_call(SYS_rt_sigprocmask, SIG_BLOCK, 0, ADDRESS(&blocked), 8, 0);
  self.is_guarded = !(blocked & OUR_SIGNALS) && set_guard(true);
  if (!self.is_guarded) give_up();
}

void forget_watch(void) { atomic_flag_clear(&busy); }
