// Lists this process's mappings without malloc or stdio, for code that runs inside an allocator or a signal handler.
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "client.h"

static bool visit_line(const char *line, struct window within, void (*visit)(const struct mapping *)) {
  char *rest;
  uint64_t low = strtoull(line, &rest, 16), high = strtoull(rest + 1, &rest, 16);
  struct mapping mapping = {
      .low = low > within.low ? low : within.low,
      .high = high < within.high ? high : within.high,
      .protection = (rest[1] == 'r') * PROT_READ | (rest[2] == 'w') * PROT_WRITE | (rest[3] == 'x') * PROT_EXEC,
      .is_shared = rest[4] == 's',
      .was_moved = strstr(rest, "/memfd:" MOVED_FILE_NAME),
  };
  if (mapping.low >= mapping.high) return false;
  visit(&mapping);
  return mapping.was_moved;
}

int for_mappings(struct window within, void (*visit)(const struct mapping *)) {
  char text[1024], line[128];
  long file = exempt_call(SYS_open, ADDRESS("/proc/thread-self/maps"), O_RDONLY | O_CLOEXEC, 0, 0, 0), got, length = 0;
  if (file < 0) return -1;
  int moved = 0;
  while ((got = exempt_call(SYS_read, file, ADDRESS(text), sizeof text, 0, 0)) > 0) {
    for (const char *at = text; at < text + got; at++) {
      if (*at != '\n' && length + 1 < (long)sizeof line) line[length++] = *at;
      if (*at != '\n') continue;
      line[length] = 0;
      length = 0;
      moved += visit_line(line, within, visit);
    }
  }
  exempt_call(SYS_close, file, 0, 0, 0, 0);
  return got == 0 ? moved : -1;
}
