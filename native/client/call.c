// Carries calls. All threads write to one ring, so hipsan sees calls in an order that the program could have seen.
#include <errno.h>
#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "client.h"

// Most answers come within a few microseconds, sooner than a sleeping thread would wake.
enum { SPINS = 100, YIELDS = 100, NO_STACK = STACK_SLOTS };

static pthread_mutex_t ring_lock = PTHREAD_MUTEX_INITIALIZER;
static bool slot_taken[MAX_THREADS];
static pthread_key_t thread_end;
static _Atomic int idle_service_threads;
static __thread struct {
  uint32_t slot, tid;
  bool serves;
  // As of the last reply, and for as long as its epoch lasts.
  bool has_no_error;
  uint32_t epoch;
} self;

void lock_ring(void) { pthread_mutex_lock(&ring_lock); }
void unlock_ring(void) { pthread_mutex_unlock(&ring_lock); }

static void wait_for_room(uint32_t end) {
  while (end - channel->ring_read > RING_BYTES) {
    ring_doorbell();
    check_host_lives();
    nanosleep(&(struct timespec){.tv_nsec = 500000}, NULL);
  }
}

// Needs the ring's lock. A message never wraps round the ring's end.
static void post(uint32_t call, const uint64_t *words, int flags, int stack, const void *payload, uint32_t bytes) {
  uint32_t size = (sizeof(struct message) + bytes + 7) & ~7u, start = channel->ring_written;
  uint32_t left = RING_BYTES - start % RING_BYTES, padding = size > left ? left : 0;
  wait_for_room(start + padding + size);
  struct message *message = (struct message *)(channel->ring + start % RING_BYTES);
  if (padding) {
    message->size = padding;
    message->call = CALL_PADDING;
    message = (struct message *)channel->ring;
  }
  *message = (struct message){size, call, call >> 16, flags, self.slot, self.tid, stack, bytes, {0}};
  memcpy(message->words, words, sizeof message->words);
  if (bytes) memcpy(message + 1, payload, bytes);
  atomic_store_explicit(&channel->records, record_count, memory_order_relaxed);
  channel->ring_written = start + padding + size;
  ring_doorbell();
}

static void release_slot(void *unused) {
  if (!self.tid) return;
  lock_ring();
  post(CALL_THREAD_END, (uint64_t[ARGUMENT_WORDS]){0}, MESSAGE_QUEUED, NO_STACK, NULL, 0);
  slot_taken[self.slot] = false;
  self.tid = 0;
  unlock_ring();
}

static void take_slot(void) {
  bool *free_slot = memchr(slot_taken, false, MAX_THREADS);
  errno = 0;
  if (!free_slot) fail("has more than 4096 threads that use HIP, which is hipsan's limit");
  *free_slot = true;
  self.slot = free_slot - slot_taken;
  self.tid = syscall(SYS_gettid);
  pthread_setspecific(thread_end, &self);
}

static uint32_t await_reply(struct reply *reply) {
  for (int turn = 0; reply->state < REPLY_RETURN; turn++) {
    uint32_t awake = REPLY_AWAITED;
    if (turn < SPINS) __builtin_ia32_pause();
    else if (turn < SPINS + YIELDS) sched_yield();
    else if (atomic_compare_exchange_strong(&reply->state, &awake, REPLY_AWAITED_ASLEEP)) continue;
    else if (syscall(SYS_futex, &reply->state, FUTEX_WAIT, REPLY_AWAITED_ASLEEP, &(struct timespec){.tv_sec = 1}) &&
             errno == ETIMEDOUT) {
      check_host_lives();
    }
  }
  // Shows ThreadSanitizer the order that hipsan keeps between callbacks and the calls around them.
  lock_ring();
  unlock_ring();
  apply_orders();
  return atomic_exchange(&reply->state, REPLY_AWAITED);
}

static void call_back(struct reply *reply) {
  uint64_t (*function)(uint64_t, uint64_t, uint64_t) = (void *)reply->value;
  // A callback may block until another has run, so one service thread is always spare.
  bool served = self.serves;
  if (served && --idle_service_threads == 0) start_service_thread();
  self.serves = false;
  uint64_t words[ARGUMENT_WORDS] = {function(reply->args[0], reply->args[1], reply->args[2])};
  self.serves = served;
  if (served) idle_service_threads++;
  lock_ring();
  post(CALL_ANSWER, words, 0, NO_STACK, NULL, 0);
  unlock_ring();
}

// Needs the ring's lock, which it drops while it unwinds.
static void post_from_new_stack(uint32_t call, const uint64_t *words, int flags, const struct origin *origin) {
  struct stack stack;
  struct frame frames[MAX_FRAMES];
  unlock_ring();
  unwind(origin, &stack, frames);
  lock_ring();
  // Too large for the stack of a signal handler.
  static struct sample sample;
  memcpy(sample.frames, frames, (sample.depth = stack.depth) * sizeof *frames);
  add_python_frames(&sample);
  uint32_t bytes = offsetof(struct sample, python) + ((sample.python_bytes + 3) & ~3u);
  post(call, words, flags | MESSAGE_NEW_STACK, remember_stack(origin, &stack), &sample, bytes);
}

// Only a call from a stack that hipsan knows is queued. Needs the ring's lock.
static bool queue(uint32_t call, const uint64_t *words, const struct origin *origin, const void *payload, uint32_t bytes) {
  int stack = find_stack(origin);
  if (stack >= 0) post(call, words, MESSAGE_QUEUED, stack, payload, bytes);
  return stack >= 0;
}

