import pytest


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    """Scratch files go to the current folder."""
    monkeypatch.chdir(tmp_path)
