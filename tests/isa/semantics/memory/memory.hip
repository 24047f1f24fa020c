#include "atomics.h"
#include "buffers.h"
#include "transfers.h"
