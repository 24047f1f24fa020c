// The LD_AUDIT library. Every process of a run loads it, in a namespace of its own, so it does without a second libc.
#pragma once
#include <link.h>
#include <stdbool.h>
#include <sys/syscall.h>

#define EXPORT __attribute__((visibility("default")))

enum { PATH_BYTES = 4096 };

// What follows the prefix, or null if the text does not start with it.
static inline const char *after(const char *text, const char *prefix) {
  for (; *prefix; prefix++, text++) {
    if (*text != *prefix) return 0;
  }
  return text;
}

static inline bool equals(const char *text, const char *other) { return (text = after(text, other)) && !*text; }

static inline const char *file_name(const char *path) {
  for (const char *at = path; *at; at++) {
    if (*at == '/') path = at + 1;
  }
  return path;
}

static inline char *append(char *end, const char *text) {
  while ((*end = *text++)) end++;
  return end;
}

// Returns the end of the copy, or null if the text does not fit.
static inline char *copy(char *target, const char *text, long room) {
  for (const char *at = text; *at; at++) {
    if (at + 1 - text >= room) return 0;
  }
  return append(target, text);
}

static inline long system_call(long number, long first, long second, long third, long fourth) {
  register long r10 __asm__("r10") = fourth;
  __asm__ volatile("syscall" : "+a"(number) : "D"(first), "S"(second), "d"(third), "r"(r10) : "rcx", "r11", "memory");
  return number;
}

static inline bool read_at(int file, void *target, long bytes, long offset) {
  return system_call(SYS_pread64, file, (long)target, bytes, offset) == bytes;
}

// static-tls.c; it may start the program again.
void make_room_for_tls(const struct link_map *library);
// With an audit library, TLS is static only if the library insists. Otherwise a thread's first use allocates it.
bool has_dynamic_tls(const struct link_map *library);
// The loader has loaded and relocated all that the program is linked with.
extern bool has_started;

// bindings.c
struct wrapper {
  const char *name;
  void *function;
  long (**real)(long, long, long, long, long, long);
};
void *symbol_in(const struct link_map *library, const char *name);
void *libc_function(const char *name);
// Null until the client library has been loaded.
void *client_symbol(const char *name);

// Defines the wrapper of a libc function. The body sees the arguments as `a` to `f`, and the function as `real_NAME`.
#define WRAP(name)                                                \
  static long (*real_##name)(long, long, long, long, long, long); \
  static long wrapped_##name(long a, long b, long c, long d, long e, long f)
#define WRAPPER(name) {#name, wrapped_##name, &real_##name}

// advice.c, children.c, early-calloc.c and sysfs.c; each list ends with an empty entry.
extern const struct wrapper advice_wrappers[], child_wrappers[], loader_wrappers[];
const struct wrapper *sysfs_wrappers(void);
