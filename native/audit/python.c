// Has CPython run python/start.py when it starts, as a built-in module named sitecustomize. PYTHONPATH would do the same,
// but scripts replace that, and `python -I` ignores it.
#include "audit.h"

enum { FILE_INPUT = 257, EXEC = 2, INTERPRETERS = 3, GIL = 4, ANY_INTERPRETER = 2, NOT_USED = 1 };

static const struct link_map *python;
static char script[PATH_BYTES];

#define CALL(type, function, ...) ((type(*)())symbol_in(python, #function))(__VA_ARGS__)

static int run_script(void *module) {
  void *file = ((void *(*)(const char *, const char *))libc_function("fopen"))(script, "re");
  if (!file) return 0;
  void *globals = CALL(void *, PyModule_GetDict, module);
  return CALL(void *, PyRun_FileExFlags, file, script, FILE_INPUT, globals, globals, 1, (void *)0) ? 0 : -1;
}

// A `PyModuleDef`. It says that it needs no GIL, or a build without one would turn it on.
static void *define_module(void) {
  static struct {
    long kind;
    void *value;
  } slots[4] = {{EXEC, run_script}};
  static struct {
    void *head[4], *base[3];
    const char *name, *doc;
    long size;
    void *methods, *slots, *collection[3];
  } definition = {.name = "sitecustomize", .slots = slots};
  const unsigned long *version = symbol_in(python, "Py_Version");
  if (version && *version >= 0x030c0000) slots[1].kind = INTERPRETERS, slots[1].value = (void *)ANY_INTERPRETER;
  if (version && *version >= 0x030d0000) slots[2].kind = GIL, slots[2].value = (void *)NOT_USED;
  int head_words = symbol_in(python, "PyUnstable_Module_SetGIL") ? 4 : 2;
  return CALL(void *, PyModuleDef_Init, definition.head + 4 - head_words);
}

// The loader calls this just before `main`. Py_NewRef came with 3.10.
EXPORT void la_preinit(uintptr_t *cookie) {
  for (python = (void *)*cookie; python; python = python->l_next) {
    if ((!*python->l_name || after(file_name(python->l_name), "libpython3")) && symbol_in(python, "Py_NewRef")) break;
  }
  if (python && *script && !CALL(int, Py_IsInitialized)) CALL(int, PyImport_AppendInittab, "sitecustomize", define_module);
}

// The libraries are in dist/native.
__attribute__((constructor)) static void on_load(int count, char **arguments, char **environment) {
  for (const char *folder; *environment; environment++) {
    char *end = (folder = after(*environment, "HIPSAN_LIBRARIES=")) ? copy(script, folder, PATH_BYTES - 64) : 0;
    for (int level = 0; end && level < 2; level++) {
      while (end > script && *--end != '/') continue;
    }
    if (end) append(end, "/python/start.py");
  }
}
