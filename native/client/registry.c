// The calls that the compiler emits. They only take notes, which hipsan reads when it needs them: loading a library
// of thousands of kernels costs next to nothing, and does not connect.
#include <errno.h>
#include <pthread.h>
#include <sys/mman.h>

#include "client.h"

enum { MAX_RECORDS = 1 << 21, MAX_NESTED_LAUNCHES = 64, MISSING_CONFIGURATION = 52, PACKED_MAGIC = 0x4b504948 };

struct record *records;
_Atomic uint32_t record_count;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

// Returns the record's number from 1, which is a binary's handle.
static uintptr_t add(uint32_t kind, void *binary, const void *address, const char *name, size_t size) {
  pthread_mutex_lock(&lock);
  if (!records) {
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
    records = mmap(NULL, MAX_RECORDS * sizeof *records, PROT_READ | PROT_WRITE, flags, -1, 0);
    if (records == MAP_FAILED) fail("cannot register its kernels");
  }
  if (record_count == MAX_RECORDS) {
    errno = 0;
    fail("has registered more than 2,097,152 kernels and variables, which is hipsan's limit");
  }
  records[record_count] = (struct record){kind, (uintptr_t)binary, ADDRESS(address), ADDRESS(name), size};
  uintptr_t number = ++record_count;
  pthread_mutex_unlock(&lock);
  return number;
}

struct fat_binary_wrapper {
  uint32_t magic, version;
  // For code in kpack archives, the reference to them, and the number of this translation unit.
  const void *bundle;
  uint32_t unit;
};

EXPORT void *hipsan___hipRegisterFatBinary(const struct fat_binary_wrapper *wrapper) {
  bool is_packed = wrapper->magic == PACKED_MAGIC;
  return (void *)add(RECORD_BINARY, NULL, wrapper->bundle, NULL, is_packed ? wrapper->unit + 1ull : 0);
}

EXPORT void hipsan___hipUnregisterFatBinary(void *binary) {
  if (is_connected()) {
    struct origin origin = {ADDRESS(__builtin_return_address(0)), ADDRESS(__builtin_dwarf_cfa())};
    call_host(unregister_call, (uint64_t[ARGUMENT_WORDS]){ADDRESS(binary)}, &origin);
  }
  add(RECORD_UNREGISTERED, binary, NULL, NULL, 0);
}

EXPORT void hipsan___hipRegisterFunction(void *binary, const void *stub, char *unused, const char *name) {
  add(RECORD_KERNEL, binary, stub, name, 0);
}

EXPORT void hipsan___hipRegisterVar(void *binary, void *variable, char *unused, char *name, int external, size_t size) {
  add(RECORD_VARIABLE, binary, variable, name, size);
}

EXPORT void hipsan___hipRegisterTexture(void *binary, void *variable, char *unused, char *name) {
  add(RECORD_TEXTURE, binary, variable, name, 0);
}

EXPORT void hipsan___hipRegisterSurface(void *binary, void *variable, char *unused, char *name) {
  add(RECORD_SURFACE, binary, variable, name, 0);
}

struct dim3 {
  uint32_t x, y, z;
};

// A stack, because working out one launch's arguments may launch another kernel.
static __thread struct configuration {
  struct dim3 grid, block;
  size_t shared_bytes;
  void *stream;
} configurations[MAX_NESTED_LAUNCHES];
static __thread unsigned pushed;

EXPORT int hipsan___hipPushCallConfiguration(struct dim3 grid, struct dim3 block, size_t shared_bytes, void *stream) {
  configurations[pushed++ % MAX_NESTED_LAUNCHES] = (struct configuration){grid, block, shared_bytes, stream};
  return 0;
}

EXPORT int hipsan___hipPopCallConfiguration(struct dim3 *grid, struct dim3 *block, size_t *shared_bytes, void **stream) {
  struct configuration top = {0};
  int status = pushed ? 0 : MISSING_CONFIGURATION;
  if (pushed) top = configurations[--pushed % MAX_NESTED_LAUNCHES];
  *grid = top.grid;
  *block = top.block;
  *shared_bytes = top.shared_bytes;
  *stream = top.stream;
  return status;
}
