"""The real transport, with the programs that the simulator's tests use."""

from functools import partial

import numpy as np
import pytest
from protocol_programs import assert_each_spark_once, spread_sparks

from afm_mpi.runtime import mpi
from afm_mpi.runtime.errors import InputError
from afm_mpi.runtime.links import Chain, Chords
from afm_mpi.runtime.together import collect

pytestmark = pytest.mark.mpi(min_size=2)


@pytest.mark.parametrize("links", [Chain, Chords])
def test_drains_handle_every_message_once(comm, links):
    async def program(node):
        return await collect(node, await spread_sparks(node, seed=0, depth=5))

    assert_each_spark_once(mpi.run_mpi(program, comm, links), depth=5)


@pytest.mark.parametrize("length", [0, 1, 65_535, 65_536, 131_072, 1_000_003])
def test_arrays_arrive_whole_though_sent_in_pieces(comm, monkeypatch, length):
    def array(rank):
        return np.random.default_rng(rank).integers(256, size=length, dtype=np.uint8)

    monkeypatch.setattr(mpi, "_PIECE", 65_536)
    arrays = mpi.run_mpi(partial(collect, value=array(comm.rank)), comm, Chords)
    assert [received.tobytes() for received in arrays] == [array(rank).tobytes() for rank in range(comm.size)]


def test_a_failure_reaches_all_ranks_and_the_next_job_is_unharmed(comm):
    async def program(node):
        if node.rank == node.size - 1:
            raise InputError("the last rank refuses")
        await spread_sparks(node, seed=0)

    with pytest.raises(InputError, match="the last rank refuses"):
        mpi.run_mpi(program, comm, Chords)
    assert mpi.run_mpi(partial(collect, value=comm.rank), comm, Chords) == list(range(comm.size))
