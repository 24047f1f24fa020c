// A loop that polls a word, and finds the value there at once, reads it once, just as code does that forgot to wait. To
// tell them apart, a copy of the thread goes on with the word as it was before, and is seen to come back to it or not.
// The copy has no effect: its system calls are not made, and it gets its own copy of each shared page that it changes.
// Only a definite end accuses the program: an exit, another copy to the word, or a wait for the copy that is in no loop.
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <ucontext.h>

#include "client.h"

enum { MOST_SECONDS = 1, MOST_READS = 64, LOOP_WAITS = 16, HIP_NOT_READY = 600, HOST_TO_DEVICE = 1, DEVICE_TO_HOST = 2 };

bool is_rehearsal;
static struct premise premise;
static uint64_t polled, word;
static struct {
  uint64_t instruction, address;
} reads[MOST_READS];
static int read_count;
// It has gone on without something that a call would have given it, so a failure may be the rehearsal's own.
static bool lacks_result;
// It has queued work, so a loop that comes back may be using the value, or a graph may have written it anew.
static bool has_queued;
// For the copy. A buffer may be read before a wait and after it by the same code, so only many waits show a loop.
static int waits;

static _Noreturn void conclude(enum rehearsal verdict) {
  if (verdict == UNDECIDED && waits > 0) verdict = GOES_ON;
  for (;;) exempt_call(SYS_exit_group, verdict, 0, 0, 0, 0);
}

static void protect_page(uint64_t address, int protection) {
  if (exempt_call(SYS_mprotect, address & -PAGE, PAGE, protection, 0, 0) < 0) conclude(UNDECIDED);
}

static void own_page(uint64_t address) {
  protect_page(address, PROT_READ);
  long copy = exempt_call(SYS_mmap, 0, PAGE, READ_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1);
  if (copy < 0) conclude(UNDECIDED);
  memcpy((void *)copy, (void *)(address & -PAGE), PAGE);
  if (exempt_call(SYS_mremap, copy, PAGE, PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, address & -PAGE) < 0) conclude(UNDECIDED);
}

static void on_fault(uint64_t address, greg_t *registers) {
  if ((address ^ word) & -PAGE) return own_page(address);
  if ((address & -8) == word) {
    for (int at = 0; at < read_count; at++) {
      bool is_back = reads[at].instruction == (uint64_t)registers[REG_RIP] && reads[at].address == address;
      if (is_back && (waits == 0 || waits >= LOOP_WAITS)) conclude(has_queued ? UNDECIDED : POLLS);
    }
    if (read_count < MOST_READS) reads[read_count++] = (typeof(*reads)){registers[REG_RIP], address};
  }
  protect_page(word, READ_WRITE);
  registers[REG_EFL] |= TRAP_FLAG;
}

static long total_bytes(const struct iovec *pieces, int count) {
  long bytes = 0;
  while (count-- > 0) bytes += pieces[count].iov_len;
  return bytes;
}

static long answer_system_call(const greg_t *registers) {
  switch (registers[REG_RAX]) {
    case SYS_exit:
    case SYS_exit_group:
      conclude(lacks_result && registers[REG_RDI] ? UNDECIDED : GOES_ON);
    case SYS_tgkill:
      if (registers[REG_RDX] == SIGABRT) conclude(lacks_result ? UNDECIDED : GOES_ON);
      return 0;
    case SYS_write:
      return registers[REG_RDX];
    case SYS_writev:
      return total_bytes((const struct iovec *)registers[REG_RSI], registers[REG_RDX]);
    // Those of sleeping, printing, freeing and aborting.
    case SYS_clock_nanosleep:
    case SYS_fstat:
    case SYS_futex:
    case SYS_getpid:
    case SYS_gettid:
    case SYS_munmap:
    case SYS_nanosleep:
    case SYS_newfstatat:
    case SYS_rt_sigprocmask:
    case SYS_sched_yield:
      return 0;
    // They give only memory of the copy's own.
    case SYS_brk:
      return exempt_call(SYS_brk, registers[REG_RDI], 0, 0, 0, 0);
    case SYS_mmap:
      if ((registers[REG_R10] & (MAP_ANONYMOUS | MAP_SHARED | MAP_FIXED)) == MAP_ANONYMOUS)
        return exempt_call(SYS_mmap, 0, registers[REG_RSI], registers[REG_RDX], registers[REG_R10], -1);
  }
  lacks_result = true;
  return 0;
}

static void on_signal(int number, siginfo_t *info, void *context) {
  greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
  if (number == SIGPROF) conclude(UNDECIDED);
  if (number == SIGSEGV) return on_fault(ADDRESS(info->si_addr), registers);
  if (number == SIGTRAP) {
    registers[REG_EFL] &= ~TRAP_FLAG;
    return protect_page(word, PROT_NONE);
  }
  registers[REG_RAX] = answer_system_call(registers);
}

