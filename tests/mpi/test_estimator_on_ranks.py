"""The estimators with a communicator."""

import pickle

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.datasets import load_iris

from afm_mpi import AFM, AFMClassifier

X, y = load_iris(return_X_y=True)


@pytest.mark.mpi
def test_all_ranks_get_the_same_good_map(comm):
    som = clone(AFMClassifier(shape=(6, 6), comm=comm.Dup())).fit(X, y).partial_fit(X, y)
    assert len(som.map_.history["rank_units"]) == comm.size
    np.testing.assert_array_equal(som.weights_, comm.bcast(som.weights_))
    assert pickle.loads(pickle.dumps(som)).score(X, y) > 0.9


@pytest.mark.mpi
def test_bad_input_on_one_rank_ends_all(comm):
    with pytest.raises(ValueError, match="different data"):
        AFM(comm=comm).fit(X + (comm.rank == 1))
    with pytest.raises(ValueError, match="2D array"):
        AFM(comm=comm).fit(X[0] if comm.rank == 1 else X)
