// What hipsan needs done inside the program.
#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "client.h"

void *find_hiprtc(uint32_t call, void *caller);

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

// The words are the address of the calling code, and the arguments. Returns -1 if the function is not installed.
static int64_t call_hiprtc(uint32_t call, off_t arena_offset) {
  void *words[9];
  if (pread(arena_descriptor(), words, sizeof words, arena_offset) != sizeof words) return -1;
  int (*function)(void *, void *, void *, void *, void *, void *, void *, void *) = find_hiprtc(call, words[0]);
  return function ? function(words[1], words[2], words[3], words[4], words[5], words[6], words[7], words[8]) : -1;
}

void *const services[] = {do_nothing, make_pipe, close_descriptor, print, preferred_numa_node, export_address,
                          call_hiprtc, sample_thread, numa_setter_stack, share_pages, unshare_pages};
