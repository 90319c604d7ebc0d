"""Finds a model's variants in a cohort."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from genoprofile.cohort import Cohort, Genotypes
from genoprofile.cohort.tables import VARIANT_COLUMNS
from genoprofile.errors import InputError

MIN_COVERAGE = 0.75


@dataclass(frozen=True, eq=False)
class Match:
    """For each wanted variant, its row in the cohort (-1 if absent), and whether it is swapped."""

    index: NDArray[np.int64]
    swapped: NDArray[np.bool]
    genotypes: Genotypes  # the wanted variants, in order, counting the wanted effect allele
    table: pl.DataFrame
    coverage: float

    def require(self, min_coverage: float) -> None:
        if self.coverage < min_coverage:
            raise InputError(f"The cohort covers {self.coverage:.1%} of the model.")


def match(
    wanted: pl.DataFrame,
    cohort: Cohort,
    *,
    weights: NDArray[np.float64] | None = None,
    threads: int | None = None,
) -> Match:
    """`wanted` has the variant columns, and may have the effect allele's `frequency`."""
    found = wanted.select(VARIANT_COLUMNS).join(
        cohort.variants.with_row_index("row"), on="variant_id", how="left", maintain_order="left"
    )
    index = found["row"].cast(pl.Int64).fill_null(-1).to_numpy()
    swapped = (found["effect_allele"] == found["other_allele_right"]).fill_null(False).to_numpy()
    weights = np.ones(len(wanted)) if weights is None else weights
    coverage = float(weights[index >= 0].sum() / weights.sum()) if weights.any() else 1.0
    return Match(index, swapped, cohort.genotypes.take_variants(index, swapped), found, coverage)