// Programs ask after every launch, and waiting for the answer would undo the queuing of those.
static bool queue_error_check(uint32_t call, const uint64_t *words, const struct origin *origin) {
  uint16_t number = call;
  if (number != last_error_calls[0] && number != last_error_calls[1]) return false;
  if (!self.tid || !self.has_no_error || self.epoch != channel->queue_epoch) return false;
  lock_ring();
  bool queued = queue(call, words, origin, NULL, 0);
  unlock_ring();
  return queued;
}

// Its large frame must stay off the stack of a signal handler.
__attribute__((noinline)) static bool queue_launch(uint32_t call, const uint64_t *words, const struct origin *origin, struct launch *launch) {
  char packed[MAX_QUEUED_ARGUMENT_BYTES];
  lock_ring();
  const struct layout *layout = self.tid ? queueable_layout(launch) : NULL;
  unlock_ring();
  if (!layout) return false;
  // Outside the lock, because the arguments may lie in device memory and fault.
  uint32_t bytes = pack_arguments(launch, layout, packed);
  lock_ring();
  bool queued = queue(call, words, origin, packed, bytes);
  unlock_ring();
  return queued;
}

uint64_t carry(uint32_t call, const uint64_t words[ARGUMENT_WORDS], const struct origin *origin) {
  struct launch launch;
  bool is_launch = read_launch(call & 0xffff, words, &launch);
  if (is_launch ? queue_launch(call, words, origin, &launch) : queue_error_check(call, words, origin)) return 0;

  lock_ring();
  if (!self.tid) take_slot();
  int stack = origin ? find_stack(origin) : NO_STACK;
  if (stack >= 0) post(call, words, 0, stack, NULL, 0);
  else post_from_new_stack(call, words, 0, origin);
  unlock_ring();

  struct reply *reply = &channel->replies[self.slot];
  while (await_reply(reply) == REPLY_CALL_BACK) call_back(reply);
  self.epoch = reply->args[1];
  self.has_no_error = reply->args[2] == 0;
  if (is_launch && reply->args[0]) {
    lock_ring();
    allow_queuing(&launch, (const struct layout *)reply->args[0], self.epoch);
    unlock_ring();
  }
  return reply->value;
}

uint64_t call_host(uint32_t call, const uint64_t words[ARGUMENT_WORDS], const struct origin *origin) {
  bool was_in_call = enter_call();
  uint64_t result = carry(call, words, origin);
  leave_call(was_in_call);
  return result;
}

void tell_host(uint32_t call, const uint64_t words[ARGUMENT_WORDS], const struct origin *origin) {
  lock_ring();
  if (!self.tid) take_slot();
  if (origin) post_from_new_stack(call, words, MESSAGE_QUEUED, origin);
  else post(call, words, MESSAGE_QUEUED, NO_STACK, NULL, 0);
  unlock_ring();
}

uint64_t enter(uint32_t call, const uint64_t registers[6], const uint64_t *stack_pointer) {
  if (is_rehearsal) return rehearse_call(export_names[call & 0xffff], registers);
  int saved_errno = errno, cancel_state;
  uint64_t words[ARGUMENT_WORDS];
  memcpy(words, registers, 6 * sizeof *words);
  memcpy(words + 6, stack_pointer, sizeof words - 6 * sizeof *words);
  pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
  bool was_in_call = enter_call();
  connect_once();
  mend_doorbell();
  uint64_t result = carry(call, words, &(struct origin){stack_pointer[-1], (uintptr_t)stack_pointer});
  leave_call(was_in_call);
  pthread_setcancelstate(cancel_state, NULL);
  errno = saved_errno;
  return result;
}

// The call never returns: hipsan has the thread call back whatever streams ask for.
static void *serve(void *unused) {
  self.serves = true;
  call_host(CALL_SERVE, (uint64_t[ARGUMENT_WORDS]){0}, NULL);
  return unused;
}

// The program's signals are not for it. Returns its id.
pid_t start_own_thread(void *(*run)(void *), void *argument) {
  sigset_t blocked, before;
  sigfillset(&blocked);
  for (const int *fault = (const int[]){SIGSEGV, SIGBUS, SIGFPE, SIGILL, 0}; *fault; fault++) sigdelset(&blocked, *fault);
  pthread_sigmask(SIG_SETMASK, &blocked, &before);
  pthread_t thread;
  if ((errno = pthread_create(&thread, NULL, run, argument))) fail("cannot start a thread for the runtime");
  // Linux makes the id of a thread's clock from the thread's, and no other call gives that before it has run.
  clockid_t clock = -1;
  pthread_getcpuclockid(thread, &clock);
  pthread_detach(thread);
  pthread_sigmask(SIG_SETMASK, &before, NULL);
  return ~(clock >> 3);
}

void start_service_thread(void) {
  idle_service_threads++;
  channel->newest_service_tid = start_own_thread(serve, NULL);
}

void forget_threads(void) {
  pthread_mutex_init(&ring_lock, NULL);
  memset(slot_taken, 0, sizeof slot_taken);
  idle_service_threads = 0;
  self.tid = 0;
}

__attribute__((constructor)) static void on_load(void) { pthread_key_create(&thread_end, release_slot); }
