"""Each driver at its tiny size, through to the figures and tables."""

import shlex
import subprocess
import sys

import numpy as np
import pytest
from click.testing import CliRunner
from launching import OPEN_MPI_SETTINGS, ROOT, launcher

import analysis.ablation
import analysis.benchmark
import analysis.paper_afm
import analysis.scaling
import analysis.targets
from afm_mpi.runtime.memory import Network
from afm_mpi.settings import Settings
from analysis.runs import read_runs
from jobs import ablation, benchmark, paper_afm, peers, scaling
from jobs.datasets import Datasets
from jobs.results import Study
from jobs.trials import Trial, run_trials


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """Three blobs, under the names of the real sets."""
    data, random = Datasets(tmp_path_factory.mktemp("sets")), np.random.default_rng(0)
    for name in ("fashion", "mnist", "letter", "large"):
        for part, rows in ("train", 600), ("test", 200):
            labels = random.integers(3, size=rows)
            data.save(name, part, (random.normal(size=(rows, 8)) + 5 * np.eye(8)[labels]).astype(np.float32))
            data.save(name, f"{part}-labels", labels)
    return data


@pytest.fixture
def study(tmp_path, monkeypatch):
    for name, value in OPEN_MPI_SETTINGS.items():
        monkeypatch.setenv(name, value)
    return Study(tmp_path, "tiny", shlex.join(launcher("{ranks}")))


def invoke(module, *arguments):
    result = CliRunner().invoke(module.main, [str(word) for word in arguments], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def drive(module, data, study, *arguments):
    options = ["--results", study.folder, "--size", study.size, "--launcher", study.launcher]
    invoke(module, *arguments, "--data", data.folder, *options)
    return study.folder / study.size


def drawn(folder):
    return {path.stem for path in folder.glob("*.png")}


def test_the_afm_paper(data, study, tmp_path):
    results = drive(paper_afm, data, study)
    assert read_runs(results, "afm-tables").test_precision.item() > 0.9
    errors = read_runs(results, "afm-exploration").set_index("exploration").search_error.map(np.mean)
    assert errors[3.0] < errors[0.1]
    printed = invoke(analysis.paper_afm, results, "--figures", tmp_path)
    assert printed.count("### ") == 9 and "nan" not in printed
    assert len(drawn(tmp_path)) == 7


def test_the_ablation(data, study, tmp_path):
    results = drive(ablation, data, study)
    runs = read_runs(results, "ablation").set_index("without")
    assert runs.firings["cascades"].sum() == 0 < runs.firings["nothing"].sum()
    assert invoke(analysis.ablation, results, "--figures", tmp_path).count("| letter 8×8 |") == 6
    assert drawn(tmp_path) == {"ablation"}


class PlainBatchSom:
    """Takes a peer's place, since the tests do not install the peers."""

    module = "numpy"

    def train(self, samples, weights, schedule):
        places = np.stack(np.mgrid[: schedule.side, : schedule.side], axis=-1).reshape(-1, 2)
        for epoch in range(schedule.epochs):
            winners = places[self.predictor(weights)(samples)]
            pull = np.exp(-((places[:, None] - winners) ** 2).sum(axis=2) / (2 * schedule.sigma(epoch) ** 2))
            weights = (pull @ samples / pull.sum(axis=1, keepdims=True)).reshape(weights.shape)
        return weights

    def predictor(self, weights):
        units = weights.reshape(-1, weights.shape[2])
        return lambda samples: ((samples[:, None] - units) ** 2).sum(axis=2).argmin(axis=1)


def test_the_benchmark(data, study, tmp_path, monkeypatch):
    monkeypatch.setitem(peers.PEERS, "xpysom", PlainBatchSom())
    parts = benchmark.PARTS.keys() - {"commands", "classification"}  # which start many processes
    results = drive(benchmark, data, study, *sorted(parts), "--peer", "xpysom", "--cores", 1)
    ours, theirs = read_runs(results, "ours"), read_runs(results, "reference")
    assert ours.quantization_error.item() == pytest.approx(theirs.quantization_error.median(), rel=0.1)
    printed = invoke(analysis.benchmark, results, "--figures", tmp_path)
    assert printed.count("### ") == 9 and "nan" not in printed
    assert drawn(tmp_path) == {"time-against-quality"}


def test_scaling(data, study, tmp_path):
    parts = ["simulated", "simulated-curves", "loading", "rank-counts", "sorted-rows", "hindered"]
    parts += ["speed-up"]
    parts += ["memory"] * (sys.platform == "linux")
    results = drive(scaling, data, study, *parts, "--ranks", 1)
    printed = invoke(analysis.targets, results) + invoke(analysis.scaling, results, "--figures", tmp_path)
    assert "Two ranks, hindered" in printed and "Simulated ranks" in printed and "nan" not in printed
    assert "Two ranks against one" in printed
    names = {f"{program}-{kind}" for program in ("afm", "loading") for kind in ("scaling", "traffic", "busy")}
    assert drawn(tmp_path) == {*names, "afm-hindered"}


def test_hindered_ranks_are_late_but_lose_nothing(data, study):
    settings = Settings(shape=(24, 24), seed=0, samples=4000, reproducible=True, lag=0)
    networks = (None, Network(latency=0.002, jitter=0.0005), Network(latency=0, slowdown={1: 20}))
    trials = [Trial(settings, network) for network in networks]
    plain, late, slow = run_trials(study, data.path("letter", "train"), trials, 2)
    assert np.array_equal(plain.weights, late.weights) and np.array_equal(plain.weights, slow.weights)
    assert late.record["seconds"] > 20 * 0.002
    assert slow.record["rank_busy_seconds"].argmax() == 1


def test_scaling_plots_of_a_users_own_files(data, tmp_path, mpirun):
    for ranks in (None, 2):
        mpirun(ranks, "afm-mpi", "train", data.path("letter", "train"), "-o", f"map-{ranks}.h5")
        mpirun(ranks, "loading-mpi", "solve", "-o", f"net-{ranks}.h5")
    printed = invoke(analysis.scaling, *tmp_path.glob("*.h5"), "--cores", 1, "--figures", tmp_path)
    assert printed.count("| 1 | measured |") == printed.count("| 2 | oversubscribed |") == 2
    assert {"afm-scaling", "loading-scaling"} <= drawn(tmp_path)
    refused = CliRunner().invoke(analysis.scaling.main, [str(data.path("letter", "train"))])
    assert refused.exit_code == 2 and "letter-train.npy" in refused.output


def test_analysis_needs_neither_mpi_nor_the_programs():
    script = (
        "import sys, analysis.ablation, analysis.benchmark, analysis.scaling, analysis.targets;"
        "sys.exit(len({'mpi4py', 'numba', 'afm_mpi', 'loading_mpi'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", script], cwd=ROOT).returncode == 0
