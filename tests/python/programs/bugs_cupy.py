"""Each `# KIND` is a bug that must be named at its line. `--fixed` mends them all."""

import sys

import cupy as cp
import numpy as np

FIXED = "--fixed" in sys.argv
COUNT = 128

module = cp.RawModule(
    code="""extern "C" {
__global__ void shift(const float* from, float* to, int last) { if (threadIdx.x <= last) to[threadIdx.x] = from[threadIdx.x + 1]; }
__global__ void fill(float* to) { to[threadIdx.x] = 1; }
__global__ void increase(float* values) { values[threadIdx.x] += 1; }
}"""  # noqa: E501
)
shift, fill, increase = map(module.get_function, ["shift", "fill", "increase"])

# The pool cuts both from one block, with nothing between them.
cp.empty(8 * COUNT, cp.float32)
first, second = cp.zeros(COUNT, cp.float32), cp.zeros(COUNT, cp.float32)
shift((1,), (COUNT,), (first, second, np.int32(COUNT - 1 - FIXED)))  # out-of-bounds
shift((1,), (COUNT,), (first, second, np.int32(COUNT - 1 - FIXED)))  # out-of-bounds

address = np.uint64(first.data.ptr)
if not FIXED:
    del first
successor = cp.zeros(COUNT, cp.float32)
fill((1,), (COUNT,), (address,))  # use-after-free

# It takes over bytes that have been written.
del successor
sums = (cp.zeros if FIXED else cp.empty)(COUNT, cp.float32)
increase((1,), (COUNT,), (sums,))
sums.get()  # uninitialized

producer, consumer = cp.cuda.Stream(non_blocking=True), cp.cuda.Stream(non_blocking=True)
with producer:
    fill((1,), (COUNT,), (second,))
if FIXED:
    consumer.wait_event(producer.record())
with consumer:
    shift((1,), (COUNT,), (second, sums, np.int32(0)))  # stream-race
cp.cuda.Device().synchronize()
