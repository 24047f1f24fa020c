"""The few HIP calls that hipsan's own Python makes."""

import ctypes
import functools
import os
import weakref
from ctypes import byref, c_char_p, c_int, c_size_t, c_void_p

SONAMES = [f"libamdhip64.so.{abi}" for abi in (7, 6, 5)]
COPY_DEFAULT = 4


@functools.cache
def library() -> ctypes.CDLL:
    """The stand-in that the program has loaded, because another would act as another release."""
    for soname in SONAMES:
        try:
            return ctypes.CDLL(soname, os.RTLD_NOLOAD)
        except OSError:
            continue
    return ctypes.CDLL(SONAMES[0])


def call(name: str, *arguments: object) -> None:
    if status := getattr(library(), name)(*arguments):
        describe = library().hipGetErrorString
        describe.restype = c_char_p
        raise RuntimeError(f"{name} failed: {describe(status).decode()}")


def current_device() -> int:
    device = c_int()
    call("hipGetDevice", byref(device))
    return device.value


def set_device(device: int) -> None:
    """Chooses the GPU for this thread's later arrays and launches."""
    call("hipSetDevice", device)


def synchronize() -> None:
    """Waits for all work on the current GPU."""
    call("hipDeviceSynchronize")


def memory_of(device: int) -> tuple[int, int]:
    """Its free bytes, and all."""
    current, free, total = current_device(), c_size_t(), c_size_t()
    set_device(device)
    call("hipMemGetInfo", byref(free), byref(total))
    set_device(current)
    return free.value, total.value


def copy(target: int, source: int, size: int) -> None:
    if size:
        call("hipMemcpy", c_void_p(target), c_void_p(source), c_size_t(size), COPY_DEFAULT)


def fill_with_zeros(target: int, size: int) -> None:
    if size:
        call("hipMemset", c_void_p(target), 0, c_size_t(size))


def _free(address: int, owner: int) -> None:
    # A forked child has the object but not the memory.
    if os.getpid() == owner:
        library().hipFree(c_void_p(address))


class Memory:
    """Device memory, which goes with this object or at `free`."""

    def __init__(self, size: int) -> None:
        pointer = c_void_p()
        call("hipMalloc", byref(pointer), c_size_t(size))
        self.address = pointer.value or 0
        self.free = weakref.finalize(self, _free, self.address, os.getpid())
