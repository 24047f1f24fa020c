// libc's string routines read whole vectors, and so some bytes on either side of their string. Its copies do not.
#include <gnu/libc-version.h>
#include <link.h>
#include <string.h>
#include <unwind.h>

#include "client.h"

static struct window libc_code;
static void *copier;

static int look_at(struct dl_phdr_info *library, size_t size, void *inside) {
  for (const ElfW(Phdr) *part = library->dlpi_phdr; part < library->dlpi_phdr + library->dlpi_phnum; part++) {
    uint64_t low = library->dlpi_addr + part->p_vaddr;
    if (part->p_type == PT_LOAD && ADDRESS(inside) - low < part->p_memsz) libc_code = (struct window){low, low + part->p_memsz};
  }
  return libc_code.high != 0;
}

void find_scanners(void) {
  if (libc_code.high) return;
  dl_iterate_phdr(look_at, gnu_get_libc_version);
  copier = _Unwind_FindEnclosingFunction((char *)memmove + 1);
}

bool may_scan(uint64_t instruction) {
  if (instruction < libc_code.low || instruction >= libc_code.high) return false;
  return _Unwind_FindEnclosingFunction((char *)instruction + 1) != copier;
}
