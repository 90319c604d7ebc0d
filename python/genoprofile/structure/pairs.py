"""The duplicates and relatives that a panel can tell from chance."""

from dataclasses import dataclass
from statistics import NormalDist
from typing import Self

import numpy as np
import polars as pl

from genoprofile.data import Cohort, Genotypes, Source
from genoprofile.data.columns import GENOME_WIDE
from genoprofile.data.genotypes import some_people
from genoprofile.data.ploidy import autosomal
from genoprofile.errors import InputError
from genoprofile.stats.arrays import Floats, ratio
from genoprofile.stats.sampling import spread_evenly
from genoprofile.stats.tails import chi_square_tail, p_values
from genoprofile.structure.duplicates import duplicate_pairs, unlinked
from genoprofile.structure.inbreeding import INBRED_LINES, inbreeding
from genoprofile.structure.kinship import RELATIONS, all_pairs, related_pairs, relation_of

FEWEST_VARIANTS = 100
SURVEYED_PEOPLE, SURVEYED_VARIANTS, INBRED_VARIANTS = 96, 8192, 2048
# Times the root of the number of variants, no panel gives distances less noise than this; and
# KING, which divides by the smaller heterozygosity, puts strangers at least so far under zero.
LEAST_NOISE, BIAS = 0.4, 0.28
# With fewer people, the typical pair may well be related.
FEWEST_FOR_CENTRE = 50
# Chance may give a tenth of the pairs, and a first pair in one cohort of a hundred.
FALSE_SHARE, FALSE_ALARM = 0.1, 0.01
CANDIDATES_EACH = 0.05
# If chance can reach this kinship, even duplicates need the sharper test of `duplicate_pairs`.
HIGHEST_CHANCE = 0.4


def _distance(kinship: Floats | float) -> Floats:
    """The root of 0.5 less the kinship, on which the estimates of strangers are near normal."""
    distance: Floats = np.sqrt(0.5 - np.asarray(kinship))
    return distance


@dataclass(frozen=True)
class Background:
    """What two strangers look like on a panel: their distance, its noise, and their IBS0."""

    centre: float
    noise: float
    ibs0: float

    @classmethod
    def of(cls, genotypes: Genotypes, seed: int, threads: int) -> Self:
        """The noise comes from how far two halves of the genome disagree. The spread of the
        kinships would not do, since in a pedigree most of it is real."""
        few = some_people(genotypes, SURVEYED_PEOPLE, seed)
        rows = spread_evenly(np.arange(few.shape[1]), SURVEYED_VARIANTS)
        (left, ibs0), (right, _) = (
            all_pairs(few.take_variants(half), threads) for half in np.array_split(rows, 2)
        )
        is_known, unit = np.isfinite(left) & np.isfinite(right), len(rows) ** -0.5
        if not is_known.any():
            return cls(0, 1, 1)
        left, right = _distance(left[is_known]), _distance(right[is_known])
        noise = np.quantile(np.abs(left - right), 0.9) / 2 / NormalDist().inv_cdf(0.95)
        # People of two ancestries lie further apart than the strangers who matter here.
        centre = _distance(-BIAS * unit)
        if few.shape[0] >= FEWEST_FOR_CENTRE:
            centre = np.minimum(centre, np.median(left + right) / 2)
        return cls(
            float(centre),
            max(float(noise), LEAST_NOISE * unit),
            max(float(np.median(ibs0[is_known])), 1e-3),
        )

    def level(self, chance: float) -> float:
        """The kinship that strangers exceed with this chance."""
        return 0.5 - max(self.centre + self.noise * NormalDist().inv_cdf(min(chance, 0.5)), 0) ** 2


@dataclass(frozen=True, eq=False)
class Pairs:
    table: pl.DataFrame  # as `related_pairs` gives it
    closeness: Floats  # kinship, plus the chance of sharing both alleles
    least: float | None  # the lowest kinship that was sought; None if only duplicates were


def credible_pairs(cohort: Cohort, threshold: float, seed: int, threads: int) -> Pairs | None:
    """Those from `threshold` up that chance does not explain; None if the panel can show none."""
    panel = cohort.genotypes.take_variants(np.flatnonzero(autosomal(cohort)))
    if panel.shape[0] < 2:
        return None
    is_inbred = inbreeding(cohort, threads) > INBRED_LINES
    if is_inbred:
        panel = _as_carriers(panel, threads)
    if FEWEST_VARIANTS <= panel.shape[1] < GENOME_WIDE:
        panel = panel.take_variants(unlinked(panel, seed, threads))
    if panel.shape[1] >= FEWEST_VARIANTS and (
        found := _by_kinship(panel, threshold, is_inbred, seed, threads)
    ):
        return found
    few = cohort.genotypes.take_variants(spread_evenly(np.arange(cohort.shape[1]), GENOME_WIDE))
    copies = duplicate_pairs(_as_carriers(few, threads) if is_inbred else few, seed, threads)
    return None if copies is None else Pairs(copies, np.ones(len(copies)), None)


def _by_kinship(
    panel: Genotypes, threshold: float, is_inbred: bool, seed: int, threads: int
) -> Pairs | None:
    people, variants = panel.shape
    background, count = Background.of(panel, seed, threads), people * (people - 1) / 2
    if background.level(FALSE_ALARM / count) > HIGHEST_CHANCE:
        return None
    # Lines that share nothing have the background's kinship, and copies have 0.5.
    zero = background.level(0.5) if is_inbred else 0
    scale = 1 - 2 * zero
    least = max(zero + scale * threshold, background.level(CANDIDATES_EACH * people / count))
    for level in (least, *sorted(low for low in RELATIONS.values() if low > least)):
        try:
            table = related_pairs(panel, level, seed, threads)
        except InputError:  # more pairs than can be counted
            continue
        noises = background.noise * np.sqrt(ratio(variants, table["variants"].to_numpy()))
        deviates = (background.centre - _distance(table["kinship"].to_numpy())) / noises
        by_chance = count * p_values(chi_square_tail(deviates**2, 1)) / 2
        # Duplicates are no evidence that there are relatives too.
        is_copy = table["kinship"].to_numpy() > HIGHEST_CHANCE
        ordered = np.sort(by_chance[~is_copy])
        passing = ordered[ordered <= FALSE_ALARM + FALSE_SHARE * np.arange(len(ordered))]
        table = table.filter(by_chance <= passing.max(initial=FALSE_ALARM))
        kinship, ibs0 = (table["kinship"].to_numpy() - zero) / scale, table["ibs0"].to_numpy()
        both_shared = (4 * kinship - 1 + ibs0 / background.ibs0).clip(0, 1)
        table = table.with_columns(relation_of(kinship), kinship=kinship)
        return Pairs(table, kinship + both_shared, (level - zero) / scale)
    return None


def _as_carriers(genotypes: Genotypes, threads: int) -> Genotypes:
    """KING divides by the heterozygotes, which inbred lines lack, so carriers stand in for them."""
    few = genotypes.take_variants(spread_evenly(np.arange(genotypes.shape[1]), INBRED_VARIANTS))
    minor = few.take_variants(np.arange(few.shape[1]), few.moments(threads).means > 1)
    return Genotypes.of([Source.pack(minor.to_numpy(threads).clip(max=1), threads)])
