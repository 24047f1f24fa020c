// An allocator in the program that, like Clang's ThreadSanitizer, does not work before its start-up code has run.
#include <cstddef>

extern "C" void* __libc_calloc(size_t, size_t);

static bool is_ready;
__attribute__((section(".preinit_array"), used)) static void (*start)() = [] { is_ready = true; };

extern "C" void* calloc(size_t count, size_t bytes) {
  if (!is_ready) __builtin_trap();
  return __libc_calloc(count, bytes);
}
