// Before ROCm 7, libamdhip64 exports hiprtc too. The stand-ins pass those calls to the real library, if there is one.
#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "client.h"

static void *open_real(const char *folder, int abi) {
  void *library = NULL;
  for (const char **name = (const char *[]){"libhiprtc", "libamdhip64", NULL}; *name && !library; name++) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "hipsan-real:%s%s%s.so.%d", folder, *folder ? "/" : "", *name, abi);
    library = dlopen(path, RTLD_LAZY);
  }
  return library;
}

// The folders in which the loader looks for the libraries of the code at `caller`.
static void *open_on_search_path(void *caller, int abi) {
  Dl_info place;
  Dl_serinfo size, *path;
  void *module, *library = NULL;
  if (!dladdr1(caller, &place, &module, RTLD_DL_LINKMAP) || dlinfo(module, RTLD_DI_SERINFOSIZE, &size) < 0) return NULL;
  if (!(path = malloc(size.dls_size))) return NULL;
  *path = size;
  unsigned folders = dlinfo(module, RTLD_DI_SERINFO, path) == 0 ? path->dls_cnt : 0;
  for (unsigned at = 0; at < folders && !library; at++) library = open_real(path->dls_serpath[at].dls_name, abi);
  free(path);
  return library;
}

// Null if the function is not installed.
void *find_hiprtc(uint32_t call, void *caller) {
  static void *_Atomic library;
  int abi = call >> 16;
  if (!library && abi < 7) library = dlopen("hipsan-real:", RTLD_LAZY);
  if (!library) library = open_on_search_path(caller, abi);
  if (!library) library = open_real("", abi);
  if (!library) library = open_real("/opt/rocm/lib", abi);
  return library ? dlsym(library, export_names[call & 0xffff]) : NULL;
}
