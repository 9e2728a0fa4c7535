import pytest

from loading_mpi.architecture import Architecture


@pytest.fixture
def short_steps(monkeypatch):
    """Make graphs pause after a few columns, as they otherwise do only on huge tasks."""
    usual = Architecture.graph

    def graph(self, columns):
        made = usual(self, columns)
        made.block, made.stride = 16, 23
        return made

    monkeypatch.setattr(Architecture, "graph", graph)
