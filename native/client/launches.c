// Decides which launches need no answer: those like one that hipsan has accepted, on any grid that is surely valid.
#include <string.h>

#include "client.h"

enum { PERMITS = 1024 };

static struct permit {
  struct launch launch;
  const struct layout *layout;
  uint32_t epoch;
} permits[PERMITS];

bool read_launch(uint32_t call, const uint64_t words[ARGUMENT_WORDS], struct launch *launch) {
  uint32_t grid[3];
  if (call == kernel_launch_calls[0] || call == kernel_launch_calls[1]) {
    // Each dim3 takes two registers.
    memcpy(grid, &words[1], sizeof grid);
    *launch = (struct launch){words[0], words[7], {words[3], words[3] >> 32, words[4]}, words[6], (void **)words[5]};
    if (words[6] >> 32) return false;
  } else if (call == module_launch_call && !words[10]) {
    for (int axis = 0; axis < 3; axis++) grid[axis] = words[1 + axis];
    *launch = (struct launch){words[0], words[8], {words[4], words[5], words[6]}, words[7], (void **)words[9]};
  } else {
    return false;
  }
  for (int axis = 0; axis < 3; axis++) {
    uint32_t most = axis == 0 ? INT32_MAX : UINT16_MAX;
    if (grid[axis] == 0 || grid[axis] > most || (uint64_t)grid[axis] * launch->block[axis] > UINT32_MAX) return false;
  }
  return true;
}

static struct permit *permit_for(const struct launch *launch) {
  uint64_t mixed = launch->function ^ launch->stream << 24 ^ (uint64_t)(launch->block[0] + launch->shared_bytes) << 12;
  return &permits[(mixed * 0x9e3779b97f4a7c15ull >> 40) % PERMITS];
}

const struct layout *queueable_layout(const struct launch *launch) {
  const struct permit *permit = permit_for(launch);
  if (!permit->layout || permit->epoch != channel->queue_epoch) return NULL;
  if (memcmp(&permit->launch, launch, offsetof(struct launch, arguments)) != 0) return NULL;
  for (uint32_t at = 0; at < permit->layout->count; at++) {
    if (!launch->arguments || !launch->arguments[at]) return NULL;
  }
  return permit->layout;
}

uint32_t pack_arguments(const struct launch *launch, const struct layout *layout, char *packed) {
  memset(packed, 0, layout->bytes);
  for (uint32_t at = 0; at < layout->count; at++) {
    memcpy(packed + layout->arguments[at].offset, launch->arguments[at], layout->arguments[at].size);
  }
  return layout->bytes;
}

void allow_queuing(const struct launch *launch, const struct layout *layout, uint32_t epoch) {
  *permit_for(launch) = (struct permit){*launch, layout, epoch};
}

void forget_launches(void) { memset(permits, 0, sizeof permits); }
