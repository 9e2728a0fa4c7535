"""Tasks as multi-output PLA files, the text format of Espresso and ABC.

Under ``.type fr`` (or ``fdr``) each line is an example, and inputs that no line lists are free. Under
``f`` and ``fd`` the lines cover the 1s, and every other input asks for 0.
"""

import itertools
from pathlib import Path

import numpy as np

from afm_mpi.runtime.errors import InputError
from loading_mpi.tasks.task import StoredTask, Task

_MOST_FREE_INPUTS = 22
_MOST_BITS = 1 << 30  # that dashes may expand to
_ZERO, _ONE, _DASH = b"01-"
_NUMBERS = (".i", ".o", ".p")
_IGNORED = (".ilb", ".ob", ".model")


def read_pla(path: Path) -> StoredTask:
    """Read a whole file, or name the line that is wrong."""
    header, lines = _split(path)
    if ".i" not in header or ".o" not in header:
        raise InputError(f"{path} is not a PLA file: it lacks the lines .i INPUTS and .o OUTPUTS")
    inputs, outputs = int(header[".i"]), int(header[".o"])
    for number, line in lines:
        if wrong := line[:inputs].strip("01-")[:1] or line[inputs:].strip("01-~")[:1]:
            raise InputError(f"{path}, line {number}: found {wrong!r} where 0, 1 or - should be")
        if len(line) != inputs + outputs:
            raise InputError(
                f"{path}, line {number}: {len(line)} values, but .i and .o ask for {inputs} + {outputs}"
            )
    if int(header.get(".p", len(lines))) != len(lines):
        raise InputError(f"{path}: .p says {header['.p']} lines of values, but there are {len(lines)}")
    if not lines:
        raise InputError(f"{path} has no lines of values")
    table = np.frombuffer("".join(line for _, line in lines).encode(), np.uint8).reshape(len(lines), -1)
    cubes, marks = table[:, :inputs], table[:, inputs:]
    kind = header.get(".type") or _evident_type(path, cubes)
    if kind not in ("f", "fd", "fr", "fdr"):
        raise InputError(f"{path}: .type is {kind}, but must be fr, fdr, f or fd")
    stimuli, line_of = _expand(path, cubes)
    marks = marks[line_of]
    if "r" in kind:
        care = (marks == _ZERO) | (marks == _ONE)
        return StoredTask(stimuli, marks == _ONE, None if care.all() else care)
    every, _ = _expand(path, np.full((1, inputs), _DASH, np.uint8))
    row = stimuli @ (1 << np.arange(inputs)[::-1])
    ones, spare = np.zeros((2, len(every), outputs), bool)
    np.logical_or.at(ones, row, marks == _ONE)
    np.logical_or.at(spare, row, (marks == _DASH) & (kind == "fd"))
    return StoredTask(every, ones, ~spare if spare.any() else None)


def _split(path: Path) -> tuple[dict[str, str], list[tuple[int, str]]]:
    """The header's values, and each line of values with its number."""
    header: dict[str, str] = {}
    lines, ended = [], False
    for number, line in enumerate(path.read_text("utf-8-sig", "replace").split("\n"), 1):
        words = line.partition("#")[0].replace("|", " ").split()
        if not words or (keyword := words[0].lower()) in _IGNORED:
            continue
        value = "".join(words[1:2]).lower()
        if keyword in (".e", ".end"):
            ended = True
        elif ended:
            raise InputError(f"{path}, line {number}: there is more after .e, which ends a PLA file")
        elif not keyword.startswith("."):
            lines.append((number, "".join(words)))
        elif keyword not in (*_NUMBERS, ".type"):
            raise InputError(f"{path}, line {number}: {keyword[:20]} is not supported")
        elif len(words) != 2 or (keyword in _NUMBERS and not (value.isdecimal() and len(value) < 19)):
            wanted = "one whole number" if keyword in _NUMBERS else "one word, such as fr"
            raise InputError(f"{path}, line {number}: {keyword} takes {wanted}")
        elif header.setdefault(keyword, value) != value:
            raise InputError(f"{path}, line {number}: {keyword} was {header[keyword]} before")
    return header, lines


def _evident_type(path: Path, cubes: np.ndarray) -> str:
    """The type of a file that names none, if only one reading is possible or both agree."""
    inputs = cubes.shape[1]
    plain = _DASH not in cubes
    if plain and (inputs > _MOST_FREE_INPUTS or len(np.unique(cubes, axis=0)) == len(cubes) == 1 << inputs):
        return "fr"
    raise InputError(
        f"{path} has no .type line, so it is unclear what inputs that it does not list ask for: "
        "add `.type fr` if the lines are examples, or `.type fd` if all other inputs ask for 0"
    )


def _expand(path: Path, cubes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Every stimulus that the lines stand for, and the line of each."""
    dashes = cubes == _DASH
    free = dashes.sum(axis=1)
    counts = 1 << np.minimum(free, _MOST_FREE_INPUTS + 1)
    if free.max() > _MOST_FREE_INPUTS or (counts - 1).sum() * cubes.shape[1] > _MOST_BITS:
        raise InputError(
            f"{path} stands for too many examples to list, through - among its inputs or through "
            "a .type of f or fd; give the examples themselves, under `.type fr`"
        )
    line_of = np.repeat(np.arange(len(cubes)), counts)
    stimuli = (cubes == _ONE).view(np.uint8)[line_of]
    for line, (start, stop) in enumerate(itertools.pairwise([0, *np.cumsum(counts)])):
        for bit, place in enumerate(np.flatnonzero(dashes[line])[::-1] if free[line] else ()):
            stimuli[start:stop, place] = np.arange(stop - start) >> bit & 1
    return stimuli, line_of


def write_pla(path: Path, task: Task) -> None:
    """Write a task in which every response counts, one example a line."""
    slab = task.read(0, task.width)
    with path.open("wb") as file:
        file.write(f".i {task.width + task.depth}\n.o {task.width}\n.type fr\n.p {task.examples}\n".encode())
        for stimulus, response in zip(slab.stimuli, slab.responses, strict=True):
            file.write(b"%b %b\n" % ((stimulus + _ZERO).tobytes(), (response + _ZERO).tobytes()))
        file.write(b".e\n")
