// The memory that one process shares with hipsan. src/host/protocol.ts says the same in TypeScript.
#pragma once
#include <stdatomic.h>
#include <stdint.h>

enum {
  ARGUMENT_WORDS = 18,  // Six registers, then the start of the caller's stack.
  MAX_THREADS = 4096,
  MAX_ORDERS = 4096,
  MAX_UPDATES = 64,
  MAX_WATCHED_RANGES = 256,
  MAX_FRAMES = 32,
  PYTHON_BYTES = 1 << 14,
  STACK_SLOTS = 4096,
  MAX_QUEUED_ARGUMENT_BYTES = 4096,
  CONSTANT_BYTES = 1 << 19,
  RING_BYTES = 1 << 18,
};

// Calls that are no export of a library. The others are numbered by the table of exports.
enum { CALL_EXIT = 0, CALL_HOST_FAULT, CALL_PADDING = 0xff00, CALL_START, CALL_ANSWER, CALL_SERVE, CALL_THREAD_END };

enum { MESSAGE_QUEUED = 1, MESSAGE_NEW_STACK = 2 };

// A queued launch is followed by its kernel arguments, and a call from a new stack by the used part of a `struct sample`.
struct message {
  uint32_t size;
  uint16_t call;
  uint8_t abi, flags;
  uint32_t thread, tid, stack, payload_bytes;
  uint64_t words[ARGUMENT_WORDS];
};

struct frame {
  // `place` is where the stack holds the address, just above the frame of the function that was called from it.
  uint64_t address, load_bias, module_name, place;
};

// Python's frames lie outside the native ones. Each is a 32-bit line, then a function and a file that end in zeros.
struct sample {
  uint32_t depth, python_bytes;
  struct frame frames[MAX_FRAMES];
  char python[PYTHON_BYTES];
};

enum { REPLY_AWAITED, REPLY_AWAITED_ASLEEP, REPLY_RETURN, REPLY_CALL_BACK };

// With REPLY_RETURN, args[0] is the kernel's layout if later launches may be queued, args[1] the epoch, and
// args[2] the thread's last error.
struct reply {
  _Atomic uint32_t state;
  uint64_t value, args[3];
} __attribute__((aligned(64)));

struct layout {
  uint32_t count, bytes;
  struct {
    uint32_t offset, size;
  } arguments[];
};

// `LinkedProgram` in src/host/linked-program.ts shows what each puts in the fields.
enum {
  ORDER_MAP,
  ORDER_UNMAP,
  ORDER_CATCH_FAULTS,
  ORDER_SERVE_UPDATES,
  ORDER_START_WATCH,
  ORDER_WATCH,
  ORDER_MARK_TARGETS,
  ORDER_UNWATCH,
  ORDER_MERGE,
  ORDER_DROP_PAGES,
};

struct order {
  uint32_t kind, detail;
  uint64_t address, bytes, offset;
};

// An access to a watched page: see `HostAccess` in src/machine/memory/host-view/program.ts.
struct access {
  uint64_t address, bytes;
  _Bool write;
  uint32_t value;
  enum { SEQUEL_STEP, SEQUEL_OPEN, SEQUEL_END, SEQUEL_POLL, SEQUEL_UNDECIDED, SEQUEL_WAKE } sequel;
};

// Atomics for the process to carry out: see `Update` in src/exec/remote-updates.ts. `first` gets the old value.
enum { UPDATE_ADD, UPDATE_FLOAT_ADD, UPDATE_BITS, UPDATE_IF_EQUAL };
enum { UPDATES_DONE, UPDATES_SERVER_ASLEEP, UPDATES_POSTED, UPDATES_AWAITED_ASLEEP };

struct updates {
  _Atomic uint32_t state, tid;
  uint32_t count;
  struct update {
    uint32_t how, bytes;
    uint64_t address, first, second;
  } list[MAX_UPDATES];
};

enum { RECORD_BINARY, RECORD_KERNEL, RECORD_VARIABLE, RECORD_TEXTURE, RECORD_SURFACE, RECORD_UNREGISTERED };

struct record {
  uint32_t kind, binary;
  uint64_t address, name, size;
};

// The counters only grow, and wrap. Each cache line has one writer, but for `host_asleep`.
struct channel {
  _Alignas(64) _Atomic uint32_t ring_written;
  _Atomic uint32_t orders_applied, records, reconnecting, is_watching, watch_lapses, cannot_watch, blocked_watch;
  // On a busy machine it may be long before that thread has run, and said who it is.
  _Atomic int32_t newest_service_tid;
  _Alignas(64) _Atomic uint32_t ring_read;
  _Alignas(64) _Atomic uint32_t host_asleep;
  _Atomic uint32_t queue_epoch, orders_written;
  _Alignas(1024) struct updates updates;
  _Alignas(4096) struct reply replies[MAX_THREADS];
  struct order orders[MAX_ORDERS];
  char constants[CONSTANT_BYTES];
  char ring[RING_BYTES];
};
