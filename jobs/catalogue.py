"""The public data sets of the experiments: where each comes from, and how it becomes arrays."""

import functools
import gzip
import hashlib
import io
import tarfile
import urllib.request
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click
import numpy as np
import rdata
from numpy.lib.stride_tricks import sliding_window_view
from sklearn import datasets

_MNIST = "https://ossci-datasets.s3.amazonaws.com/mnist/"
_FASHION = "https://github.com/zalandoresearch/fashion-mnist/raw/master/data/fashion/"
_CRAN = "https://cran.r-project.org/src/contrib/Archive/mlbench/"
_MLBENCH = "mlbench_2.1-3.tar.gz"
ORIGINS = {"mnist": _MNIST, "fashion": _FASHION, "mlbench": _CRAN}

# SHA-256 of each file after gunzip, because mirrors compress the same bytes differently.
CHECKSUMS = {
    "fashion/t10k-images-idx3-ubyte.gz": "5b4141f0afbad91edebe8549f8fcffe087ea10ca49f1dbef5c9a5cd8815ce37b",
    "fashion/t10k-labels-idx1-ubyte.gz": "0402a96d92fd2663957122ceb108a494c5af83dab82d92729df917d7dec38c34",
    "fashion/train-images-idx3-ubyte.gz": "c59f468a2f672dc815687fe0f83887768d799fd8a3f3276145d20f83aa44d888",
    "fashion/train-labels-idx1-ubyte.gz": "bad3541b69d912435c50bb6ba87bec294ff4f6a2e1246121d8633921760443d9",
    "mlbench/mlbench_2.1-3.tar.gz": "3a0b696a8a5c4751952d2326dc6044ba74b5d5af381c4c8d1c4a268b2a3ce9a6",
    "mnist/t10k-images-idx3-ubyte.gz": "0fa7898d509279e482958e8ce81c8e77db3f2f8254e26661ceb7762c4d494ce7",
    "mnist/t10k-labels-idx1-ubyte.gz": "ff7bcfd416de33731a308c3f266cc351222c34898ecbeaf847f06e48f7ec33f2",
    "mnist/train-images-idx3-ubyte.gz": "ba891046e6505d7aadcbbe25680a0738ad16aec93bde7f9b65e87a2fc25776db",
    "mnist/train-labels-idx1-ubyte.gz": "65a50cbbf4e906d70832878ad85ccda5333a97f0f4c3dd2ef09a8a9eef7101c5",
}


@dataclass(frozen=True)
class Split:
    """A data set's samples, with labels if it has any; the first ``training_rows`` are for training."""

    samples: np.ndarray
    labels: np.ndarray | None
    training_rows: int


@dataclass(frozen=True)
class Downloads:
    """Checked files, kept in ``folder``. A mirror has them under the names of ``CHECKSUMS``."""

    folder: Path
    mirror: str | None = None

    def read(self, name: str) -> bytes:
        """The contents of a file after gunzip, downloaded if need be."""
        path = self.folder / name
        origin, file_name = name.split("/")
        address = f"{self.mirror.rstrip('/')}/{name}" if self.mirror else ORIGINS[origin] + file_name
        kept = path.exists()
        where = path if kept else address
        try:
            if kept:
                packed = path.read_bytes()
            else:
                with urllib.request.urlopen(address, timeout=60) as response:
                    packed = response.read()
            contents = gzip.decompress(packed)
        except (OSError, EOFError, ValueError, zlib.error) as error:
            raise click.UsageError(f"cannot read {where}: {error}") from error
        if hashlib.sha256(contents).hexdigest() != CHECKSUMS[name]:
            raise click.UsageError(f"{where} does not have the expected checksum")
        if not kept:
            path.parent.mkdir(parents=True, exist_ok=True)
            draft = path.with_suffix(".draft")
            draft.write_bytes(packed)
            draft.replace(path)
        return contents


def _images(origin: str, downloads: Downloads) -> Split:
    """An MNIST-like set, with pixels divided by 255."""

    def parts(kind: str, header_bytes: int) -> list[np.ndarray]:
        files = [downloads.read(f"{origin}/{part}-{kind}-ubyte.gz") for part in ("train", "t10k")]
        return [np.frombuffer(file, np.uint8, offset=header_bytes) for file in files]

    pixels, labels = np.concatenate(parts("images-idx3", 16)), parts("labels-idx1", 8)
    return Split(pixels.reshape(-1, 28 * 28) / np.float32(255), np.concatenate(labels), len(labels[0]))


