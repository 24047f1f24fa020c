// Binds the program's calls of a few libc functions to wrappers.
#include "audit.h"

static const struct link_map *libc;

void *libc_function(const char *name) {
  const uint32_t *table = 0;
  const ElfW(Sym) *symbols = 0;
  const char *strings = 0;
  for (const ElfW(Dyn) *entry = libc->l_ld; entry->d_tag; entry++) {
    if (entry->d_tag == DT_GNU_HASH) table = (void *)entry->d_un.d_ptr;
    if (entry->d_tag == DT_SYMTAB) symbols = (void *)entry->d_un.d_ptr;
    if (entry->d_tag == DT_STRTAB) strings = (void *)entry->d_un.d_ptr;
  }
  if (!table) return 0;
  uint32_t hash = 5381;
  for (const char *at = name; *at; at++) hash = 33 * hash + *at;
  const uint32_t *buckets = table + 4 + 2 * table[2], *chains = buckets + table[0] - table[1];
  for (uint32_t at = buckets[hash % table[0]]; at; at = chains[at] & 1 ? 0 : at + 1) {
    if (equals(strings + symbols[at].st_name, name)) return (void *)(libc->l_addr + symbols[at].st_value);
  }
  return 0;
}

EXPORT unsigned la_objopen(struct link_map *library, Lmid_t namespace, uintptr_t *cookie) {
  if (namespace != LM_ID_BASE) return 0;
  if (!equals(file_name(library->l_name), "libc.so.6")) return LA_FLG_BINDFROM;
  libc = library;
  return LA_FLG_BINDTO;
}

EXPORT uintptr_t la_symbind64(Elf64_Sym *symbol, unsigned index, uintptr_t *from, uintptr_t *to, unsigned *flags,
                              const char *name) {
  if (*to != (uintptr_t)libc) return symbol->st_value;
  for (const struct wrapper *wrapper = probes_for_driver ? probe_wrappers : child_wrappers; wrapper->name; wrapper++) {
    if (!equals(name, wrapper->name)) continue;
    *wrapper->real = (void *)symbol->st_value;
    return (uintptr_t)wrapper->function;
  }
  return symbol->st_value;
}
