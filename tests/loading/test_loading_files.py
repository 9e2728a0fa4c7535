"""Task files as people write them, generated tasks, and exported text."""

import re

import h5py
import numpy as np
import pytest
from loading_reference import run

from afm_mpi.runtime.errors import InputError
from afm_mpi.runtime.links import Chain
from afm_mpi.runtime.memory import simulate
from loading_mpi import export, load
from loading_mpi.tasks.files import open_task, write_task
from loading_mpi.tasks.generated import GeneratedTask

PLA = ".i 3\n.o 2\n.type fr\n.p 2\n010 1-\n110 01\n.e\n"


def read(path):
    with open_task(path) as task:
        return [array.tolist() for array in task.read(0, task.width)]


def read_text(tmp_path, text):
    (tmp_path / "task.PLA").write_bytes(text.encode())
    return read(tmp_path / "task.PLA")


@pytest.mark.parametrize(
    "text",
    [
        PLA,
        "\ufeff" + PLA.replace("\n", "\r\n"),
        PLA.replace("\n", "\r"),
        "# a title\n\n" + PLA.replace("010 1-", "  0 1 0 |\t1 ~  # a remark").replace(".e", ".END"),
        PLA.replace(".p 2\n", ".ilb a b c\n.ob x y\n").replace(".e\n", ""),
    ],
)
def test_pla_examples(tmp_path, text):
    assert read_text(tmp_path, text) == [[[0, 1, 0], [1, 1, 0]], [[1, 0], [0, 1]], [[1, 0], [1, 1]]]


def test_pla_dashes_stand_for_both_inputs(tmp_path):
    assert read_text(tmp_path, ".i 3\n.o 1\n.type fr\n-1- 1\n000 0\n")[:2] == [
        [[0, 1, 0], [0, 1, 1], [1, 1, 0], [1, 1, 1], [0, 0, 0]],
        [[1], [1], [1], [1], [0]],
    ]


def test_pla_covers_ask_for_zero_elsewhere(tmp_path):
    stimuli, responses, care = read_text(tmp_path, ".i 2\n.o 1\n.type fd\n1- 1\n11 0\n01 -\n")
    assert (stimuli, responses, care) == (
        [[0, 0], [0, 1], [1, 0], [1, 1]],
        [[0], [0], [1], [1]],
        [[1], [0], [1], [1]],
    )


def test_pla_needs_no_type_if_it_has_one_reading(tmp_path):
    assert read_text(tmp_path, ".i 2\n.o 1\n00 0\n01 1\n10 1\n11 0\n")[1] == [[0], [1], [1], [0]]
    assert read_text(tmp_path, f".i 30\n.o 29\n{'0' * 30} {'1' * 29}\n")[1] == [[1] * 29]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("010", "020", "line 5: found '2'"),
        ("1-", "1,", "line 5: found ','"),
        ("010", "01", "line 5: 4 values"),
        (".p 2", ".p 3", ".p says 3"),
        (".type fr\n", "", "no .type line"),
        ("fr", "r", ".type is r"),
        (".i 3", ".i three", "line 1: .i takes one whole number"),
        (".i 3\n", "", "lacks the lines"),
        (".o 2", ".o 2\n.o 3", "was 2 before"),
        (".p 2", ".phase 01", ".phase is not supported"),
        (".e\n", ".e\n111 00\n", "more after .e"),
        (PLA, f".i 40\n.o 39\n.type fr\n{'-' * 40} {'1' * 39}\n", "too many examples"),
    ],
)
def test_bad_pla_names_its_cause(tmp_path, old, new, cause):
    with pytest.raises(InputError, match=cause):
        read_text(tmp_path, PLA.replace(old, new))


@pytest.mark.parametrize("suffix", [".h5", ".npz", ".pla"])
@pytest.mark.parametrize(("width", "ranks"), [(2, 4), (5000, 3)])
def test_generated_tasks_are_the_same_in_every_file_and_on_any_ranks(tmp_path, suffix, width, ranks):
    task, path = GeneratedTask(70, width, 2, seed=5, noise=0.1), tmp_path / f"task{suffix}"
    simulate(lambda node: write_task(node, path, task, {}), ranks, Chain)
    assert read(path) == [array.tolist() for array in task.read(0, width)]


def test_kinds_of_generated_task():
    clean, noisy = (GeneratedTask(20, 5000, 3, 1, noise=noise).read(0, 5000) for noise in (0, 0.1))
    assert load(clean.stimuli, clean.responses).loadable
    assert (clean.responses != noisy.responses).mean() == pytest.approx(0.1, abs=0.005)
    uniform = GeneratedTask(20, 50, 2, 1, hidden=(1,)).read(0, 50)
    assert (uniform.responses == run([[1] * 51, [1] * 50], uniform.stimuli)).all()
    random = GeneratedTask(20, 5000, 3, 1, hidden=None).read(0, 5000)
    assert random.responses.mean() == pytest.approx(0.5, abs=0.01)
    assert not load(random.stimuli, random.responses).loadable


def test_bad_array_files_name_their_cause(tmp_path):
    np.savez(tmp_path / "names.npz", x=[[0, 1]], responses=[[0]])
    np.savez(tmp_path / "pickle.npz", stimuli=np.array([[None, 1]]), responses=[[0]])
    (tmp_path / "cut.npz").write_bytes((tmp_path / "names.npz").read_bytes()[:100])
    (tmp_path / "text.csv").write_text("0,1,1\n")
    with h5py.File(tmp_path / "newer.h5", "w") as file:
        file.attrs.update(kind="task", format_version=99)
    with h5py.File(tmp_path / "virtual.h5", "w") as file:
        layout = h5py.VirtualLayout((1, 2), "u1")
        layout[:] = h5py.VirtualSource("moved.h5", "stimuli", (1, 2))
        file.create_virtual_dataset("stimuli", layout)
        file["responses"] = [[0]]
    causes = {
        "names.npz": "no array named stimuli; it has x, responses",
        "pickle.npz": "not a sound .npz file",
        "cut.npz": "not a sound .npz file",
        "text.csv": "not an HDF5 file",
        "newer.h5": "format version 99",
        "virtual.h5": "moved.h5, which is missing",
    }
    for name, cause in causes.items():
        with pytest.raises(InputError, match=cause):
            read(tmp_path / name)


def run_blif(text, signals):
    for left, right, output, cover in re.findall(r"\.names (\S+) (\S+) (\S+)\n([^.]*)", text):
        assert output not in signals
        signals[output] = int(f"{signals[left]}{signals[right]} 1" in cover)


def run_verilog(text, signals):
    for output, formula in re.findall(r"(?:wire|assign) (\S+) = (.*);", text):
        assert output not in signals
        values = re.sub(r"x\[\d+\]|h\d_\d+", lambda name: str(signals[name[0]]), formula)
        signals[output] = eval(values.replace("1'b", "")) & 1


@pytest.mark.parametrize(("write", "simulate_text"), [(export.blif, run_blif), (export.verilog, run_verilog)])
def test_exports_compute_the_network(write, simulate_text, monkeypatch):
    monkeypatch.setattr(export, "_BLOCK", 7)
    chance = np.random.default_rng(0)
    layers = [chance.permutation(np.arange(count) % 16) for count in (50, 49, 48)]
    text = "".join(write(layers))
    for stimulus in chance.integers(2, size=(12, 51)):
        signals = {f"x[{place}]": bit for place, bit in enumerate(stimulus)}
        simulate_text(text, signals)
        assert [signals[f"y[{place}]"] for place in range(48)] == run(layers, stimulus).tolist()
