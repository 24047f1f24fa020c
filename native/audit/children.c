// Keeps children in the run when they are given an environment of their own, as by `env -i` or Python's `env={...}`:
// the calls that start programs are bound to wrappers that put back the variables that hipsan needs.
#include "audit.h"

enum { VARIABLES = 3 };

static const char *const names[VARIABLES] = {"LD_AUDIT", "HIPSAN_LIBRARIES", "HIPSAN_SOCKET"};
static char settings[VARIABLES][PATH_BYTES];
static const struct link_map *libc;

static const char *value_in(const char *setting, const char *name) {
  const char *rest = after(setting, name);
  return rest && *rest == '=' ? rest + 1 : 0;
}

static long length_of(char **environment) {
  long length = 0;
  while (environment && environment[length]) length++;
  return length;
}

static char **complete(char **environment, char **room) {
  long length = length_of(environment);
  for (long at = 0; at < length; at++) room[at] = environment[at];
  for (int variable = 0; variable < VARIABLES; variable++) {
    bool is_set = false;
    for (long at = 0; at < length; at++) is_set |= value_in(room[at], names[variable]) != 0;
    if (!is_set && *settings[variable]) room[length++] = settings[variable];
  }
  room[length] = 0;
  return room;
}

// On the stack, because the caller may be the child of a vfork.
#define COMPLETED(environment) \
  complete(environment, __builtin_alloca((length_of(environment) + VARIABLES + 1) * sizeof(char *)))

static void *libc_function(const char *name) {
  const uint32_t *table = 0;
  const ElfW(Sym) *symbols = 0;
  const char *strings = 0;
  for (const ElfW(Dyn) *entry = libc->l_ld; entry->d_tag; entry++) {
    if (entry->d_tag == DT_GNU_HASH) table = (void *)entry->d_un.d_ptr;
    if (entry->d_tag == DT_SYMTAB) symbols = (void *)entry->d_un.d_ptr;
    if (entry->d_tag == DT_STRTAB) strings = (void *)entry->d_un.d_ptr;
  }
  if (!table) return 0;
  uint32_t hash = 5381;
  for (const char *at = name; *at; at++) hash = 33 * hash + *at;
  const uint32_t *buckets = table + 4 + 2 * table[2], *chains = buckets + table[0] - table[1];
  for (uint32_t at = buckets[hash % table[0]]; at; at = chains[at] & 1 ? 0 : at + 1) {
    if (equals(strings + symbols[at].st_name, name)) return (void *)(libc->l_addr + symbols[at].st_value);
  }
  return 0;
}

static void complete_own_environment(void) {
  int (*set)(const char *, const char *, int) = libc_function("setenv");
  for (int variable = 0; set && variable < VARIABLES; variable++) {
    if (*settings[variable]) set(names[variable], value_in(settings[variable], names[variable]), false);
  }
}

#define WRAPPED(X) \
  X(execve, EXEC) X(execvpe, EXEC) X(fexecve, EXEC) X(posix_spawn, SPAWN) X(posix_spawnp, SPAWN) \
  X(execv, INHERIT) X(execvp, INHERIT) X(system, INHERIT) X(popen, INHERIT)

#define EXEC(real) real(a, b, (long)COMPLETED((char **)c), d, e, f)
#define SPAWN(real) real(a, b, c, d, e, (long)COMPLETED((char **)f))
#define INHERIT(real) (complete_own_environment(), real(a, b, c, d, e, f))

#define DEFINE(name, call)                                        \
  static long (*real_##name)(long, long, long, long, long, long); \
  static long wrapped_##name(long a, long b, long c, long d, long e, long f) { return call(real_##name); }
WRAPPED(DEFINE)

EXPORT unsigned la_objopen(struct link_map *library, Lmid_t namespace, uintptr_t *cookie) {
  if (namespace != LM_ID_BASE) return 0;
  if (!equals(file_name(library->l_name), "libc.so.6")) return LA_FLG_BINDFROM;
  libc = library;
  return LA_FLG_BINDTO;
}

EXPORT uintptr_t la_symbind64(Elf64_Sym *symbol, unsigned index, uintptr_t *from, uintptr_t *to, unsigned *flags,
                              const char *wanted) {
#define BIND(name, call) \
  if (equals(wanted, #name)) return real_##name = (void *)symbol->st_value, (uintptr_t)wrapped_##name;
  if (libc && *to == (uintptr_t)libc) {
    WRAPPED(BIND)
  }
  return symbol->st_value;
}

__attribute__((constructor)) static void on_load(int count, char **arguments, char **environment) {
  for (; *environment; environment++) {
    for (int variable = 0; variable < VARIABLES; variable++) {
      if (value_in(*environment, names[variable])) copy(settings[variable], *environment, PATH_BYTES);
    }
  }
}
