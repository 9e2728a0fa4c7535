"""The map as scikit-learn estimators."""

from afm_mpi.estimator.classifier import AFMClassifier
from afm_mpi.estimator.som import AFM

__all__ = ["AFM", "AFMClassifier"]
