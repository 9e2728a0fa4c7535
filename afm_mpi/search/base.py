"""What training asks of a search."""

from abc import ABC, abstractmethod

from afm_mpi.search.directory import Directory
from afm_mpi.units.adaptation import Activity
from afm_mpi.units.records import Records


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
    def launch(self, records: Records, activity: Activity) -> Records:
        """Decide where new samples will look, and return them, each addressed to its first rank."""

    @abstractmethod
    def advance(self, records: Records, activity: Activity) -> int:
        """Take records as far as this rank can, and return how many were dealt with.

        It stops early, perhaps in mid-cascade, when the activity's outbox is full.
        """
