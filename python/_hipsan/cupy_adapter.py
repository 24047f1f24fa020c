"""Has hipsan lend each array of a memory pool an address of its own. The pools work and count as they always do."""

import functools
import os
from collections.abc import Callable
from ctypes import c_size_t, c_void_p
from types import ModuleType
from typing import Any

from cupy import cuda

from _hipsan import hip

Allocator = Callable[[int], Any]

lend = hip.library().hipsanLendArray
lend.argtypes, lend.restype = (c_void_p, c_size_t), c_void_p
take_back = hip.library().hipsanTakeBackArray
take_back.argtypes, take_back.restype = (c_void_p,), None


class Loan:
    """Keeps the pool's memory for as long as the array has it."""

    # At the interpreter's end the module's names may be gone.
    take_back, getpid = take_back, staticmethod(os.getpid)

    def __init__(self, pooled: Any, size: int) -> None:
        self.pooled = pooled
        self.owner = os.getpid()
        self.address = lend(pooled.ptr, size)

    def __del__(self) -> None:
        if self.getpid() == self.owner:
            self.take_back(self.address)


class Lender:
    def __init__(self, allocator: Allocator) -> None:
        self.allocator = allocator

    def __call__(self, size: int) -> Any:
        pooled = self.allocator(size)
        if size == 0 or not isinstance(pooled.mem, cuda.memory.PooledMemory):
            return pooled
        loan = Loan(pooled, size)
        if loan.address == pooled.ptr:
            return pooled
        return cuda.MemoryPointer(cuda.UnownedMemory(loan.address, size, loan, pooled.device_id), 0)


def lending(choose: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(choose)
    def choose_lender(allocator: Allocator | None = None) -> Any:
        return choose(allocator and Lender(allocator))

    return choose_lender


def adapt(cupy: ModuleType) -> None:
    if not cuda.runtime.is_hip:
        return
    get_allocator = cuda.get_allocator

    @functools.wraps(get_allocator)
    def get_own_allocator() -> Any:
        allocator = get_allocator()
        return allocator.allocator if isinstance(allocator, Lender) else allocator

    cuda.get_allocator = cuda.memory.get_allocator = get_own_allocator
    cuda.set_allocator = cuda.memory.set_allocator = lending(cuda.set_allocator)
    cuda.using_allocator = lending(cuda.using_allocator)
    cuda.set_allocator(get_allocator())
