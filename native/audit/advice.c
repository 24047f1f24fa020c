// Sends madvise to the client library once that has moved registered pages into a file, where the advice means less.
#include "audit.h"

WRAP(madvise) {
  long (**advise)(long, long, long) = client_symbol("hipsan_advise");
  return advise && *advise ? (*advise)(a, b, c) : real_madvise(a, b, c, d, e, f);
}

const struct wrapper advice_wrappers[] = {WRAPPER(madvise), {0}};
