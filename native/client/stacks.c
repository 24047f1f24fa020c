// Backtraces. Unwinding takes microseconds, so each stack is unwound once, and the places of its return addresses kept.
// A return address fixes the size of its frame: if all are still in their places, the stack is the same.
#include <link.h>
#include <string.h>
#include <unwind.h>

#include "client.h"

enum { WAYS = 16 };

static struct stack stacks[STACK_SLOTS];
static uint8_t filled[STACK_SLOTS / WAYS], next_way[STACK_SLOTS / WAYS];

static int set_of(const struct origin *origin, uint64_t python) {
  return ((origin->address ^ origin->stack_pointer << 20 ^ python) * 0x9e3779b97f4a7c15ull >> 40) % (STACK_SLOTS / WAYS);
}

static bool is_current(const struct stack *stack, const struct origin *origin) {
  if (!stack->repeatable || stack->places[0] != origin->stack_pointer - sizeof(uintptr_t)) return false;
  for (uint32_t level = 0; level < stack->depth; level++) {
    if (*(const uintptr_t *)stack->places[level] != stack->addresses[level]) return false;
  }
  return true;
}

int find_stack(const struct origin *origin) {
  uint64_t python = python_fingerprint();
  int set = set_of(origin, python);
  for (int slot = set * WAYS; slot < set * WAYS + filled[set]; slot++) {
    if (stacks[slot].python == python && is_current(&stacks[slot], origin)) return slot;
  }
  return -1;
}

int remember_stack(const struct origin *origin, const struct stack *stack) {
  int set = set_of(origin, stack->python), slot = set * WAYS + next_way[set]++ % WAYS;
  if (filled[set] < WAYS) filled[set]++;
  stacks[slot] = *stack;
  return slot;
}

void forget_stacks(void) {
  memset(filled, 0, sizeof filled);
  memset(next_way, 0, sizeof next_way);
}

struct walk {
  const struct origin *origin;
  struct stack *stack;
  struct frame *frames;
};

static _Unwind_Reason_Code visit_frame(struct _Unwind_Context *context, void *data) {
  struct walk *walk = data;
  struct stack *stack = walk->stack;
  int interrupted = 0;
  uintptr_t address = _Unwind_GetIPInfo(context, &interrupted), place = _Unwind_GetCFA(context) - sizeof(uintptr_t);
  if (!address) return _URC_END_OF_STACK;
  if (stack->depth == 0 && address != walk->origin->address) return _URC_NO_REASON;
  if (interrupted || *(const uintptr_t *)place != address) stack->repeatable = false;
  stack->addresses[stack->depth] = address;
  stack->places[stack->depth] = place;
  // A return address lies after its call, perhaps on the next line.
  walk->frames[stack->depth] = (struct frame){.address = address - !interrupted, .place = place};
  return ++stack->depth == MAX_FRAMES ? _URC_END_OF_STACK : _URC_NO_REASON;
}

static int visit_module(struct dl_phdr_info *module, size_t size, void *data) {
  struct walk *walk = data;
  for (const ElfW(Phdr) *segment = module->dlpi_phdr; segment < module->dlpi_phdr + module->dlpi_phnum; segment++) {
    if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X)) continue;
    for (struct frame *frame = walk->frames; frame < walk->frames + walk->stack->depth; frame++) {
      if (frame->address - module->dlpi_addr - segment->p_vaddr >= segment->p_memsz) continue;
      frame->load_bias = module->dlpi_addr;
      frame->module_name = ADDRESS(module->dlpi_name);
    }
  }
  return 0;
}

void unwind(const struct origin *origin, struct stack *stack, struct frame frames[MAX_FRAMES]) {
  struct walk walk = {origin, stack, frames};
  *stack = (struct stack){.repeatable = true, .python = python_fingerprint()};
  _Unwind_Backtrace(visit_frame, &walk);
  dl_iterate_phdr(visit_module, &walk);
}
