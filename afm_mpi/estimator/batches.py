"""Learning batch by batch.

Gentle steps cannot put a map in order, or mend a scale taken from too few rows. So the first rows of a
stream are kept, and the map is fitted afresh each time their number doubles, until they are enough.
"""

from dataclasses import dataclass, replace

import numpy as np

from afm_mpi.data.rows import Stacked
from afm_mpi.data.source import Source
from afm_mpi.inference.clustering import cluster_units
from afm_mpi.inference.search import Searcher
from afm_mpi.mapfile import Map
from afm_mpi.runtime.memory import run_alone
from afm_mpi.settings import Settings

PASSES_A_BATCH = 2
ENOUGH_ROWS_A_UNIT = 4


@dataclass(frozen=True)
class EarlyRows:
    """All rows so far, and how many of them the last full fit had."""

    source: Source
    fitted: int

    def followed_by(self, batch: Source) -> "EarlyRows":
        both = (self.source, batch)
        source = replace(self.source, values=Stacked([part.values for part in both]), sparse=batch.sparse)
        if batch.classes:
            source = replace(source, label_codes=np.concatenate([part.labels(0, part.rows) for part in both]))
        if any(part.weighted for part in both):
            source = replace(
                source, weight_values=np.concatenate([part.sample_weights(0, part.rows) for part in both])
            )
        return EarlyRows(source, self.fitted)

    @property
    def doubled(self) -> bool:
        return self.source.rows >= 2 * self.fitted

    def kept(self, som: Map) -> "EarlyRows | None":
        """A copy, since the caller may reuse its arrays; or None once the map has had enough rows."""
        if self.fitted >= ENOUGH_ROWS_A_UNIT * som.lattice.units:
            return None
        return EarlyRows(
            replace(self.source, values=self.source.read(0, self.source.rows).copy()), self.fitted
        )


def batch_settings(settings: Settings, som: Map, rows: int) -> Settings:
    """The settings for one more batch: few samples, and a seed of its own."""
    seed = settings.seed
    if seed is not None:
        seed = int(np.random.default_rng([seed, som.trained_samples]).integers(2**31))
    return replace(settings, samples=PASSES_A_BATCH * rows, seed=seed, clusters=None)


def merged(before: Map, after: Map, clusters: int | None) -> Map:
    """The map after a batch, with a record that covers the earlier batches too."""
    som = replace(
        after,
        settings=replace(after.settings, seed=before.settings.seed, clusters=clusters),
        feature_names=before.feature_names,
        other_columns=before.other_columns,
        classes=before.classes,
        labels=before.labels,
        trained_samples=before.trained_samples + after.trained_samples,
        train_seconds=before.train_seconds + after.train_seconds,
    )
    if before.hits is not None and after.hits is not None:
        som = replace(som, hits=before.hits + after.hits)
        if before.distance_quantiles is not None and after.distance_quantiles is not None:
            both = (before.distance_quantiles, after.distance_quantiles)
            weights = np.repeat([before.hits.sum(), after.hits.sum()], [len(part) for part in both])
            shares = (np.arange(len(both[1])) + 0.5) / len(both[1])
            quantiles = np.quantile(np.concatenate(both), shares, weights=weights, method="inverted_cdf")
            som = replace(som, distance_quantiles=quantiles)
    if clusters and (hits := som.hits) is not None:
        groups = run_alone(lambda node: cluster_units(node, Searcher(som), hits.ravel(), clusters))
        return replace(som, clusters=groups.reshape(hits.shape))
    return som
