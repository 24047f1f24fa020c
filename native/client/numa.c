// Which NUMA node a thread prefers, and where it said so.
#include <linux/mempolicy.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "client.h"

static int64_t current_numa_node(void) {
  int mode;
  unsigned long nodes[16] = {0};
  if (syscall(SYS_get_mempolicy, &mode, nodes, 8 * sizeof nodes, NULL, 0) < 0) return -1;
  for (unsigned word = 0; (mode & 0xff) == MPOL_PREFERRED && word < 16; word++) {
    if (nodes[word]) return 64 * word + __builtin_ctzl(nodes[word]);
  }
  return -1;
}

// A preference that the process was started with, by numactl for one, is not its own doing.
static int64_t inherited_numa_node;

__attribute__((constructor)) static void on_load(void) { inherited_numa_node = current_numa_node(); }

int64_t preferred_numa_node(void) {
  int64_t node = current_numa_node();
  return node == inherited_numa_node ? -1 : node;
}

static __thread struct {
  int64_t node;
  struct sample *stack;
} setter;

// Null if the preference was set unseen, as by a direct system call.
const struct sample *numa_setter_stack(void) {
  return setter.node == current_numa_node() ? setter.stack : NULL;
}

static long note_setter(long result, void *return_address) {
  if ((setter.node = current_numa_node()) >= 0 && (setter.stack || (setter.stack = malloc(sizeof *setter.stack)))) {
    struct stack stack;
    unwind(&(struct origin){ADDRESS(return_address), 0}, &stack, setter.stack->frames);
    setter.stack->depth = stack.depth;
    add_python_frames(setter.stack);
  }
  return result;
}

// The audit library binds calls of libnuma's NAME to hipsan_wrapped_NAME, and fills in hipsan_real_NAME.
#define WRAP_SETTER(name)                                                          \
  EXPORT long (*hipsan_real_##name)(long, long, long);                             \
  EXPORT long hipsan_wrapped_##name(long a, long b, long c) {                      \
    return note_setter(hipsan_real_##name(a, b, c), __builtin_return_address(0)); \
  }

WRAP_SETTER(numa_set_preferred)
WRAP_SETTER(set_mempolicy)