#define IS_ANY(name, ...) matches(name, (const char *[]){__VA_ARGS__, NULL}, true)
#define HAS_ANY(name, ...) matches(name, (const char *[]){__VA_ARGS__, NULL}, false)

static bool matches(const char *name, const char **texts, bool whole) {
  while (*texts && (whole ? strcmp(name, *texts) != 0 : !strstr(name, *texts))) texts++;
  return *texts;
}

static bool waits_for_copy(const char *name, const uint64_t arguments[6]) {
  bool is_current = premise.gpu == premise.current_gpu, waits_with_null = is_current && premise.precedes_null_stream;
  if (IS_ANY(name, "hipStreamSynchronize")) return arguments[0] ? arguments[0] == premise.stream : waits_with_null;
  if (IS_ANY(name, "hipMemcpy")) return waits_with_null && ((int)arguments[3] == HOST_TO_DEVICE || (int)arguments[3] == DEVICE_TO_HOST);
  return is_current && IS_ANY(name, "hipDeviceSynchronize", "hipDeviceReset", "hipHostFree", "hipHostUnregister");
}

static bool writes_anew(const char *name, const uint64_t arguments[6]) {
  if (!HAS_ANY(name, "hipMemcpy", "hipMemset")) return false;
  return arguments[0] == polled || (!HAS_ANY(name, "2D", "3D", "Peer", "From", "AtoH") && polled - arguments[0] < arguments[2]);
}

uint64_t rehearse_call(const char *name, const uint64_t arguments[6]) {
  waits += waits_for_copy(name, arguments);
  if (writes_anew(name, arguments) || waits > 2 * LOOP_WAITS) conclude(GOES_ON);
  if (IS_ANY(name, "hipSetDevice")) premise.current_gpu = (int)arguments[0];
  has_queued |= HAS_ANY(name, "Launch", "hipMemcpy", "hipMemset");
  bool gives_nothing = HAS_ANY(name, "Query", "LastError", "Synchronize", "Launch", "Record", "Wait", "SetDevice", "Free", "Destroy", "Memset");
  lacks_result |= !gives_nothing && !IS_ANY(name, "hipMemcpyAsync");
  if (waits > 0 && has_queued) conclude(GOES_ON);
  return HAS_ANY(name, "Query") && waits == 0 ? HIP_NOT_READY : 0;
}

static void seal(const struct mapping *it) {
  if (!it->is_shared || !(it->protection & PROT_WRITE)) return;
  if (exempt_call(SYS_mprotect, it->low, it->high - it->low, it->protection & ~PROT_WRITE, 0, 0) < 0) conclude(UNDECIDED);
}

static _Noreturn void go_on(ucontext_t *context, uint64_t address) {
  is_rehearsal = true;
  polled = address;
  word = address & -8;
  if (for_mappings((struct window){0, UINT64_MAX}, seal) < 0 || !set_guard(true)) conclude(UNDECIDED);
  exempt_call(SYS_prctl, PR_SET_DUMPABLE, 0, 0, 0, 0);
  own_page(word);
  *(uint64_t *)word = premise.before;
  protect_page(word, PROT_NONE);
  uint64_t blocked = -1;
  for (const int *number = (const int[]){SIGSEGV, SIGSYS, SIGTRAP, SIGPROF, 0}; *number; number++) {
    swap_action(*number, &(struct kernel_action){on_signal, SA_SIGINFO | HAS_RESTORER, exempt_signal_return, -1}, NULL);
    blocked &= ~SIGNAL_BIT(*number);
  }
  memcpy(&context->uc_sigmask, &blocked, sizeof blocked);
  exempt_call(SYS_setitimer, ITIMER_PROF, ADDRESS(&(struct itimerval){.it_value.tv_sec = MOST_SECONDS}), 0, 0, 0);
  __asm__ volatile("mov %0, %%rsp; jmp *%1" : : "r"(context), "r"(exempt_signal_return) : "memory");
  __builtin_unreachable();
}

enum rehearsal rehearse(ucontext_t *context, uint64_t address, const struct premise *given) {
  // With no signal at its end, so that the program's own waits do not see it.
  long child = exempt_call(SYS_clone, 0, 0, 0, 0, 0);
  if (child == 0) {
    premise = *given;
    go_on(context, address);
  }
  int status;
  if (child < 0 || exempt_call(SYS_wait4, child, ADDRESS(&status), __WCLONE, 0, 0) != child) return UNDECIDED;
  return WIFEXITED(status) ? WEXITSTATUS(status) : UNDECIDED;
}
