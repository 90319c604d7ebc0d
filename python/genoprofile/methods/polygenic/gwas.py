"""A GWAS's results, checked against a reference cohort and sampled with its LD."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self, TypedDict

import numpy as np
import polars as pl
from numpy.typing import NDArray

from genoprofile import _core
from genoprofile.data import Cohort
from genoprofile.data.genotypes import Moments, some_people
from genoprofile.errors import InputError, warn
from genoprofile.matching.summary_statistics import Effects, SummaryStatistics
from genoprofile.methods.base import Fitted
from genoprofile.methods.polygenic.chains import Schedule, liability_factor, with_chains
from genoprofile.models.model import Chart
from genoprofile.runtime import Task, require_memory
from genoprofile.runtime.display import counted
from genoprofile.stats.arrays import Flags, Floats, Rows, nullable, ratio
from genoprofile.structure.ld import along_the_genome

if TYPE_CHECKING:
    from genoprofile._core.polygenic import Posterior

# More people than this add little to the LD, and fewer tell nothing of it.
MOST_PEOPLE, FEWEST_PEOPLE = 10_000, 20
LEAST_INFO, LEAST_SIZE = 0.3, 1 / 3
MOST_FREQUENCY_GAP, MOST_SD_RATIO = 0.2, 1.5
# The share of dropped rows that points to a wrong file or reference.
MANY_DROPPED = 0.2
PLOTTED = 5000
KEPT = "kept"
REASONS = [
    "constant in the reference",
    "poorly imputed",
    "tested in few people",
    "frequency differs",
    "standard deviation differs",
    "contradicted by neighbours",
]


class GwasResults(TypedDict):
    checks: pl.DataFrame
    checked_variants: pl.DataFrame
    ld_blocks: int
    shrunk_blocks: int


@dataclass(frozen=True, eq=False)
class _Input:
    z: Floats
    sizes: Floats
    chromosomes: NDArray[np.uint32]
    full_size: float


@dataclass(frozen=True, eq=False)
class _Study:
    """What the standard errors and sample sizes say, for each variant of the reference."""

    z: Floats
    sizes: Floats
    has_size: bool
    # The trait's standard deviation, in the units of the effects. For log odds that is about
    # 1 / sqrt(P (1 - P)), and for a linear model of cases sqrt(P (1 - P)), with P their share.
    trait_sd: float
    implied_sd: Floats  # of the variant

    @classmethod
    def of(cls, effects: Effects, sd: Floats, size: float | None, is_log_odds: bool) -> Self:
        z = np.where(sd > 0, effects.z, np.nan)
        sizes = effects.n_effective if np.isfinite(effects.n_effective).any() else effects.n
        # A p-value near 1 tells little of the standard error.
        se = np.where(np.isnan(effects.se) & (abs(z) > 0.5), ratio(effects.beta, z), effects.se)
        has_size = True
        if size is None and np.isfinite(sizes).any():
            size = _median(sizes)
        elif size is None and is_log_odds and (se * sd > 0).any():
            size = _median(ratio(2, se * sd) ** 2)
        elif size is None:
            size, has_size = 10 * np.nanmax(z**2, initial=1e3), False
        sizes = np.where(np.isnan(sizes), size, sizes)
        inverse_sd = se * np.sqrt(sizes + z**2)
        trait_sd = _median(inverse_sd * sd) if (inverse_sd > 0).any() else 1.0
        return cls(z, sizes, has_size, trait_sd, ratio(trait_sd, inverse_sd))


def _median(values: Floats) -> float:
    finite = values[np.isfinite(values)]
    return float(np.median(finite)) if len(finite) else 0.0


def _is_outlying(gaps: Floats, allowed: float, errors: Floats) -> Flags:
    """Beyond the reference's sampling error, and beyond how far the two differ throughout."""
    return np.asarray(abs(gaps) > max(allowed, 6 * _median(abs(gaps))) + 3 * errors)


