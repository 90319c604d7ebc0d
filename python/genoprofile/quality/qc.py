"""Quality control. Outcomes may spare a variant, but nothing is removed because of them."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from genoprofile.data import Cohort
from genoprofile.data.cohort import require_cohort
from genoprofile.data.columns import GENOME_WIDE, ID_COLUMNS
from genoprofile.data.preparation import ANCESTRY, Preparation
from genoprofile.errors import InputError, warn
from genoprofile.io.tables.strata import stratum_numbers
from genoprofile.quality import hardy_weinberg
from genoprofile.quality.missingness import differential_missingness, missing_with_the_outcome
from genoprofile.quality.removals import Removals
from genoprofile.quality.samples import genetic_sex, outliers, surplus_copies, survey_autosomes
from genoprofile.quality.variants import Limits, departs_by_rounding, variant_statistics
from genoprofile.runtime import checks, serial_blas, thread_count
from genoprofile.runtime.display import Summarized, counted
from genoprofile.stats.arrays import Counts, Floats, Rows, nullable
from genoprofile.stats.tails import p_values
from genoprofile.structure.ancestry import with_ancestry
from genoprofile.structure.inbreeding import INBRED_LINES, inbreeding
from genoprofile.structure.kinship import CLOSE
from genoprofile.structure.pca import Components
from genoprofile.structure.relatives import duplicates, with_relatives

if TYPE_CHECKING:
    from matplotlib.figure import Figure

OUT_OF_EQUILIBRIUM = "Hardy-Weinberg"
SPARED = "out of Hardy-Weinberg equilibrium as a strong effect would be"


@dataclass(frozen=True, eq=False, repr=False)
class QualityControl(Summarized):
    """What `qc` kept, what it removed and why, and the relatives and components that it found."""

    cohort: Cohort  # what was kept, with duplicates and close relatives as its groups
    variants: pl.DataFrame  # all that were given: statistics, `kept`, `reasons` and `flags`
    samples: pl.DataFrame
    removed: pl.DataFrame  # kind, reason, count
    relatives: pl.DataFrame | None  # the pairs that were grouped; None if none could be sought
    components: Components | None  # of the people kept; None if they were skipped
    notes: tuple[str, ...]

    @property
    def out_of_equilibrium(self) -> pl.Series:
        """Marks the variants removed for Hardy-Weinberg alone."""
        return (
            self.variants["reasons"].str.contains(f"^{OUT_OF_EQUILIBRIUM}[^;]*$").fill_null(False)
        )

    def plot(self) -> Figure:
        """The distributions that the filters cut, the sex check, the components and kinship."""
        from genoprofile.plots.structure import quality

        scores = self.components.scores if self.components else None
        return quality(self.variants, self.samples, scores, self.relatives)

    def _summary(self) -> list[str]:
        samples, variants = self.cohort.shape
        return [
            f"Quality control kept {samples:,} of {counted(len(self.samples), 'sample')} and "
            f"{variants:,} of {counted(len(self.variants), 'variant')}",
            *self.notes,
        ]

    def _preview(self) -> pl.DataFrame:
        return self.removed


@serial_blas()
def qc(
    cohort: Cohort,
    *,
    min_call_rate: float = 0.9,
    min_maf: float | None = None,
    min_mac: float | None = None,
    min_info: float = 0.3,
    hwe_p: float = 1e-10,
    min_sample_call_rate: float = 0.9,
    strata: Any = None,
    kinship: float | None = CLOSE,
    components: bool = True,
    drop_outliers: bool = False,
    drop_duplicates: bool = False,
    drop_sex_mismatches: bool = False,
    force: bool = False,
    seed: int = 0,
    threads: int | None = None,
) -> QualityControl:
    """Removes poor samples and then poor variants, and finds relatives and principal components.

    A limit of 0 is no filter.

    Args:
        cohort: The people and variants. It needs no outcome.
        min_call_rate: The least share of people in whom a variant is called.
        min_maf: The least minor allele frequency. With neither this nor `min_mac`, a variant is
            removed if its frequency is under 0.01 and its count under 20.
        min_mac: The least minor allele count.
        min_info: The least imputation quality of dosages: their variance over 2p(1 - p).
        hwe_p: The least Hardy-Weinberg p-value. A variant that fails as a strong effect would is
            kept and flagged, and every fit judges it again.
        min_sample_call_rate: The least share of variants at which a person is called.
        strata: Test Hardy-Weinberg within these: a column of `cohort.samples`, or a table of IDs
            and one more column. Otherwise the test allows for the significant components.
        kinship: The least kinship of people who share a group; None seeks no pairs.
        components: Whether to seek principal components, for which fits then adjust.
        drop_outliers: Remove, and not only flag, people of unusual ancestry or heterozygosity.
        drop_duplicates: Keep only the best-called sample of each person.
        drop_sex_mismatches: Remove, and not only flag, people whose X contradicts their sex.
        force: Apply filters that most of the data fails, or that a small panel cannot support.
        seed: For the sampling in the searches for relatives and components.
        threads: How many to use; by default, all.

    Returns:
        The cohort that was kept, and tables of every sample and variant with the reasons.

    Example:
        >>> counts = np.random.default_rng(0).binomial(2, [0.3, 0.4, 0.0], (100, 3))
        >>> gp.qc(gp.Cohort.from_numpy(counts)).variants["reasons"].to_list()
        [None, None, 'minor allele frequency under 0.01']
    """
    require_cohort(cohort)
    checks.number("min_call_rate", min_call_rate, 0, 1)
    checks.number("min_maf", 0 if min_maf is None else min_maf, 0, 0.5)
    checks.number("min_mac", 0 if min_mac is None else min_mac, 0, checks.MAX_SAMPLES)
    checks.number("min_info", min_info, 0, 1)
    checks.number("hwe_p", hwe_p, 0, 1)
    checks.number("min_sample_call_rate", min_sample_call_rate, 0, 1)
    if kinship is not None:
        checks.number("kinship", kinship, 0, 0.5, ends="(]")
    elif drop_duplicates:
        raise InputError("drop_duplicates needs the search for relatives, which was turned off.")
    checks.seed(seed)
    threads = thread_count(threads)
    stratum = None if strata is None else stratum_numbers(cohort, strata)
    limits = Limits(min_call_rate, min_maf, min_mac, min_info)
    cohort = _unprepared(cohort)
    notes: list[str] = []
    samples = Removals("sample", cohort.shape[0], force, notes)

    survey, counts = survey_autosomes(cohort, threads)
    is_wide, shared_shortfall = force or survey.variants >= GENOME_WIDE, inbreeding(cohort, threads)
    reason = f"call rate under {min_sample_call_rate:g}"
    if is_wide:
        samples.remove(reason, survey.call_rate < min_sample_call_rate)
    else:
        advice = " The panel is too small to judge them by."
        samples.flag(reason, survey.call_rate < min_sample_call_rate, advice)
    x_inbreeding, sex = genetic_sex(cohort, counts, threads)
    if shared_shortfall > INBRED_LINES:  # their females have no heterozygotes either
        sex = sex.clear(len(sex))
    (samples.remove if drop_sex_mismatches else samples.flag)(
        "sex contradicted by chromosome X",
        (sex != cohort.samples["sex"]).fill_null(False).to_numpy(),
    )

    def examine() -> _Examined:
        if not samples.kept.any():
            raise InputError(f"No sample passes the filters: {'; '.join(samples.reasons)}.")
        people = cohort if samples.kept.all() else cohort.filter_samples(samples.kept)
        own = counts if people is cohort else people.genotypes.counts(threads)
        table = variant_statistics(people, own, threads)
        variants = Removals("variant", cohort.shape[1], force, notes)
        limits.apply(table, people.shape[0], variants)
        _require_variants(variants)
        record = Preparation(inbreeding=0 if force else shared_shortfall)
        sound = replace(people.filter_variants(variants.kept), preparation=record)
        sound, found = with_relatives(sound, seed, threads, kinship), None
        if components:
            sound, found = with_ancestry(sound, seed, threads, at_least=2)
        people = replace(sound, genotypes=people.genotypes, variants=people.variants)
        return _Examined(people, own, table, variants, found)

    seen = examine()
    pairs, was_kept = seen.record.pairs, samples.kept
    distance, marks = np.full(samples.size, np.nan), np.zeros((3, samples.size), bool)
    distance[was_kept], *marks[:2, was_kept] = outliers(
        seen.scores, survey.heterozygosity[was_kept]
    )
    judge = samples.remove if drop_outliers and is_wide else samples.flag
    judge("outlier on the components", marks[0])
    judge("unusual heterozygosity", marks[1])
    if drop_duplicates and (copies := duplicates(seen.people)) is not None:
        marks[2, was_kept] = surplus_copies(copies, (survey.call_rate * samples.kept)[was_kept])
        samples.reasons["duplicate of a sample that was kept"] = marks[2]
    if samples.kept.sum() < was_kept.sum():
        seen = examine()

    people, variants = seen.people, seen.removals
    stratum = None if stratum is None else stratum[samples.kept]
    exact, used, suspects = _judge_equilibrium(seen, stratum, hwe_p, threads)
    variants.flag(
        "missing at different rates in cases and controls, or along the trait",
        variants.kept & missing_with_the_outcome(people, threads),
        " Each fit removes those that are so among its own people.",
    )
    _require_variants(variants)
    tally = samples.tally() + variants.tally()
    record = seen.record.after(
        ANCESTRY,
        removed={f"{kind}s: {why}": count for kind, why, count in tally},
        suspects=tuple(cohort.variants["variant_id"][suspects]),
    )
    for caution in record.cautions:
        warn(caution)
    groups = np.full(cohort.shape[0], np.nan)
    groups[samples.kept] = np.nan if people.groups is None else people.groups
    return QualityControl(
        cohort=replace(people.filter_variants(variants.kept), preparation=record),
        variants=seen.table.with_columns(
            *nullable(
                hwe_p=p_values(exact),
                hwe_neg_log10_p=exact,
                hwe_p_adjusted=p_values(used),
                missingness_p=p_values(differential_missingness(people, seen.counts, threads)),
            ),
            *variants.columns(),
        ),
        samples=cohort.samples.select(ID_COLUMNS).with_columns(
            *nullable(
                call_rate=survey.call_rate, heterozygosity=survey.heterozygosity, distance=distance
            ),
            nullable(group=groups)[0].cast(pl.Int64),
            cohort.samples["sex"],
            sex,
            *nullable(x_inbreeding=x_inbreeding),
            *samples.columns(),
        ),
        removed=pl.DataFrame(
            tally, {"kind": pl.String, "reason": pl.String, "count": pl.Int64}, orient="row"
        ),
        relatives=pairs,
        components=seen.components,
        notes=tuple(dict.fromkeys([*notes, *record.findings])),
    )


@dataclass(frozen=True, eq=False)
class _Examined:
    """The people kept so far, at all the variants, with their relatives and components."""

    people: Cohort
    counts: Counts
    table: pl.DataFrame
    removals: Removals
    components: Components | None

    @property
    def record(self) -> Preparation:
        return self.people.preparation or Preparation()

    @property
    def scores(self) -> Floats:
        """On the significant components."""
        columns = [self.people.samples[name].to_numpy() for name in self.record.components]
        return np.reshape(columns, (len(columns), self.people.shape[0])).T


def _unprepared(cohort: Cohort) -> Cohort:
    """Without what an earlier run added, and ready for many passes."""
    record = cohort.preparation or Preparation()
    return replace(
        cohort,
        genotypes=cohort.genotypes.cached(),
        samples=cohort.samples.drop(*record.components, strict=False),
        covariates=tuple(c for c in cohort.covariates if c not in record.added_covariates),
        groups=cohort.groups if record.groups_are_families else None,
        preparation=None,
    )


def _require_variants(variants: Removals) -> None:
    if not variants.kept.any():
        failed = [reason for _, reason, _ in variants.tally()]
        raise InputError(f"No variant passes the filters: {'; '.join(failed)}.")


def _judge_equilibrium(
    seen: _Examined, strata: Rows | None, least_p: float, threads: int
) -> tuple[Floats, Floats, Rows]:
    """Returns the pooled tests, those that counted, and the variants that fail nothing else."""
    people, removals, notes = seen.people, seen.removals, seen.removals.notes
    exact = used = hardy_weinberg.pooled(people, seen.counts, threads)
    if strata is not None:
        used = hardy_weinberg.within(people, strata, threads)
        notes.append(f"Hardy-Weinberg was tested within {len(np.unique(strata))} strata.")
    elif count := len(seen.record.components):
        notes.append(f"Hardy-Weinberg tests allow for {counted(count, 'principal component')}.")
    if seen.record.inbreeding:
        notes.append(
            f"Hardy-Weinberg tests allow for the inbreeding coefficient of "
            f"{seen.record.inbreeding:.2f} that the whole genome shows."
        )
        if (p_values(exact) < least_p).mean() > 0.5:  # right for inbred lines, but not for people
            warn(f"Most variants lack heterozygotes. {notes[-1]}")
    if strata is None or seen.record.inbreeding:
        used = hardy_weinberg.adjusted(people, used, threads)
    fails = (p_values(used) < least_p) & ~departs_by_rounding(
        people, seen.counts, seen.table, threads
    )
    suspects, is_spared = np.flatnonzero(fails & removals.kept), np.zeros(len(fails), bool)
    reason = f"{OUT_OF_EQUILIBRIUM} p under {least_p:g}"
    removals.remove(reason, fails)
    if reason not in removals.reasons:
        return exact, used, suspects[:0]
    is_spared[suspects] = hardy_weinberg.explained_by_the_outcome(
        people.take_variants(suspects), threads
    )
    removals.reasons[reason] = fails & ~is_spared
    removals.flag(SPARED, is_spared, " Each fit judges them again on its own people.")
    return exact, used, suspects
