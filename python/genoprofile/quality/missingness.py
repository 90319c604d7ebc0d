"""Whether a variant is missing more often in one class, a sign of batches that follow outcomes."""

import numpy as np

from genoprofile import _core
from genoprofile.data import Cohort
from genoprofile.data.ploidy import of_sex, on
from genoprofile.runtime import Task
from genoprofile.stats.arrays import Counts, Floats


def differential_missingness(cohort: Cohort, counts: Counts, threads: int | None) -> Floats:
    """-log10 p of Fisher's exact test, given everyone's counts; on Y among males. NaN where no
    call is missing, or there are not both classes."""
    outcome, result = cohort.samples["outcome"], np.full(cohort.shape[1], np.nan)
    classes = np.array([(outcome == value).fill_null(False).to_numpy() for value in (False, True)])
    is_y = on(cohort, "Y")
    for variants, masks in (~is_y, classes), (is_y, classes & of_sex(cohort, "male")):
        rows = np.flatnonzero(variants & (counts[:, 3] > 0))
        if len(rows) and masks.any(axis=1).all():
            tables = np.zeros((len(rows), 2, 4), np.uint32)
            missing = cohort.genotypes.take_variants(rows).counts_within(masks, threads)[..., 3]
            tables[..., 0], tables[..., 1] = masks.sum(axis=1) - missing, missing
            task = Task("Testing missingness", threads)
            result[rows] = _core.association.test_tables(task, tables, "codominant", "exact")[2]
    return result
