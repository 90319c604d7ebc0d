"""The allelic and the exact test of cases against controls, which fit no regression."""

import numpy as np

from genoprofile import _core
from genoprofile.association.null_model import NullModel
from genoprofile.association.scan import TERMS, Estimates, Inheritance, class_counts, class_masks
from genoprofile.data import Cohort
from genoprofile.data.ploidy import allele_counts, allele_dosages
from genoprofile.runtime import Task
from genoprofile.stats.arrays import ratio
from genoprofile.stats.tails import chi_square_tail


def exact(cohort: Cohort, null: NullModel, inheritance: Inheritance, threads: int) -> Estimates:
    """The conditional test of the table of likeliest calls."""
    counts, task = class_counts(cohort.genotypes, null, threads), Task("Testing variants", threads)
    return Estimates.of_each(_core.association.exact_tables(task, counts, TERMS[inheritance]))[0]


def allelic(cohort: Cohort, null: NullModel, threads: int) -> Estimates:
    """Pearson's test of the 2 x 2 table of alleles, and Woolf's standard error."""
    masks = class_masks(null, cohort.shape[0])
    counts = cohort.genotypes.counts_within(masks, threads)
    if cohort.has_dosages:
        effect, total = allele_dosages(cohort, masks, threads)
    else:
        effect, total = allele_counts(cohort, counts, masks, threads)
    (c, a), (d, b) = effect.T, (total - effect).T
    statistic = ratio((a + b + c + d) * (a * d - b * c) ** 2, (a + b) * (c + d) * (a + c) * (b + d))
    half = np.where(np.isnan(statistic), np.nan, 0.5 * (a * b * c * d == 0))
    means = 2 * ratio([a + c, c, a], [a + b + c + d, c + d, a + b])
    a, b, c, d = a + half, b + half, c + half, d + half
    none, never = np.full(len(a), np.nan), np.zeros(len(a), dtype=bool)
    return Estimates(
        n=len(null.people) - counts[..., 3].sum(axis=1, dtype=np.int64),
        statistic=statistic,
        df=np.isfinite(statistic).astype(np.int64),
        neg_log10_p=chi_square_tail(statistic, 1),
        beta=np.log(a * d / (b * c)),
        se=np.sqrt(1 / a + 1 / b + 1 / c + 1 / d),
        beta_two=none,
        se_two=none,
        firth=never,
        saddlepoint=never,
        mean=means[0],
        mean_controls=means[1],
        mean_cases=means[2],
    )
