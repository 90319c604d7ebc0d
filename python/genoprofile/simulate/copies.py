"""A larger cohort from copies of a small one."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from genoprofile.data import Cohort
from genoprofile.data.genotypes import Genotypes, Source
from genoprofile.runtime import Task, checks
from genoprofile.simulate.common import generator, require_cohort, without_outcome
from genoprofile.simulate.genome import require_room
from genoprofile.simulate.population import rows_named


def enlarge(
    cohort: Cohort,
    *,
    copies: int = 2,
    keep: Sequence[str] | pl.Series | None = None,
    seed: int = 0,
    threads: int | None = None,
) -> Cohort:
    """Repeats the people. Outcomes and risks are cleared, for a disease to draw anew.

    The copies are exact, which magnifies every chance correlation. Given `keep`, a copy keeps those
    variants and takes all the others from one other person, which keeps the LD among the others.

    Args:
        cohort: Any people, generated or real.
        copies: How many of each person, the original included.
        keep: The IDs of the variants that a copy keeps; by default, all.
        seed: One seed gives one result.
        threads: Threads to use; by default, all available cores.

    Returns:
        The larger cohort, with an ID of its own for each copy.

    Example:
        >>> people = gp.simulate.genotypes(samples=50, variants=40)
        >>> gp.simulate.enlarge(people, copies=3).shape
        (150, 40)
    """
    require_cohort(cohort)
    checks.whole("copies", copies, 1, checks.MAX_SAMPLES)
    cohort = without_outcome(cohort)
    people, variants = cohort.shape
    require_room(2 * people * copies, variants, 1)
    rng, everyone = generator(seed, "copies"), np.arange(people)
    own = np.tile(everyone, copies)
    genotypes = cohort.genotypes.take_samples(own)
    parts, order = [genotypes], np.arange(variants)
    if keep is not None:
        kept = rows_named(cohort, keep, "keep")
        others = np.setdiff1d(order, kept)
        donors = np.concatenate([everyone, *(rng.permutation(people) for _ in range(copies - 1))])
        borrowed = cohort.genotypes.take_samples(donors).take_variants(others)
        parts, order = [genotypes.take_variants(kept), borrowed], np.argsort([*kept, *others])
    sources = [_copied(part, threads) for part in parts]

    # Numbers go on from those of an earlier enlargement, so that no ID repeats.
    earlier = cohort.samples["sample_id"].str.extract(r"-copy(\d{1,15})$").cast(pl.Int64)
    copy = pl.int_range(pl.len()) // people
    samples = cohort.samples[own].with_columns(
        sample_id=pl.when(copy > 0)
        .then(pl.format("{}-copy{}", "sample_id", copy + earlier.fill_null(1).max()))
        .otherwise("sample_id")
    )
    if "risk" not in cohort.covariates:
        samples = samples.drop("risk", strict=False)
    # Exact copies are twins, and a fold that parted them would test on its own training genotypes.
    groups = everyone if cohort.groups is None and keep is None and copies > 1 else cohort.groups
    return Cohort(
        Genotypes.of(sources).take_variants(order),
        samples,
        cohort.variants,
        cohort.covariates,
        None if groups is None else groups[own],
        inputs=cohort.inputs,
    )


def _copied(genotypes: Genotypes, threads: int | None) -> Source:
    if genotypes.has_dosages:
        return Source.from_dosages(genotypes.to_dosages(threads), threads)
    rows = genotypes.view.to_bed_rows(Task("Copying genotypes", threads))
    return Source.from_bytes(rows.tobytes(), *genotypes.shape)
