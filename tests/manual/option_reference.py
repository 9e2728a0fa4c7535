"""The text of docs/options.md, from the commands themselves. Run this file to write the page again."""

import inspect
import re
from pathlib import Path

import click

from afm_mpi.commands import commands

PAGE = Path(__file__).parents[2] / "docs" / "options.md"
MARK = "<!-- The rest is written by `python tests/manual/option_reference.py`. -->\n"


def rows(name):
    """A command's options, as lines of a table."""
    command = commands.commands[name]
    context = click.Context(command)
    records = [
        option.get_help_record(context) for option in command.params if isinstance(option, click.Option)
    ]
    cells = [(f"`{flags}`", re.sub(r"\s+", " ", text)) for flags, text in filter(None, records)]
    return ["| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |" for row in cells]


def table(lines):
    return ["", "| Option | Meaning |", "|---|---|", *lines] if lines else []


def reference():
    common = [row for row in rows("info") if all(row in rows(name) for name in commands.commands)]
    readers = [
        name for name, command in commands.commands.items() if "data" in [p.name for p in command.params]
    ]
    reading = [
        row for row in rows(readers[0]) if all(row in rows(name) for name in readers) and row not in common
    ]
    lines = []
    for name, command in commands.commands.items():
        usage = " ".join(command.collect_usage_pieces(click.Context(command)))
        lines += [
            "",
            f"## {name}",
            "",
            "```",
            f"afm-mpi {name} {usage}",
            "```",
            "",
            inspect.cleandoc(command.help),
        ]
        lines += table([row for row in rows(name) if row not in common + reading])
    lines += ["", "## Options for reading DATA", "", f"These commands take them: {', '.join(readers)}."]
    lines += [*table(reading), "", "## Options of every command", *table(common)]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    PAGE.write_text(PAGE.read_text(encoding="utf-8").split(MARK)[0] + MARK + reference(), encoding="utf-8")
