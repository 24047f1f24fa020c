"""Frees each buffer twice, from all kinds of Python frame. Each `# at NAME` is a line that a stack must show."""

import asyncio
import ctypes
import threading

RELEASES_GIL = ctypes.CDLL("libamdhip64.so.7")
HOLDS_GIL = ctypes.PyDLL("libamdhip64.so.7")


def allocate():
    pointer = ctypes.c_void_p()
    RELEASES_GIL.hipMalloc(ctypes.byref(pointer), 64)  # at allocate
    return pointer


def free_twice(hip=RELEASES_GIL):
    pointer = allocate()  # at allocating
    hip.hipFree(pointer)  # at first
    hip.hipFree(pointer)  # at second


class Größe:
    def __init__(self):
        free_twice()  # at constructor


def größe_计算():
    yield Größe()  # at generator


async def coroutine():
    await asyncio.sleep(0)
    free_twice()  # at coroutine


def deep(levels):
    return deep(levels - 1) if levels else free_twice()  # at deep


free_twice()  # at released
free_twice(HOLDS_GIL)  # at held
for _ in range(100):
    list(größe_计算())  # at loop
asyncio.run(coroutine())  # at run
thread = threading.Thread(target=free_twice)
thread.start()
thread.join()
deep(500)
# Each cell's code is freed before the next is made, and so takes its address.
for cell in range(1, 6):
    exec(compile("\n" * cell + "free_twice()", "<cell>", "exec"))  # at cells
