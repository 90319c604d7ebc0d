"""Haplotypes of a few variants: their frequencies, each person's pair, and their effects."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self, get_args

import numpy as np
import polars as pl
from numpy.typing import NDArray

from genoprofile import _core
from genoprofile.association.haplotype_tests import effects_of, overall_test
from genoprofile.association.null_model import null_models
from genoprofile.association.traits import prepared_aloud
from genoprofile.data import Cohort, Genotypes
from genoprofile.data.cohort import require_cohort
from genoprofile.data.columns import ID_COLUMNS, VARIANT_COLUMNS
from genoprofile.data.inheritance import CODINGS, Inheritance
from genoprofile.data.ploidy import HAPLOID, diploid_in_one_sex, on
from genoprofile.errors import InputError, examples, warn
from genoprofile.io.tables.cells import listed
from genoprofile.runtime import Task, checks, serial_blas, thread_count
from genoprofile.runtime.display import Summarized, counted
from genoprofile.stats.arrays import Floats, Rows

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_VARIANTS = 20
RAREST_SHOWN = 1e-6


@dataclass(frozen=True, eq=False)
class Phasing:
    """Bit j of a haplotype's number is set if it has the effect allele of variant j."""

    patterns: NDArray[np.uint32]  # each person's pattern of calls
    frequencies: Floats  # by haplotype number
    log_likelihoods: list[float]
    converged: bool
    pairs: NDArray[np.uint32]  # pattern, first haplotype, second haplotype
    probabilities: Floats  # of each pair, given its pattern

    @classmethod
    def of(
        cls, genotypes: Genotypes, *, starts: int = 8, seed: int = 0, threads: int | None = None
    ) -> Self:
        task = Task("Phasing", threads)
        return cls(**_core.association.phase(task, genotypes.view, starts, seed))

    def expected(self, haplotype: int, inheritance: Inheritance) -> Floats:
        """Each person's code for their copies of a haplotype, averaged over their pairs."""
        codes = np.array(CODINGS[inheritance])[(self.pairs[:, 1:] == haplotype).sum(axis=1)]
        return np.bincount(self.pairs[:, 0], codes * self.probabilities)[self.patterns].astype(
            float
        )

    def likeliest(self) -> Rows:
        """Each person's row of `pairs`."""
        order = np.lexsort((-self.probabilities, self.pairs[:, 0]))
        return order[np.searchsorted(self.pairs[order, 0], self.patterns)]


@dataclass(frozen=True, eq=False, repr=False)
class Haplotypes(Summarized):
    variants: pl.DataFrame
    frequencies: pl.DataFrame  # haplotype, frequency; the commonest first
    pairs: pl.DataFrame  # sample_id, family_id, haplotype_1, haplotype_2, probability
    log_likelihoods: Floats  # at each step of EM
    effects: pl.DataFrame | None  # of carrying each common haplotype; None without an outcome
    overall: pl.DataFrame | None  # n, statistic, df, p_value, neg_log10_p of them all together
    notes: tuple[str, ...]

    def plot(self) -> Figure:
        """The frequencies of the commonest haplotypes."""
        from genoprofile.plots.basic import bars

        return bars(self.frequencies.head(20), "haplotype", "frequency")

    def _summary(self) -> list[str]:
        lines = [
            f"{counted(len(self.frequencies), 'haplotype')} of "
            f"{', '.join(self.variants['variant_id'])}",
            *self.notes,
        ]
        if self.overall is not None and (test := self.overall.row(0, named=True))["df"]:
            lines.append(
                f"Together: statistic {test['statistic']:.2f} on {test['df']} df, "
                f"p = {test['p_value']:.3g}, in {counted(test['n'], 'sample')}"
            )
        return lines

    def _preview(self) -> pl.DataFrame:
        if self.effects is None:
            return self.frequencies
        effect = next(
            name for name in ("odds_ratio", "hazard_ratio", "beta") if name in self.effects
        )
        return self.effects.select("haplotype", "frequency", effect, "p_value")


