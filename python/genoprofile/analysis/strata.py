"""Strata, as users give them."""

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from genoprofile.cohort import Cohort


def stratum_numbers(cohort: Cohort, strata: Any) -> NDArray[np.int64]:
    return np.asarray(cohort.samples[strata].rank("dense").fill_null(0).cast(pl.Int64))
