"""NumPy arrays as a kernel's arguments: views, overlaps, memory that cannot be written, tuples and the autotuner."""

import mmap

import numpy as np
import triton
import triton.language as tl

import hipsan


@triton.autotune([triton.Config({"BLOCK": block}) for block in (64, 128)], key=["count"], restore_value=["target"])
@triton.jit
def add_to(target, sources, stride, count, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    total = tl.load(target + at, mask=at < count) + tl.load(sources[0] + at * stride, mask=at < count)
    tl.store(target + at, total + tl.load(sources[1] + at, mask=at < count), mask=at < count)


def grid(meta):
    return (triton.cdiv(meta["count"], meta["BLOCK"]),)


whole = np.arange(403, dtype=np.float32)
read_only = np.frombuffer(mmap.mmap(-1, 400, prot=mmap.PROT_READ), np.float32)
expected = whole.copy()
expected[1:101] += whole[201:401:2]
add_to[grid](whole[1:101], (whole[201:], read_only), 2, 100)
np.testing.assert_array_equal(whole, expected)

hipsan.set_device(1)
target = hipsan.to_device(whole[::-1][:100])
add_to[grid](target, (hipsan.to_device(whole[:200].reshape(100, 2)), hipsan.zeros(100)), 2, 100)
np.testing.assert_array_equal(target.to_host(), whole[::-1][:100] + whole[:200:2])
print("right")
