"""Arrays on hipsan's GPUs, for Triton kernels where there is no PyTorch for ROCm.

`hipsan run` makes this module importable. docs/python.md is its manual.
"""

import math
import sys
from collections.abc import Sequence
from typing import Any

from _hipsan import hip
from _hipsan.hip import set_device, synchronize

__all__ = ["DeviceArray", "empty", "set_device", "synchronize", "to_device", "zeros"]


def _is_torch_dtype(dtype: object) -> bool:
    return "torch" in sys.modules and isinstance(dtype, sys.modules["torch"].dtype)


class DeviceArray:
    """A dense array in row-major order, in an allocation of its own. Its methods are named as a tensor's are."""

    def __init__(self, shape: int | Sequence[int], dtype: Any) -> None:
        """The elements are unwritten. `dtype` is NumPy's or PyTorch's."""
        if not _is_torch_dtype(dtype):
            import numpy

            dtype = numpy.dtype(dtype)
            if dtype.hasobject or not dtype.isnative:
                raise TypeError(f"a GPU cannot hold elements of type {dtype}")
        self.dtype = dtype
        self.shape = tuple(map(int, shape)) if isinstance(shape, Sequence) else (int(shape),)
        if any(length < 0 for length in self.shape):
            raise ValueError(f"the shape {self.shape} has a negative length")
        self.nbytes: int = self.numel() * dtype.itemsize
        self._memory = hip.Memory(self.nbytes)

    def __repr__(self) -> str:
        return f"DeviceArray(shape={self.shape}, dtype={self.dtype}, at {self.data_ptr():#x})"

    def data_ptr(self) -> int:
        return self._memory.address

    def ptr_range(self) -> int:
        """Triton uses buffer instructions for arrays that it knows to be under 2 GiB, as it does for tensors."""
        return self.nbytes

    def numel(self) -> int:
        return math.prod(self.shape)

    def stride(self, axis: int | None = None) -> Any:
        """In elements: that of one axis, or a tuple of all."""
        strides = tuple(math.prod(self.shape[inner + 1 :]) for inner in range(len(self.shape)))
        return strides if axis is None else strides[axis]

    def to_host(self) -> Any:
        """Waits for the GPU's work, and returns a copy: a tensor if the dtype is PyTorch's, or else a NumPy array."""
        if _is_torch_dtype(self.dtype):
            host = sys.modules["torch"].empty(self.shape, dtype=self.dtype, device="cpu")
            hip.copy(host.data_ptr(), self.data_ptr(), self.nbytes)
        else:
            host = sys.modules["numpy"].empty(self.shape, self.dtype)
            hip.copy(host.ctypes.data, self.data_ptr(), self.nbytes)
        return host

    def zero_(self) -> "DeviceArray":
        hip.fill_with_zeros(self.data_ptr(), self.nbytes)
        return self

    def copy_(self, source: "DeviceArray") -> "DeviceArray":
        if (source.shape, source.dtype) != (self.shape, self.dtype):
            raise ValueError(f"cannot copy {source} to {self}")
        hip.copy(self.data_ptr(), source.data_ptr(), self.nbytes)
        return self

    def clone(self) -> "DeviceArray":
        return DeviceArray(self.shape, self.dtype).copy_(self)


def empty(shape: int | Sequence[int], dtype: Any = "float32") -> DeviceArray:
    """An array whose elements count as unwritten."""
    return DeviceArray(shape, dtype)


def zeros(shape: int | Sequence[int], dtype: Any = "float32") -> DeviceArray:
    return DeviceArray(shape, dtype).zero_()


def to_device(data: Any) -> DeviceArray:
    """A copy of a CPU tensor, or of anything that NumPy takes for an array."""
    if _is_torch_dtype(getattr(data, "dtype", None)):
        dense = data.detach().cpu().resolve_conj().resolve_neg().contiguous()
        address = dense.data_ptr()
    else:
        import numpy

        dense = numpy.asarray(data, order="C")
        address = dense.ctypes.data
    array = DeviceArray(dense.shape, dense.dtype)
    hip.copy(array.data_ptr(), address, array.nbytes)
    return array
