"""The plan of a run: its levels, the stages within them, and the rates for each sample.

A stage is a range of sample indices that ends in a drain. Stages follow from the settings, the data's
shape and the rank count alone, never from a clock, so that checkpoints cannot change a result.
"""

import math
import secrets
from dataclasses import dataclass, replace

import numpy as np

from afm_mpi.data.source import Source
from afm_mpi.lattice import Lattice
from afm_mpi.mapfile import Map
from afm_mpi.runtime.capacity import require_memory
from afm_mpi.runtime.errors import InputError
from afm_mpi.runtime.node import Node
from afm_mpi.runtime.simd import padded
from afm_mpi.runtime.together import from_root
from afm_mpi.samples.share import held_bytes
from afm_mpi.settings import Settings
from afm_mpi.training import paper, recipe

_LARGEST_DEFAULT_SIDE = 256
_RATE_SPANS = 256
_GENTLE = 0.6  # where in the last level's schedule a run that starts from a map begins
_BASE_BYTES = 300 << 20  # Python, its libraries, batches in flight and scoring


@dataclass(frozen=True)
class Level:
    """A lattice that trains on the samples from `start` to `stop`, in full from `whole` on."""

    lattice: Lattice
    start: int
    whole: int
    stop: int


@dataclass(frozen=True)
class Stage:
    """Samples of one level that flow without a pause, in `steps` batches."""

    level: Level
    start: int
    stop: int
    steps: int


class Plan:
    """The plan for settings that `resolve` has completed."""

    def __init__(self, settings: Settings, source: Source, continued: bool = False) -> None:
        assert settings.shape is not None and settings.seed is not None
        self.seed = settings.seed
        self.lattice = Lattice(*settings.shape, settings.lattice == "hexagonal", settings.toroidal)
        self.paper = settings.preset == "paper"
        self.threshold = settings.cascade_threshold or self.lattice.degree
        self.source = source
        self._continued = continued
        lattices = [self.lattice]
        if self.paper:
            paper.refuse_endless_cascades(settings, self.lattice, self.threshold)
            counts = [paper.SAMPLES_A_UNIT * self.lattice.units]
        else:
            if not continued and "levels" not in settings.without:
                lattices = recipe.level_lattices(self.lattice)
            counts = recipe.level_samples(lattices, source.rows)
        self.samples = settings.samples or sum(counts)
        self.settings = replace(settings, samples=self.samples)
        stops = [self.samples * int(end) // sum(counts) for end in np.cumsum(counts)]
        self.levels = [
            Level(lattice, start, stop, stop)
            for lattice, start, stop in zip(lattices, [0, *stops], stops, strict=False)
        ]
        last = self.levels[-1]
        length = last.stop - last.start
        part = 0 if continued or self.paper else recipe.sketched_part(length / self.lattice.units)
        self.levels[-1] = replace(last, whole=last.start + int(part * length))

    def stage(self, level: Level, start: int, crew: int, width: int) -> Stage:
        """The stage that begins at a sample, for `crew` ranks and vectors of some width."""
        units, length = level.lattice.units, level.stop - level.start
        last = level is self.levels[-1]
        if self.paper:
            batch = min(max(1, units // 4), 256)  # explored on the weights of one moment
            stages, least_steps = max(10, length * units * (width + 256) // (crew << 36)), 1
        else:
            batch = min(4096, max(64, (1 << 19) // width))
            stages = max(4 if last and units > 256 else 1, length * (width + 256) // (crew << 27))
            least_steps = 1 if crew == 1 and units <= 256 else 96 if last and crew > 1 else 24
        number = ((start - level.start + 1) * stages - 1) // length
        stop = level.start + (number + 1) * length // stages
        stop = min(stop, level.whole) if start < level.whole else stop
        count = stop - start
        return Stage(level, start, stop, max(-(-count // (batch * crew)), -(-least_steps * count // length)))

    def rates(self, stage: Stage) -> np.ndarray:
        """The four rates of `Activity`, for each of equal spans of a stage."""
        level = stage.level
        spans = (np.arange(_RATE_SPANS) + 0.5) / _RATE_SPANS
        length = level.stop - level.start
        time = (stage.start - level.start + spans * (stage.stop - stage.start)) / length
        if self._continued:
            time = _GENTLE + (1 - _GENTLE) * time
        if self.paper:
            columns = paper.rates(self.settings, self.lattice.units, time)
        else:
            last = level is self.levels[-1]
            columns = recipe.rates(
                self.settings, self.lattice.degree, last, length / level.lattice.units, time
            )
        table = np.empty((_RATE_SPANS, len(columns)), np.float32)
        for column, values in enumerate(columns):
            table[:, column] = values
        return table

    def owners(self, level: Level, ranks: int) -> int:
        """How many ranks own strips of a level: thinner strips would cost more in messages than they save."""
        if level is self.levels[-1]:
            return min(ranks, max(2, level.lattice.units // 256))
        return min(ranks, max(1, level.lattice.units // 2048))

    def memory(self, ranks: int) -> int:
        """About the most bytes that a rank holds."""
        features = self.source.features
        strip = math.ceil(self.lattice.units / self.owners(self.levels[-1], ranks))
        vectors = strip * (4 * padded(features) + features * self.source.dtype.itemsize + 64)
        directory = self.lattice.units // 16 * 4 * min(padded(features), 192)
        return _BASE_BYTES + vectors + directory + held_bytes(self.source, 1 / ranks)

    def require_memory(self, ranks: int) -> None:
        """Refuse a map that does not fit."""
        require_memory(self.memory(ranks), f"a {self.lattice.rows}x{self.lattice.columns} map")


async def resolve(node: Node, settings: Settings, source: Source, start: Map | None = None) -> Plan:
    """Fill in the settings that follow from the data, from the map to start from, or from chance."""
    values: dict[str, object] = {}
    if start is not None:
        if start.features != source.features:
            raise InputError(
                f"the map has {start.features} features, but {source.name} has {source.features}"
            )
        # A bare codebook, as Somoclu writes it, tells nothing but its shape.
        for name in (
            ("shape", "lattice", "toroidal", "metric", "scale") if start.trained_samples else ("shape",)
        ):
            asked, values[name] = getattr(settings, name), getattr(start.settings, name)
            if asked not in (values[name], getattr(Settings, name)):
                raise InputError(f"{name} is {asked}, but that of the map to start from is {values[name]}")
    elif settings.shape is None:
        side = min(max(2, round(math.sqrt(5 * math.sqrt(source.rows)))), _LARGEST_DEFAULT_SIDE)
        side = max(side, math.ceil(math.sqrt(settings.clusters or 1)))
        values["shape"] = (side + (side % 2 if settings.toroidal else 0),) * 2
    if settings.seed is None:
        values["seed"] = await from_root(node, secrets.randbits(31))
    if settings.labelling is None:
        values["labelling"] = "nearest" if settings.preset == "paper" else "vote"
    return Plan(replace(settings, **values), source, continued=start is not None)  # type: ignore[arg-type]
