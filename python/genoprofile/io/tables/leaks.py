"""Refuses a second coding of the outcome among the covariates or the variants."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from genoprofile.data import Cohort
from genoprofile.errors import InputError, examples
from genoprofile.io.tables.cells import VARIANT_NAME

FEWEST_FOR_COPY = 20  # among fewer people, a column may equal the outcome by chance
COPY_CORRELATION = 0.999  # another unit, rounded


def refuse_outcome_as_covariate(cohort: Cohort, names: Sequence[str]) -> None:
    """For covariates that the user has not named one by one, among which the outcome may hide."""
    outcomes = [
        cohort.samples[n] for n in (["outcome", "time"] if cohort.is_timed else ["outcome"])
    ]
    for name in (name for name in names if name in cohort.covariates):
        if any(_is_copy(outcome, cohort.samples[name]) for outcome in outcomes):
            raise InputError(
                f"The column {name!r} is the outcome under another name, and cannot be a "
                "covariate. Name the covariates with covariates= (--covariates)."
            )


def _is_copy(outcome: pl.Series, column: pl.Series) -> bool:
    if outcome.dtype != pl.Boolean and column.dtype.is_numeric():
        pairs = np.array([outcome.to_numpy(), column.to_numpy()], dtype=np.float64)
        pairs = pairs[:, ~np.isnan(pairs).any(axis=0)]
        is_judged = pairs.shape[1] >= FEWEST_FOR_COPY and np.ptp(pairs, axis=1).all()
        return bool(is_judged and abs(np.corrcoef(pairs[0], pairs[1])[0, 1]) > COPY_CORRELATION)
    known = pl.DataFrame({"outcome": outcome, "column": column}).drop_nulls()
    is_judged = len(known) >= FEWEST_FOR_COPY and all(each.n_unique() == 2 for each in known)
    return is_judged and known.n_unique() == 2


def refuse_outcome_as_variant(cohort: Cohort) -> None:
    """In a table of genotypes, a second coding of the outcome can pass for a variant."""
    outcome = cohort.samples["outcome"]
    is_binary = outcome.dtype == pl.Boolean and outcome.count() >= FEWEST_FOR_COPY
    if not (is_binary and cohort.variants["chrom"].has_nulls()):
        return
    is_doubtful = pl.col("chrom").is_null() & ~pl.col("variant_id").str.contains(VARIANT_NAME)
    if not (doubtful := cohort.filter_variants(is_doubtful)).shape[1]:
        return
    classes = np.array([outcome.eq_missing(is_case).to_numpy() for is_case in (False, True)])
    calls = doubtful.genotypes.counts_within(classes)[..., :3]
    is_pure = ((calls > 0).sum(axis=2) == 1) & (2 * calls.sum(axis=2) >= FEWEST_FOR_COPY)
    is_copy = is_pure.all(axis=1) & (calls[:, 0].argmax(axis=1) != calls[:, 1].argmax(axis=1))
    if len(copies := doubtful.variants["variant_id"].filter(is_copy)):
        raise InputError(
            f"The column {examples(copies)} is the outcome under another name, and cannot be a "
            "variant. Remove it from the table."
        )
