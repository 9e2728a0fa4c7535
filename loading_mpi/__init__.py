"""Judd's loading of shallow one-dimensional networks: exact, with neighbour-only messages."""

import importlib
from typing import Any

# Imported on first use, so that the command line starts without numpy and numba.
_HOMES = {
    "load": "api",
    "run_network": "network",
    "find_path": "paths",
    "domination_distance": "paths",
    "support_cone": "cones",
    "compatibility_graph": "cones",
}
__all__ = [*_HOMES]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
