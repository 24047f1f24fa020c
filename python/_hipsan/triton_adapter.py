"""Triton's driver for AMD GPUs needs PyTorch for ROCm. Where that is missing, this one takes its place."""

import atexit
import dataclasses
import functools
import os
import sys
import time
from collections.abc import Callable, Sequence
from types import ModuleType, SimpleNamespace
from typing import Any

from triton.backends import backends
from triton.backends.amd.driver import HIPDriver, HIPLauncher, HIPUtils
from triton.runtime import Autotuner, JITFunction, driver

from _hipsan import hip
from _hipsan.host import note
from _hipsan.host_arrays import as_argument, on_device

is_in_use = False


class Launcher(HIPLauncher):
    def __call__(self, *arguments: Any) -> None:
        with on_device(arguments) as placed:
            super().__call__(*placed)


class Event:
    """What `triton.testing.do_bench` needs of PyTorch's."""

    def __init__(self, enable_timing: bool = False) -> None:
        self.seconds = 0.0

    def record(self) -> None:
        hip.synchronize()
        self.seconds = time.perf_counter()

    def elapsed_time(self, end: "Event") -> float:
        return 1000 * (end.seconds - self.seconds)


def run_once(launch: Callable[[], object], quantiles: Sequence[float] = (), **_: object) -> list[float] | float:
    """Times mean nothing here, so the autotuner checks each configuration once, and then keeps the first."""
    launch()
    return [1.0] * len(quantiles) if quantiles else 1.0


class Driver(HIPDriver):
    def __new__(cls) -> Any:
        return HIPDriver() if HIPDriver.is_active() else super().__new__(cls)

    def __init__(self) -> None:
        global is_in_use
        is_in_use = True
        # Triton takes the HIP library that is loaded.
        hip.library()
        self.utils = HIPUtils()
        properties_of = self.utils.get_device_properties
        # The CPU, which stands for the GPU among PyTorch's devices, has no index.
        self.utils.get_device_properties = lambda index: properties_of(hip.current_device() if index is None else index)
        self.launcher_cls = Launcher
        self.get_current_device = hip.current_device
        self.set_current_device = hip.set_device
        self.get_current_stream = lambda device: 0

    @staticmethod
    def is_active() -> bool:
        return True

    def get_active_torch_device(self) -> Any:
        import torch

        return torch.device("cpu")

    def get_device_interface(self) -> SimpleNamespace:
        return SimpleNamespace(Event=Event, synchronize=hip.synchronize)

    def get_benchmarker(self) -> Callable[..., object]:
        return run_once

    def get_empty_cache_for_benchmark(self) -> None:
        return None

    def clear_cache(self, cache: None) -> None:
        pass


def take_numpy_arrays(run: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(run)
    def run_with_arrays(kernel: object, /, *arguments: Any, **keywords: Any) -> Any:
        if "numpy" in sys.modules and isinstance(driver.active, Driver):
            arguments = as_argument(arguments)
            keywords = {name: as_argument(value) for name, value in keywords.items()}
        return run(kernel, *arguments, **keywords)

    return run_with_arrays


def note_interpreter() -> None:
    if "triton.runtime.interpreter" in sys.modules and os.environ.get("TRITON_INTERPRET", "0") != "0":
        note("warning: TRITON_INTERPRET is set, so Triton's kernels ran in its interpreter and were not checked")


def adapt(triton: ModuleType) -> None:
    backends["amd"] = dataclasses.replace(backends["amd"], driver=Driver)
    # On a machine with another maker's GPU, two drivers would be active.
    os.environ.setdefault("TRITON_DEFAULT_BACKEND", "amd")
    for kind in (JITFunction, Autotuner):
        kind.run = take_numpy_arrays(kind.run)
    atexit.register(note_interpreter)
