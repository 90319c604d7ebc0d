"""Places new people on principal components."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from genoprofile import _core
from genoprofile.data import Cohort
from genoprofile.data.cohort import require_cohort
from genoprofile.data.columns import ID_COLUMNS, VARIANT_SCHEMA
from genoprofile.errors import InputError
from genoprofile.io.tables.cells import numbers
from genoprofile.io.tables.reader import read_table
from genoprofile.matching import MIN_COVERAGE, match
from genoprofile.runtime import Task, checks
from genoprofile.runtime.files import PathLike
from genoprofile.stats.arrays import Floats, floats, ratio


def component_names(count: int) -> list[str]:
    return [f"pc{number}" for number in range(1, count + 1)]


def covariate_names(count: int) -> list[str]:
    """Not `pc1`, ...: users' own tables have such columns, from another analysis."""
    return [f"ancestry component {number}" for number in range(1, count + 1)]


def score_table(cohort: Cohort, scores: Floats) -> pl.DataFrame:
    names = component_names(scores.shape[1])
    return cohort.samples.select(ID_COLUMNS).with_columns(
        map(pl.Series, names, scores.T, strict=False)
    )


@dataclass(frozen=True, eq=False)
class Projection:
    """`table` has the variant columns, the effect allele's `frequency`, and in `pc1`, `pc2`, ...
    what a copy adds to a new person's score, with the correction for shrinkage. It holds no
    person's ID or genotypes.

    Example:
        >>> cohort = gp.simulate.genotypes(samples=60, variants=200, populations=2)
        >>> projection = gp.Projection(gp.pca(cohort, 2).projection.table)
        >>> projection.project(cohort).columns
        ['sample_id', 'family_id', 'pc1', 'pc2']
    """

    table: pl.DataFrame

    def __post_init__(self) -> None:
        numeric = dict.fromkeys(["frequency", *self.names], pl.Float64())
        if not self.names or self.table.schema != pl.Schema({**VARIANT_SCHEMA, **numeric}):
            raise InputError(
                "A projection's table has the variant columns, frequency, pc1, pc2 and so on, "
                f"not {', '.join(self.table.columns)}."
            )
        values = self.table.select(*numeric).to_numpy()
        if not len(values) or not np.isfinite(values).all() or abs(values[:, 0] - 0.5).max() > 0.5:
            raise InputError("A projection needs finite loadings, and frequencies from 0 to 1.")

    @classmethod
    def read(cls, path: PathLike) -> Projection:
        """From a file that holds a projection's `table`."""

        def typed(column: pl.Series) -> pl.Series:
            kind = VARIANT_SCHEMA.get(column.name, pl.Float64())
            if kind == pl.String:
                return column.cast(kind).replace("NA", None)
            return numbers(column).cast(kind, strict=False)

        return cls(pl.DataFrame([typed(column) for column in read_table(path)]))

    @property
    def names(self) -> list[str]:
        return component_names(self.table.width - len(VARIANT_SCHEMA) - 1)

    @property
    def loadings(self) -> Floats:
        """Variants x components."""
        return floats(self.table.select(self.names).to_numpy())

    def scaled(self, factors: Floats) -> Projection:
        """With each component's scores multiplied by its factor."""
        columns = map(pl.Series, self.names, (self.loadings * factors).T, strict=True)
        return Projection(self.table.with_columns(columns))

    def first(self, count: int) -> Projection:
        """The leading components alone."""
        checks.whole("count", count, 1, len(self.names))
        return Projection(self.table.drop(self.names[count:]))

    def project(
        self, cohort: Cohort, *, min_coverage: float = MIN_COVERAGE, threads: int | None = None
    ) -> pl.DataFrame:
        """`sample_id`, `family_id`, `pc1`, ... for people who had no part in the components."""
        require_cohort(cohort)
        checks.number("min_coverage", min_coverage, 0, 1)
        loadings = self.loadings
        frequencies = self.table["frequency"].to_numpy()
        shares = loadings**2 * (frequencies * (1 - frequencies))[:, None]
        shares = np.nan_to_num(ratio(shares, shares.sum(axis=0)))
        found = match(self.table, cohort, weights=shares.mean(axis=1), threads=threads)
        found.require(min_coverage)
        task = Task("Projecting", threads)
        scores = _core.structure.product(task, found.genotypes.view, 2 * frequencies, loadings)
        # Absent variants would draw everyone toward the origin.
        covered = shares[found.index >= 0].sum(axis=0)
        return score_table(cohort, scores / np.where(covered > 0, covered, 1))
