// Keeps children in the run when they are given an environment of their own, as by `env -i` or Python's `env={...}`:
// the calls that start programs are bound to wrappers that put back the variables that hipsan needs.
#include <stdarg.h>

#include "audit.h"

enum { VARIABLES = 3 };

static const char *const names[VARIABLES] = {"LD_AUDIT", "HIPSAN_LIBRARIES", "HIPSAN_SOCKET"};
static char settings[VARIABLES][PATH_BYTES];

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

static void complete_own_environment(void) {
  int (*set)(const char *, const char *, int) = libc_function("setenv");
  for (int variable = 0; set && variable < VARIABLES; variable++) {
    if (*settings[variable]) set(names[variable], value_in(settings[variable], names[variable]), false);
  }
}

#define EXEC(name) WRAP(name) { return real_##name(a, b, (long)COMPLETED((char **)c), d, e, f); }
#define SPAWN(name) WRAP(name) { return real_##name(a, b, c, d, e, (long)COMPLETED((char **)f)); }
#define INHERIT(name) WRAP(name) { return complete_own_environment(), real_##name(a, b, c, d, e, f); }

// The execl family passes its list on inside libc, where no wrapper sees it. execle's list ends with an environment.
static long execute_list(const char *call, const char *path, char *first, va_list list) {
  va_list counted;
  long count = 1;
  va_copy(counted, list);
  for (char *next = first; next; next = va_arg(counted, char *)) count++;
  va_end(counted);
  char *arguments[count], **environment = 0;
  for (long at = 0; at < count; at++) arguments[at] = at ? va_arg(list, char *) : first;
  if (equals(call, "execve")) {
    environment = va_arg(list, char **);
    environment = COMPLETED(environment);
  } else {
    complete_own_environment();
  }
  return ((int (*)(const char *, char **, char **))libc_function(call))(path, arguments, environment);
}

#define LIST(name, call)                                           \
  static long (*real_##name)(long, long, long, long, long, long);  \
  static long wrapped_##name(const char *path, char *first, ...) { \
    va_list list;                                                  \
    va_start(list, first);                                         \
    long result = execute_list(#call, path, first, list);          \
    va_end(list);                                                  \
    return result;                                                 \
  }

LIST(execl, execv) LIST(execlp, execvp) LIST(execle, execve)
EXEC(execve) EXEC(execvpe) EXEC(fexecve)
SPAWN(posix_spawn) SPAWN(posix_spawnp)
INHERIT(execv) INHERIT(execvp) INHERIT(system) INHERIT(popen)

const struct wrapper child_wrappers[] = {
    WRAPPER(execve), WRAPPER(execvpe), WRAPPER(fexecve), WRAPPER(posix_spawn), WRAPPER(posix_spawnp),
    WRAPPER(execv),  WRAPPER(execvp),  WRAPPER(system),  WRAPPER(popen),       WRAPPER(execl),
    WRAPPER(execlp), WRAPPER(execle),  {0},
};

__attribute__((constructor)) static void on_load(int count, char **arguments, char **environment) {
  for (; *environment; environment++) {
    for (int variable = 0; variable < VARIABLES; variable++) {
      if (value_in(*environment, names[variable])) copy(settings[variable], *environment, PATH_BYTES);
    }
  }
}
