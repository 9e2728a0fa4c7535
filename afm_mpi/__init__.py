"""Topographic maps, trained asynchronously on a lattice that is split across ranks."""

from typing import TYPE_CHECKING, Any

from afm_mpi.runtime import __version__

if TYPE_CHECKING:
    from afm_mpi.estimator import AFM, AFMClassifier

__all__ = ["AFM", "AFMClassifier", "__version__"]


def __getattr__(name: str) -> Any:
    # scikit-learn takes longer to import than a small map takes to train; ranks never need it.
    if name in __all__:
        from afm_mpi import estimator

        return getattr(estimator, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
