"""Each `# KIND` is a bug that must be named at its line. `--fixed` mends them all."""

import sys

import numpy as np
import triton
import triton.language as tl

import hipsan

FIXED = "--fixed" in sys.argv


@triton.jit
def count_up(target, last, BLOCK: tl.constexpr):
    at = tl.arange(0, BLOCK)
    tl.store(target + at, at, mask=at <= last)  # out-of-bounds


@triton.jit
def gather(indices, source, target, BLOCK: tl.constexpr):
    at = tl.arange(0, BLOCK)
    tl.store(target + at, tl.load(source + tl.load(indices + at)))  # uninitialized


@triton.jit
def follow(table, target):
    source = tl.load(table).to(tl.pointer_type(tl.int32))
    tl.store(target, tl.load(source))  # use-after-free


@triton.jit
def tally(total, FIXED: tl.constexpr):
    if FIXED:
        tl.atomic_add(total, 1)
    else:
        tl.store(total, tl.load(total) + 1)  # data-race


numbers = np.zeros(100, np.int32)
count_up[(1,)](numbers, 99 if FIXED else 100, BLOCK=128)
assert numbers.tolist() == list(range(100))

indices = (hipsan.zeros if FIXED else hipsan.empty)(256, np.int32)
gather[(1,)](indices, numbers, hipsan.empty(256, np.int32), BLOCK=256)

source = hipsan.to_device(np.int32([7]))
table = np.int64([source.data_ptr()])
if not FIXED:
    del source
follow[(1,)](table, numbers)

total = np.zeros(1, np.int32)
tally[(4,)](total, FIXED=FIXED)
assert not FIXED or (total[0], numbers[0]) == (4, 7)
