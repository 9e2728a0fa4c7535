"""How fast input is read, and in how much memory: ``python -m jobs.reading [--size full] [FORMATS]``.

Each file is opened and then read once through, by a fresh process. CSV is also timed with the bare parser,
`pyarrow.csv.read_csv` with all its threads. The files are fresh, and so in the page cache.
"""

import multiprocessing
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import click
import h5py
import numpy as np

from afm_mpi.data.opening import open_source
from afm_mpi.data.rows import ranges
from afm_mpi.runtime.memory import run_alone
from afm_mpi.runtime.node import Node
from jobs.results import Study, parts_argument, study_options

REPEATS = 2


def _decimals(rows: int, features: int = 32) -> np.ndarray:
    return np.random.default_rng(0).normal(size=(rows, features)).round(6)


def _write_text(path: Path, size: int, block: np.ndarray, form: str, delimiter: str) -> None:
    lines = "".join(delimiter.join(form % value for value in row) + "\n" for row in block.tolist()).encode()
    with open(path, "wb") as file:
        file.write(delimiter.join(f"x{column}" for column in range(block.shape[1])).encode() + b"\n")
        for _ in range(-(-size // len(lines))):
            file.write(lines)


def _write_parquet(path: Path, size: int) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    block = _decimals(min(size // 256, 1 << 20))  # one row group, as pandas writes it
    table = pa.table({f"x{column}": values for column, values in enumerate(block.T)})
    with pq.ParquetWriter(path, table.schema) as writer:
        for _ in range(-(-size // block.nbytes)):
            writer.write_table(table)


def _write_hdf5(path: Path, size: int, **options: Any) -> None:
    block = _decimals(min(size // 256, 1 << 16))
    with h5py.File(path, "w") as file:
        dataset = file.create_dataset("x", (-(-size // block.nbytes) * len(block), 32), float, **options)
        for start in range(0, len(dataset), len(block)):
            dataset[start : start + len(block)] = block


WRITERS: dict[str, Callable[[Path, int], None]] = {
    "csv": lambda path, size: _write_text(path, size, _decimals(2000), "%.6f", ","),
    "csv-pixels": lambda path, size: _write_text(path, size, np.abs(_decimals(200, 784) * 50), "%d", ","),
    "aligned": lambda path, size: _write_text(path, size, _decimals(2000), "%11.6f", " "),
    "parquet": _write_parquet,
    "hdf5": _write_hdf5,
    "hdf5-chunked": partial(_write_hdf5, chunks=True),
}


def _resident(kind: str) -> int:
    """Linux's count for this process; `getrusage` would include the parent's peak."""
    return 1024 * int(Path("/proc/self/status").read_text().partition(f"{kind}:")[2].split()[0])


def _read(path: Path) -> dict[str, float]:
    before, began = _resident("VmRSS"), time.perf_counter()

    async def program(node: Node) -> dict[str, float]:
        async with open_source(node, [path], scratch=path.parent) as source:
            opened = time.perf_counter()
            for start, stop in ranges(source.rows, source.features):
                source.read(start, stop)
            return {"open_seconds": opened - began, "pass_seconds": time.perf_counter() - opened}

    return run_alone(program) | {"added_bytes": _resident("VmHWM") - before}


def _parse(path: Path) -> dict[str, float]:
    import pyarrow.csv

    began = time.perf_counter()
    pyarrow.csv.read_csv(path)
    return {"parser_seconds": time.perf_counter() - began}


def _fresh(function: Callable[[Path], dict[str, float]], path: Path) -> dict[str, float]:
    """The least of each figure over some fresh processes."""
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, context, max_tasks_per_child=1) as pool:
        runs = list(pool.map(function, [path] * REPEATS))
    return {name: min(run[name] for run in runs) for name in runs[0]}


def _measure(study: Study, form: str, size: int) -> dict[str, float]:
    with study.scratch() as folder:
        WRITERS[form](path := folder / "table", size)
        results = {"file_bytes": path.stat().st_size, **_fresh(_read, path)}
        if form.startswith("csv"):
            results |= _fresh(_parse, path)
            results["ratio"] = results["open_seconds"] / results["parser_seconds"]
    shown = (f"{name} {value / 1e6 if 'bytes' in name else value:.2f}" for name, value in results.items())
    click.echo(f"{form}: {', '.join(shown).replace('bytes', 'MB')}")
    return results


@click.command(help=__doc__)
@parts_argument({form: form for form in WRITERS})
@study_options
def main(study: Study, parts: list[str]) -> None:
    for form in parts:
        study.run(
            "reading",
            partial(_measure, study),
            form=form,
            size=study.pick(tiny=10**6, quick=10**8, full=10**9),
        )


if __name__ == "__main__":
    main()
