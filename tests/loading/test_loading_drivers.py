"""The drivers at their tiny size, through to figures and tables; the peers' formulas; the manual."""

import re
import shlex

import numpy as np
from click.testing import CliRunner
from launching import OPEN_MPI_SETTINGS, ROOT, launcher
from loading_reference import planted

import analysis.judd
import analysis.judd_speed
from jobs import judd, loading_benchmark
from jobs.loading_peers import solve_with_cadical, solve_with_maxsat
from loading_mpi import load


def invoke(module, *arguments):
    result = CliRunner(env=OPEN_MPI_SETTINGS).invoke(
        module.main, list(map(str, arguments)), catch_exceptions=False
    )
    assert result.exit_code == 0, result.output
    return result


def test_the_papers_experiments(tmp_path):
    assert "rounds" in invoke(judd, "--size", "tiny", "--results", tmp_path).stderr
    assert not invoke(judd, "--size", "tiny", "--results", tmp_path).stderr  # finished runs are skipped
    tables = invoke(analysis.judd, tmp_path / "tiny", "--figures", tmp_path).stdout
    assert "| planted | 16 | 2 of 2 |" in tables
    assert "| random | 16 | 0 of 2 |" in tables
    assert {path.stem for path in tmp_path.glob("*.png")} == {"judd-figure-2", "judd-depth", "judd-rounds"}


def test_the_benchmark(tmp_path):
    invoke(
        loading_benchmark,
        "--size",
        "tiny",
        "--results",
        tmp_path,
        "--launcher",
        shlex.join(launcher("{ranks}")),
    )
    assert invoke(analysis.judd_speed, tmp_path / "tiny").stdout.count("###") == 3


def test_the_peers_solve_the_same_problem():
    chance = np.random.default_rng(0)
    answers = set()
    for number in range(80):
        depth = 1 + number % 4
        task = planted(chance, 4, depth, 4 * depth, noise=0.1)
        loadable = solve_with_cadical(*task)[0]
        answers.add((depth, loadable))
        assert loadable == load(*task).loadable
        assert depth == 4 or solve_with_maxsat(*task)[0] == load(*task, min_errors=True).errors
    assert len(answers) == 8


def test_the_manuals_python_runs():
    examples = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / "loading.md").read_text(), re.DOTALL)
    assert len(examples) == 2
    for example in examples:
        exec(example, {})
