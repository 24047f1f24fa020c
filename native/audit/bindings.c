// Binds the program's calls of a few functions of libc, libnuma and PyTorch's libc10 to wrappers.
#include "audit.h"

static const struct link_map *libc, *libnuma, *libc10, *client;

void *symbol_in(const struct link_map *library, const char *name) {
  const uint32_t *table = 0;
  const ElfW(Sym) *symbols = 0;
  const char *strings = 0;
  for (const ElfW(Dyn) *entry = library->l_ld; entry->d_tag; entry++) {
    if (entry->d_tag == DT_GNU_HASH) table = (void *)entry->d_un.d_ptr;
    if (entry->d_tag == DT_SYMTAB) symbols = (void *)entry->d_un.d_ptr;
    if (entry->d_tag == DT_STRTAB) strings = (void *)entry->d_un.d_ptr;
  }
  if (!table) return 0;
  uint32_t hash = 5381;
  for (const char *at = name; *at; at++) hash = 33 * hash + *at;
  const uint32_t *buckets = table + 4 + 2 * table[2], *chains = buckets + table[0] - table[1];
  for (uint32_t at = buckets[hash % table[0]]; at; at = chains[at] & 1 ? 0 : at + 1) {
    if (equals(strings + symbols[at].st_name, name)) return (void *)(library->l_addr + symbols[at].st_value);
  }
  return 0;
}

void *libc_function(const char *name) { return symbol_in(libc, name); }

void *client_symbol(const char *name) { return client ? symbol_in(client, name) : 0; }

// These wrappers are in the client library, because they unwind the stack.
static uintptr_t bind_to_client(const char *name, uintptr_t real) {
  char wanted[128];
  if (!client || !copy(append(wanted, "hipsan_real_"), name, 64)) return real;
  uintptr_t *real_slot = symbol_in(client, wanted);
  if (!real_slot) return real;
  *real_slot = real;
  append(append(wanted, "hipsan_wrapped_"), name);
  return (uintptr_t)symbol_in(client, wanted);
}

static uintptr_t bind_among(const struct wrapper *wrapper, const char *name, uintptr_t real) {
  while (wrapper->name && !equals(name, wrapper->name)) wrapper++;
  if (wrapper->name) *wrapper->real = (void *)real;
  return (uintptr_t)wrapper->function;
}

EXPORT unsigned la_objopen(struct link_map *library, Lmid_t namespace, uintptr_t *cookie) {
  if (namespace != LM_ID_BASE) return 0;
  make_room_for_tls(library);
  const char *name = file_name(library->l_name);
  if (equals(name, "libhipsan-client.so")) client = library;
  if (equals(name, "libnuma.so.1")) return libnuma = library, LA_FLG_BINDTO;
  if (equals(name, "libc10.so")) return libc10 = library, LA_FLG_BINDFROM | LA_FLG_BINDTO;
  if (!equals(name, "libc.so.6")) return LA_FLG_BINDFROM;
  libc = library;
  return LA_FLG_BINDTO;
}

EXPORT uintptr_t la_symbind64(Elf64_Sym *symbol, unsigned index, uintptr_t *from, uintptr_t *to, unsigned *flags,
                              const char *name) {
  if (*to == (uintptr_t)libnuma || *to == (uintptr_t)libc10) return bind_to_client(name, symbol->st_value);
  // Before the start, only the loader looks symbols up as dlsym does.
  bool is_allocator = !has_started && *flags & LA_SYMB_DLSYM;
  if (is_allocator && *to == *from) return bind_among(loader_wrappers, name, symbol->st_value) ?: symbol->st_value;
  // Its TLS would come from itself.
  if (is_allocator && has_dynamic_tls((void *)*to)) return (uintptr_t)libc_function(name) ?: symbol->st_value;
  if (*to != (uintptr_t)libc) return symbol->st_value;
  uintptr_t wrapper = bind_among(sysfs_wrappers(), name, symbol->st_value);
  if (!wrapper) wrapper = bind_among(child_wrappers, name, symbol->st_value);
  if (!wrapper) wrapper = bind_among(advice_wrappers, name, symbol->st_value);
  return wrapper ? wrapper : symbol->st_value;
}
