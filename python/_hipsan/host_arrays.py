"""Lets CPU tensors and NumPy arrays stand for a GPU's: each launch gets copies of them, which are then copied back."""

import contextlib
import copy
import ctypes
import gc
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from _hipsan import hip

# Triton compiles for the alignment that it saw, up to this.
ALIGNMENT = 16
LOWEST_ADDRESS = 2**20


def is_instance(value: object, module: str, name: str) -> bool:
    """Imports nothing: without the module there is no such value."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


@dataclass(frozen=True, order=True)
class Extent:
    low: int
    high: int


def extent_of_ndarray(array: Any) -> Extent:
    """That of the array which owns the memory, as a view on a GPU would reach all of its allocation."""
    base = array.base
    while base is not None:
        if is_instance(base, "numpy", "ndarray"):
            array = base
        base = getattr(base, "base", None)
    start = array.ctypes.data
    if array.size == 0:
        return Extent(start, start)
    reaches = [(length - 1) * stride for length, stride in zip(array.shape, array.strides, strict=True)]
    low = start + sum(reach for reach in reaches if reach < 0)
    return Extent(low, low + sum(map(abs, reaches)) + array.itemsize)


class NumpyArgument:
    """Gives a NumPy array the methods that Triton calls on a tensor."""

    def __init__(self, array: Any) -> None:
        self.array = array

    def __getattr__(self, name: str) -> Any:
        return getattr(self.array, name)

    def data_ptr(self) -> int:
        return int(self.array.ctypes.data)

    def ptr_range(self) -> int:
        extent = extent_of_ndarray(self.array)
        return extent.high - extent.low

    def zero_(self) -> None:
        self.array[...] = 0

    def clone(self) -> "NumpyArgument":
        return NumpyArgument(self.array.copy())

    def copy_(self, source: "NumpyArgument") -> None:
        self.array[...] = source.array


def as_argument(value: Any) -> Any:
    if is_instance(value, "numpy", "ndarray"):
        return NumpyArgument(value)
    return _map_tuple(as_argument, value) if isinstance(value, tuple) else value


def _map_tuple(change: Any, values: tuple[Any, ...]) -> tuple[Any, ...]:
    changed = [change(value) for value in values]
    if all(new is old for new, old in zip(changed, values, strict=True)):
        return values
    return getattr(values, "_make", tuple)(changed)


def _extent_on_host(value: Any) -> Extent | None:
    if isinstance(value, NumpyArgument):
        return extent_of_ndarray(value.array)
    if is_instance(value, "triton", "TensorWrapper"):
        return _extent_on_host(value.base)
    if is_instance(value, "torch", "Tensor") and value.is_cpu:
        storage = value.untyped_storage()
        return Extent(storage.data_ptr(), storage.data_ptr() + storage.nbytes())
    return None


def _map_arrays(change: Any, value: Any) -> Any:
    """Goes into tuples and tensor descriptors."""
    if isinstance(value, tuple):
        return _map_tuple(lambda item: _map_arrays(change, item), value)
    if hasattr(value, "block_shape") and hasattr(value, "base"):
        value = copy.copy(value)
        value.base = _map_arrays(change, value.base)
        return value
    return change(value) if _extent_on_host(value) else value


def _tensors_in_table(table: Any) -> list[Any]:
    """If each entry is null or the `data_ptr()` of a live tensor, as for a grouped GEMM: those tensors."""
    if not is_instance(table, "torch", "Tensor") or str(table.dtype) not in ("torch.int64", "torch.uint64"):
        return []
    # Most such tensors hold indices, which their first entry shows.
    if table.numel() == 0 or not table.is_contiguous() or 0 < table.view(-1)[0].item() < LOWEST_ADDRESS:
        return []
    addresses = set(table.view(-1).tolist()) - {0}
    if not addresses or min(addresses) < LOWEST_ADDRESS:
        return []
    plain = (sys.modules["torch"].Tensor, sys.modules["torch"].nn.Parameter)
    found = {}
    for tensor in gc.get_objects():
        if type(tensor) in plain and tensor.is_cpu:
            # A sparse tensor has no address.
            with contextlib.suppress(RuntimeError):
                if tensor.data_ptr() in addresses:
                    found[tensor.data_ptr()] = tensor
    return list(found.values()) if len(found) == len(addresses) else []


class _Copy:
    def __init__(self, extent: Extent) -> None:
        self.extent = extent
        self.size = extent.high - extent.low
        self.memory = hip.Memory(extent.low % ALIGNMENT + self.size)
        self.address = self.memory.address + extent.low % ALIGNMENT
        hip.copy(self.address, extent.low, self.size)

    def bring_back(self) -> None:
        result = ctypes.create_string_buffer(self.size)
        hip.copy(ctypes.addressof(result), self.address, self.size)
        # An input may lie in memory that cannot be written.
        if result.raw != bytes((ctypes.c_char * self.size).from_address(self.extent.low)):
            ctypes.memmove(self.extent.low, result, self.size)


@dataclass
class _Pointer:
    address: int

    def data_ptr(self) -> int:
        return self.address


def _merge_overlapping(extents: list[Extent]) -> list[Extent]:
    merged: list[Extent] = []
    for extent in sorted(extents):
        if merged and extent.low < merged[-1].high:
            merged[-1] = Extent(merged[-1].low, max(merged[-1].high, extent.high))
        elif extent.high > extent.low:
            merged.append(extent)
    return merged


@contextlib.contextmanager
def on_device(arguments: tuple[Any, ...]) -> Iterator[tuple[Any, ...]]:
    """The arguments of a launch, with copies in place of the arrays that are on the host."""
    arrays: list[Any] = []
    arguments = as_argument(arguments)
    _map_arrays(arrays.append, arguments)
    pointees = [_tensors_in_table(array) for array in arrays]
    tables = [(table, table.view(-1).tolist()) for table, tensors in zip(arrays, pointees, strict=True) if tensors]
    extents = [_extent_on_host(array) for group in (arrays, *pointees) for array in group]
    copies = [_Copy(extent) for extent in _merge_overlapping([extent for extent in extents if extent])]

    def translate(address: int) -> int:
        return next(
            (it.address + address - it.extent.low for it in copies if 0 <= address - it.extent.low < it.size), 0
        )

    def write_table(table: Any, entries: list[int]) -> None:
        words = (ctypes.c_uint64 * len(entries))(*entries)
        hip.copy(translate(table.data_ptr()), ctypes.addressof(words), ctypes.sizeof(words))

    for table, entries in tables:
        write_table(table, [translate(entry) for entry in entries])
    yield _map_arrays(lambda array: _Pointer(translate(array.data_ptr())), arguments)
    for table, entries in tables:
        write_table(table, entries)
    for each in copies:
        each.bring_back()
