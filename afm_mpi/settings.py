"""What a user can choose about a map. Each setting is declared here once, and serves the command
line, the estimator and the map file."""

import dataclasses
import math
import numbers
from dataclasses import dataclass
from typing import Any

from afm_mpi.runtime.errors import InputError

MOST_UNITS = 1 << 26
MOST_PAPER_UNITS = 1 << 16  # its cost grows with the square of the map: days, at this size
PARTS = ("levels", "sharing", "cascades", "sketch", "routing")


@dataclass(frozen=True)
class Rule:
    """What a setting means, and which values it takes."""

    help: str
    kind: type
    least: float = -math.inf
    most: float = math.inf
    above: bool = False  # `least` itself is not allowed
    choices: tuple[str, ...] = ()
    paper: bool = False  # only the paper's preset uses it


def _setting(default: Any, kind: type, help: str, **limits: Any) -> Any:
    return dataclasses.field(default=default, metadata={"rule": Rule(help, kind, **limits)})


@dataclass(frozen=True)
class Settings:
    """The settings of a training run. `None` stands for a value that follows from the data or the rest."""

    shape: tuple[int, int] | None = _setting(
        None, tuple, "Rows and columns of the map. By default a square of about 5 √rows units."
    )
    preset: str = _setting(
        "default",
        str,
        "The fast coarse-to-fine recipe, or the paper's algorithm.",
        choices=("default", "paper"),
    )
    seed: int | None = _setting(
        None, int, "Random seed. By default one is drawn and stored.", least=0, most=2**63 - 1
    )
    samples: int | None = _setting(
        None,
        int,
        "Samples to train on, in all. By default it follows from the size of the map.",
        least=1,
        most=1e13,
    )
    smoothness: float = _setting(
        0.3, float, "0 fits the data most closely; 1 gives the smoothest map.", least=0, most=1
    )
    lattice: str = _setting(
        "square", str, "Four or six near neighbours a unit.", choices=("square", "hexagonal")
    )
    toroidal: bool = _setting(False, bool, "Join the opposite edges of the map.")
    metric: str = _setting(
        "euclidean", str, "Distance between samples and units.", choices=("euclidean", "cosine")
    )
    scale: str = _setting(
        "none",
        str,
        "Scale each feature; stored, and applied on every later use.",
        choices=("none", "standard", "minmax"),
    )
    clusters: int | None = _setting(None, int, "Group the units into this many clusters.", least=1, most=1000)
    labelling: str | None = _setting(
        None,
        str,
        "Label a unit by its samples' vote (the default), or by its nearest sample (as the paper does).",
        choices=("vote", "nearest"),
    )
    reproducible: bool = _setting(
        False, bool, "Give the same weights for the same seed and rank count, whatever the timing."
    )
    lag: int = _setting(
        3, int, "Batches by which a rank may run ahead of its links; 0 is lock-step.", least=0, most=64
    )
    rebalance: bool = _setting(True, bool, "Move work away from slow ranks (never when reproducible).")
    without: tuple[str, ...] = _setting((), tuple, "Switch off a part of the default recipe.", choices=PARTS)
    sample_rate: float = _setting(
        0.05, float, "l_s: the winner's learning rate.", least=0, above=True, most=1, paper=True
    )
    far_links: int = _setting(20, int, "φ: far links a unit.", least=0, most=1000, paper=True)
    exploration: float = _setting(
        3.0, float, "e / N: random hops a search, per unit of the map.", least=0, most=100, paper=True
    )
    cascade_threshold: int | None = _setting(
        None,
        int,
        "θ: grains at which a unit fires. By default its near links.",
        least=1,
        most=1000,
        paper=True,
    )
    cascade_offset: float = _setting(0.5, float, "c_o: when the cascade rate passes one half.", paper=True)
    cascade_slope: float = _setting(
        0.5, float, "c_s: how slowly the cascade rate falls.", least=0, paper=True
    )
    cascade_size: float = _setting(
        0.1, float, "c_m: size of early cascades.", least=0, above=True, paper=True
    )
    cascade_decay: float = _setting(100.0, float, "c_d: how fast cascades shrink.", least=0, paper=True)

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            value = getattr(self, field.name)
            if value is not None or field.default is not None:
                value = _checked(field.name, field.metadata["rule"], value)
                object.__setattr__(self, field.name, value)
            if field.metadata["rule"].paper and self.preset != "paper" and value != field.default:
                raise InputError(
                    f"{_spoken(field.name)} is a setting of the paper's algorithm: choose the preset 'paper'"
                )
        if self.preset == "paper" and (self.without or self.smoothness != Settings.smoothness):
            raise InputError(
                "'smoothness' and 'without' are settings of the default recipe, not of the preset 'paper'"
            )
        if self.shape is not None:
            self._check_shape(*self.shape)

    def _check_shape(self, rows: int, columns: int) -> None:
        limit = MOST_PAPER_UNITS if self.preset == "paper" else MOST_UNITS
        if rows * columns > limit:
            raise InputError(
                f"a {rows}x{columns} map is beyond the {self.preset} preset's limit of {limit:,} units"
            )
        if self.lattice == "hexagonal" and self.toroidal and rows % 2:
            raise InputError(f"a hexagonal torus needs an even number of rows, not {rows}")
        if self.clusters is not None and self.clusters > rows * columns:
            raise InputError(f"a {rows}x{columns} map has too few units for {self.clusters} clusters")

    @property
    def chosen_labelling(self) -> str:
        """The labelling that was asked for, or else the preset's."""
        return self.labelling or ("nearest" if self.preset == "paper" else "vote")

    def as_dict(self) -> dict[str, Any]:
        """The settings as JSON values."""
        return {
            name: list(value) if isinstance(value, tuple) else value for name, value in vars(self).items()
        }


RULES: dict[str, Rule] = {field.name: field.metadata["rule"] for field in dataclasses.fields(Settings)}


def _spoken(name: str) -> str:
    return f"'{name.replace('_', ' ')}'"


def _is_integer(value: Any) -> bool:
    return isinstance(value, numbers.Integral) and not isinstance(value, bool)


def _checked(name: str, rule: Rule, value: Any) -> Any:
    """The value as a plain Python one, if the rule allows it."""

    def refuse(expected: str) -> InputError:
        return InputError(f"{_spoken(name)} must be {expected}, not {value!r}")

    if name == "shape":
        sides = tuple(value) if hasattr(value, "__len__") else ()
        if len(sides) != 2 or not all(_is_integer(side) and side >= 1 for side in sides):
            raise refuse("two positive integers, rows and columns")
        return tuple(map(int, sides))
    if rule.choices:
        several = rule.kind is tuple and isinstance(value, tuple | list)
        chosen = value if several else [value]
        if not all(isinstance(choice, str) and choice in rule.choices for choice in chosen):
            raise refuse(f"one of {', '.join(rule.choices)}")
        return tuple(sorted(set(chosen))) if rule.kind is tuple else str(value)
    if rule.kind is bool:
        if value not in (False, True):
            raise refuse("true or false")
        return bool(value)
    if not (
        _is_integer(value) if rule.kind is int else isinstance(value, numbers.Real) and math.isfinite(value)
    ):
        raise refuse("an integer" if rule.kind is int else "a finite number")
    if value < rule.least or (rule.above and value == rule.least):
        raise refuse(f"{'above' if rule.above else 'at least'} {rule.least:g}")
    if value > rule.most:
        raise refuse(f"at most {rule.most:g}")
    return rule.kind(value)
