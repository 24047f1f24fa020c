"""What lending each array an address must not disturb."""

import ctypes
import threading

import cupy as cp
import numpy as np

pool = cp.get_default_memory_pool()
assert cp.cuda.get_allocator() == pool.malloc
values = cp.asarray(np.arange(100, dtype=np.float32))
assert pool.used_bytes() == 512

# A graph goes on using the temporary array, which went back to the pool while it was captured.
stream = cp.cuda.Stream(non_blocking=True)
with stream:
    (values + values) + values
    stream.begin_capture()
    result = (values + values) + values
    graph = stream.end_capture()
    for factor in (1, 2):
        values.set(factor * np.arange(100, dtype=np.float32))
        graph.launch()
        np.testing.assert_array_equal(result.get(), 3 * factor * np.arange(100))
stream.synchronize()

# Each sum frees an array that queued work still reads.
total = values
for _ in range(200):
    total = total + values
np.testing.assert_array_equal(total.get(), 201 * values.get())

arrays = [total]
del total
thread = threading.Thread(target=arrays.clear)
thread.start()
thread.join()

with cp.cuda.using_allocator(cp.cuda.MemoryPool(cp.cuda.malloc_managed).malloc):
    cp.empty(1000, cp.float32)
    first, second = values + values, values + values
cp.cuda.Device().synchronize()
assert ctypes.c_float.from_address(second.data.ptr + 4).value == 4

del first, second, result, graph, values
pool.free_all_blocks()
assert pool.total_bytes() == 0
print("right")
