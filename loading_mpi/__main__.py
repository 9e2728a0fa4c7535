"""``python -m loading_mpi`` is ``loading-mpi``."""

from loading_mpi.commands import main

main()
