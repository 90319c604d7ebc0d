"""The principal components that stand for ancestry: of unlinked variants in unrelated people."""

from dataclasses import replace

import numpy as np

from genoprofile.data import Cohort
from genoprofile.data.columns import GENOME_WIDE
from genoprofile.data.ploidy import autosomal
from genoprofile.data.preparation import ANCESTRY, Preparation
from genoprofile.runtime import Task
from genoprofile.stats.arrays import Flags, Rows
from genoprofile.stats.lanczos import BLOCK
from genoprofile.stats.sampling import spread_evenly
from genoprofile.structure.duplicates import unlinked
from genoprofile.structure.groups import unrelated
from genoprofile.structure.ld import R2, WINDOW_KB, Linkage, regions_of
from genoprofile.structure.pca import Components, components_at
from genoprofile.structure.projection import covariate_names, score_table
from genoprofile.structure.relatives import pair_rows
from genoprofile.structure.spectrum import (
    FEWEST_PEOPLE,
    FEWEST_VARIANTS,
    MOST_SIGNIFICANT,
    Bulk,
    Relationship,
    above_the_bulk,
)

# Two populations show once their Fst is over 1 / sqrt(people x variants), so the more people there
# are, the fewer variants are needed.
MOST_CALLS, VARIANTS, MOST_PEOPLE, LD_PEOPLE = 5 * 10**7, (10_000, 30_000), 20_000, 512
# The neighbouring regions, and the pruned variants, over which one block of LD may stretch.
LD_REACH, BLOCK_VARIANTS = 3, 20
LEAST_CALL_RATE = 0.8
# Rare variants make components of the few people who carry them.
COMMON, FEWEST_COPIES, RARE = 0.05, 40, 0.01
FEWEST_STEPS, MOST_STEPS, TOLERANCE = 6, 10, 0.03
# Choosing people by their outcome makes the causal variants covary. Even for a trait that is wholly
# heritable, in one person of 10,000, the factor that results is weaker than this.
STRONGEST_SAMPLING = 5.0
# That factor is the outcome itself. Of ancestry, the outcome explains a far smaller share.
SAMPLING_SHARE = 2 / 3


def with_ancestry(
    cohort: Cohort, seed: int, threads: int, *, at_least: int = 0
) -> tuple[Cohort, Components | None]:
    """The cohort with the significant components in `samples`, not yet as covariates.

    The components returned are those, and then the next ones up to `at_least`.
    """
    record = cohort.preparation or Preparation()
    edges = pair_rows(cohort)
    people = spread_evenly(np.flatnonzero(unrelated(cohort.shape[0], edges)), MOST_PEOPLE)
    skipped = replace(cohort, preparation=record.after(ANCESTRY))
    if len(people) < FEWEST_PEOPLE or cohort.shape[1] < FEWEST_VARIANTS:
        return skipped, None
    founders = cohort if len(people) == cohort.shape[0] else cohort.take_samples(people)
    rows, has_ld = _unlinked_common(founders, threads)
    if len(rows) < FEWEST_VARIANTS:
        return skipped, None

    genotypes = founders.genotypes.take_variants(rows).cached()
    task = Task("Finding components", threads)
    matrix = Relationship(genotypes, genotypes.moments(threads).means / 2, task)
    exhausting = -(-len(rows) // BLOCK) + 1
    for spectrum in matrix.spectra(min(MOST_STEPS, exhausting), FEWEST_STEPS, seed):
        count = above_the_bulk(spectrum, *genotypes.shape)
        if (spectrum.residuals[:count] <= TOLERANCE * spectrum.values[:count]).all():
            break
    variants = cohort.variants[rows]
    regions = regions_of(variants, has_ld=has_ld)
    spanned = max(LD_REACH, BLOCK_VARIANTS * len(regions) // len(rows))
    reach = min(spanned, len(regions) // 4) if has_ld else 0
    places = matrix.significant(spectrum, regions, reach)
    spare = [place for place in range(at_least) if place not in places]
    shown = places + spare[: max(at_least - len(places), 0)]
    if not shown:
        return skipped, None

    found = components_at(matrix, spectrum, shown, len(places), founders, variants)
    own = found.projection.scaled(found.shrinkage)
    scores = matrix.scores(cohort.genotypes.take_variants(rows), own.loadings)
    found = replace(found, scores=score_table(cohort, scores))
    if not places:
        return skipped, found
    bulk, names = Bulk.under(spectrum, count), covariate_names(len(places))
    limits = [
        SAMPLING_SHARE * bulk.accuracy(value) if bulk.strength(value) < STRONGEST_SAMPLING else 2.0
        for value in spectrum.values[places]
    ]
    at_limit = f"No more than {MOST_SIGNIFICANT} principal components are used; there may be more."
    record = record.after(
        ANCESTRY,
        (at_limit,) if len(places) == MOST_SIGNIFICANT else (),
        loadings=found.projection.first(len(places)).table,
        own_loadings=own.first(len(places)).table,
        components=dict(zip(names, limits, strict=True)),
        people=cohort.samples["outcome"].count(),
    )
    samples = cohort.samples.with_columns(**dict(zip(names, scores.T, strict=False)))
    return replace(cohort, samples=samples, preparation=record), found


def _unlinked_common(cohort: Cohort, threads: int) -> tuple[Rows, bool]:
    """Well-called common variants, pruned and in order of position; and whether most were in LD."""
    few = cohort.take_samples(spread_evenly(np.arange(cohort.shape[0]), LD_PEOPLE))
    least = np.clip(FEWEST_COPIES / (2 * cohort.shape[0]), RARE, COMMON)
    frequencies, candidates = np.zeros(cohort.shape[1]), np.flatnonzero(autosomal(cohort))

    most = int(np.clip(MOST_CALLS // cohort.shape[0], *VARIANTS))

    def usable(rows: Rows) -> Flags:
        moments = few.genotypes.take_variants(rows).moments(threads)
        frequencies[rows] = moments.means / 2
        is_common: Flags = np.abs(frequencies[rows] - 0.5) <= 0.5 - least
        is_common &= moments.variances > 0
        return is_common & (moments.called >= LEAST_CALL_RATE * few.shape[0])

    rows = spread_evenly(candidates, most)
    is_usable = usable(rows)
    if len(rows) < len(candidates) and is_usable.mean() < 0.5:  # as in sequence data
        rows = spread_evenly(candidates, int(most / max(is_usable.mean(), 0.02)))
        is_usable = usable(rows)
    rows = spread_evenly(rows[is_usable], most)
    if len(rows) < FEWEST_VARIANTS:
        return rows, False
    linkage = Linkage.find(few, rows, R2, WINDOW_KB, threads)
    kept = linkage.rows[np.isin(linkage.rows, linkage.prune(frequencies))]
    if (
        len(kept) < GENOME_WIDE
    ):  # here two copies of one variant, however far apart, would stand out
        kept = kept[unlinked(few.genotypes.take_variants(kept), 0, threads)]
    return kept, 2 * len(kept) < len(rows)
