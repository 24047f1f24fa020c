"""Each `# KIND` is a bug that must be named at its line. `--fixed` mends them all."""

import ctypes
import sys

import jax
import numpy as np
from jax.experimental import pallas as pl
from jax.experimental.pallas import triton as pallas_triton

FIXED = "--fixed" in sys.argv


def double(source, target):
    target[...] = 2 * source[...]


def doubled(values, blocks, length):
    block = pl.BlockSpec((64,), lambda at: at)
    result = jax.ShapeDtypeStruct((length,), values.dtype)
    parameters = pallas_triton.CompilerParams()
    return pl.pallas_call(double, result, grid=(blocks,), in_specs=[block], out_specs=block, compiler_params=parameters)


values = jax.device_put(np.ones(128, np.float32))
blocks = 2 if FIXED else 3
doubled(values, blocks, 64 * blocks)(values).block_until_ready()  # out-of-bounds

half_written = doubled(values, 2 if FIXED else 1, 128)(values)
np.asarray(half_written + 1)  # uninitialized

address = ctypes.c_void_p(values.unsafe_buffer_pointer())
if not FIXED:
    values.delete()
ctypes.CDLL("libamdhip64.so.7").hipMemset(address, 0, ctypes.c_size_t(4))  # use-after-free
