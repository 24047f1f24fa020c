"""Has XLA allocate each array by itself and time no kernels, and says so if JAX did not use the GPUs."""

import atexit
import os
import sys
from types import ModuleType
from typing import Any

from _hipsan import hip
from _hipsan.host import note

SWITCH = "XLA_PYTHON_CLIENT_ALLOCATOR"


def sum_up() -> None:
    # The public functions would start the back ends.
    bridge = sys.modules.get("jax._src.xla_bridge")
    backends = getattr(bridge, "_backends", {})
    if "rocm" in backends:
        if (allocator := os.environ.get(SWITCH, "default")).lower() != "platform":
            note(f"warning: JAX's {allocator} allocator hides overruns between its arrays; leave {SWITCH} unset")
    elif backends:
        failure = getattr(bridge, "_backend_errors", {}).get("rocm", "")
        advice = "install jax-rocm7-plugin and jax-rocm7-pjrt, and leave JAX_PLATFORMS unset"
        note(f"warning: JAX did not use the GPUs, so none of its work was checked: {failure or advice}")


def keep_memory_stats(device_type: Any) -> None:
    """Without its pool XLA has none, and programs that log them or size a cache by them would fail."""
    from_pool = device_type.memory_stats
    peaks: dict[int, int] = {}

    def memory_stats(device: Any) -> Any:
        if (stats := from_pool(device)) is not None or device.platform != "gpu":
            return stats
        free, total = hip.memory_of(device.local_hardware_id)
        peak = peaks[device.id] = max(peaks.get(device.id, 0), total - free)
        return {
            "bytes_limit": total,
            "bytes_in_use": total - free,
            "peak_bytes_in_use": peak,
            "pool_bytes": total - free,
            "peak_pool_bytes": peak,
            "bytes_reserved": 0,
            "peak_bytes_reserved": 0,
            "largest_free_block_bytes": free,
        }

    device_type.memory_stats = memory_stats


def adapt(jax: ModuleType) -> None:
    os.environ.setdefault(SWITCH, "platform")
    keep_memory_stats(jax.Device)
    # The autotuner would emulate hundreds of kernels for each product, to choose by times that mean nothing.
    if "xla_gpu_autotune_level" not in (flags := os.environ.get("XLA_FLAGS", "")) and flags.strip()[:1] in ("", "-"):
        os.environ["XLA_FLAGS"] = f"{flags} --xla_gpu_autotune_level=0".strip()
    # The last to be registered runs first, before JAX closes its back ends.
    atexit.register(sum_up)