def _mlbench(table: str, label: str, training_rows: int | None, downloads: Downloads) -> Split:
    """A table of R's mlbench package, unscaled, with its customary split if it has one."""
    with tarfile.open(fileobj=io.BytesIO(downloads.read(f"mlbench/{_MLBENCH}"))) as archive:
        member: Any = archive.extractfile(f"mlbench/data/{table}.rda")
        frame = rdata.read_rda(member, default_encoding="ascii")[table]
    labels = frame.pop(label).cat.codes.to_numpy()
    samples = frame.astype(float).to_numpy()
    return Split(samples, labels, training_rows) if training_rows else _shuffled(samples, labels)


def _shuffled(samples: np.ndarray, labels: np.ndarray) -> Split:
    """Hold out a random quarter."""
    order = np.random.RandomState(0).permutation(len(samples))
    return Split(samples[order], labels[order], len(samples) * 3 // 4)


def _patches(height: int, width: int, training_rows: int, downloads: Downloads) -> Split:
    """Distinct colour patches of scikit-learn's two photographs."""
    photographs = np.stack(datasets.load_sample_images().images)
    windows = sliding_window_view(photographs, (height, width), axis=(1, 2))
    return _draw_windows(windows, training_rows)


def _large(downloads: Downloads) -> Split:
    """Two million 4×8 patches from the middle of the Fashion-MNIST images, where few are blank."""
    images = np.frombuffer(downloads.read("fashion/train-images-idx3-ubyte.gz"), np.uint8, offset=16)
    middles = images.reshape(-1, 28, 28)[:, 6:22, 6:22]
    return _draw_windows(sliding_window_view(middles, (4, 8), axis=(1, 2)), 2_000_000)


def _draw_windows(windows: np.ndarray, training_rows: int) -> Split:
    """Draw from an array whose first three axes are the image and the place in it."""
    places = windows.shape[:3]
    chosen = np.random.RandomState(0).permutation(int(np.prod(places)))[: training_rows + 10_000]
    patches = windows[np.unravel_index(chosen, places)].reshape(len(chosen), -1)
    return Split(patches / np.float32(255), None, training_rows)


def _whitened(downloads: Downloads) -> Split:
    """Fashion-MNIST with each principal variance replaced by its square root: a far flatter spectrum."""
    images = _images("fashion", downloads)
    training = images.samples[: images.training_rows]
    variances, axes = np.linalg.eigh(np.cov(training, rowvar=False))
    whitening = ((axes * variances**-0.25) @ axes.T).astype(np.float32)
    return Split((images.samples - training.mean(axis=0)) @ whitening, images.labels, images.training_rows)


@dataclass(frozen=True)
class Entry:
    """How to make a set, and the side of the map that it is tried on."""

    make: Callable[[Downloads], Split]
    side: int


def _table(table: str, label: str, training_rows: int | None = None) -> Callable[[Downloads], Split]:
    return functools.partial(_mlbench, table, label, training_rows)


def _bundled(load: Callable[..., tuple[np.ndarray, np.ndarray]]) -> Callable[[Downloads], Split]:
    return lambda downloads: _shuffled(*load(return_X_y=True))


CATALOGUE = {
    "fashion": Entry(functools.partial(_images, "fashion"), 34),
    "mnist": Entry(functools.partial(_images, "mnist"), 34),
    "letter": Entry(_table("LetterRecognition", "lettr", 15_000), 34),
    "satimage": Entry(_table("Satellite", "classes", 4_435), 34),
    "shuttle": Entry(_table("Shuttle", "Class", 43_500), 34),
    "dna": Entry(_table("DNA", "Class", 2_000), 16),
    "digits": Entry(_bundled(datasets.load_digits), 14),
    "vehicle": Entry(_table("Vehicle", "Class"), 12),
    "pima": Entry(_table("PimaIndiansDiabetes", "diabetes"), 11),
    "cancer": Entry(_bundled(datasets.load_breast_cancer), 10),
    "ionosphere": Entry(_table("Ionosphere", "Class"), 9),
    "sonar": Entry(_table("Sonar", "Class"), 8),
    "glass": Entry(_table("Glass", "Type"), 8),
    "iris": Entry(_bundled(datasets.load_iris), 7),
    "patches": Entry(functools.partial(_patches, 14, 14, 60_000), 34),
    "whitened": Entry(_whitened, 34),
    "large": Entry(_large, 34),
}