@serial_blas()
def haplotypes(
    cohort: Cohort,
    variants: Sequence[str] | None = None,
    *,
    inheritance: Inheritance = "dominant",
    min_frequency: float = 0.01,
    max_missing: int = 5,
    starts: int = 8,
    prepare: bool = True,
    seed: int = 0,
    threads: int | None = None,
) -> Haplotypes:
    """Phases a few variants by EM, without using outcomes, and tests their haplotypes.

    Args:
        cohort: The people. If they have an outcome of any kind, the common haplotypes are tested
            against it, each against the rest, adjusted for the covariates.
        variants: Up to 20 IDs on one chromosome; by default, all the cohort's.
        inheritance: How copies of a haplotype are coded: "dominant", "additive" or "recessive".
        min_frequency: Rarer haplotypes are not tested.
        max_missing: People who lack more of the calls, or all of them, are left out.
        starts: The runs of EM, of which the best is kept.
        prepare: Whether the recipe, on all the cohort's variants, seeks relatives and adds
            principal components and sex before the tests.
        seed: Of the starts and the recipe.
        threads: By default, all available cores.

    Returns:
        The frequencies, each person's likeliest pair, and the tests.

    Example:
        >>> cohort = gp.Cohort.from_numpy([[0, 0], [0, 0], [1, 1], [2, 2]])
        >>> gp.haplotypes(cohort).frequencies.with_columns(pl.col("frequency").round(3)).rows()
        [('00', 0.625), ('11', 0.375)]
    """
    require_cohort(cohort)
    checks.one_of("inheritance", inheritance, get_args(Inheritance.__value__))
    checks.number("min_frequency", min_frequency, 0.001, 0.5)
    checks.whole("max_missing", max_missing, 0, MOST_VARIANTS)
    checks.whole("starts", starts, 1, 100)
    checks.seed(seed)
    rows, threads = _chosen(cohort, variants), thread_count(threads)
    notes: list[str] = []
    if cohort.outcome_kind:
        # The recipe may drop X and Y, which would shift the rows that were chosen.
        ready = prepared_aloud(cohort, prepare, seed, threads)
        cohort = replace(ready, genotypes=cohort.genotypes, variants=cohort.variants)
        notes += cohort.preparation.notes if cohort.preparation else ()
    cohort, size = cohort.take_variants(rows), len(rows)
    is_used = (cohort.to_numpy(threads=threads) < 0).sum(axis=1) <= min(max_missing, size - 1)
    if not is_used.all():
        notes.append(f"{counted(int((~is_used).sum()), 'sample')} lack too many calls.")
    for _, is_diploid in diploid_in_one_sex(cohort):
        is_used &= is_diploid
        notes.append("Only the sex with two copies of this chromosome is phased: on X, females.")
    if not is_used.any():
        raise InputError(" ".join(["Nobody can be phased.", *notes]))
    people = cohort.filter_samples(is_used)
    phasing = Phasing.of(people.genotypes, starts=starts, seed=seed, threads=threads)
    if not phasing.converged:
        warn("The haplotype frequencies did not settle: the calls hardly tell some pairs apart.")

    shown = np.flatnonzero(phasing.frequencies >= RAREST_SHOWN)
    shown = shown[np.argsort(-phasing.frequencies[shown], kind="stable")]
    frequencies = pl.DataFrame(
        {"haplotype": _spelled(cohort, shown), "frequency": phasing.frequencies[shown]}
    )
    best = phasing.likeliest()
    first, second = (_spelled(cohort, phasing.pairs[best, side]) for side in (1, 2))
    pairs = pl.select(
        haplotype_1=pl.min_horizontal(first, second),
        haplotype_2=pl.max_horizontal(first, second),
        probability=phasing.probabilities[best],
    )
    places = pl.Series(is_used.cumsum() - 1).scatter(np.flatnonzero(~is_used), None)
    effects = overall = None
    common = shown[phasing.frequencies[shown] >= min_frequency]
    if len(common) and _has_outcome(people):
        [null] = null_models([people])
        codes = np.column_stack([phasing.expected(each, inheritance) for each in common])
        effects = frequencies.head(len(common)).hstack(effects_of(codes[null.people], null))
        overall = overall_test(codes[null.people], null)
    return Haplotypes(
        variants=cohort.variants.select(VARIANT_COLUMNS),
        frequencies=frequencies,
        pairs=cohort.samples.select(ID_COLUMNS).hstack(pairs.select(pl.all().gather(places))),
        log_likelihoods=np.array(phasing.log_likelihoods),
        effects=effects,
        overall=overall,
        notes=tuple(notes),
    )


def _has_outcome(people: Cohort) -> bool:
    known = people.samples["outcome"].drop_nulls()
    return bool(known.any()) if people.is_timed else known.n_unique() > 1


def _chosen(cohort: Cohort, variants: Sequence[str] | None) -> Rows:
    names = listed(variants) if isinstance(variants, str) else variants
    count = cohort.shape[1] if names is None else len(names)
    if not 1 <= count <= MOST_VARIANTS:
        raise InputError(
            f"Haplotypes span 1 to {MOST_VARIANTS} variants, not {count:,}. Name them in variants."
        )
    chosen = np.arange(count)
    if names is not None:
        rows = [cohort.variants["variant_id"].index_of(str(name)) for name in names]
        if absent := [name for name, row in zip(names, rows, strict=True) if row is None]:
            raise InputError(f"The cohort has no variant {examples(absent)}.")
        if len(set(rows)) < len(rows):
            raise InputError(f"A variant is named twice among {examples(names, MOST_VARIANTS)}.")
        chosen = np.array(rows)
    cohort = cohort.take_variants(chosen)
    if on(cohort, *HAPLOID).any():
        raise InputError("Variants on Y and MT are haploid, so they need no phasing.")
    if len(chromosomes := cohort.variants["chrom"].drop_nulls().unique(maintain_order=True)) > 1:
        raise InputError(f"A haplotype lies on one chromosome, not on {examples(chromosomes)}.")
    return chosen


def _spelled(cohort: Cohort, numbers: NDArray[np.integer]) -> pl.Series:
    """As alleles; where those are unknown, 1 is the allele counted and 0 the other."""
    alleles = cohort.variants.select(
        pl.col("other_allele").fill_null("0"), pl.col("effect_allele").fill_null("1")
    ).rows()
    separator = "" if all(len(allele) == 1 for pair in alleles for allele in pair) else "-"
    letters = [
        pl.Series(pair)[(numbers >> place & 1).astype(np.intp)]
        for place, pair in enumerate(alleles)
    ]
    return pl.select(pl.concat_str(letters, separator=separator)).to_series()
