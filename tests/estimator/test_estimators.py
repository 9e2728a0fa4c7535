"""AFM and AFMClassifier, as scikit-learn and a notebook use them."""

import inspect
import pickle
import subprocess
import sys
import tracemalloc
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from scipy.spatial.distance import cdist
from sklearn.base import clone
from sklearn.datasets import load_iris, make_blobs
from sklearn.exceptions import NotFittedError
from sklearn.metrics import adjusted_rand_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from afm_mpi import AFM, AFMClassifier
from afm_mpi.settings import RULES

X, y = load_iris(return_X_y=True)
FRAME = pd.DataFrame(X, columns=list("abcd"))
NAMES = np.array(["setosa", "versicolor", "virginica"])[y]

RANDOM_DRAWS = "Rows are drawn at random, so a weight of 2 equals a repeated row only in distribution."
CANNOT_APPLY = {
    "check_sample_weight_equivalence_on_dense_data": RANDOM_DRAWS,
    "check_sample_weight_equivalence_on_sparse_data": RANDOM_DRAWS,
}


def small(kind=AFM, **parameters):
    return kind(**{"shape": (4, 5), "random_state": 0, **parameters})


@parametrize_with_checks([AFM(), AFMClassifier()], expected_failed_checks=lambda estimator: CANNOT_APPLY)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_each_setting_is_a_documented_parameter():
    names = set(inspect.signature(AFM).parameters)
    assert names == set(RULES) - {"seed"} | {"random_state", "start", "comm"}
    assert all(f"\n{name} : " in AFMClassifier.__doc__ for name in names)
    with pytest.raises(TypeError, match="seed"):
        AFM(seed=1)


def test_answers_agree_with_plain_distances():
    som = small().fit(X)
    distances = cdist(X, som.weights_.reshape(20, 4))
    assert som.weights_.shape == (4, 5, 4)
    np.testing.assert_allclose(som.transform(X), distances)
    np.testing.assert_array_equal(som.predict(X), distances.argmin(axis=1))
    np.testing.assert_array_equal(som.hits_.ravel(), np.bincount(distances.argmin(axis=1), minlength=20))
    assert som.score(X, sample_weight=y) == pytest.approx(-np.average(distances.min(axis=1), weights=y))
    assert som.evaluate(X)["quantization_error"] == pytest.approx(-som.score(X))
    assert som.umatrix_.shape == (4, 5)
    assert 0 < som.train_seconds_ < 60


def test_every_container_gives_the_same_weights(tmp_path):
    np.save(tmp_path / "x.npy", X)
    with h5py.File(tmp_path / "x.h5", "w") as file:
        forms = [
            FRAME,
            X.tolist(),
            scipy.sparse.csc_array(X),
            np.load(tmp_path / "x.npy", "r"),
            file.create_dataset("x", data=X),
        ]
        for form in forms:
            np.testing.assert_array_equal(small().fit(form).weights_, small().fit(X).weights_, strict=True)


def test_a_weight_counts_like_repeated_rows():
    points = np.random.default_rng(0).random((2000, 2))
    left = points[:, 0] < 0.5
    shares = [
        (small(shape=(10, 10)).fit(rows, sample_weight=weights).weights_[..., 0] < 0.5).mean()
        for rows, weights in [
            (points, None),
            (points, 1 + 8 * left),
            (points.repeat(1 + 8 * left, axis=0), None),
        ]
    ]
    assert shares[1] > shares[0] + 0.15
    assert shares[1] == pytest.approx(shares[2], abs=0.07)


def test_frames_are_matched_by_name():
    som = small().fit(FRAME)
    np.testing.assert_array_equal(som.predict(FRAME[list("dcab")]), som.predict(FRAME))
    for wrong in (FRAME.rename(columns={"a": "z"}), FRAME.assign(z=1.0)):
        with pytest.raises(ValueError, match="feature names"):
            som.predict(wrong)


def test_impute_fills_only_the_gaps():
    gaps = FRAME.mask(np.random.default_rng(0).random(X.shape) < 0.1)[list("dcab")]
    filled = small(shape=(8, 8)).fit(FRAME).impute(gaps)
    assert filled.where(gaps.notna()).equals(gaps)
    assert ((filled - FRAME) ** 2).sum().sum() < 0.3 * ((gaps.fillna(gaps.mean()) - FRAME) ** 2).sum().sum()


def test_clusters_unusualness_and_empty_rows():
    points, blob = make_blobs(300, centers=[[0, 0], [20, 0], [0, 20]], random_state=0)
    som = small(clusters=3).fit(points)
    assert adjusted_rand_score(blob, som.predict_cluster(points)) == 1
    assert som.unusualness(points).mean() == pytest.approx(0.5, abs=0.02)
    odd = [[99, 99], [np.nan, np.nan]]
    np.testing.assert_array_equal(som.unusualness(odd), [1, np.nan])
    assert som.predict(odd)[1] == som.predict_cluster(odd)[1] == -1
    assert adjusted_rand_score(blob, som.partial_fit(points[blob == 0][:5]).predict_cluster(points)) == 1


def test_partial_fit_learns_from_later_batches():
    points = np.random.default_rng(0).normal(size=(6000, 5))
    som = small(shape=(10, 10), scale="standard").partial_fit(points[:400])
    first, space = som.score(points), som.map_.space
    for batch in np.split(points[400:], 56):
        som.partial_fit(batch)
    assert som.score(points) > first
    np.testing.assert_array_equal(som.map_.space.scale, space.scale)
    assert som.hits_.sum() == 6000
    assert som.partial_fit(points[:1]).unusualness(points).mean() == pytest.approx(0.5, abs=0.1)


