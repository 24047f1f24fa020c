/* Lets an allocator that cuts its own buffers out of large HIP allocations tell hipsan about them.
 * It needs no library. Outside `hipsan run` each function is one test of a pointer, and does nothing. */
#ifndef HIPSAN_H
#define HIPSAN_H

#include <dlfcn.h>
#include <stddef.h>

typedef void (*hipsanMarkFunction)(const void *, size_t);

/* `cache` holds 0 until the first look-up, and 1 if that found nothing. */
static inline void hipsanMark(void **cache, const char *name, const void *pointer, size_t bytes) {
  void *found = __atomic_load_n(cache, __ATOMIC_RELAXED);
  if (!found) {
    found = dlsym(NULL /* RTLD_DEFAULT */, name);
    if (!found) {
      (void)dlerror();
      found = (void *)1;
    }
    __atomic_store_n(cache, found, __ATOMIC_RELAXED);
  }
  if (found != (void *)1) (__extension__(hipsanMarkFunction) found)(pointer, bytes);
}

/* Call it when a buffer is handed out, with the size that was asked for, before any rounding. From the first such call
 * on, work that is queued may use only the marked bytes of the allocation around the buffer. */
static inline void hipsanMarkAllocated(const void *pointer, size_t bytes) {
  static void *function;
  hipsanMark(&function, "hipsanSubAllocate", pointer, bytes);
}

/* Call it when the buffer goes back to the cache. Work that is already queued may still use it. */
static inline void hipsanMarkFreed(const void *pointer) {
  static void *function;
  hipsanMark(&function, "hipsanSubFree", pointer, 0);
}

#endif
