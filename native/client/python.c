// Reads the calling thread's Python frames. Only a thread itself changes its frames, and they keep their code alive, so
// this needs no GIL, provided that it counts no reference and allocates nothing.
#include <dlfcn.h>
#include <link.h>
#include <stdio.h>
#include <string.h>

#include "client.h"

enum { MAX_PYTHON_FRAMES = 128, MEMBERS_SLOT = 72, IS_FUNCTION = 1, BYTECODE_IN_3_11 = 184, NAME_END = 24, NONE = -1 };

// Byte offsets, by minor version: from a thread's state to its frame, perhaps through a `CFrame`, and within a frame.
static const struct frame_layout {
  int in_thread, in_cframe, code, caller, instruction;
} layouts[] = {
    [10] = {24, NONE, 32, 24, 96}, [11] = {56, 8, 32, 48, 56},    [12] = {56, 0, 0, 8, 56},
    [13] = {72, NONE, 0, 8, 56},   [14] = {72, NONE, 0, 8, 56}, [15] = {72, NONE, 0, 8, 56},
}, *layout;

static int minor_version;
static void *code_type;
static const char *interpreter_name;
// Byte offsets in a code object.
static long type_at, file_at, name_at, flags_at, first_line_at, line_table_at;

static int (*Py_IsInitialized)(void), (*PyCode_Addr2Line)(void *, int), (*PyUnstable_InterpreterFrame_GetLasti)(void *);
static int (*PyCode_Addr2Location)(void *, int, int *, int *, int *, int *);
static void *(*PyGILState_GetThisThreadState)(void);
static long (*PyUnicode_GetLength)(void *), (*PyBytes_Size)(void *);
static uint32_t (*PyUnicode_ReadChar)(void *, long);
static const char *(*PyBytes_AsString)(void *);

#define FIELD(type, object, offset) (*(type *)((char *)(object) + (offset)))
#define FIND(function) (function = dlsym(RTLD_DEFAULT, #function))

static void *innermost_frame(void) {
  void *thread = layout && Py_IsInitialized() ? PyGILState_GetThisThreadState() : NULL;
  void *frame = thread ? FIELD(void *, thread, layout->in_thread) : NULL;
  return frame && layout->in_cframe != NONE ? FIELD(void *, frame, layout->in_cframe) : frame;
}

static void *caller_of(void *frame) { return FIELD(void *, frame, layout->caller); }

// Null for a frame that only marks an entry from C. From 3.14 the reference has a tag in its low bits.
static void *code_of(void *frame) {
  void *code = (void *)(FIELD(uintptr_t, frame, layout->code) & ~(uintptr_t)3);
  return code && FIELD(void *, code, type_at) == code_type ? code : NULL;
}

static int line_of(void *frame, void *code) {
  if (minor_version == 10) return PyCode_Addr2Line(code, 2 * FIELD(int, frame, layout->instruction));
  int line = 0, unused;
  int offset = minor_version == 11 ? FIELD(char *, frame, layout->instruction) - (char *)code - BYTECODE_IN_3_11
                                   : PyUnstable_InterpreterFrame_GetLasti(frame);
  PyCode_Addr2Location(code, offset, &line, &unused, &unused, &unused);
  return line;
}

static uint64_t mix(uint64_t hash, uint64_t word) { return (hash ^ hash >> 29 ^ word) * 0x9e3779b97f4a7c15ull; }

// The code of a module or a notebook's cell is freed once it has run, and the next may get the same addresses.
static uint64_t mix_contents(uint64_t hash, void *code) {
  void *file = FIELD(void *, code, file_at), *table = FIELD(void *, code, line_table_at);
  long length = PyUnicode_GetLength(file);
  for (long at = length; at > 0 && at > length - NAME_END;) hash = mix(hash, PyUnicode_ReadChar(file, --at));
  const char *lines = PyBytes_AsString(table);
  for (long at = 0, bytes = PyBytes_Size(table); at < bytes; at += sizeof hash) {
    uint64_t word = 0;
    memcpy(&word, lines + at, bytes - at < sizeof word ? bytes - at : sizeof word);
    hash = mix(hash, word);
  }
  return hash;
}