@pytest.mark.parametrize("cuts", [[1], range(1, 150), range(8, 150, 8)])
def test_partial_fit_outgrows_a_tiny_first_batch(cuts):
    order = np.random.default_rng(0).permutation(150)
    classifier, reused = small(AFMClassifier, scale="standard"), np.empty_like(X)
    for rows in np.split(order, cuts):
        reused[: len(rows)] = X[rows]
        classifier.partial_fit(reused[: len(rows)], y[rows], classes=[0, 1, 2])
    whole = small(scale="standard").fit(X)
    assert classifier.evaluate(X)["quantization_error"] < -1.15 * whole.score(X)
    assert classifier.hits_.sum() == 150
    assert classifier.score(X, y) > 0.85


def test_a_masked_value_is_missing():
    masked = np.ma.masked_greater(X, 7)
    np.testing.assert_array_equal(small().fit(masked).weights_, small().fit(masked.filled(np.nan)).weights_)


def test_partial_fit_keeps_the_classes_of_earlier_batches():
    classifier = small(AFMClassifier).partial_fit(X[::2], NAMES[::2])
    assert classifier.partial_fit(X[:9], NAMES[:9]).score(X, NAMES) > 0.9
    with pytest.raises(ValueError, match="not among the classes"):
        classifier.partial_fit(X[:1], ["rose"])
    late = small(AFMClassifier).partial_fit(X[::2], np.minimum(y, 1)[::2], classes=[0, 1, 2])
    assert late.partial_fit(X, y).partial_fit(X, y).score(X, y) > 0.9


def test_starting_from_a_map(tmp_path):
    first = small().fit(FRAME)
    first.save(tmp_path / "map.h5")
    first.export(tmp_path / "map.wts")
    for start in (first, tmp_path / "map.h5", str(tmp_path / "map.wts"), first.weights_):
        later = clone(AFM(start=start, samples=1, random_state=1)).fit(FRAME)
        assert 0 < np.abs(later.weights_ - first.weights_).mean() < 0.02


@pytest.mark.parametrize("labels", [NAMES, NAMES.astype(object), y * 10, y > 0, y.astype(float)])
def test_a_classifier_survives_saving_and_pickling(tmp_path, labels):
    classifier = small(AFMClassifier, lattice="hexagonal", scale="minmax").fit(FRAME, labels)
    classifier.save(tmp_path / "map.h5")
    for copy in (AFMClassifier.load(tmp_path / "map.h5"), pickle.loads(pickle.dumps(classifier))):
        assert copy.get_params() == classifier.get_params()
        np.testing.assert_array_equal(copy.predict(FRAME), classifier.predict(FRAME), strict=True)
    assert classifier.evaluate(FRAME, labels)["accuracy"] == classifier.score(FRAME, labels) > 0.9


def test_files_are_not_overwritten_unasked(tmp_path):
    som = small().fit(X)
    for write, name in [(som.save, "a.h5"), (som.report, "a.html"), (som.export, "a.csv")]:
        (tmp_path / name).write_text("mine")
        with pytest.raises(ValueError, match="exists: pass overwrite=True"):
            write(tmp_path / name)
        assert (tmp_path / name).read_text() == "mine"
        write(tmp_path / name, overwrite=True)
        assert (tmp_path / name).stat().st_size > 500
    assert som.plot("hits").axes
    with pytest.raises(ValueError, match="no labels"):
        AFMClassifier.load(tmp_path / "a.h5")


def test_a_failed_fit_keeps_the_earlier_map():
    som = small()
    with pytest.raises(ValueError, match="infinity in row 1"):
        som.fit([[1.0], [np.inf]])
    with pytest.raises(NotFittedError):
        som.predict(X)
    units = som.fit(X).predict(X)
    with pytest.raises(ValueError, match="infinity"):
        som.fit([[1.0], [np.inf]])
    np.testing.assert_array_equal(som.predict(X), units)


def test_pipelines_and_grid_search():
    pipeline = make_pipeline(StandardScaler(), AFMClassifier(random_state=0))
    search = GridSearchCV(pipeline, {"afmclassifier__shape": [(1, 2), (6, 6)]}, cv=3).fit(X, y)
    assert search.best_params_ == {"afmclassifier__shape": (6, 6)}
    assert (
        GridSearchCV(small(), {"shape": [(1, 2), (6, 6)]}, cv=3)
        .fit(X[np.argsort(np.arange(150) % 7)])
        .best_index_
        == 1
    )
    assert small().set_output(transform="pandas").fit_transform(FRAME).columns[-1] == "afm19"


def test_fit_does_not_copy_the_array():
    large = np.random.default_rng(0).random((100_000, 4), np.float32) @ np.ones((4, 256), np.float32)
    small().fit(large[:100])
    tracemalloc.start()
    small().fit(large)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < large.nbytes / 2


def test_a_map_from_the_command_line(tmp_path, mpirun):
    table = FRAME.assign(kind=y)
    table.to_csv(tmp_path / "t.csv", index=False)
    mpirun(None, "afm-mpi", "train", "t.csv", "--label", "kind", "--map", "4x5", "--seed", "0")
    classifier = AFMClassifier.load(tmp_path / "map.h5")
    np.testing.assert_array_equal(classifier.weights_, small().fit(X).weights_)
    assert classifier.score(table, y) > 0.9


def test_no_mpi_is_needed_without_a_communicator():
    code = "import sys, afm_mpi; afm_mpi.AFM().fit_predict([[1], [2]]); assert 'mpi4py' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_the_manual_example_runs(tmp_path, monkeypatch):
    page = (Path(__file__).parents[2] / "docs" / "python.md").read_text()
    monkeypatch.chdir(tmp_path)
    exec(page.partition("```python")[2].partition("```")[0], names := {})
    assert names["accuracy"] > 0.9
    assert names["nearest"].shape == names["X"].shape
