// Carries out kernels' atomics and stores on memory that only this process maps. No other process could, against its threads.
// The thread also applies orders that cannot wait for the program's next call.
#include <emmintrin.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "client.h"

enum { SPINS = 200, PAGE_BITS = 12 };

union word {
  uint64_t bits;
  float single;
  double twice;
};

static uint64_t updated(const struct update *update, uint64_t old) {
  union word sum = {old}, operand = {update->first};
  switch (update->how) {
    case UPDATE_ADD:
      return old + update->first;
    case UPDATE_BITS:
      return (old & update->first) ^ update->second;
    case UPDATE_IF_EQUAL:
      return old == update->second ? update->first : old;
    default:
      if (update->bytes == 4) sum.single += operand.single;
      else sum.twice += operand.twice;
      return sum.bits;
  }
}

#define CARRY_OUT(type, update)                                               \
  do {                                                                        \
    _Atomic type *word = (void *)update->address;                             \
    type old = *word;                                                         \
    while (!atomic_compare_exchange_weak(word, &old, updated(update, old))); \
    update->first = old;                                                      \
  } while (0)

static bool make_writable(uint64_t address) { return is_writable(address) || (give_watch_up(), is_writable(address)); }

void merge(uint64_t address, uint64_t bytes, uint64_t offset, uint64_t pages_between) {
  _Alignas(16) uint8_t now[PAGE], before[PAGE];
  for (uint64_t end = address + bytes; address < end; address += PAGE, offset += PAGE) {
    if (syscall(SYS_pread64, arena_descriptor(), now, PAGE, offset) != PAGE) return;
    if (syscall(SYS_pread64, arena_descriptor(), before, PAGE, offset + PAGE * pages_between) != PAGE) return;
    for (int at = 0, is_checked = false; at < PAGE; at += 16) {
      int changed = 0xffff ^ _mm_movemask_epi8(_mm_cmpeq_epi8(*(__m128i *)(now + at), *(__m128i *)(before + at)));
      if (changed && !is_checked && !(is_checked = make_writable(address))) break;
      for (; changed; changed &= changed - 1) {
        ((volatile uint8_t *)address)[at + __builtin_ctz(changed)] = now[at + __builtin_ctz(changed)];
      }
    }
  }
}

static void carry_out(struct updates *updates) {
  uint64_t good_page = 0;
  for (struct update *update = updates->list; update < updates->list + updates->count; update++) {
    if (update->address >> PAGE_BITS != good_page && !make_writable(update->address)) continue;
    good_page = update->address >> PAGE_BITS;
    if (update->bytes == 4) CARRY_OUT(uint32_t, update);
    else CARRY_OUT(uint64_t, update);
  }
}

static void *serve(void *argument) {
  struct updates *updates = argument;
  updates->tid = syscall(SYS_gettid);
  syscall(SYS_futex, &updates->tid, FUTEX_WAKE, 1);
  for (;;) {
    for (int turn = 0; updates->state != UPDATES_POSTED && updates->state != UPDATES_AWAITED_ASLEEP; turn++) {
      uint32_t done = UPDATES_DONE;
      if (turn < SPINS) __builtin_ia32_pause();
      else if (!atomic_compare_exchange_strong(&updates->state, &done, UPDATES_SERVER_ASLEEP)) {
        syscall(SYS_futex, &updates->state, FUTEX_WAIT, UPDATES_SERVER_ASLEEP, NULL);
      }
    }
    apply_orders();
    carry_out(updates);
    if (atomic_exchange(&updates->state, UPDATES_DONE) == UPDATES_AWAITED_ASLEEP) {
      syscall(SYS_futex, &updates->state, FUTEX_WAKE, 1);
    }
  }
  return NULL;
}

void start_serving_updates(void) {
  start_own_thread(serve, &channel->updates);
  while (!channel->updates.tid) syscall(SYS_futex, &channel->updates.tid, FUTEX_WAIT, 0, NULL);
}
