"""The plan of a run: its levels, the stages within them, and the rates for each sample.

A stage is a range of sample indices that ends in a drain. Stages follow from the settings, the data's
shape and the number of ranks that take part, never from when checkpoints are due.
"""

import math
from collections.abc import Container
from dataclasses import dataclass, replace

import numpy as np

from afm_mpi.data.source import Source
from afm_mpi.lattice import Lattice
from afm_mpi.mapfile import Map
from afm_mpi.runtime.capacity import require_memory
from afm_mpi.runtime.errors import InputError
from afm_mpi.runtime.node import Node
from afm_mpi.runtime.simd import padded
from afm_mpi.runtime.together import agree_on_seed
from afm_mpi.samples.share import held_bytes
from afm_mpi.settings import Settings
from afm_mpi.training import paper, recipe

UNROUTED_UNITS = 256  # so few are quicker to search than to look up

_LARGEST_DEFAULT_SIDE = 256
_RATE_SPANS = 256
_GENTLE = 0.7  # where in the last level's schedule a run that starts from a map begins
_BASE_BYTES = 300 << 20  # Python, its libraries, batches in flight and scoring


@dataclass(frozen=True)
class Level:
    """A lattice that trains on the samples from `start` to `stop`, in full from `whole` on."""

    lattice: Lattice
    start: int
    whole: int
    stop: int
    reach: float


@dataclass(frozen=True)
class Stage:
    """Samples of one level that flow without a pause, in `steps` batches. If `checked`, an audit follows."""

    level: Level
    start: int
    stop: int
    steps: int
    checked: bool


class Plan:
    """The plan for settings that `resolve` has completed."""

    def __init__(self, settings: Settings, source: Source, continued: bool = False) -> None:
        assert settings.shape is not None and settings.seed is not None
        self.seed = settings.seed
        self.lattice = Lattice(*settings.shape, settings.lattice == "hexagonal", settings.toroidal)
        self.paper = settings.preset == "paper"
        self.threshold = settings.cascade_threshold or self.lattice.degree
        self.source = source
        self._begin = _GENTLE if continued else 0.0
        lattices = [self.lattice]
        if self.paper:
            paper.refuse_endless_cascades(settings, self.lattice, self.threshold)
            counts = [paper.SAMPLES_A_UNIT * self.lattice.units]
        else:
            if not continued and "levels" not in settings.without:
                lattices = recipe.level_lattices(self.lattice)
            counts = recipe.level_samples(lattices, settings)
        self.samples = settings.samples or sum(counts)
        self.settings = replace(settings, samples=self.samples)
        stops = [self.samples * int(end) // sum(counts) for end in np.cumsum(counts)]
        self.levels = [
            Level(lattice, start, stop, stop, 1.0 if self.paper else recipe.reach(settings))
            for lattice, start, stop in zip(lattices, [0, *stops], stops, strict=False)
        ]
        last = self.levels[-1]
        length = last.stop - last.start
        part = 0 if continued or self.paper else recipe.sketched_part(length / self.lattice.units)
        self.levels[-1] = replace(last, whole=last.start + int(part * length))

    def stage(self, level: Level, start: int, crew: int, widths: tuple[int, int]) -> Stage:
        """The stage that begins at a sample, for `crew` ranks and vectors of some widths."""
        units, length, width = level.lattice.units, level.stop - level.start, sum(widths)
        last = level is self.levels[-1]
        # Stages take a second or two, so that a request to stop is soon met.
        if self.paper:
            # A batch explores the weights of one moment, and late firings smooth the map: keep both small.
            batch = max(1, min(units // 4, 256) // min(crew, 8))
            checks, least_steps = 10, 1
            stages = length * units * (width + 256) // (crew << 36)
        else:
            # On a large map, large batches are sorted so that they use the cache better.
            batch = max(
                min(4096 if crew < 8 else 8192, (1 << 19) // width),
                min(units // (8 * crew), (1 << 21) // width),
                16,
            )
            # A check follows a drain, which costs the more the more ranks there are.
            checks = (4 if crew < 8 else 2) if last and units > UNROUTED_UNITS else 1
            least_steps = (
                1
                if crew == 1 and units <= UNROUTED_UNITS
                else min(16 * crew.bit_length(), 56)
                if last
                else 12
            )
            stages = length * (width + 256) // (crew << 29)
        stages = checks * max(1, round(stages / checks))
        number = ((start - level.start + 1) * stages - 1) // length + 1
        stop = level.start + number * length // stages
        checked = number % (stages // checks) == 0 or stop == level.stop
        if start < level.whole < stop and widths[0] < padded(self.source.features):
            stop, checked = level.whole, False
        count = stop - start
        steps = max(-(-count // (batch * crew)), -(-least_steps * count // length))
        return Stage(level, start, stop, min(steps, count), checked)

    def rates(self, stage: Stage, lifted: bool) -> np.ndarray:
        """The table of `Activity.rates`. `lifted`: the level has gone from a sketch to all features."""
        level = stage.level
        spans = (np.arange(_RATE_SPANS) + 0.5) / _RATE_SPANS
        length = level.stop - level.start
        time = (stage.start - level.start + spans * (stage.stop - stage.start)) / length
        if self.paper:
            columns = paper.rates(self.settings, self.lattice.units, self._begin + (1 - self._begin) * time)
        else:
            last = level is self.levels[-1]
            timing = recipe.Timing(
                last, length / level.lattice.units, self._begin, lifted and not self._begin
            )
            columns = [*recipe.rates(self.settings, level.lattice, self.source.rows, timing, time)]
        table = np.empty((_RATE_SPANS, len(columns)), np.float32)
        for column, values in enumerate(columns):
            table[:, column] = values
        return table

    def owners(self, level: Level, ranks: int) -> int:
        """How many ranks own strips of a level: thinner strips would cost more in messages than they save."""
        if level is self.levels[-1]:
            return min(ranks, max(2, level.lattice.units // 256))
        return min(ranks, max(1, level.lattice.units // 1024))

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


async def resolve(
    node: Node, settings: Settings, source: Source, start: Map | None = None, named: Container[str] = ()
) -> Plan:
    """Fill in the settings that follow from the data, from the map to start from, or from chance.

    A setting that has its default gives way to the map's, unless the user has `named` it.
    """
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
            if asked != values[name] and (name in named or asked != getattr(Settings, name)):
                raise InputError(f"{name} is {asked}, but that of the map to start from is {values[name]}")
    elif settings.shape is None:
        side = min(max(2, round(math.sqrt(5 * math.sqrt(source.rows)))), _LARGEST_DEFAULT_SIDE)
        side = max(side, math.ceil(math.sqrt(settings.clusters or 1)))
        values["shape"] = (side + (side % 2 if settings.toroidal else 0),) * 2
    values["seed"] = await agree_on_seed(node, settings.seed)
    values["labelling"] = settings.chosen_labelling
    return Plan(replace(settings, **values), source, continued=start is not None)  # type: ignore[arg-type]
