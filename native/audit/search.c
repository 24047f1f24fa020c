// Sends the dynamic loader to the stand-ins, whatever RPATH or an absolute path says.
#include <elf.h>
#include <fcntl.h>
#include <sys/syscall.h>

#include "audit.h"

enum { OLDEST_ABI = 5, NEWEST_ABI = 7, AMD_SMI_OF_ROCM_7 = 26 };

static char stand_in[PATH_BYTES];
static char *stand_in_name;
// The last path of a real libamdhip64 that the loader was turned away from.
static char passed_over[PATH_BYTES];

// The ABI of libamdhip64 that a table of names speaks of, by its newest symbol version.
static int abi_of_versions(int file, const Elf64_Shdr *strings) {
  int abi = OLDEST_ABI;
  char window[PATH_BYTES + 8];
  for (unsigned long start = 0; start < strings->sh_size; start += PATH_BYTES) {
    long got = system_call(SYS_pread64, file, (long)window, sizeof window, strings->sh_offset + start);
    for (char *name = window; name + 8 <= window + got; name++) {
      if (after(name, "hip_6.5") || after(name, "hip_7.")) return 7;
      if (after(name, "hip_6.")) abi = 6;
    }
  }
  return abi;
}

// The number after ".so." in a library's name, or 0.
static int abi_in_name(const char *name) {
  int abi = 0;
  while (*name && !after(name, ".so.")) name++;
  for (name += *name ? 4 : 0; *name >= '0' && *name <= '9' && abi < 1000; name++) abi = 10 * abi + *name - '0';
  return abi;
}

// The number in the file's soname. Where that has none, as in PyTorch's copy of HIP, its symbol versions tell.
static int abi_of_file(int file) {
  Elf64_Ehdr header;
  Elf64_Shdr section, strings;
  char soname[32] = {0};
  if (!read_at(file, &header, sizeof header, 0)) return NEWEST_ABI;
  for (int at = 0; at < header.e_shnum; at++) {
    if (!read_at(file, &section, sizeof section, header.e_shoff + at * sizeof section)) break;
    if (section.sh_type != SHT_DYNAMIC) continue;
    if (!read_at(file, &strings, sizeof strings, header.e_shoff + section.sh_link * sizeof strings)) break;
    Elf64_Dyn entry;
    for (long place = section.sh_offset; read_at(file, &entry, sizeof entry, place) && entry.d_tag; place += sizeof entry) {
      if (entry.d_tag == DT_SONAME) read_at(file, soname, sizeof soname - 1, strings.sh_offset + entry.d_un.d_val);
    }
    return abi_in_name(soname) ? abi_in_name(soname) : abi_of_versions(file, &strings);
  }
  return OLDEST_ABI;
}

// Zero if there is no such file.
static int abi_of_path(const char *path) {
  int file = system_call(SYS_open, (long)path, O_RDONLY | O_CLOEXEC, 0, 0);
  if (file < 0) return 0;
  int abi = abi_of_file(file);
  system_call(SYS_close, file, 0, 0, 0);
  return abi;
}

static int installed_abi(void) {
  int abi = abi_of_path("/usr/lib/x86_64-linux-gnu/libamdhip64.so");
  if (!abi) abi = abi_of_path("/usr/lib64/libamdhip64.so");
  if (!abi) abi = abi_of_path("/opt/rocm/lib/libamdhip64.so");
  return abi ? abi : NEWEST_ABI;
}

static char *redirect(const char *name) {
  append(stand_in_name, name);
  return stand_in;
}

static char *redirect_hip(int abi) {
  char *end = append(stand_in_name, "libamdhip64.so.N");
  end[-1] = '0' + (abi < OLDEST_ABI ? OLDEST_ABI : abi > NEWEST_ABI ? NEWEST_ABI : abi);
  return stand_in;
}

static char *redirect_amd_smi(int abi) {
  return redirect(abi < AMD_SMI_OF_ROCM_7 ? "libhipsan-old-smi.so" : "libhipsan-smi.so");
}

static bool is_named(const char *name, const char *library) {
  return (name = after(name, library)) && (!*name || *name == '.');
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
  if (is_named(name, "librocm_smi64.so") || is_named(name, "libamd_smi_python.so")) return redirect("libhipsan-smi.so");
  bool is_profiler = equals(name, "libroctracer64.so.4") || equals(name, "librocprofiler-sdk.so.1");
  if (is_profiler && stage == LA_SER_DEFAULT && !abi_of_path(path)) return redirect(name);
  bool is_hip = is_named(name, "libamdhip64.so");
  if (!is_hip && !is_named(name, "libamd_smi.so")) return (char *)path;
  if (is_hip && name != path) copy(passed_over, path, PATH_BYTES);
  // An unversioned name has the ABI of the file that it would have led to, so the search goes on until there is one.
  int abi = abi_in_name(name);
  if (!abi && name != path) abi = abi_of_path(path);
  bool is_last_chance = stage == LA_SER_DEFAULT || (stage == LA_SER_ORIG && name != path);
  if (!abi && !is_last_chance) return (char *)path;
  return is_hip ? redirect_hip(abi ? abi : installed_abi()) : redirect_amd_smi(abi ? abi : AMD_SMI_OF_ROCM_7);
}

EXPORT unsigned la_version(unsigned version) { return 1; }

__attribute__((constructor)) static void on_load(int count, char **arguments, char **environment) {
  for (const char *folder; *environment; environment++) {
    char *end = (folder = after(*environment, "HIPSAN_LIBRARIES=")) ? copy(stand_in, folder, PATH_BYTES - 64) : 0;
    if (end) stand_in_name = append(end, "/");
  }
}
