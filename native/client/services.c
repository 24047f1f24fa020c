// What hipsan needs done inside the program.
#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "client.h"

// Each wake applies the orders that wait, so this is all it takes to make room for more.
static int64_t do_nothing(void) { return 0; }

// The end to read in the low 24 bits and the end to write above them, or -1.
static int64_t make_pipe(void) {
  int ends[2];
  return pipe2(ends, O_CLOEXEC) < 0 ? -1 : (int64_t)ends[1] << 24 | ends[0];
}

static int64_t close_descriptor(int descriptor) { return close(descriptor); }

// Through stdio, as the real runtime prints, so that it falls in order with the program's own output.
static int64_t print(int descriptor, off_t arena_offset, size_t bytes) {
  FILE *stream = descriptor == 2 ? stderr : stdout;
  char piece[4096];
  flockfile(stream);
  for (ssize_t got; bytes > 0; bytes -= got, arena_offset += got) {
    if ((got = pread(arena_descriptor(), piece, bytes < sizeof piece ? bytes : sizeof piece, arena_offset)) <= 0) break;
    fwrite(piece, 1, got, stream);
  }
  fflush(stream);
  funlockfile(stream);
  return 0;
}

static void *export_address(int abi, int call) {
  char soname[32];
  snprintf(soname, sizeof soname, "libamdhip64.so.%d", abi);
  void *library = dlopen(soname, RTLD_LAZY | RTLD_NOLOAD);
  return library ? dlsym(library, export_names[call]) : NULL;
}

void *const services[] = {do_nothing, make_pipe, close_descriptor, print, preferred_numa_node, export_address,
                          sample_thread, numa_setter_stack, share_pages, unshare_pages};
