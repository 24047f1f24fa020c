// The library behind the stand-ins, which lives in the user's program.
#pragma once
#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/mman.h>

#include "../protocol.h"

#define EXPORT __attribute__((visibility("default")))
#define ADDRESS(pointer) ((uint64_t)(uintptr_t)(pointer))

#define SIGNAL_BIT(number) (1ull << ((number)-1))

enum { PAGE = 4096, READ_WRITE = PROT_READ | PROT_WRITE, TRAP_FLAG = 0x100 };

static inline uint64_t least(uint64_t a, uint64_t b) { return a < b ? a : b; }

// Where a call came from: its return address, and the caller's stack pointer.
struct origin {
  uintptr_t address, stack_pointer;
};

// connection.c
extern struct channel *channel;
// The addresses that device memory has in this process.
extern struct window {
  uint64_t low, high;
} device_window;
_Noreturn void fail(const char *what);
void connect_once(void);
bool is_connected(void);

// descriptors.c; the first returns the offset of this process's channel in the arena.
uint64_t open_descriptors(void);
int arena_descriptor(void);
void ring_doorbell(void);
void mend_doorbell(void);
void check_host_lives(void);
void forget_descriptors(void);

// call.c
void lock_ring(void);
void unlock_ring(void);
uint64_t call_host(uint32_t call, const uint64_t words[ARGUMENT_WORDS], const struct origin *origin);
// The same from a signal handler of the watch, which it leaves as it is.
uint64_t carry(uint32_t call, const uint64_t words[ARGUMENT_WORDS], const struct origin *origin);
// Expects no answer. Without an origin the call has no stack.
void tell_host(uint32_t call, const uint64_t words[ARGUMENT_WORDS], const struct origin *origin);
pid_t start_own_thread(void *(*run)(void *), void *argument);
void start_service_thread(void);
void forget_threads(void);

// stacks.c; but for `unwind`, these need the ring's lock.
struct stack {
  uint32_t depth;
  bool repeatable;
  uint64_t python;
  uintptr_t addresses[MAX_FRAMES], places[MAX_FRAMES];
};
int find_stack(const struct origin *origin);
void unwind(const struct origin *origin, struct stack *stack, struct frame frames[MAX_FRAMES]);
int remember_stack(const struct origin *origin, const struct stack *stack);
void forget_stacks(void);

// python.c
// Differs between places in the thread's Python code.
uint64_t python_fingerprint(void);
// They take the place of the interpreter's own frames.
void add_python_frames(struct sample *sample);

// launches.c; the last three need the ring's lock.
struct launch {
  uint64_t function, stream;
  uint32_t block[3], shared_bytes;
  void **arguments;
};
bool read_launch(uint32_t call, const uint64_t words[ARGUMENT_WORDS], struct launch *launch);
uint32_t pack_arguments(const struct launch *launch, const struct layout *layout, char *packed);
const struct layout *queueable_layout(const struct launch *launch);
void allow_queuing(const struct launch *launch, const struct layout *layout, uint32_t epoch);
void forget_launches(void);

// registry.c
extern struct record *records;
extern _Atomic uint32_t record_count;

// mappings.c
bool catch_faults(void);
void apply_orders(void);
void forget_mappings(void);

// maps.c; it returns how many of them were moved, or -1 if not all could be listed.
#define MOVED_FILE_NAME "hipsan-registered"
struct mapping {
  uint64_t low, high;
  int protection;
  bool is_shared, was_moved;
};
int for_mappings(struct window within, void (*visit)(const struct mapping *));

// registered.c
int64_t share_pages(uint64_t low, uint64_t bytes);
int64_t unshare_pages(uint64_t low, uint64_t bytes);
bool is_writable(uint64_t address);
void wait_for_move(void);
// After a write has faulted: whether that was only because its page was being moved.
bool waited_for_move(uint64_t address);

// exempt.S
extern const char exempt_start[], exempt_repeat[], exempt_signal_return[], exempt_end[];
long exempt_call(long number, long a, long b, long c, long d, long e);

// signals.c
enum { HAS_RESTORER = 0x04000000 };
struct kernel_action {
  void (*handler)(int, siginfo_t *, void *);
  uint64_t flags;
  const void *restorer;
  uint64_t mask;
};
void swap_action(int number, const struct kernel_action *next, struct kernel_action *old);
bool catch_signal(int number, void (*handler)(int, siginfo_t *, void *));
void pass_on(int number, siginfo_t *info, void *context);
// The signals that the program handles, and those that any of its handlers blocks.
struct handlers {
  uint64_t signals, blocked;
} list_handlers(void);
// Between these, a handler of the program's first has all pages made accessible. No other thread may run meanwhile.
void hold_handlers(uint64_t signals);
void release_handlers(void);

// rehearsal.c; the first function is for the handler of a load's fault.
// The word as it was before the copy, and where the copy is queued. src/hip/memory/host-faults.ts fills it in.
struct premise {
  uint64_t before, stream, precedes_null_stream, gpu, current_gpu;
};
enum rehearsal { GOES_ON, POLLS, UNDECIDED } rehearse(ucontext_t *context, uint64_t address, const struct premise *premise);
extern bool is_rehearsal;
uint64_t rehearse_call(const char *name, const uint64_t arguments[6]);

// scans.c; the second needs the first.
void find_scanners(void);
bool may_scan(uint64_t instruction);

// watch.c
void start_watch(bool is_alone);
// A slot's range can only grow.
void watch(uint32_t slot, uint64_t low, uint64_t bytes, int protection);
void mark_targets(uint32_t slot, uint64_t low, uint64_t bytes);
void unwatch(void);
// The same, and hipsan learns that it has not seen all.
void give_watch_up(void);
bool set_guard(bool on);
// After a fault: whether it was the watch's doing, and the thread may go on.
bool passed_watch(const siginfo_t *info, ucontext_t *context, bool write);
// They bracket a call to hipsan. The second takes what the first returns.
bool enter_call(void);
void leave_call(bool was_in_call);
void forget_watch(void);

// updates.c
void start_serving_updates(void);
// Stores the bytes in which whole pages of the arena differ from those further on.
void merge(uint64_t address, uint64_t bytes, uint64_t offset, uint64_t pages_between);

// numa.c
int64_t preferred_numa_node(void);
const struct sample *numa_setter_stack(void);

// sampling.c
const struct sample *sample_thread(int tid);

// services.c: what hipsan may call back, in the order of `Service` in src/host/protocol.ts.
extern void *const services[];

// Generated from the table of exports.
extern const char *const export_names[];
extern const uint16_t kernel_launch_calls[2], last_error_calls[2], module_launch_call, unregister_call;
