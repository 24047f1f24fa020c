// Memory that each thread has to itself, in each address space.
#pragma once
#include "builtins/pairs.h"

#ifdef __HIP__
#define IN_SPACE(number) __attribute__((address_space(number)))
// Hides where a pointer came from, so that it is used through flat instructions.
template <class T> INLINE T *opaque(T *pointer) {
  asm volatile("" : "+v"(pointer));
  return pointer;
}
INLINE u32 ldsAddress(void *pointer) { return u32(u64((IN_SPACE(3) void *)pointer)); }
#else
template <class T> T *opaque(T *pointer) { return pointer; }
#endif

// The last eight rows of results serve as global memory, which is compared with the host's like any result.
#define GLOBAL_AREA (&out[BLOCK][24][0])

#define WAIT "\ns_waitcnt 0"
