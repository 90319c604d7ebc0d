"""Quality control. Nothing that it removes depends on anyone's outcome."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from genoprofile import _core
from genoprofile.data import Cohort
from genoprofile.data.cohort import require_cohort
from genoprofile.data.columns import GENOME_WIDE, ID_COLUMNS, VARIANT_COLUMNS
from genoprofile.data.ploidy import allele_counts, autosomal, of_sex, on
from genoprofile.errors import InputError
from genoprofile.io.tables.strata import stratum_numbers
from genoprofile.quality import hardy_weinberg
from genoprofile.quality.missingness import differential_missingness
from genoprofile.quality.removals import Verdicts
from genoprofile.runtime import Task, checks, thread_count
from genoprofile.runtime.display import Summarized, counted
from genoprofile.stats.arrays import Counts, Flags, Floats, nullable, ratio
from genoprofile.stats.outliers import robust_distances
from genoprofile.stats.tails import chi_square_tail, p_values
from genoprofile.structure.kinship import CLOSE
from genoprofile.structure.ld import R2, WINDOW_KB, Linkage
from genoprofile.structure.pca import REFERENCE, Components, pca
from genoprofile.structure.relatives import group_relatives

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# The components rest on up to so many common variants, evenly spread and then pruned.
STRUCTURE_VARIANTS, STRUCTURE_MAF, FEWEST_PRUNED = 50_000, 0.01, 500
FLAG_LEVEL = 0.01  # the chance that sound data gets a flag of one kind at all


@dataclass(frozen=True, eq=False, repr=False)
class QualityControl(Summarized):
    cohort: Cohort  # what was kept, with duplicates and close relatives as its groups
    variants: pl.DataFrame  # all that were given: statistics, `kept`, `reasons` and `flags`
    samples: pl.DataFrame
    removed: pl.DataFrame  # kind, reason, count
    relatives: pl.DataFrame | None  # the pairs that were grouped; None if none could be sought
    components: Components | None  # of the people kept; None if they were skipped
    notes: tuple[str, ...]

    @property
    def out_of_equilibrium(self) -> pl.Series:
        """Marks the variants removed for Hardy-Weinberg alone, as a very strong effect can be."""
        return self.variants["reasons"].str.contains("^Hardy-Weinberg[^;]*$").fill_null(False)

    def plot(self) -> Figure:
        """The distributions that the filters cut."""
        from genoprofile.plots.structure import quality

        return quality(self.variants, self.samples)

    def _summary(self) -> list[str]:
        samples, variants = self.cohort.shape
        return [
            f"Quality control kept {samples:,} of {counted(len(self.samples), 'sample')} and "
            f"{variants:,} of {counted(len(self.variants), 'variant')}",
            *self.notes,
        ]

    def _preview(self) -> pl.DataFrame:
        return self.removed


def qc(
    cohort: Cohort,
    *,
    min_call_rate: float = 0.9,
    min_maf: float = 0.01,
    hwe_p: float = 1e-10,
    min_sample_call_rate: float = 0.9,
    strata: Any = None,
    kinship: float | None = CLOSE,
    components: bool = True,
    drop_outliers: bool = False,
    force: bool = False,
    seed: int = 0,
    threads: int | None = None,
) -> QualityControl:
    """Removes poor samples and then poor variants, and groups relatives. A limit of 0 is no filter.

    Hardy-Weinberg equilibrium is tested within `strata` (a column of `cohort.samples`, or a table
    of IDs and one more column), or else allowing for the components that stand out. `force`
    applies filters that would be skipped because most of the data fails, or the panel is small.
    """
    require_cohort(cohort)
    checks.number("min_call_rate", min_call_rate, 0, 1)
    checks.number("min_maf", min_maf, 0, 0.5)
    checks.number("hwe_p", hwe_p, 0, 1)
    checks.number("min_sample_call_rate", min_sample_call_rate, 0, 1)
    if kinship is not None:
        checks.number("kinship", kinship, 0, 0.5, ends="(]")
    checks.seed(seed)
    threads = thread_count(threads)
    stratum = None if strata is None else stratum_numbers(cohort, strata)
    notes: list[str] = []
    samples = Verdicts("sample", cohort.shape[0], force, notes)

    counts, call_rate, heterozygosity, surveyed = _survey(cohort, threads)
    is_wide = force or surveyed >= GENOME_WIDE
    reason, fails = f"call rate under {min_sample_call_rate:g}", call_rate < min_sample_call_rate
    if is_wide:
        samples.remove(reason, fails)
    else:
        samples.flag(reason, fails, " The panel is too small to judge them by.")

    def judge_variants() -> tuple[Cohort, Counts, pl.DataFrame, Verdicts]:
        people = _kept_samples(cohort, samples)
        own = counts if people is cohort else people.genotypes.counts(threads)
        table = _variant_statistics(people, own, threads)
        verdicts = Verdicts("variant", cohort.shape[1], force, notes)
        rate, maf = table["call_rate"].to_numpy(), table["maf"].to_numpy()
        verdicts.remove(f"call rate under {min_call_rate:g}", rate < min_call_rate)
        verdicts.remove(f"minor allele frequency under {min_maf:g}", maf < min_maf)
        return people, own, table, verdicts

    people, own, table, variants = judge_variants()
    found = _components(people, table, variants.kept, seed, notes, threads) if components else None
    scores = _standing_scores(found)
    distance = _judge_outliers(samples, scores, heterozygosity, drop_outliers and is_wide)
    if samples.kept.sum() < people.shape[0]:
        people, own, table, variants = judge_variants()
        if found:
            found = _components(people, table, variants.kept, seed, notes, threads)
        scores = _standing_scores(found)

    exact = used = hardy_weinberg.pooled(people, own, threads)
    if stratum is not None:
        used = hardy_weinberg.within(people, stratum[samples.kept], threads)
        notes.append(f"Hardy-Weinberg was tested within {len(np.unique(stratum))} strata.")
    elif scores.shape[1]:
        used = hardy_weinberg.adjusted(people, exact, scores, threads)
        notes.append(f"Hardy-Weinberg tests allow for {counted(scores.shape[1], 'component')}.")
    variants.remove(f"Hardy-Weinberg p under {hwe_p:g}", p_values(used) < hwe_p)
    missingness = differential_missingness(people, own, threads)
    variants.flag(
        "missing at different rates in cases and controls",
        variants.kept & (missingness > -np.log10(FLAG_LEVEL / len(table))),
        " genoprofile.Filtered removes such variants inside the folds.",
    )

    if not variants.kept.any():
        raise InputError(f"No variant passes the filters: {'; '.join(variants.reasons)}.")
    kept, relatives = people.filter_variants(variants.kept), None
    if kinship is not None:
        kept, relatives = group_relatives(kept, kinship, seed, notes, threads)
    groups = np.full(cohort.shape[0], np.nan)
    groups[samples.kept] = np.nan if kept.groups is None else kept.groups
    return QualityControl(
        cohort=kept,
        variants=table.with_columns(
            *nullable(
                hwe_p=p_values(exact),
                hwe_neg_log10_p=exact,
                hwe_p_adjusted=p_values(used),
                missingness_p=p_values(missingness),
            ),
            *variants.columns(),
        ),
        samples=cohort.samples.select(ID_COLUMNS).with_columns(
            *nullable(call_rate=call_rate, heterozygosity=heterozygosity, distance=distance),
            nullable(group=groups)[0].cast(pl.Int64),
            *samples.columns(),
        ),
        removed=pl.DataFrame(
            samples.tally() + variants.tally(),
            {"kind": pl.String, "reason": pl.String, "count": pl.Int64},
            orient="row",
        ),
        relatives=relatives,
        components=found,
        notes=tuple(dict.fromkeys(notes)),
    )


def _survey(cohort: Cohort, threads: int) -> tuple[Counts, Floats, Floats, int]:
    """The variants' counts, the samples' call rates and heterozygosity, and the number of
    variants behind those: the autosomal ones that are called in at least half of the people."""
    counts, is_autosomal = np.empty((cohort.shape[1], 4), np.uint32), autosomal(cohort)
    view = cohort.genotypes.take_variants(np.flatnonzero(is_autosomal)).view
    of_variants, of_samples = _core.structure.survey(Task("Counting calls", threads), view)
    counts[is_autosomal] = of_variants
    others = np.flatnonzero(~is_autosomal)
    counts[others] = cohort.genotypes.take_variants(others).counts(threads)
    surveyed = int((2 * of_variants[:, 3] <= cohort.shape[0]).sum())
    called = surveyed - of_samples[:, 1]
    return counts, ratio(called, surveyed), ratio(of_samples[:, 0], called), surveyed


def _kept_samples(cohort: Cohort, samples: Verdicts) -> Cohort:
    if not samples.kept.any():
        raise InputError(f"No sample passes the filters: {'; '.join(samples.reasons)}.")
    return cohort if samples.kept.all() else cohort.filter_samples(samples.kept)


def _variant_statistics(cohort: Cohort, counts: Counts, threads: int) -> pl.DataFrame:
    everyone = np.ones((1, cohort.shape[0]), bool)
    frequency = ratio(*allele_counts(cohort, counts[:, None], everyone, threads))[:, 0]
    called = cohort.shape[0] - counts[:, 3]
    call_rate = called / cohort.shape[0]
    if len(rows := np.flatnonzero(on(cohort, "Y"))):
        males = of_sex(cohort, "male")
        missing = cohort.genotypes.take_variants(rows).counts_within(males[None], threads)[:, 0, 3]
        call_rate[rows] = ratio(males.sum() - missing, males.sum())
    return cohort.variants.select(VARIANT_COLUMNS).with_columns(
        nullable(
            call_rate=call_rate,
            frequency=frequency,
            # Rounded, so that a frequency right on the limit is judged alike for either allele.
            maf=np.minimum(frequency, 1 - frequency).round(14),
            heterozygosity=ratio(counts[:, 1], called),
        )
    )


def _components(
    cohort: Cohort, table: pl.DataFrame, kept: Flags, seed: int, notes: list[str], threads: int
) -> Components | None:
    rows = np.flatnonzero(kept & autosomal(cohort) & (table["maf"].to_numpy() >= STRUCTURE_MAF))
    if len(rows) < GENOME_WIDE or cohort.shape[0] <= REFERENCE:
        notes.append(
            f"Components were skipped: they need {GENOME_WIDE:,} common variants and over "
            f"{REFERENCE} samples, and there are {len(rows):,} and {cohort.shape[0]:,}."
        )
        return None
    rows = rows[np.linspace(0, len(rows) - 1, min(len(rows), STRUCTURE_VARIANTS)).astype(np.intp)]
    linkage = Linkage.find(cohort, rows, R2, WINDOW_KB, threads)
    rows = linkage.prune(table["frequency"].to_numpy())
    if len(rows) < FEWEST_PRUNED:
        notes.append(
            f"Components were skipped: pruning for LD leaves {counted(len(rows), 'variant')}, "
            "which would show the haplotypes of a few regions and not ancestry."
        )
        return None
    return pca(cohort.take_variants(rows), "auto", seed=seed, threads=threads)


def _standing_scores(found: Components | None) -> Floats:
    if found is None:
        return np.empty((0, 0))
    return np.asarray(found.scores.drop(ID_COLUMNS).to_numpy()[:, : found.standing_out])


def _judge_outliers(
    samples: Verdicts, scores: Floats, heterozygosity: Floats, drop: bool
) -> Floats:
    """Returns each sample's robust distance on the components."""
    kept, distance = samples.kept, np.full(samples.size, np.nan)
    limit = -np.log10(FLAG_LEVEL / kept.sum())
    judge = samples.remove if drop else samples.flag
    unusual, is_known = np.full(samples.size, np.nan), kept & ~np.isnan(heterozygosity)
    rates = heterozygosity[is_known, None]
    if scores.shape[1]:
        distance[kept] = robust_distances(scores)
        judge("outlier on the components", chi_square_tail(distance, scores.shape[1]) > limit)
        ancestry = np.column_stack([np.ones(len(scores)), scores])[is_known[kept]]
        rates = rates - ancestry @ np.linalg.lstsq(ancestry, rates)[0]
    if len(rates) > REFERENCE:
        unusual[is_known] = robust_distances(rates)
        judge("unusual heterozygosity", chi_square_tail(unusual, 1) > limit)
    return np.asarray(np.sqrt(distance))