def _check(study: _Study, effects: Effects, moments: Moments) -> tuple[Rows, Floats, float]:
    """Each variant's first reason to be dropped or -1, its sample size, and the full size."""
    frequency, sd = moments.means / 2, np.sqrt(moments.variances)
    minor = (2 * moments.called * np.minimum(frequency, 1 - frequency)).clip(1)
    # Imputation shrinks a variant's spread, whether or not the reference's was imputed too.
    gaps = np.log(ratio(study.implied_sd, sd).clip(1e-9))
    excused = np.where(gaps < 0, np.minimum(gaps - np.log(effects.info.clip(0.01)) / 2, 0), gaps)
    excused, errors = np.where(np.isnan(excused), gaps, excused), 0.5 / np.sqrt(minor)
    full_size = float(np.quantile(study.sizes[np.isfinite(effects.z)], 0.9))
    faults = [
        ~(sd > 0),
        effects.info < LEAST_INFO,
        study.sizes < LEAST_SIZE * full_size,
        _is_outlying(
            effects.frequency - frequency, MOST_FREQUENCY_GAP, ratio(sd / 2, moments.called**0.5)
        ),
        _is_outlying(excused, np.log(MOST_SD_RATIO), errors),
    ]
    # A standard error too large for the stated sample size shows that the true one is smaller.
    shares = np.nan_to_num(1.1 * np.exp(2 * (gaps + 2 * errors)), nan=1).clip(LEAST_SIZE, 1)
    return np.select(faults, range(len(faults)), -1), study.sizes * shares, full_size


@dataclass(frozen=True, eq=False)
class GwasFit:
    """No outcome of the reference has any part in it."""

    z: Floats  # like the next two, for each variant of the reference
    weights: Floats  # for one copy, in the units of the GWAS's effects
    inclusion: Floats
    posterior: Posterior
    schedule: Schedule
    results: GwasResults
    notes: tuple[str, ...]
    has_size: bool
    liability: float | None

    @classmethod
    def of(
        cls,
        outside: SummaryStatistics,
        reference: Cohort,
        schedule: Schedule,
        sample_size: float | None,
        prevalence: float | None,
        threads: int,
    ) -> Self:
        if reference.shape[0] < FEWEST_PEOPLE:
            raise InputError(
                f"LD needs a reference of at least {FEWEST_PEOPLE} people, and is best from a few "
                f"thousand. This one has {reference.shape[0]}."
            )
        effects = outside.over(reference, threads)
        genotypes = some_people(reference.genotypes, MOST_PEOPLE, schedule.seed).cached()
        moments = genotypes.moments(threads)
        sd = np.sqrt(moments.variances)
        study = _Study.of(effects, sd, sample_size, outside.is_log_odds)
        reasons, sizes, full_size = _check(study, effects, moments)
        order, axis = along_the_genome(reference.variants)
        chromosomes = np.append(axis >> 42, np.full(len(order) - len(axis), len(order)))
        is_used = (np.isfinite(study.z) & (reasons < 0))[order]
        rows = order[is_used]
        if not len(rows):
            raise InputError(f"No row of {outside.origin} passes the checks against the reference.")
        require_memory(len(rows) * 1500, "The LD of these variants")
        z, sizes = study.z[rows], sizes[rows]
        per_sd = np.sqrt(sizes / (sizes + z**2))
        found = _core.polygenic.regress_summary(
            Task("Sampling effects", threads),
            genotypes.take_variants(rows).view,
            _Input(z * per_sd, sizes, chromosomes[is_used].astype(np.uint32), full_size),
            schedule.chains,
            schedule.burn_in,
            schedule.draws,
            schedule.seed,
        )
        genotypes.verify()
        reasons[rows[found["is_contradicted"]]] = len(REASONS) - 1
        # The GWAS's own spread of a variant is surer than a small reference's.
        spreads = study.implied_sd[rows] * np.sqrt(study.sizes[rows] / sizes)
        spreads = np.where(np.isnan(effects.se[rows]), sd[rows], spreads)
        weights, inclusion = np.zeros((2, len(sd)))
        weights[rows] = found["posterior"]["weights"] * study.trait_sd / spreads
        inclusion[rows] = found["posterior"]["inclusion"]
        expected = np.full(len(sd), np.nan)
        expected[rows] = found["expected_z"] / per_sd

        is_given = np.isfinite(effects.z)
        checked = reference.variants.select(
            "variant_id",
            pl.Series("check", [KEPT, *REASONS]).gather(reasons + 1),
            *nullable(
                reference_sd=sd, implied_sd=study.implied_sd, z=effects.z, expected_z=expected
            ),
        ).filter(is_given)
        results, notes = _report(
            checked, len(outside.table), found["blocks"], found["shrunk_blocks"]
        )
        if not study.has_size:
            notes.append("The GWAS gives no sample size, so for a heritability pass sample_size.")
        liability = None
        if prevalence is not None and study.has_size:
            liability = _liability_factor(prevalence, study, effects, outside)
        notes = [*effects.notes, *notes]
        return cls(
            effects.z,
            weights,
            inclusion,
            found["posterior"],
            schedule,
            results,
            tuple(notes),
            study.has_size,
            liability,
        )

    def described(self, fitted: Fitted) -> Fitted:
        """Adds the checks and the chains to a model of these weights."""
        charts = [
            Chart("checked_variants", x, y, by="check", points=True)
            for x, y in [("reference_sd", "implied_sd"), ("expected_z", "z")]
        ]
        fitted = replace(fitted, details=self.results, charts=charts, notes=self.notes)
        return with_chains(
            fitted,
            self.posterior,
            self.schedule,
            liability=self.liability,
            has_heritability=self.has_size,
        )


