"""Exported networks in the real tools. Not among the default tests.

Needs Debian's packages yosys and iverilog.

    pytest tests/loading/check_exports.py
"""

import re
import subprocess

import h5py
import numpy as np
import pytest
from loading_reference import ALL, planted, run


def bits(row):
    return "".join(map(str, row))


@pytest.fixture(params=[1, 2, 3, 4, "every gate"])
def task(request, tmp_path, mpirun):
    """A task, whose network is in net.blif and net.v."""
    chance = np.random.default_rng(0)
    if request.param == "every gate":
        layers = [chance.permutation(np.resize(ALL, count)) for count in (101, 100)]
        stimuli = chance.integers(2, size=(24, 102))
        responses = run(layers, stimuli)
        with h5py.File(tmp_path / "net.h5", "w") as file:
            file["gates/0"], file["gates/1"] = layers
    else:
        stimuli, responses = planted(chance, 100, request.param, 24)
        np.savez(tmp_path / "task.npz", stimuli=stimuli, responses=responses)
        mpirun(None, "loading-mpi", "solve", "task.npz", "-o", "net.h5")
    for name in ("net.blif", "net.v"):
        mpirun(None, "loading-mpi", "export", "net.h5", "-o", name)
    return stimuli, responses


def tool(folder, *command):
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True)
    assert "warning" not in (done.stdout + done.stderr).lower()
    return done.stdout


def test_yosys_evaluates_the_blif(task, tmp_path):
    stimuli, responses = task
    lines = [f"eval -set x {len(row)}'b{bits(row[::-1])} -show y" for row in stimuli]
    (tmp_path / "check.ys").write_text("\n".join(["read_blif -wideports net.blif", "techmap", *lines]))
    found = re.findall(r"Eval result: \\y = \d+'([01]+)", tool(tmp_path, "yosys", "check.ys"))
    assert found == [bits(row[::-1]) for row in responses]


def test_icarus_simulates_the_verilog(task, tmp_path):
    stimuli, responses = task
    steps = "\n".join(f'x = {len(row)}\'b{bits(row)}; #1 $display("%b", y);' for row in stimuli)
    (tmp_path / "bench.v").write_text(
        f"module bench; reg [0:{stimuli.shape[1] - 1}] x; wire [0:{responses.shape[1] - 1}] y;\n"
        f"network tested (.x(x), .y(y)); initial begin\n{steps}\nend endmodule\n"
    )
    tool(tmp_path, "iverilog", "-g2001", "-Wall", "-o", "bench", "bench.v", "net.v")
    assert tool(tmp_path, "vvp", "bench").split() == [bits(row) for row in responses]
