// With an audit library, glibc lays out threads' static TLS before it has seen the program's libraries, and leaves them
// only a small reserve. Allocators and sanitizers need more. A large reserve for all would come out of every thread's
// stack, so a process that needs one starts again with just enough, before any of its code has run.
#include <fcntl.h>
#include <sys/syscall.h>

#include "audit.h"

enum { DEFAULT_RESERVE = 512, HEADROOM = 4096, DIGITS = 8 };

#define VARIABLE "GLIBC_TUNABLES="
#define TUNABLE "glibc.rtld.optional_static_tls="
// glibc reads every setting of the variable, so ours goes after the user's.
#define OWN_SETTING VARIABLE TUNABLE "0x00000000"

static char **environment;
static unsigned long reserve = DEFAULT_RESERVE, needed;
bool has_started;

static unsigned long number_in(const char *text) {
  unsigned long base = after(text, "0x") ? text += 2, 16 : 10, number = 0;
  for (; *text && *text != ':'; text++) number = base * number + (*text <= '9' ? *text - '0' : (*text | 32) - 'a' + 10);
  return number;
}

static unsigned long tls_bytes(const char *path) {
  Elf64_Ehdr header = {0};
  Elf64_Phdr segment;
  unsigned long bytes = 0;
  int file = system_call(SYS_open, (long)path, O_RDONLY | O_CLOEXEC, 0, 0);
  if (file < 0) return 0;
  read_at(file, &header, sizeof header, 0);
  for (int at = 0; at < header.e_phnum && read_at(file, &segment, sizeof segment, header.e_phoff + at * sizeof segment); at++) {
    if (segment.p_type == PT_TLS) bytes = segment.p_memsz + segment.p_align;
  }
  system_call(SYS_close, file, 0, 0, 0);
  return bytes;
}

bool has_dynamic_tls(const struct link_map *library) {
  for (const ElfW(Dyn) *entry = library->l_ld; entry->d_tag; entry++) {
    if (entry->d_tag == DT_FLAGS && entry->d_un.d_val & DF_STATIC_TLS) return false;
  }
  return tls_bytes(library->l_name) > 0;
}

// As the kernel gave them, which differs from `argv` when the loader itself is the program. Returns their length.
static long read_arguments(char *text, long room, bool keeps) {
  int file = system_call(SYS_open, (long)"/proc/self/cmdline", O_RDONLY | O_CLOEXEC, 0, 0);
  long bytes = 0;
  for (long got; (got = system_call(SYS_read, file, (long)text + keeps * bytes, room - keeps * bytes, 0)) > 0;) bytes += got;
  system_call(SYS_close, file, 0, 0, 0);
  return bytes;
}

static void execute_self(char **settings) {
  char program[PATH_BYTES];
  long bytes = read_arguments(program, PATH_BYTES, false), count = 0;
  long length = system_call(SYS_readlink, (long)"/proc/self/exe", (long)program, PATH_BYTES - 1, 0);
  if (bytes == 0 || length <= 0) return;
  program[length] = 0;
  char text[bytes];
  read_arguments(text, bytes, true);
  for (long at = 0; at < bytes; at++) count += !text[at];
  char *arguments[count + 1], **next = arguments;
  for (long at = 0; at < bytes; at++) {
    if (at == 0 || !text[at - 1]) *next++ = text + at;
  }
  *next = 0;
  system_call(SYS_execve, (long)program, (long)arguments, (long)settings, 0);
}

// Returns only if it fails. The loader then says what it lacks.
static void start_again(void) {
  char setting[sizeof OWN_SETTING + DIGITS];
  char *digit = append(setting, OWN_SETTING);
  for (int at = DIGITS; at-- > 0;) *digit++ = "0123456789abcdef"[(reserve + needed + HEADROOM) >> 4 * at & 15];
  *digit = 0;
  long count = 0;
  while (environment[count]) count++;
  char *settings[count + 2];
  for (long at = 0; at < count; at++) settings[at] = environment[at];
  settings[count] = setting, settings[count + 1] = 0;
  execute_self(settings);
}

void make_room_for_tls(const struct link_map *library) {
  const char *name = file_name(library->l_name);
  // The reserve has a part for libc, and the client's TLS is not static.
  if (has_started || !*name || equals(name, "libc.so.6") || equals(name, "libhipsan-client.so")) return;
  if ((needed += tls_bytes(library->l_name)) > reserve) start_again();
}

// From then on libraries come by dlopen, and find the reserve that they would without hipsan.
EXPORT void la_activity(uintptr_t *cookie, unsigned activity) { has_started |= activity == LA_ACT_CONSISTENT; }

__attribute__((constructor)) static void on_load(int count, char **given, char **settings) {
  for (environment = settings; *settings; settings++) {
    if (!after(*settings, VARIABLE)) continue;
    for (const char *at = *settings; *at; at++) {
      if (after(at, TUNABLE)) reserve = number_in(after(at, TUNABLE));
    }
    // Renamed, so that other programs do not inherit it.
    if (after(*settings, OWN_SETTING)) *append(*settings, "HIPSAN_RESERVE") = '=';
  }
}

// Recent glibc, such as 2.44, takes the TLS of all libraries up to the first unloadable one for static, and so skips the
// test for whether a thread has its block already: while another thread allocates, thread-local variables start afresh.
// With an audit library they are not static. TLS of our own makes this library that first one.
__attribute__((used)) static __thread char ends_initial_modules;
