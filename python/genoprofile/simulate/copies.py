"""A larger cohort from copies of a small one."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from genoprofile.data import Cohort
from genoprofile.data.genotypes import Genotypes, Source
from genoprofile.runtime import Task, checks
from genoprofile.simulate.common import generator, require_cohort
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
    """
    require_cohort(cohort)
    checks.whole("copies", copies, 1, checks.MAX_SAMPLES)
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
    task = Task("Copying genotypes", threads)
    sources = [Source.from_bytes(p.view.to_bed_rows(task).tobytes(), *p.shape) for p in parts]

    copy = pl.int_range(pl.len()) // people + 1
    samples = cohort.samples[own].with_columns(
        sample_id=pl.when(copy > 1)
        .then(pl.format("{}-copy{}", "sample_id", copy))
        .otherwise("sample_id"),
        outcome=pl.lit(None, pl.Boolean),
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
