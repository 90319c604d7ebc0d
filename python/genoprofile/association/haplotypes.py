"""Haplotypes of a few variants: their frequencies, each person's pair, and their effects."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, Self, get_args

import numpy as np
import polars as pl
from numpy.typing import NDArray

from genoprofile import _core
from genoprofile.association.null_model import NullModel, complete_cases, orthogonal
from genoprofile.data import Cohort, Genotypes
from genoprofile.data.cohort import require_cohort
from genoprofile.data.columns import ID_COLUMNS, VARIANT_COLUMNS
from genoprofile.data.ploidy import autosomal, of_sex, on
from genoprofile.errors import InputError, examples, warn
from genoprofile.io.tables.cells import listed
from genoprofile.outcomes import Binary
from genoprofile.outcomes.roc import Z_95
from genoprofile.runtime import Task, checks
from genoprofile.runtime.display import Summarized, counted
from genoprofile.stats.arrays import Floats, Rows, nullable
from genoprofile.stats.tails import chi_square_tail, p_values

if TYPE_CHECKING:
    from matplotlib.figure import Figure

type Carriage = Literal["dominant", "additive", "recessive"]

MOST_VARIANTS = 20
RAREST_SHOWN = 1e-6
# A standard error this large shows an estimate on its way to infinity.
SEPARATED_SE = 10.0
CODES = {"dominant": [0.0, 1.0, 1.0], "additive": [0.0, 1.0, 2.0], "recessive": [0.0, 0.0, 1.0]}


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
        return cls(*_core.association.phase(task, genotypes.view, starts, seed))

    def expected(self, haplotype: int, inheritance: Carriage) -> Floats:
        """Each person's code for their copies of a haplotype, averaged over their pairs."""
        codes = np.array(CODES[inheritance])[(self.pairs[:, 1:] == haplotype).sum(axis=1)]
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
    effects: pl.DataFrame | None  # of carrying each common haplotype; None without both classes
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
                f"Together: chi-square {test['statistic']:.2f} on {test['df']} df, "
                f"p = {test['p_value']:.3g}, in {counted(test['n'], 'sample')}"
            )
        return lines

    def _preview(self) -> pl.DataFrame:
        if self.effects is None:
            return self.frequencies
        return self.effects.select("haplotype", "frequency", "odds_ratio", "p_value")


def haplotypes(
    cohort: Cohort,
    variants: Sequence[str] | None = None,
    *,
    inheritance: Carriage = "dominant",
    min_frequency: float = 0.01,
    max_missing: int = 5,
    starts: int = 8,
    seed: int = 0,
    threads: int | None = None,
) -> Haplotypes:
    """Phases up to 20 variants (by default, all the cohort's) by EM, without using outcomes.

    If there are cases and controls, each haplotype of `min_frequency` or more is then tested,
    carriers against the rest, adjusted for the covariates. People who lack more than `max_missing`
    of the calls, or all of them, are left out.
    """
    require_cohort(cohort)
    checks.one_of("inheritance", inheritance, get_args(Carriage.__value__))
    checks.number("min_frequency", min_frequency, 0.001, 0.5)
    checks.whole("max_missing", max_missing, 0, MOST_VARIANTS)
    checks.whole("starts", starts, 1, 100)
    checks.seed(seed)
    cohort = _chosen(cohort, variants)
    size = cohort.shape[1]
    is_used = (cohort.to_numpy(threads=threads) < 0).sum(axis=1) <= min(max_missing, size - 1)
    notes = []
    if not is_used.all():
        notes.append(f"{counted(int((~is_used).sum()), 'sample')} lack too many calls.")
    if on(cohort, "X").any():
        is_used &= of_sex(cohort, "female")
        notes.append("On X, only females are phased.")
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
    if people.samples["outcome"].drop_nulls().n_unique() == 2 and len(common):
        tested, null = complete_cases(people)
        rows = np.isin(people.genotypes.sample_index, tested.genotypes.sample_index)
        codes = np.column_stack([phasing.expected(each, inheritance)[rows] for each in common])
        effects = frequencies.head(len(common)).hstack(_effects(codes, null))
        overall = _overall(codes, null)
    return Haplotypes(
        variants=cohort.variants.select(VARIANT_COLUMNS),
        frequencies=frequencies,
        pairs=cohort.samples.select(ID_COLUMNS).hstack(pairs.select(pl.all().gather(places))),
        log_likelihoods=np.array(phasing.log_likelihoods),
        effects=effects,
        overall=overall,
        notes=tuple(notes),
    )


