"""What every driver shares: its options, and one HDF5 file for each finished run.

A run is a name and parameters. Its file, ``RESULTS/SIZE/NAME/KEY.h5``, appears by renaming once the run has
finished. So a killed driver loses one run at most, and the tasks of a SLURM array never write the same file.
Parameters and scalar results are attributes of the root, array results are datasets, and ``/machine`` has
the hardware and versions as attributes.
"""

import functools
import gc
import hashlib
import json
import platform
import re
import tempfile
import time
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import Any, TypeVar

import click
import cpuinfo
import h5py
import joblib
import numpy as np
import psutil
import threadpoolctl

from analysis.runs import FORMAT_VERSION

SIZES = ("tiny", "quick", "full")
Choice = TypeVar("Choice")


@functools.cache
def describe_machine() -> dict[str, Any]:
    """The hardware, and the version of every installed package."""
    return {
        "processor": cpuinfo.get_cpu_info().get("brand_raw", platform.machine()),
        "machine_cores": joblib.cpu_count(),
        "memory_bytes": psutil.virtual_memory().total,
        "blas_kernels": " ".join(
            sorted({pool.get("architecture", "") for pool in threadpoolctl.threadpool_info()})
        ).strip(),
        "system": platform.platform(),
        "python": platform.python_version(),
        "packages": json.dumps({package.name: package.version for package in metadata.distributions()}),
    }


@dataclass
class Study:
    """Where a driver's results go, and which of its runs this process does.

    Every task of an array must ask for the same runs in the same order, since they are dealt out in turn.
    """

    folder: Path
    size: str = "quick"
    launcher: str = "mpirun -n {ranks}"
    task: int = 0
    tasks: int = 1
    again: bool = False
    asked: int = 0

    def pick(self, *, tiny: Choice, quick: Choice, full: Choice) -> Choice:
        """The value for this study's size."""
        return {"tiny": tiny, "quick": quick, "full": full}[self.size]

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        """A folder for one run. It lies beside the results, where ranks on other hosts can reach it."""
        self.folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix="scratch-", dir=self.folder) as folder:
            yield Path(folder).resolve()

    def run(self, name: str, measure: Callable[..., Mapping[str, Any]], /, **parameters: Any) -> None:
        """Store ``measure(**parameters)``, unless it is stored already or is another task's.

        Parameters are numbers, booleans or text; results may also be arrays.
        """
        mine = self.asked % self.tasks == self.task
        self.asked += 1
        path = self.folder / self.size / name / f"{_key(parameters)}.h5"
        if not mine or (path.exists() and not self.again):
            return
        # A sweep over all the driver's libraries would be charged to whichever rank happened to be running.
        gc.collect()
        gc.freeze()
        started = time.perf_counter()
        results = measure(**parameters)
        _write(path, {**results, **parameters})
        described = " ".join(f"{key}={value}" for key, value in parameters.items())
        click.echo(f"{name} {described}: {time.perf_counter() - started:.1f} s", err=True)


def _key(parameters: Mapping[str, Any]) -> str:
    """A file name that people can read, made unique by a digest."""
    digest = hashlib.sha256(json.dumps(parameters, sort_keys=True).encode()).hexdigest()[:10]
    readable = "-".join(str(parameters[key]) for key in sorted(parameters))
    return re.sub(r"[^\w.]+", "-", f"{readable[:80]}-{digest}").strip("-.")


def _write(path: Path, values: Mapping[str, Any]) -> None:
    machine = describe_machine()
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_suffix(f".{uuid.uuid4().hex}.draft")
    with h5py.File(draft, "w") as file:
        file.attrs["format_version"] = FORMAT_VERSION
        file.create_group("machine").attrs.update(machine)
        for key, value in values.items():
            if np.ndim(value):
                file[key] = value
            elif value is not None:
                file.attrs[key] = value
    draft.replace(path)


def parts_argument(parts: Mapping[str, Any]) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Hand a click command ``parts``: the values of the keys that the user names, or all, in order."""
    return click.argument(
        "parts",
        nargs=-1,
        type=click.Choice(list(parts)),
        callback=lambda context, argument, names: [parts[name] for name in names or parts],
    )


def _parse_slice(context: click.Context, option: click.Parameter, text: str) -> tuple[int, int]:
    match = re.fullmatch(r"(\d+)/(\d+)", text)
    if not match or int(match[1]) >= int(match[2]):
        raise click.BadParameter(f"{text!r} is not I/N with 0 <= I < N")
    return int(match[1]), int(match[2])


def study_options(command: Callable[..., None]) -> Callable[..., None]:
    """Give a click command the options of every driver, and hand it ``study``."""

    @click.option(
        "--results",
        type=click.Path(file_okay=False, path_type=Path),
        default="results",
        show_default=True,
        help="Folder for the HDF5 files; each size has a subfolder.",
    )
    @click.option(
        "--size",
        type=click.Choice(SIZES),
        default="quick",
        show_default=True,
        help="tiny: seconds, for tests. quick: minutes. full: the papers' and the targets' sizes.",
    )
    @click.option("--launcher", default=Study.launcher, show_default=True, help="How to start several ranks.")
    @click.option(
        "--slice",
        "share",
        default="0/1",
        callback=_parse_slice,
        metavar="I/N",
        help="Do every N-th run from the I-th, counted from 0: one task of a SLURM array.",
    )
    @click.option("--again", is_flag=True, help="Repeat finished runs, replacing their results.")
    @functools.wraps(command)
    def with_study(
        results: Path, size: str, launcher: str, share: tuple[int, int], again: bool, **options: Any
    ) -> None:
        command(study=Study(results, size, launcher, *share, again), **options)

    return with_study
