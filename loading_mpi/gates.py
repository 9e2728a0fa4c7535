"""The 16 gates of two inputs, and sets of them.

A gate is its truth table: its output is ``(gate >> (2 * left + right)) & 1``.
"""

from collections.abc import Iterable

from afm_mpi.runtime.errors import InputError

GateSet = tuple[int, ...]

NAMES = (
    *("false", "nor", "less", "not-left", "greater", "not-right", "xor", "nand"),
    *("and", "xnor", "right", "at-most", "left", "at-least", "or", "true"),
)
XOR, XNOR, RIGHT, LEFT = 6, 9, 10, 12
ALL: GateSet = tuple(range(16))
SETS = {"all": ALL, "separable": tuple(gate for gate in ALL if gate not in (XOR, XNOR))}
USING_BOTH: GateSet = (1, 2, 4, 6, 7, 8, 9, 11, 13, 14)
LARGEST_DEPTH = 4

_SPELLINGS = {name: gate for gate in ALL for name in (NAMES[gate], str(gate))}


def parse_gates(gates: str | Iterable[int | str]) -> GateSet:
    """Read ``all``, ``separable``, or a list of names and truth tables such as ``nand,xor,8``."""
    words = gates.replace(",", " ").split() if isinstance(gates, str) else [str(gate) for gate in gates]
    chosen: set[int] = set()
    for word in words or [""]:
        name = word.lower().replace("_", "-")
        if name not in SETS and name not in _SPELLINGS:
            raise InputError(
                f"{word!r} is not a gate: give all, separable, or a list of truth tables "
                f"from 0 to 15 or of their names ({', '.join(NAMES)})"
            )
        chosen.update(SETS.get(name) or [_SPELLINGS[name]])
    return tuple(sorted(chosen))


def describe_gates(gates: GateSet) -> str:
    """The shortest text that `parse_gates` reads as this set."""
    named = {members: name for name, members in SETS.items()}
    return named.get(gates) or ",".join(NAMES[gate] for gate in gates)


def normal_gates(gates: GateSet) -> GateSet:
    """The gates that a hidden node need try.

    If the set is closed under negating inputs and output, whatever reads a node can undo its
    negation, so gates with output 0 at (0, 0) are enough.
    """
    closed = all(
        {15 - gate, (gate >> 2 | gate << 2) & 15, gate >> 1 & 5 | gate << 1 & 10} <= set(gates)
        for gate in gates
    )
    return tuple(gate for gate in gates if not gate & 1) if closed else gates


def useful_gates(gates: GateSet) -> GateSet:
    """`normal_gates`, less the constant if its readers can ignore an input by themselves."""
    normal = normal_gates(gates)
    spare = normal != gates and LEFT in gates and RIGHT in gates
    return tuple(gate for gate in normal if gate or not spare)
