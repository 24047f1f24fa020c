"""Has XLA allocate each array by itself and time no kernels, and says so if JAX did not use the GPUs."""

import atexit
import os
import sys
from types import ModuleType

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


def adapt(jax: ModuleType) -> None:
    os.environ.setdefault(SWITCH, "platform")
    # The autotuner would emulate hundreds of kernels for each product, to choose by times that mean nothing.
    if "xla_gpu_autotune_level" not in (flags := os.environ.get("XLA_FLAGS", "")) and flags.strip()[:1] in ("", "-"):
        os.environ["XLA_FLAGS"] = f"{flags} --xla_gpu_autotune_level=0".strip()
    # The last to be registered runs first, before JAX closes its back ends.
    atexit.register(sum_up)
