"""Adds the plugin to pytest's own. PYTEST_PLUGINS would stop any pytest, started from here, that cannot import it."""

from types import ModuleType

import _pytest.config

# If this pytest is too old for the plugin, the import fails here, where that costs only a warning.
from _hipsan import pytest_plugin


def adapt(pytest: ModuleType) -> None:
    vars(_pytest.config)["default_plugins"] += (pytest_plugin.__name__,)
