"""Adds the plugin to pytest's own. PYTEST_PLUGINS would stop any pytest, started from here, that cannot import it."""

from types import ModuleType


def adapt(pytest: ModuleType) -> None:
    import _pytest.config

    vars(_pytest.config)["default_plugins"] += ("_hipsan.pytest_plugin",)
