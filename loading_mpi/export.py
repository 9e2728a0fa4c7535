"""A network as BLIF or Verilog. Inputs are x, outputs y, and gate j of hidden layer k is ``hk_j``."""

from collections.abc import Iterator, Sequence
from typing import Any

from loading_mpi.network import cut_layers

_BLOCK = 1 << 16
_NAMES_A_LINE = 16
_COVERS = [
    "".join(f"{cell:02b} 1\n" for cell in range(4) if gate >> cell & 1) or "-- 0\n" for gate in range(16)
]
_FORMULAS = (
    *("1'b0", "~({0} | {1})", "~{0} & {1}", "~{0}", "{0} & ~{1}", "~{1}", "{0} ^ {1}", "~({0} & {1})"),
    *("{0} & {1}", "~({0} ^ {1})", "{1}", "~{0} | {1}", "{0}", "{0} | ~{1}", "{0} | {1}", "1'b1"),
)


def _nodes(layers: Sequence[Any]) -> Iterator[tuple[int, str, str, str]]:
    """Each gate with its inputs and output, after the gates that it reads."""
    names = ["x[{}]", *(f"h{number}_{{}}" for number in range(len(layers) - 1)), "y[{}]"]
    width = len(layers[-1])
    for start in range(0, width, _BLOCK):
        for number, gates in enumerate(cut_layers(layers, start, min(start + _BLOCK, width))):
            written = len(layers) - 1 - number if start else 0  # with the block before
            below, above = names[number].format, names[number + 1].format
            for place, gate in enumerate(gates[written:].tolist(), start + written):
                yield gate, below(place), below(place + 1), above(place)


def blif(layers: Sequence[Any]) -> Iterator[str]:
    """The text of a BLIF model named ``network``."""
    yield ".model network\n"
    for keyword, name, count in (("inputs", "x", len(layers[0]) + 1), ("outputs", "y", len(layers[-1]))):
        for start in range(0, count, _NAMES_A_LINE):
            places = range(start, min(start + _NAMES_A_LINE, count))
            yield f".{keyword} {' '.join(f'{name}[{place}]' for place in places)}\n"
    for gate, left, right, output in _nodes(layers):
        yield f".names {left} {right} {output}\n{_COVERS[gate]}"
    yield ".end\n"


def verilog(layers: Sequence[Any]) -> Iterator[str]:
    """The text of a Verilog-2001 module named ``network``, whose bit 0 is the leftmost."""
    yield f"module network (input [0:{len(layers[0])}] x, output [0:{len(layers[-1]) - 1}] y);\n"
    for gate, left, right, output in _nodes(layers):
        keyword = "assign" if output.startswith("y") else "wire"
        yield f"  {keyword} {output} = {_FORMULAS[gate].format(left, right)};\n"
    yield "endmodule\n"
