// PyTorch's caching allocator tells its profiler of each block that it hands out or takes back, whether or not a profile is
// being made. It holds its lock meanwhile, so the reports are in order.
#include "client.h"

// Generated from the table of exports.
extern const uint16_t tensor_call;

// A `c10::Device` has its type in the low byte. PyTorch for ROCm calls its GPUs by either name.
enum { CUDA = 1, HIP = 6 };

// c10::reportMemoryUsageToProfiler, which the audit library binds as it does libnuma's functions.
#define REPORT(prefix) prefix##_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE

EXPORT void (*REPORT(hipsan_real_))(void *, int64_t, size_t, size_t, uint16_t);

EXPORT void REPORT(hipsan_wrapped_)(void *block, int64_t change, size_t allocated, size_t reserved, uint16_t device) {
  if (((uint8_t)device == CUDA || (uint8_t)device == HIP) && is_connected()) {
    struct origin origin = {ADDRESS(__builtin_return_address(0)), ADDRESS(__builtin_dwarf_cfa())};
    call_host(tensor_call, (uint64_t[ARGUMENT_WORDS]){ADDRESS(block), change > 0 ? change : 0}, &origin);
  }
  REPORT(hipsan_real_)(block, change, allocated, reserved, device);
}
