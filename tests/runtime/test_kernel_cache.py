"""Kernels that an earlier version left on disk."""

import subprocess
import sys

MODULE = """
from typing import NamedTuple
from afm_mpi.runtime.kernels import lean_kernel
class {name}(NamedTuple):
    value: int
@lean_kernel
def scaled(pair):
    return {factor} * pair.value
print(scaled({name}(7)), sum(scaled.stats.cache_hits.values()))
"""


def test_a_cache_that_names_a_class_which_is_gone_is_passed_over(tmp_path):
    def run(name, factor):
        (tmp_path / "edition.py").write_text(MODULE.format(name=name, factor=factor))
        words = [sys.executable, "-B", "-c", "import edition"]
        return subprocess.run(words, cwd=tmp_path, capture_output=True, text=True, check=True).stdout.split()

    assert run("Old", 2) == ["14", "0"]
    assert run("New", 3) == ["21", "0"]
    assert run("New", 3) == ["21", "1"]
