"""Maps to and from other programs.

Somoclu's files are text. Lines that begin with "%" give sizes, the first of them rows and columns.
Units follow in row-major order, and rows, columns and samples count from 0, as ours do.
"""

from afm_mpi.runtime.errors import InputError

UNITS = ("original", "scaled")


def check_export(suffix: str, has_samples: bool, units: str | None) -> None:
    """Refuse what `export.export` cannot do for any map."""
    suffix = suffix.lower()
    if suffix not in (".csv", ".wts", ".umx", ".bm"):
        raise InputError("the output's name must end in .csv, .wts, .umx or .bm, which chooses the format")
    if suffix == ".bm" and not has_samples:
        raise InputError("a .bm file lists the best units of samples: give the data too")
    if suffix != ".bm" and has_samples:
        raise InputError("data is used only for a .bm file; predict writes the best units of samples as CSV")
    if units not in (None, *UNITS):
        raise InputError(f"units must be 'original' or 'scaled', not {units!r}")
    if units and suffix not in (".csv", ".wts"):
        raise InputError(f"a {suffix} file holds no weights, so it has no choice of units")
