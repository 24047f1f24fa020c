// Moves the whole pages of registered memory into a file that hipsan maps too, and back. System calls are made directly
// and bytes copied by instruction, so that no sanitizer takes either for the program's doing.
#include <errno.h>
#include <linux/futex.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "client.h"

// A step is how much is held twice at one time.
enum { STEP = 1 << 24 };

// Held while pages are read-only for their move.
static pthread_mutex_t moving = PTHREAD_MUTEX_INITIALIZER;
static _Atomic bool has_moved, is_moving;

static bool is_zero(uint64_t page) {
  for (const volatile uint64_t *word = (void *)page; word < (uint64_t *)(page + PAGE); word++) {
    if (*word) return false;
  }
  return true;
}

// Zeros are left out, so that pages which were never touched still take no RAM. `to` holds zeros.
static void copy_pages(uint64_t to, uint64_t from, uint64_t bytes) {
  for (uint64_t at = 0; at < bytes; at += PAGE) {
    uint64_t target = to + at, source = from + at, count = PAGE;
    if (!is_zero(source)) __asm__ volatile("rep movsb" : "+D"(target), "+S"(source), "+c"(count) : : "memory");
  }
}

static int64_t private_copy(uint64_t low, uint64_t bytes) {
  int64_t copy = syscall(SYS_mmap, 0, bytes, READ_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (copy != -1) copy_pages(copy, low, bytes);
  return copy;
}

static bool put_at(uint64_t low, uint64_t bytes, int64_t pages) {
  return pages != -1 && syscall(SYS_mremap, pages, bytes, bytes, MREMAP_MAYMOVE | MREMAP_FIXED, low) != -1;
}

static void start_moving(void) {
  unwatch();
  is_moving = true;
  hold_handlers(-1);
}

static void stop_moving(void) {
  release_handlers();
  is_moving = false;
}

// Pages move only while all other threads sleep. Should one wake and write, it waits in `waited_for_move`.
static void freeze(uint64_t low, uint64_t bytes) {
  pthread_mutex_lock(&moving);
  has_moved = true;
  syscall(SYS_mprotect, low, bytes, PROT_READ);
}

static void thaw(uint64_t low, uint64_t bytes, int protection) {
  syscall(SYS_mprotect, low, bytes, protection);
  pthread_mutex_unlock(&moving);
}

bool is_writable(uint64_t address) {
  uint32_t unused = 0;
  return syscall(SYS_futex, &unused, FUTEX_WAKE_OP_PRIVATE, 0, 0, address & ~3ull, FUTEX_OP(FUTEX_OP_ADD, 0, FUTEX_OP_CMP_LT, 0)) >= 0;
}

void wait_for_move(void) {
  while (is_moving) exempt_call(SYS_sched_yield, 0, 0, 0, 0, 0);
}

bool waited_for_move(uint64_t address) {
  if (!has_moved) return false;
  pthread_mutex_lock(&moving);
  bool is_over = is_writable(address);
  pthread_mutex_unlock(&moving);
  return is_over;
}

static void clear(const struct mapping *it) {
  if (it->was_moved) syscall(SYS_madvise, it->low, it->high - it->low, MADV_REMOVE);
}

// Shared pages would keep their bytes where private ones are cleared. MADV_FREE works only on the latter, which spares
// most calls the look at the mappings.
static long advise(long low, long bytes, int advice) {
  if (advice != MADV_DONTNEED && advice != MADV_FREE) return syscall(SYS_madvise, low, bytes, advice);
  int saved_errno = errno;
  bool is_private = syscall(SYS_madvise, low, bytes, MADV_FREE) == 0;
  errno = saved_errno;
  long result = syscall(SYS_madvise, low, bytes, advice);
  if (is_private || low % PAGE || for_mappings((struct window){low, (low + bytes + PAGE - 1) & -PAGE}, clear) <= 0) return result;
  return advice == MADV_FREE ? 0 : result;
}

// Once this is set, the audit library sends the program's calls of madvise here.
EXPORT long (*hipsan_advise)(long, long, int);

// The program may have unmapped, replaced or protected any of them, so Linux is asked.
static void move_back(const struct mapping *it) {
  for (uint64_t at = it->low, step; it->was_moved && at < it->high; at += step) {
    step = least(STEP, it->high - at);
    int64_t second_view = syscall(SYS_mremap, at, 0, step, MREMAP_MAYMOVE);
    freeze(at, step);
    bool is_back = put_at(at, step, private_copy(at, step));
    thaw(at, step, it->protection);
    if (second_view == -1) continue;
    if (is_back && syscall(SYS_mprotect, second_view, step, READ_WRITE) == 0) syscall(SYS_madvise, second_view, step, MADV_REMOVE);
    syscall(SYS_munmap, second_view, step);
  }
}

int64_t unshare_pages(uint64_t low, uint64_t bytes) {
  start_moving();
  for_mappings((struct window){low, low + bytes}, move_back);
  stop_moving();
  return 0;
}

// Returns the file's descriptor, or -1 with the pages as they were.
int64_t share_pages(uint64_t low, uint64_t bytes) {
  struct rlimit largest_file;
  getrlimit(RLIMIT_FSIZE, &largest_file);
  int file = bytes <= largest_file.rlim_cur ? syscall(SYS_memfd_create, MOVED_FILE_NAME, MFD_CLOEXEC) : -1;
  if (file < 0) return -1;
  // With room to spare, since realloc may make the mapping longer.
  bool goes_well = ftruncate(file, least(largest_file.rlim_cur, 1ull << 47)) == 0;
  hipsan_advise = advise;
  start_moving();
  for (uint64_t done = 0, step; goes_well && done < bytes; done += step) {
    step = least(STEP, bytes - done);
    int64_t pages = syscall(SYS_mmap, 0, step, READ_WRITE, MAP_SHARED, file, done);
    freeze(low + done, step);
    if (pages != -1) copy_pages(pages, low + done, step);
    goes_well = put_at(low + done, step, pages);
    thaw(low + done, step, READ_WRITE);
  }
  stop_moving();
  if (goes_well) return file;
  close(file);
  unshare_pages(low, bytes);
  return -1;
}

// A child gets the pages as they were at the fork, and as its own. The list needs `moving`, and keeps out of the
// heap, which may hold such pages.
static struct snapshot {
  uint64_t low, bytes;
  int64_t copy;
  int protection;
  struct snapshot *next;
} *snapshots;

static void take_snapshot(const struct mapping *it) {
  if (!it->was_moved) return;
  uint64_t low = it->low, bytes = it->high - low;
  struct snapshot *snapshot = (void *)syscall(SYS_mmap, 0, PAGE, READ_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (snapshot == MAP_FAILED) fail("has no memory left to fork");
  syscall(SYS_mprotect, low, bytes, it->protection | PROT_READ);
  *snapshot = (struct snapshot){low, bytes, private_copy(low, bytes), it->protection, snapshots};
  syscall(SYS_mprotect, low, bytes, it->protection);
  snapshots = snapshot;
}

static void before_fork(void) {
  give_watch_up();
  pthread_mutex_lock(&moving);
  if (has_moved) for_mappings((struct window){0, UINT64_MAX}, take_snapshot);
}

static void after_fork(bool in_child) {
  for (struct snapshot *snapshot; (snapshot = snapshots); syscall(SYS_munmap, snapshot, PAGE)) {
    if (in_child && !put_at(snapshot->low, snapshot->bytes, snapshot->copy)) fail("cannot copy registered memory");
    if (in_child) syscall(SYS_mprotect, snapshot->low, snapshot->bytes, snapshot->protection);
    if (!in_child && snapshot->copy != -1) syscall(SYS_munmap, snapshot->copy, snapshot->bytes);
    snapshots = snapshot->next;
  }
  pthread_mutex_unlock(&moving);
}

static void in_parent(void) { after_fork(false); }
static void in_child(void) { after_fork(true); }

__attribute__((constructor)) static void on_load(void) { pthread_atfork(before_fork, in_parent, in_child); }
