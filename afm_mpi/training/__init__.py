"""Training a map: its schedule, its levels, and the flow of samples between ranks."""

from afm_mpi.training.trainer import train, warm_up

__all__ = ["train", "warm_up"]
