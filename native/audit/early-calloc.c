// With an audit library, glibc's loader calls the program's own calloc before any of the program's code has run, which
// Clang's ThreadSanitizer does not survive. What the loader takes then it never frees.
#include "audit.h"

WRAP(calloc) {
  static _Alignas(16) char room[4096];
  static unsigned long used;
  unsigned long bytes = (a * b + 15) & -16;
  if (has_started || bytes > sizeof room - used) return real_calloc(a, b, c, d, e, f);
  return (long)room + (used += bytes) - bytes;
}

const struct wrapper loader_wrappers[] = {WRAPPER(calloc), {0}};
