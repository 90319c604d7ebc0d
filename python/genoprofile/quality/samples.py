"""The statistics of each sample, and the checks on them: call rate, outliers, sex, duplicates."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from genoprofile import _core
from genoprofile.data import Cohort, Genotypes
from genoprofile.data.ploidy import ONE_COPY_IN, OTHER_SEX, autosomal, on
from genoprofile.runtime import Task
from genoprofile.stats.arrays import Counts, Flags, Floats, floats, ratio
from genoprofile.stats.outliers import robust_distances
from genoprofile.stats.sampling import spread_evenly
from genoprofile.stats.tails import chi_square_tail
from genoprofile.structure.groups import Groups
from genoprofile.structure.inbreeding import expected_heterozygotes
from genoprofile.structure.ld import WINDOW_KB, Linkage
from genoprofile.structure.spectrum import FEWEST_PEOPLE

FLAG_LEVEL = 0.01  # the chance that sound data gets a flag of one kind at all
SEX_VARIANTS, SEX_R2 = 5000, 0.5
# With fewer heterozygous calls to be expected on X, a woman may have none by chance.
FEWEST_EXPECTED = 15
# The inbreeding coefficient on X is near 1 with one copy, and near 0 with two.
ONE_COPY, TWO_COPIES = 0.9, 0.5


@dataclass(frozen=True, eq=False)
class Survey:
    """One pass over some variants. The samples' figures are of those called in most people."""

    counts: Counts  # of each variant
    variants: int
    called: Floats
    heterozygous: Floats

    @classmethod
    def of(cls, genotypes: Genotypes, threads: int) -> Self:
        found = _core.structure.survey(Task("Counting calls", threads), genotypes.view)
        counts = found["counts"]
        variants = int((2 * counts[:, 3] <= genotypes.shape[0]).sum())
        return cls(
            counts, variants, variants - floats(found["missing"]), floats(found["heterozygous"])
        )

    @property
    def call_rate(self) -> Floats:
        return ratio(self.called, self.variants)

    @property
    def heterozygosity(self) -> Floats:
        return ratio(self.heterozygous, self.called)


def survey_autosomes(cohort: Cohort, threads: int) -> tuple[Survey, Counts]:
    """With the counts of all the variants, since the pass has found most of them."""
    counts, is_autosomal = np.empty((cohort.shape[1], 4), np.uint32), autosomal(cohort)
    survey = Survey.of(cohort.genotypes.take_variants(np.flatnonzero(is_autosomal)), threads)
    others = np.flatnonzero(~is_autosomal)
    counts[is_autosomal] = survey.counts
    counts[others] = cohort.genotypes.take_variants(others).counts(threads)
    return survey, counts


def genetic_sex(cohort: Cohort, counts: Counts, threads: int) -> tuple[Floats, pl.Series]:
    """Each person's inbreeding coefficient on X (or Z), and the sex that it shows, if any."""
    people = cohort.shape[0]
    called = counts[:, :3].sum(axis=1)
    expected = np.nan_to_num(ratio(expected_heterozygotes(counts), called))
    is_usable = (expected >= 0.1) & (called >= 0.8 * people)
    for chromosome, sex in ONE_COPY_IN.items():
        rows = spread_evenly(np.flatnonzero(on(cohort, chromosome) & is_usable), SEX_VARIANTS)
        if expected[rows].sum() < FEWEST_EXPECTED:
            continue
        rows = Linkage.find(cohort, rows, SEX_R2, WINDOW_KB, threads).clump(expected)[0]
        survey = Survey.of(cohort.genotypes.take_variants(np.sort(rows)), threads)
        due = expected[rows].sum() * survey.call_rate
        coefficient = np.where(due >= FEWEST_EXPECTED, 1 - ratio(survey.heterozygous, due), np.nan)
        shown = (coefficient > ONE_COPY) + 2 * (coefficient < TWO_COPIES)
        return coefficient, pl.Series("genetic_sex", [None, sex, OTHER_SEX[sex]])[shown]
    return np.full(people, np.nan), pl.Series("genetic_sex", [None] * people, pl.String)


def outliers(scores: Floats, heterozygosity: Floats) -> tuple[Floats, Flags, Flags]:
    """Robust distances on the components, and who is unusual on those or in heterozygosity."""
    people, limit = len(scores), -np.log10(FLAG_LEVEL / len(scores))
    distance, unusual = np.full((2, people), np.nan)
    is_known = ~np.isnan(heterozygosity)
    rates = heterozygosity[is_known, None]
    if scores.shape[1]:
        distance = robust_distances(scores)
        ancestry = np.column_stack([np.ones(people), scores])[is_known]
        rates = rates - ancestry @ np.linalg.lstsq(ancestry, rates)[0]
    if len(rates) >= FEWEST_PEOPLE:
        unusual[is_known] = robust_distances(rates)
    is_far = chi_square_tail(distance, max(scores.shape[1], 1)) > limit
    return np.sqrt(distance), is_far, chi_square_tail(unusual, 1) > limit


def surplus_copies(copies: Groups, call_rate: Floats) -> Flags:
    """All but the best-called sample of each person; of equals, the first is kept."""
    order = np.argsort(-np.nan_to_num(call_rate), kind="stable")
    is_surplus = np.ones(len(copies), bool)
    is_surplus[order[np.unique(copies[order], return_index=True)[1]]] = False
    return is_surplus
