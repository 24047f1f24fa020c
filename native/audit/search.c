// Sends the dynamic loader to the stand-ins, whatever RPATH or an absolute path says.
#include <elf.h>
#include <fcntl.h>
#include <sys/syscall.h>

#include "audit.h"

enum { OLDEST_ABI = '5', NEWEST_ABI = '7' };

static char stand_in[PATH_BYTES];
static char *stand_in_name;
// The last path of a real libamdhip64 that the loader was turned away from.
static char passed_over[PATH_BYTES];

static long system_call(long number, long first, long second, long third, long fourth) {
  register long r10 __asm__("r10") = fourth;
  __asm__ volatile("syscall" : "+a"(number) : "D"(first), "S"(second), "d"(third), "r"(r10) : "rcx", "r11", "memory");
  return number;
}

static bool read_at(int file, void *target, long bytes, long offset) {
  return system_call(SYS_pread64, file, (long)target, bytes, offset) == bytes;
}

// The digit in the file's soname. Where that has none, as in PyTorch's copy, its newest symbol version tells.
static char abi_of_file(int file) {
  Elf64_Ehdr header;
  Elf64_Shdr section, strings;
  char abi = OLDEST_ABI, text[17] = {0};
  if (!read_at(file, &header, sizeof header, 0)) return NEWEST_ABI;
  for (int at = 0; at < header.e_shnum; at++) {
    if (!read_at(file, &section, sizeof section, header.e_shoff + at * sizeof section)) break;
    if (section.sh_type != SHT_DYNAMIC) continue;
    if (!read_at(file, &strings, sizeof strings, header.e_shoff + section.sh_link * sizeof strings)) break;
    Elf64_Dyn entry;
    for (long place = section.sh_offset; read_at(file, &entry, sizeof entry, place) && entry.d_tag; place += sizeof entry) {
      if (entry.d_tag != DT_SONAME || !read_at(file, text, 16, strings.sh_offset + entry.d_un.d_val)) continue;
      if (after(text, "libamdhip64.so.")) return text[15];
    }
    char window[PATH_BYTES + 8];
    for (unsigned long start = 0; start < strings.sh_size; start += PATH_BYTES) {
      long got = system_call(SYS_pread64, file, (long)window, sizeof window, strings.sh_offset + start);
      for (char *name = window; name + 8 <= window + got; name++) {
        if (after(name, "hip_6.5") || after(name, "hip_7.")) return '7';
        if (after(name, "hip_6.")) abi = '6';
      }
    }
  }
  return abi;
}

// Zero if there is no such file.
static char abi_of_path(const char *path) {
  int file = system_call(SYS_open, (long)path, O_RDONLY | O_CLOEXEC, 0, 0);
  if (file < 0) return 0;
  char abi = abi_of_file(file);
  system_call(SYS_close, file, 0, 0, 0);
  return abi;
}

static char installed_abi(void) {
  char abi = abi_of_path("/usr/lib/x86_64-linux-gnu/libamdhip64.so");
  if (!abi) abi = abi_of_path("/usr/lib64/libamdhip64.so");
  if (!abi) abi = abi_of_path("/opt/rocm/lib/libamdhip64.so");
  return abi ? abi : NEWEST_ABI;
}

static char *redirect(const char *name) {
  append(stand_in_name, name);
  return stand_in;
}

static char *redirect_hip(char abi) {
  char *end = append(stand_in_name, "libamdhip64.so.N");
  end[-1] = abi < OLDEST_ABI ? OLDEST_ABI : abi > NEWEST_ABI ? NEWEST_ABI : abi;
  return stand_in;
}

// The loader calls this with the name asked for, and then with each path that it tries.
// "hipsan-real:NAME" gets past it, and without a name asks for the library that was passed over.
EXPORT char *la_objsearch(const char *path, uintptr_t *cookie, unsigned stage) {
  static bool wants_real;
  const char *name = file_name(path), *rest;
  if (stage == LA_SER_ORIG && (wants_real = (rest = after(path, "hipsan-real:")))) {
    return *rest ? (char *)rest : *passed_over ? passed_over : 0;
  }
  if (wants_real || !stand_in_name) return (char *)path;
  if (after(name, "libhipsan-client.so")) return redirect("libhipsan-client.so");
  if (after(name, "libhsa-runtime64.so")) return redirect("libhsa-runtime64.so.1");
  if (!(rest = after(name, "libamdhip64.so")) || (*rest && *rest != '.')) return (char *)path;
  if (name != path) copy(passed_over, path, PATH_BYTES);
  if (*rest) return redirect_hip(rest[1]);
  // An unversioned name has the ABI of the file that it would have led to, so the search goes on until there is one.
  char abi = name == path ? 0 : abi_of_path(path);
  if (abi) return redirect_hip(abi);
  bool is_last_chance = stage == LA_SER_DEFAULT || (stage == LA_SER_ORIG && name != path);
  return is_last_chance ? redirect_hip(installed_abi()) : (char *)path;
}

EXPORT unsigned la_version(unsigned version) { return 1; }

__attribute__((constructor)) static void on_load(int count, char **arguments, char **environment) {
  for (const char *folder; *environment; environment++) {
    char *end = (folder = after(*environment, "HIPSAN_LIBRARIES=")) ? copy(stand_in, folder, PATH_BYTES - 64) : 0;
    if (end) stand_in_name = append(end, "/");
  }
}
