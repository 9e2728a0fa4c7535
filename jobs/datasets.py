"""Make the data sets of the experiments, and find them in the folder that the user names.

A set is ``NAME-train.npy`` and ``NAME-test.npy`` (float32, a row a sample) and, if it has labels,
``NAME-train-labels.npy`` and ``NAME-test-labels.npy``.
"""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import click
import numpy as np

PAPER_SETS = ("fashion", "letter", "mnist", "satimage")


@dataclass(frozen=True)
class Datasets:
    """The folder of data sets."""

    folder: Path

    def path(self, name: str, part: str) -> Path:
        """The file of ``part``, such as ``train`` or ``test-labels``, which must exist."""
        path = self.folder / f"{name}-{part}.npy"
        if not path.exists():
            raise click.UsageError(f"{path} is missing; run: python -m jobs.datasets {self.folder} {name}")
        return path

    def load(self, name: str, part: str) -> np.ndarray:
        """The array of ``part``."""
        return np.load(self.path(name, part))

    def save(self, name: str, part: str, values: np.ndarray) -> None:
        """Write a part whole or not at all; a file that is there already stays."""
        path = self.folder / f"{name}-{part}.npy"
        if not path.exists():
            self.folder.mkdir(parents=True, exist_ok=True)
            draft = path.with_suffix(".draft")
            with draft.open("wb") as file:
                np.save(file, values)
            draft.replace(path)


def data_option(command: Callable[..., None]) -> Callable[..., None]:
    """Hand a click command ``data``, the sets in the folder that the user names."""
    return click.option(
        "--data",
        type=click.Path(exists=True, file_okay=False, path_type=Path),
        required=True,
        callback=lambda context, option, folder: Datasets(folder),
        help="The folder that python -m jobs.datasets filled.",
    )(command)


@click.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@click.argument("names", nargs=-1)
@click.option("--mirror", metavar="URL", help="Download from here (file:// too), not from the publishers.")
def main(folder: Path, names: tuple[str, ...], mirror: str | None) -> None:
    """Download the sets NAMES, or all, check their checksums and write them to FOLDER as .npy files."""
    # Every driver imports this module, and few need scikit-learn or the reader of R's files.
    from jobs.catalogue import CATALOGUE, Downloads

    if unknown := [name for name in names if name not in CATALOGUE]:
        raise click.UsageError(f"no set is called {unknown[0]}; there are {', '.join(CATALOGUE)}")
    data = Datasets(folder)
    for name in names or CATALOGUE:
        split = CATALOGUE[name].make(Downloads(folder / "downloads", mirror))
        for part, rows in ("train", slice(split.training_rows)), ("test", slice(split.training_rows, None)):
            data.save(name, part, np.ascontiguousarray(split.samples[rows], np.float32))
            if split.labels is not None:
                data.save(name, f"{part}-labels", split.labels[rows].astype(np.int32))
        click.echo(f"{name}: {split.training_rows} training rows, {split.samples.shape[1]} features")


if __name__ == "__main__":
    main()
