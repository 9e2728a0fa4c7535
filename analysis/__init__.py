"""Offline scripts: HDF5 in, figures and tables out, with no MPI or training: ``python -m analysis.NAME``."""
