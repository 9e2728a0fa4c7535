"""Experiment and benchmark drivers. Each runs the real programs and writes HDF5: ``python -m jobs.NAME``."""
