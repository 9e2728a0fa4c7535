"""What training asks of a search."""

from abc import ABC, abstractmethod

import numpy as np

from afm_mpi.search.directory import Directory
from afm_mpi.units.adaptation import Activity


class Search(ABC):
    """A way for samples to find good units, as one rank runs it.

    Attributes
    ----------
    stops
        The width of a record's stops.
    directory
        If there is one, owners keep it up to date on all ranks.
    """

    stops: int
    directory: Directory | None = None

    @abstractmethod
    def launch(self, table: np.ndarray, activity: Activity) -> None:
        """Decide where new samples will look, and address each to its first rank."""

    def arrange(self, addresses: np.ndarray, activity: Activity) -> np.ndarray:
        """Records for this rank, in the order in which they are quickest to deal with."""
        return addresses

    @abstractmethod
    def advance(self, addresses: np.ndarray, activity: Activity) -> int:
        """Take records for this rank as far as it can, and return how many were dealt with.

        It stops early, perhaps in mid-cascade, when the activity's outbox is full.
        """
