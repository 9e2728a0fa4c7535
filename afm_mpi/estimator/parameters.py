"""The estimators' parameters: the settings under scikit-learn's names, and two that only Python has."""

import inspect
import textwrap
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator

from afm_mpi.settings import RULES, Settings

_SETTINGS = {"random_state" if name == "seed" else name: name for name in RULES}
_OBJECTS = {
    "start": "A map to go on from: a path (.h5 or .wts), a fitted estimator, or an array of weights.",
    "comm": "An mpi4py communicator to train on; every rank passes the same X. By default no MPI is used.",
}
_SIGNATURE = inspect.Signature(
    [
        inspect.Parameter("self", inspect.Parameter.POSITIONAL_OR_KEYWORD),
        *(
            inspect.Parameter(
                name,
                inspect.Parameter.POSITIONAL_OR_KEYWORD
                if name == "shape"
                else inspect.Parameter.KEYWORD_ONLY,
                default=getattr(Settings, _SETTINGS[name]) if name in _SETTINGS else None,
            )
            for name in (*_SETTINGS, *_OBJECTS)
        ),
    ]
)


def parameters_of(settings: Settings) -> dict[str, Any]:
    return {name: getattr(settings, setting) for name, setting in _SETTINGS.items()}


class Configured(BaseEstimator):
    """Takes each setting as a parameter, and adds their help to a subclass's docstring."""

    start: Any
    comm: Any

    def __init__(self, *arguments: Any, **parameters: Any) -> None:
        given = _SIGNATURE.bind(self, *arguments, **parameters)
        given.apply_defaults()
        del given.arguments["self"]
        self.__dict__.update(given.arguments)

    __init__.__signature__ = _SIGNATURE  # type: ignore[attr-defined]

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        texts = {name: RULES[setting].help for name, setting in _SETTINGS.items()} | _OBJECTS
        entries = [
            f"{name} : default {_SIGNATURE.parameters[name].default!r}\n{textwrap.indent(text, '    ')}"
            for name, text in texts.items()
        ]
        cls.__doc__ = "\n".join(
            [inspect.cleandoc(cls.__doc__ or ""), "", "Parameters", "----------", *entries]
        )

    def _settings(self) -> Settings:
        values = {setting: getattr(self, name) for name, setting in _SETTINGS.items()}
        if isinstance(values["seed"], np.random.RandomState | np.random.Generator):
            values["seed"] = int(values["seed"].random() * 2**31)
        return Settings(**values)

    def __sklearn_clone__(self) -> Self:
        # A communicator cannot be copied, and the clone of a fitted `start` would have no map.
        shared = {name: getattr(self, name) for name in _OBJECTS}
        stripped = object.__new__(type(self))
        stripped.__dict__.update(vars(self), **dict.fromkeys(_OBJECTS))
        return BaseEstimator.__sklearn_clone__(stripped).set_params(**shared)

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "comm": None}
