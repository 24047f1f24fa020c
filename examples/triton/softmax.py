"""A row-wise softmax in Triton, with a bug: one load has no mask. `--fixed` runs it with the mask."""

import sys

import numpy as np
import triton
import triton.language as tl

import hipsan


@triton.jit
def softmax(rows: tl.tensor, results: tl.tensor, width: tl.tensor, BLOCK: tl.constexpr, FIXED: tl.constexpr) -> None:
    columns = tl.arange(0, BLOCK)
    offsets = tl.program_id(0) * width + columns
    inside = columns < width
    if FIXED:
        row = tl.load(rows + offsets, mask=inside, other=-float("inf"))
    else:
        row = tl.where(inside, tl.load(rows + offsets), -float("inf"))
    powers = tl.exp(row - tl.max(row))
    tl.store(results + offsets, powers / tl.sum(powers), mask=inside)


height, width = 8, 100
values = np.random.default_rng(0).normal(size=(height, width)).astype(np.float32)
rows = hipsan.to_device(values)
results = hipsan.empty(values.shape, np.float32)
softmax[(height,)](rows, results, width, BLOCK=128, FIXED="--fixed" in sys.argv)

expected = np.exp(values) / np.exp(values).sum(axis=1, keepdims=True)
print("the results are", "right" if np.allclose(results.to_host(), expected, atol=1e-6) else "wrong")
