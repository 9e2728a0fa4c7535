"""docs/options.md stays true to the commands."""

import click
from option_reference import MARK, PAGE, reference

from afm_mpi.commands import commands


def test_the_page_is_up_to_date():
    written = PAGE.read_text(encoding="utf-8").split(MARK)[1]
    assert written == reference(), "run `python tests/manual/option_reference.py`"


def test_every_option_is_listed_and_explained():
    page = PAGE.read_text(encoding="utf-8")
    for name, command in commands.commands.items():
        own = page.split(f"## {name}\n")[1].split("\n## ")[0]
        shared = page.split("## Options for reading DATA")[1]
        for option in command.params:
            if isinstance(option, click.Option) and not option.hidden:
                assert option.help, f"{name} {option.opts} has no help"
                assert max(option.opts, key=len) in own + shared
