"""A command-line option for each field of `Settings`."""

import re
from collections.abc import Callable
from typing import Any

import click

from afm_mpi.settings import RULES, Rule, Settings


class Shape(click.ParamType):
    """Rows and columns, such as 34x34."""

    name = "ROWSxCOLUMNS"

    def get_metavar(self, param: click.Parameter, ctx: click.Context) -> str:
        return self.name

    def convert(
        self, value: str, param: click.Parameter | None, ctx: click.Context | None
    ) -> tuple[int, int]:
        sides = re.fullmatch(r"\s*(\d{1,12})\s*[xX×,]\s*(\d{1,12})\s*", value)
        if sides is None:
            self.fail(f"{value!r} is not ROWSxCOLUMNS, such as 34x34", param, ctx)
        return int(sides[1]), int(sides[2])


def _option(name: str, rule: Rule) -> Callable[..., Any]:
    flag, default = "--" + name.replace("_", "-"), getattr(Settings, name)
    text = ("Preset paper, " if rule.paper else "") + rule.help
    if name == "shape":
        return click.option("--map", name, type=Shape(), help=text)
    if rule.kind is bool:
        return click.option(
            f"{flag}/--no-{flag[2:]}" if default else flag, name, is_flag=True, default=None, help=text
        )
    if default not in (None, ()):
        text += f"  [default: {default}]"
    kind = click.Choice(rule.choices) if rule.choices else rule.kind
    return click.option(flag, name, type=kind, multiple=rule.kind is tuple, help=text)


def setting_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the options. They have no defaults of their own, so that `given` can tell which were omitted."""
    for name, rule in reversed(RULES.items()):
        command = _option(name, rule)(command)
    return command


def given(values: dict[str, Any]) -> dict[str, Any]:
    """The settings that the user has named."""
    return {name: value for name, value in values.items() if value not in (None, ())}
