// Misuses the channel to hipsan, in a child process for each case.
// Usage: channel-fuzz calls|bytes FIRST_SEED CASES LIBRARY FUNCTION...
#include <dlfcn.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../../native/protocol.h"

enum { CALLS_PER_CASE = 150, CELLS = 64, CELL_WORDS = 256, PATIENCE_S = 3, AT_ONCE = 10 };

typedef uint64_t (*function)();

// Pointer arguments lead here. What calls write to them, handles and addresses included, feeds later calls.
static uint64_t cells[CELLS][CELL_WORDS], known[256];
static int known_count;
static void *library;

static function named(const char *name) { return dlsym(library, name); }

static uint64_t any_word(void) {
  static const uint64_t edges[] = {64, 255, 4096, 1 << 21, INT32_MAX, UINT32_MAX, 1ull << 32, 1ull << 47, INT64_MAX, -1, -2};
  switch (random() % 8) {
    case 0: return 0;
    case 1: case 2: return random() % 5;
    case 3: return edges[random() % (sizeof edges / sizeof *edges)];
    case 4: case 5: return known[random() % known_count];
    default: return (uint64_t)cells[random() % CELLS];
  }
}

static void make_valid_objects(void) {
  named("hipMalloc")(&known[known_count++], 8192);
  named("hipHostMalloc")(&known[known_count++], 8192, 0);
  named("hipMemAddressReserve")(&known[known_count++], 1 << 21, 0, 0, 0);
  named("hipStreamCreate")(&known[known_count++]);
  named("hipEventCreate")(&known[known_count++]);
  named("hipGraphCreate")(&known[known_count++], 0);
  named("hipDeviceGetDefaultMemPool")(&known[known_count++], 0);
  for (int cell = 0; cell < CELLS; cell++) {
    for (int word = 0; word < 24; word++) cells[cell][word] = random() % 3 ? any_word() : 0;
  }
}

static void call_at_random(char **names, int count) {
  for (int turn = 0; turn < CALLS_PER_CASE; turn++) {
    uint64_t w[14];
    for (int at = 0; at < 14; at++) w[at] = any_word();
    if (random() % 2) w[0] = (uint64_t)cells[0];
    int status = named(names[random() % count])(w[0], w[1], w[2], w[3], w[4], w[5], w[6], w[7], w[8], w[9], w[10], w[11], w[12], w[13]);
    if (status == 0 && cells[0][0] >> 44 && known_count < 256) known[known_count++] = cells[0][0];
  }
}

static void write_at_random(struct channel *channel, int calls) {
  for (int turn = random() % 8; turn >= 0; turn--) {
    struct message *message = (void *)(channel->ring + channel->ring_written);
    uint32_t payload = random() % 2 * (random() % 1000), size = (sizeof *message + payload + 7) & ~7;
    *message = (struct message){size, random() % 4 ? random() % calls : CALL_PADDING + random() % 6, 5 + random() % 3,
                                random() % 4, random() % 4, random(), random() % (STACK_SLOTS + 9), payload};
    for (uint64_t *word = message->words; (char *)word < (char *)message + size; word++) *word = any_word();
    if (random() % 4 == 0) ((uint32_t *)message)[random() % 6] = any_word();
    if (random() % 8 == 0) *(random() % 2 ? &channel->records : &channel->orders_applied) = any_word();
    channel->ring_written += size;
  }
  if (random() % 8 == 0) channel->ring_written = random();
  named("hipDeviceSynchronize")();
  // The registry is read for the first time here.
  named("hipLaunchKernel")(cells, 1, 1, 1, 1, 0, 0, 0);
}

int main(int count, char **arguments) {
  library = dlopen(arguments[4], RTLD_NOW);
  int first = atoi(arguments[2]), cases = atoi(arguments[3]);
  for (int seed = first; seed < first + cases; seed++) {
    if (fork() == 0) {
      srandom(seed);
      // A program may ask to wait for ever.
      alarm(PATIENCE_S);
      char *first_constant = (char *)named("hipGetErrorName")(0);
      make_valid_objects();
      if (strcmp(arguments[1], "calls") == 0) call_at_random(arguments + 5, count - 5);
      else write_at_random((struct channel *)(first_constant - offsetof(struct channel, constants)), count);
      _exit(0);
    }
    if (seed - first >= AT_ONCE) wait(NULL);
  }
  while (wait(NULL) > 0) {}
  int devices = 0;
  named("hipGetDeviceCount")(&devices);
  printf("%d devices\n", devices);
}
