"""Layered graphs and the kernels that search them. Nothing here knows of ranks or files."""