def _chosen(cohort: Cohort, variants: Sequence[str] | None) -> Cohort:
    names = listed(variants) if isinstance(variants, str) else variants
    count = cohort.shape[1] if names is None else len(names)
    if not 1 <= count <= MOST_VARIANTS:
        raise InputError(
            f"Haplotypes span 1 to {MOST_VARIANTS} variants, not {count:,}. Name them in variants."
        )
    if names is not None:
        rows = [cohort.variants["variant_id"].index_of(str(name)) for name in names]
        if absent := [name for name, row in zip(names, rows, strict=True) if row is None]:
            raise InputError(f"The cohort has no variant {examples(absent)}.")
        if len(set(rows)) < len(rows):
            raise InputError(f"A variant is named twice among {examples(names, MOST_VARIANTS)}.")
        cohort = cohort.take_variants(np.array(rows))
    if not (autosomal(cohort) | on(cohort, "X")).all():
        raise InputError("Variants on Y and MT are haploid, so they need no phasing.")
    if len(chromosomes := cohort.variants["chrom"].drop_nulls().unique(maintain_order=True)) > 1:
        raise InputError(f"A haplotype lies on one chromosome, not on {examples(chromosomes)}.")
    return cohort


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


def _effects(codes: Floats, null: NullModel) -> pl.DataFrame:
    beta, se = np.full((2, codes.shape[1]), np.nan)
    firth = np.zeros(codes.shape[1], bool)
    for place, code in enumerate(codes.T):
        design = np.column_stack([null.design, code - code.mean()])
        if code.var() < 1e-6 or orthogonal(design - design.mean(axis=0)).shape != design.shape:
            continue
        fit = Binary(null.is_case).fit(design)
        firth[place] = not fit.converged or fit.covariance[-1, -1] > SEPARATED_SE**2
        if firth[place]:
            fit = Binary(null.is_case).fit(design, firth=True)
        beta[place], se[place] = fit.weights[-1], np.sqrt(fit.covariance[-1, -1])
    neg_log10_p = chi_square_tail((beta / se) ** 2, 1)
    with np.errstate(over="ignore"):
        columns = nullable(
            statistic=(beta / se) ** 2,
            p_value=p_values(neg_log10_p),
            neg_log10_p=neg_log10_p,
            beta=beta,
            se=se,
            odds_ratio=np.exp(beta),
            ci_low=np.exp(beta - Z_95 * se),
            ci_high=np.exp(beta + Z_95 * se),
        )
    return pl.DataFrame(columns).with_columns(firth=firth)


def _overall(codes: Floats, null: NullModel) -> pl.DataFrame:
    """The likelihood-ratio test of all the common haplotypes at once."""
    design = np.column_stack([null.design, codes])
    # What rare haplotypes leave of a sum that is otherwise constant is no degree of freedom.
    design = orthogonal(design - design.mean(axis=0), smallest=0.1 / len(design))
    full, alone = (Binary(null.is_case).fit(x, ridge=1e-7) for x in (design, null.design))
    statistic = np.array([max(2 * (full.log_likelihood - alone.log_likelihood), 0)])
    df = design.shape[1] - null.design.shape[1]
    neg_log10_p = chi_square_tail(statistic, df)
    return pl.DataFrame({"n": len(design), "statistic": statistic, "df": df}).with_columns(
        nullable(p_value=p_values(neg_log10_p), neg_log10_p=neg_log10_p)
    )
