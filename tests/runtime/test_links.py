"""Links are few and mutual, hold a tree, and lead everywhere."""

import math

import pytest

from afm_mpi.runtime.links import Chain, Chords

SIZES = [*range(1, 20), 64, 100]


def descendants(ranks, rank):
    return [rank, *(below for child in ranks[rank].children for below in descendants(ranks, child))]


@pytest.mark.parametrize("links", [Chain, Chords])
def test_links_are_mutual_and_hold_a_tree_in_rank_order(links):
    for size in SIZES:
        ranks = [links(rank, size) for rank in range(size)]
        assert descendants(ranks, 0) == list(range(size))
        for mine in ranks:
            beside = {mine.rank - 1, mine.rank + 1} & set(range(size))
            assert beside | set(mine.branches) <= set(mine.neighbours) - {mine.rank}
            assert all(mine.rank in ranks[other].neighbours for other in mine.neighbours)
            assert all(ranks[child].parent == mine.rank for child in mine.children)
            assert len(mine.neighbours) <= (2 if links is Chain else 2 * math.ceil(math.log2(size)))


def test_chords_reach_any_rank_in_logarithmic_hops():
    for size in [*SIZES, 1024]:
        ranks = [Chords(rank, size) for rank in range(size)]
        for target in range(size):
            here = size // 3
            for _ in range(math.ceil(math.log2(size))):
                if here != target:
                    hop = ranks[here].next_hop(target)
                    assert hop in ranks[here].neighbours
                    here = hop
            assert here == target
