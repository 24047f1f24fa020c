// A loop that polls a word, and finds the value there at once, reads it once, just as code does that forgot to wait. To
// tell them apart, a copy of the thread goes on with the word as it was before, and is seen to come back to it or not.
// The copy has no effect: its system calls are not made, and it gets its own copy of each shared page that it changes.
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <ucontext.h>

#include "client.h"

// A turn of a polling loop is far shorter than these.
enum { MOST_EVENTS = 4096, MOST_MICROSECONDS = 200000, MOST_READERS = 16, HIP_NOT_READY = 600 };

bool is_rehearsal;
static uint64_t word, readers[MOST_READERS];
static int events, reader_count;

static _Noreturn void conclude(enum rehearsal verdict) {
  for (;;) exempt_call(SYS_exit_group, verdict, 0, 0, 0, 0);
}

static void protect_page(uint64_t address, int protection) {
  if (exempt_call(SYS_mprotect, address & -PAGE, PAGE, protection, 0, 0) < 0) conclude(GOES_ON);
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
    for (int at = 0; at < reader_count; at++) {
      if (readers[at] == (uint64_t)registers[REG_RIP]) conclude(POLLS);
    }
    if (reader_count < MOST_READERS) readers[reader_count++] = registers[REG_RIP];
  }
  protect_page(word, READ_WRITE);
  registers[REG_EFL] |= TRAP_FLAG;
}

static void on_signal(int number, siginfo_t *info, void *context) {
  greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
  long call = registers[REG_RAX];
  if (number == SIGPROF || ++events > MOST_EVENTS) conclude(GOES_ON);
  if (number == SIGSEGV) return on_fault(ADDRESS(info->si_addr), registers);
  if (number == SIGTRAP) {
    registers[REG_EFL] &= ~TRAP_FLAG;
    return protect_page(word, PROT_NONE);
  }
  if (call == SYS_exit || call == SYS_exit_group) conclude(GOES_ON);
  registers[REG_RAX] = call == SYS_write ? registers[REG_RDX] : 0;
}

uint64_t rehearse_call(const char *name) {
  if (strstr(name, "Query")) return HIP_NOT_READY;
  if (strstr(name, "LastError")) return 0;
  conclude(GOES_ON);
}

static void seal(const struct mapping *it) {
  if (!it->is_shared || !(it->protection & PROT_WRITE)) return;
  if (exempt_call(SYS_mprotect, it->low, it->high - it->low, it->protection & ~PROT_WRITE, 0, 0) < 0) conclude(UNDECIDED);
}

static _Noreturn void go_on(ucontext_t *context, uint64_t address, uint64_t before) {
  is_rehearsal = true;
  word = address & -8;
  if (for_mappings((struct window){0, UINT64_MAX}, seal) < 0 || !set_guard(true)) conclude(UNDECIDED);
  exempt_call(SYS_prctl, PR_SET_DUMPABLE, 0, 0, 0, 0);
  own_page(word);
  *(uint64_t *)word = before;
  protect_page(word, PROT_NONE);
  uint64_t blocked = -1;
  for (const int *number = (const int[]){SIGSEGV, SIGSYS, SIGTRAP, SIGPROF, 0}; *number; number++) {
    swap_action(*number, &(struct kernel_action){on_signal, SA_SIGINFO | HAS_RESTORER, exempt_signal_return, -1}, NULL);
    blocked &= ~SIGNAL_BIT(*number);
  }
  memcpy(&context->uc_sigmask, &blocked, sizeof blocked);
  exempt_call(SYS_setitimer, ITIMER_PROF, ADDRESS(&(struct itimerval){.it_value.tv_usec = MOST_MICROSECONDS}), 0, 0, 0);
  __asm__ volatile("mov %0, %%rsp; jmp *%1" : : "r"(context), "r"(exempt_signal_return) : "memory");
  __builtin_unreachable();
}

enum rehearsal rehearse(ucontext_t *context, uint64_t address, uint64_t before) {
  // With no signal at its end, so that the program's own waits do not see it.
  long child = exempt_call(SYS_clone, 0, 0, 0, 0, 0);
  if (child == 0) go_on(context, address, before);
  int status;
  if (child < 0 || exempt_call(SYS_wait4, child, ADDRESS(&status), __WCLONE, 0, 0) != child) return UNDECIDED;
  return WIFEXITED(status) ? WEXITSTATUS(status) : GOES_ON;
}
