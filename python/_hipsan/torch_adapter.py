"""Says what of PyTorch's work went unchecked.

Its allocator stays as it is, because each switch that shows exact sizes also turns off something that programs use.
native/client/torch.c follows the blocks that it hands out.
"""

import atexit
import os
import sys
from types import ModuleType

from _hipsan.host import note

NO_CACHING = ("PYTORCH_NO_CUDA_MEMORY_CACHING", "PYTORCH_NO_HIP_MEMORY_CACHING")
HIDDEN = (
    "warning: PyTorch's caching allocator hides short overruns and stale pointers to reused memory, "
    "and all between tensors once a graph has been captured; "
    f"set {NO_CACHING[0]}=1, or for a program that captures graphs PYTORCH_ALLOC_CONF=backend:cudaMallocAsync"
)


def sum_up(torch: ModuleType) -> None:
    if not torch.version.hip:
        # There CPU tensors stand for the GPU's.
        if not getattr(sys.modules.get("_hipsan.triton_adapter"), "is_in_use", False):
            note(f"warning: PyTorch {torch.__version__} is not built for ROCm, so none of its work was checked")
    elif not torch.cuda.is_initialized():
        return
    elif torch.cuda.get_allocator_backend() == "native" and not any(os.environ.get(name) == "1" for name in NO_CACHING):
        note(HIDDEN)


def adapt(torch: ModuleType) -> None:
    atexit.register(sum_up, torch)