uint64_t python_fingerprint(void) {
  uint64_t hash = 0;
  int depth = 0;
  for (void *frame = innermost_frame(); frame && depth++ < MAX_PYTHON_FRAMES; frame = caller_of(frame)) {
    void *code = code_of(frame);
    if (!code) continue;
    // Only the last step waits for the frame before.
    uint64_t own = mix(ADDRESS(code), (uint64_t)FIELD(uint32_t, frame, layout->instruction) << 32);
    own = mix(own, FIELD(uintptr_t, code, file_at) ^ (uint64_t)FIELD(uint32_t, code, first_line_at) << 48);
    hash = mix(hash, own ^ FIELD(uintptr_t, code, name_at));
    if (!(FIELD(int, code, flags_at) & IS_FUNCTION)) hash = mix_contents(hash, code);
  }
  return hash;
}

// As UTF-8, with a zero after it.
static char *append_text(char *end, void *text) {
  for (long at = 0, length = PyUnicode_GetLength(text); at < length; at++) {
    uint32_t point = PyUnicode_ReadChar(text, at);
    int following = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
    *end++ = following ? 0xff80 >> following | point >> 6 * following : point ? point : '?';
    while (following-- > 0) *end++ = 0x80 | (point >> 6 * following & 0x3f);
  }
  *end = 0;
  return end + 1;
}

void add_python_frames(struct sample *sample) {
  char *end = sample->python;
  int depth = 0;
  for (void *frame = innermost_frame(); frame && depth++ < MAX_PYTHON_FRAMES; frame = caller_of(frame)) {
    void *code = code_of(frame);
    int32_t line = code ? line_of(frame, code) : 0;
    if (line <= 0) continue;
    void *name = FIELD(void *, code, name_at), *file = FIELD(void *, code, file_at);
    long most = sizeof line + 4 * (PyUnicode_GetLength(name) + PyUnicode_GetLength(file)) + 2;
    if (most > sample->python + PYTHON_BYTES - end) break;
    end = append_text(append_text(mempcpy(end, &line, sizeof line), name), file);
  }
  sample->python_bytes = end - sample->python;
  for (uint32_t level = 0; sample->python_bytes && level < sample->depth; level++) {
    if (sample->frames[level].module_name == ADDRESS(interpreter_name)) sample->depth = level;
  }
}

// A code object's type lists where its fields lie, in any build.
static long member_offset(const char *name) {
  void *(*PyType_GetSlot)(void *, int);
  const struct {
    const char *name;
    long type, offset, flags, doc;
  } *member = FIND(PyType_GetSlot)(code_type, MEMBERS_SLOT);
  while (strcmp(member->name, name) != 0) member++;
  return member->offset;
}

static void learn_interpreter(void) {
  const char *(*Py_GetVersion)(void);
  struct link_map *interpreter;
  Dl_info place;
  if (!FIND(Py_GetVersion) || sscanf(Py_GetVersion(), "3.%d", &minor_version) != 1) return;
  if (minor_version >= sizeof layouts / sizeof *layouts || !layouts[minor_version].in_thread) return;
  if (!(code_type = dlsym(RTLD_DEFAULT, "PyCode_Type"))) return;
  dladdr1(Py_GetVersion, &place, (void **)&interpreter, RTLD_DL_LINKMAP);
  interpreter_name = interpreter->l_name;
  // A build without the GIL has a longer head on each object.
  type_at = FIELD(void *, code_type, 8) == dlsym(RTLD_DEFAULT, "PyType_Type") ? 8 : 24;
  file_at = member_offset("co_filename");
  name_at = member_offset("co_name");
  flags_at = member_offset("co_flags");
  first_line_at = member_offset("co_firstlineno");
  line_table_at = member_offset("co_linetable");
  FIND(Py_IsInitialized), FIND(PyGILState_GetThisThreadState), FIND(PyUnstable_InterpreterFrame_GetLasti);
  FIND(PyCode_Addr2Line), FIND(PyCode_Addr2Location), FIND(PyUnicode_GetLength), FIND(PyUnicode_ReadChar);
  FIND(PyBytes_Size), FIND(PyBytes_AsString);
  layout = &layouts[minor_version];
}

__attribute__((constructor)) static void on_load(void) {
  learn_interpreter();
  dlerror();
}
