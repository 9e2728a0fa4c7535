"""Checkpoints give back what was saved, on any rank count, and damage is never accepted."""

import hashlib
import os
import random
import shutil
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from schedules import schedule
from toy_program import count_up, expected_count

from afm_mpi.runtime import checkpoint_files
from afm_mpi.runtime.checkpoint_files import find_damage, load_checkpoint
from afm_mpi.runtime.checkpoints import Checkpoints, Snapshot
from afm_mpi.runtime.errors import InputError, Stopped
from afm_mpi.runtime.fingerprint import fingerprint
from afm_mpi.runtime.links import Chords
from afm_mpi.runtime.memory import run_alone, simulate
from afm_mpi.runtime.output import claim_output

SAVED = Path("out.txt.partial/checkpoints")
TABLE = np.arange(10, dtype=np.float32).reshape(5, 2)


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


async def count(node, steps=6, every=300, time_limit=None, **options):
    async with claim_output(node, "out.txt", resume=True) as output:
        return await count_up(node, output, steps, every, time_limit, **options)


def advance(times, *machine):
    """Run one step and stop, several times."""
    for _ in range(times):
        with pytest.raises(Stopped):
            simulate(partial(count, time_limit=0), *(machine or (2, Chords)))


def contents():
    return {path: hashlib.sha256(path.read_bytes()).digest() for path in SAVED.glob("*/*")}


async def save_table(node):
    start, stop = len(TABLE) * node.rank // node.size, len(TABLE) * (node.rank + 1) // node.size
    common = {"level": np.int64(2), "rate": 0.1, "seed": 2**63, "history": {"errors": [TABLE[0], TABLE[:0]]}}
    async with claim_output(node, "out.txt") as output:
        checkpoints = Checkpoints(output, every=0)
        checkpoints.identify({"shape": (5, 1)})
        await checkpoints.offer(lambda: Snapshot(common, {"table": (start, TABLE[start:stop])}))


def assert_holds_table(folder, ranks):
    assert find_damage(folder) == ""
    saved = load_checkpoint(folder)
    assert (saved.ranks, saved.identity) == (ranks, {"shape": [5, 1]})
    np.testing.assert_equal(
        saved.common, {"level": 2, "rate": 0.1, "seed": 2**63, "history": {"errors": [TABLE[0], TABLE[:0]]}}
    )
    for start in range(6):
        for stop in range(start, 6):
            np.testing.assert_array_equal(saved.read("table", start, stop), TABLE[start:stop], strict=True)
    with pytest.raises(IndexError):
        saved.read("table", 4, 6)


@pytest.mark.parametrize("ranks", [1, 2, 7])
def test_any_range_can_be_read_back(ranks):
    simulate(save_table, ranks, Chords)
    assert_holds_table(SAVED / "000001", ranks)


def test_format_1_still_opens():
    assert_holds_table(Path(__file__).parents[1] / "fixtures/checkpoint-v1", 2)


def test_a_run_stopped_at_every_step_on_changing_ranks_gives_the_unbroken_result():
    for run in range(6):
        for step in range(5):
            advance(1, *schedule(5 * run + step))
            assert len(os.listdir(SAVED)) == min(step + 1, 2)
        assert run_alone(count) == 5
        assert os.listdir() == ["out.txt"]
        assert Path("out.txt").read_text() == expected_count(6)
        os.remove("out.txt")


def test_the_snapshot_is_taken_only_when_due():
    async def program(node):
        async with claim_output(node, "out.txt") as output:
            checkpoints, times = Checkpoints(output, every=0.02), []
            for _ in range(400):
                await checkpoints.offer(lambda: times.append(node.clock()) or Snapshot({}))
            return times

    times = simulate(program, 3, Chords)
    assert len(times[0]) == len(times[1]) == len(times[2]) > 2
    assert 0.02 <= np.diff(times[0]).min() <= np.diff(times[0]).max() < 0.03


def flip(path, draw):
    data = bytearray(path.read_bytes())
    data[draw.randrange(len(data))] ^= 1 << draw.randrange(8)
    path.write_bytes(data)


HARMS = {
    "flipped": flip,
    "truncated": lambda path, draw: os.truncate(path, draw.randrange(path.stat().st_size - 1)),
    "missing": lambda path, draw: path.unlink(),
    "swapped for an older": lambda path, draw: shutil.copy(SAVED / "000001" / path.name, path),
}


@pytest.mark.parametrize("harm", HARMS)
@pytest.mark.parametrize("name", ["SHA256SUMS", "common.h5", "rank-00001.h5"])
def test_damage_falls_back_to_the_checkpoint_before_and_says_so(harm, name, capsys):
    advance(2)
    HARMS[harm](SAVED / "000002" / name, random.Random(name))
    advance(1, 3, Chords)
    assert capsys.readouterr().err.count("000002 is damaged") == 1
    assert sorted(os.listdir(SAVED)) == ["000001", "000003"]
    assert run_alone(count) == 2
    assert Path("out.txt").read_text() == expected_count(6)


def test_every_flipped_bit_is_found():
    advance(1)
    draw = random.Random(0)
    for path in sorted((SAVED / "000001").iterdir()) * 50:
        sound = path.read_bytes()
        flip(path, draw)
        assert find_damage(path.parent)
        path.write_bytes(sound)


def test_with_no_sound_checkpoint_nothing_is_touched():
    advance(2)
    for path in SAVED.glob("*/rank-00000.h5"):
        path.unlink()
    before = contents()
    with pytest.raises(InputError, match=r"rank-00000.h5 is missing.*--overwrite"):
        run_alone(count)
    assert contents() == before


def test_a_newer_format_is_refused_and_kept(monkeypatch):
    advance(1)
    with monkeypatch.context() as patch:
        patch.setattr(checkpoint_files, "FORMAT_VERSION", checkpoint_files.FORMAT_VERSION + 1)
        advance(1)
    before = contents()
    with pytest.raises(InputError, match="newer than this release"):
        simulate(count, 3, Chords)
    assert contents() == before


def test_another_run_is_refused_by_name():
    advance(1)
    before = contents()
    with pytest.raises(InputError, match="steps is 9, but was 6"):
        simulate(partial(count, steps=9), 3, Chords)
    assert contents() == before


def test_a_fingerprint_follows_the_data_and_not_the_ranks():
    def digests(table, ranks):
        program = partial(fingerprint, blocks=len(table), read=lambda block: [table[block]])
        return set(simulate(program, ranks, Chords))

    assert len(digests(TABLE, 1) | digests(TABLE, 2) | digests(TABLE, 7)) == 1
    variants = [TABLE, TABLE[::-1], TABLE[:4], np.where(TABLE == 9, 8, TABLE), TABLE[[0, 0]], TABLE[[1, 1]]]
    assert len({digests(table, 2).pop() for table in variants}) == len(variants)
