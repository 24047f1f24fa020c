"""Runs as `sitecustomize` in each Python of a run, started by native/audit/python.c.

It makes `hipsan` importable, and adapts a framework when the program imports it. Every Python pays for what this file
imports, so that is only what the interpreter has loaded already.
"""

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
    from types import ModuleType
else:
    from _frozen_importlib_external import PathFinder, SourceFileLoader

FOLDER = sys._getframe().f_code.co_filename.removesuffix("/start.py")
PACKAGES = ("hipsan", "_hipsan")
# When the module on the left has been imported, the `adapt` of the one on the right is called with it.
ADAPTERS = {
    "cupy": "_hipsan.cupy_adapter",
    "jax": "_hipsan.jax_adapter",
    "pytest": "_hipsan.pytest_adapter",
    "torch": "_hipsan.torch_adapter",
    "triton": "_hipsan.triton_adapter",
}


def adapt(module: "ModuleType") -> None:
    try:
        __import__(ADAPTERS[module.__name__], fromlist=["adapt"]).adapt(module)
    except Exception as error:
        # A release that the adapter does not fit must still run.
        from _hipsan.host import note

        note(f"warning: hipsan could not adapt to {module.__name__}, so some of its checks are off: {error!r}")


def adapt_after_loading(loader: SourceFileLoader) -> None:
    def exec_module(module: "ModuleType") -> None:
        del vars(loader)["exec_module"]
        loader.exec_module(module)
        adapt(module)

    vars(loader)["exec_module"] = exec_module


class Finder:
    def find_spec(
        self, name: str, path: "Sequence[str] | None" = None, target: "ModuleType | None" = None
    ) -> "ModuleSpec | None":
        if name in PACKAGES:
            return PathFinder.find_spec(name, [FOLDER])
        if name not in ADAPTERS:
            return None
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            if spec := hasattr(finder, "find_spec") and finder.find_spec(name, path, target):
                if isinstance(spec.loader, SourceFileLoader):
                    adapt_after_loading(spec.loader)
                return spec
        return None


def run_hidden_sitecustomize() -> None:
    spec = PathFinder.find_spec("sitecustomize")
    if spec and spec.loader:
        from importlib.util import module_from_spec

        sys.modules["sitecustomize"] = module = module_from_spec(spec)
        spec.loader.exec_module(module)


sys.meta_path.insert(0, Finder())
run_hidden_sitecustomize()