def _liability_factor(
    prevalence: float, study: _Study, effects: Effects, outside: SummaryStatistics
) -> float:
    """An effective sample size stands for half cases. Otherwise the standard errors tell their
    share, from log odds or from the linear effects that BOLT-LMM gives."""
    if np.isfinite(effects.n_effective).any():
        return liability_factor(prevalence, 0.25)
    variance = min(study.trait_sd**2, study.trait_sd**-2)
    if variance > 0.3:
        raise InputError(
            f"prevalence needs a GWAS of cases and controls, and the standard errors in "
            f"{outside.origin} show no such trait. Give it columns n_cases and n_controls."
        )
    return liability_factor(prevalence, min(variance, 0.25))


def _report(
    checked: pl.DataFrame, rows: int, blocks: int, shrunk: int
) -> tuple[GwasResults, list[str]]:
    counts = {"not in the reference": rows - len(checked)}
    counts |= {reason: int((checked["check"] == reason).sum()) for reason in [*REASONS, KEPT]}
    dropped = len(checked) - counts[KEPT]
    reasons = ", ".join(f"{counts[reason]:,} {reason}" for reason in REASONS if counts[reason])
    notes = [
        f"Of {counted(len(checked), 'variant')} in both the GWAS and the reference, "
        + (f"{dropped:,} were dropped: {reasons}." if dropped else "all pass the checks.")
    ]
    if dropped - counts[REASONS[0]] > MANY_DROPPED * len(checked):
        warn(f"{notes[0]} Are the two of one ancestry, and is the effect allele the right column?")
    if shrunk:
        notes.append(
            f"In {shrunk:,} of {counted(blocks, 'LD block')} a chain diverged, as under a "
            "mismatched reference. Those were sampled again with shrunk LD."
        )
    # A model file need not hold a million rows that passed.
    is_shown = pl.int_range(pl.len()) % (len(checked) // PLOTTED + 1) == 0
    shown = checked.filter(is_shown | (pl.col("check") != KEPT))
    results: GwasResults = {
        "checks": pl.DataFrame({"check": list(counts), "variants": list(counts.values())}),
        "checked_variants": shown.sort(pl.col("check") != KEPT, maintain_order=True),
        "ld_blocks": blocks,
        "shrunk_blocks": shrunk,
    }
    return results, notes
