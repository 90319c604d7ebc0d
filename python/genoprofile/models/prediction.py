"""Scores a cohort's people with some models, and says how far each row can be trusted."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl

from genoprofile.data import Cohort
from genoprofile.data.columns import ID_COLUMNS
from genoprofile.errors import InputError, caught_warnings, examples, warn
from genoprofile.matching import MIN_COVERAGE, Match, require_any_cohort
from genoprofile.matching.unlisted import likely_causes, with_unlisted_sites
from genoprofile.models import ancestry
from genoprofile.models.calibration import probabilities
from genoprofile.models.contents import ModelContents
from genoprofile.models.linear import LinearScorer
from genoprofile.models.located import Located, locate
from genoprofile.models.scorer import Scores
from genoprofile.models.sums import Sum, summed
from genoprofile.runtime import checks, serial_blas, thread_count
from genoprofile.runtime.display import counted
from genoprofile.runtime.files import PathLike
from genoprofile.runtime.forks import refuse_fork
from genoprofile.stats.arrays import Flags, Floats, Rows

# From so many models on, it pays to find the variants with missing calls in a pass of their own,
# unless that means decoding the file again.
MANY_MODELS = 8


@dataclass(frozen=True, kw_only=True)
class Options:
    """Those of `Model.predict`."""

    min_coverage: float = MIN_COVERAGE
    genetic_only: bool = False
    prevalence: float | None = None
    horizon: float | None = None
    genome: PathLike | None = None
    threads: int | None = None


@dataclass(frozen=True, eq=False)
class Prediction:
    table: pl.DataFrame  # as `Model.predict` gives it
    covariate_score: Floats  # of the covariates alone, as fitted in training, with no intercept
    design: Floats  # the coded covariates, principal components included
    match: Match


@dataclass(frozen=True, eq=False)
class _Job:
    model: ModelContents
    located: Located
    samples: pl.DataFrame | None  # with the covariates; None if they are held at their means
    sums: dict[str, list[Sum]]


def completed(cohort: Cohort, models: Sequence[ModelContents], options: Options) -> Cohort:
    """With the REF/REF sites that the models need and a VCF leaves out."""
    refuse_fork()
    require_any_cohort(cohort)
    tables = [table for model in models for table in model.variant_tables]
    genome = None if options.genome is None else Path(options.genome)
    return with_unlisted_sites(cohort, tables, genome, options.threads)


def with_covariates(model: ModelContents, cohort: Cohort, options: Options) -> pl.DataFrame:
    """The cohort's samples, with the principal components that the model adjusts for."""
    if model.projection:
        cohort = ancestry.projected(cohort, model.projection, options.min_coverage, options.threads)
    if not model.coding.terms.is_empty():
        model.coding.require(cohort.samples, lenient=not options.min_coverage)
    return cohort.samples


@serial_blas()
def predicted(
    models: Sequence[ModelContents], cohort: Cohort, options: Options, names: Sequence[str] = ()
) -> list[Prediction]:
    """All linear models share one pass over the genotypes. `names` go before their messages."""
    checks.number("min_coverage", options.min_coverage, 0, 1)
    threads, labels = thread_count(options.threads), names or [""] * len(models)
    cohort, jobs = completed(cohort, models, options), []
    for model, located, name in zip(models, locate(models, cohort, threads), labels, strict=True):
        with _named(name):
            found = located.match
            if causes := likely_causes(found, cohort, threads):
                found = replace(found, causes=(*found.causes, *causes))
            found.refuse_under(options.min_coverage)
            has_covariates = not (options.genetic_only or model.coding.terms.is_empty())
            samples = with_covariates(model, cohort, options) if has_covariates else None
        is_surveyed = len(models) >= MANY_MODELS and not cohort.genotypes.is_streamed
        rows = located.layout.with_missing_calls if is_surveyed else None
        located = replace(located, match=found)
        jobs.append(_Job(model, located, samples, _sums(model, located, rows)))
    wanted = [each for job in jobs for sums in job.sums.values() for each in sums]
    results, predictions = iter(summed(wanted, threads) if wanted else ()), []
    for job, name in zip(jobs, labels, strict=True):
        totals = {kind: [next(results) for _ in sums] for kind, sums in job.sums.items()}
        with _named(name):
            predictions.append(_prediction(job, totals, cohort, options, threads))
    return predictions


@contextmanager
def _named(name: str) -> Iterator[None]:
    if not name:
        yield
        return
    try:
        with caught_warnings() as messages:
            yield
    except InputError as error:
        raise InputError(f"{name}: {error}") from error
    for message in messages:
        warn(f"{name}: {message}")


def _sums(model: ModelContents, located: Located, gaps: Rows | None) -> dict[str, list[Sum]]:
    """`gaps` are the only variants with missing calls, if that is known."""
    found, on_y = located.match, located.layout.in_one_sex
    genotypes, reference = found.genotypes, model.reference
    sums = {}
    if gaps is None or len(gaps):
        sums["lost"] = [Sum.of_missing(genotypes, found.shares, gaps)]
    if len(on_y):
        sums["lost on Y"] = [Sum.of_missing(genotypes, found.shares, on_y)]
    if isinstance(model.scorer, LinearScorer):
        amounts = located.contributions(model, model.scorer)
        sums["genetic"] = [Sum(genotypes, amounts)]
        if model.is_haploid_once and len(on_y):
            sums["genetic on Y"] = [Sum(genotypes, amounts[on_y], on_y)]
        if reference and len(rows := (~reference.variants["is_called"]).arg_true().to_numpy()):
            sums["not in reference"] = [Sum(genotypes, amounts[rows] - amounts[rows, 3:], rows)]
    if reference:
        sums["lost to reference"] = reference.sums(found, gaps)
    return sums


def _prediction(
    job: _Job, totals: dict[str, list[Floats]], cohort: Cohort, options: Options, threads: int
) -> Prediction:
    model, found, design = job.model, job.located.match, _design(job, cohort.shape[0])

    def total(kind: str) -> Floats:
        return totals[kind][0] if kind in totals else np.zeros(cohort.shape[0])

    # A woman lacks no call on Y, and a published score gives her no weight for it.
    is_female = job.located.layout.is_other_sex if "lost on Y" in totals else False
    coverage = np.round(1 - total("lost") + is_female * total("lost on Y"), 12).clip(0, 1)
    has_gaps = total("lost") > 1 - found.coverage + 1e-12
    if has_gaps.all():
        found = found.without_uncalled(threads)
    found.require(options.min_coverage)
    if isinstance(model.scorer, LinearScorer):
        scores = model.scorer.completed(
            total("genetic") - is_female * total("genetic on Y"), design
        )
        if has_gaps.any():
            model.scorer.warn_of_unfilled(found.genotypes, found.shares, threads)
    else:
        scores = model.scorer.score(found.genotypes, design, threads)
    predictor = scores.score if model.scorer.is_predictor else None
    risks = probabilities(model.calibration, predictor, options.prevalence, options.horizon)
    is_thin = coverage < options.min_coverage - 1e-9
    if is_thin.any():
        warn(
            f"Too many calls are missing for {counted(int(is_thin.sum()), 'sample')} "
            f"({examples(cohort.samples['sample_id'].filter(is_thin))}): their coverage is under "
            f"{options.min_coverage:g}. Their rows are flagged, and have no probability or "
            "percentile."
        )
    columns = {"score": scores.score, "probability": np.where(is_thin, np.nan, _or_nan(risks))}
    if scores.genetic_score is not None:
        columns["genetic_score"] = scores.genetic_score
    flags = {"low coverage": is_thin}
    if model.panel and job.located.guides:
        is_far = model.panel.is_far(job.located.guides.genotypes, None, threads)
        flags["ancestry unlike training"] = is_far
    if model.reference:
        genetic = _genetic_part(model, found, scores, threads) - total("not in reference")
        placed = model.reference.place(cohort, genetic, totals["lost to reference"], threads)
        columns["z_score"] = np.where(is_thin, np.nan, placed.z_scores)
        columns["percentile"] = np.where(is_thin, np.nan, placed.percentiles)
        flags["ancestry unlike the reference"] = placed.is_far
        flags["ancestry unknown"] = np.isnan(placed.z_scores)
    more = None if job.samples is None else model.coding.flags(job.samples)
    series = [
        *(cohort.samples[name] for name in ID_COLUMNS),
        *(pl.Series(name, values, nan_to_null=True) for name, values in columns.items()),
        pl.Series("coverage", coverage),
        _flag_text(flags, more),
    ]
    if risks is not None and (share := options.prevalence or model.case_share):
        series.append(pl.Series("assumed_prevalence", np.full(len(coverage), share)))
    covariate_score = model.coding.score(design) if design.size else np.zeros(len(design))
    return Prediction(pl.DataFrame(series), covariate_score, design, found)


def _or_nan(values: Floats | None) -> Floats | float:
    return np.nan if values is None else values


def _design(job: _Job, people: int) -> Floats:
    if job.samples is None:
        return np.zeros((people, int(job.model.coding.terms["used"].sum())))
    return job.model.coding.design(job.samples)


def _genetic_part(model: ModelContents, found: Match, scores: Scores, threads: int) -> Floats:
    """What a reference can compare: the score with covariates at their means, at the variants that
    the reference has. A linear model's other variants are taken off by a sum."""
    if isinstance(model.scorer, LinearScorer) and scores.genetic_score is not None:
        return scores.genetic_score
    assert model.reference
    rows = np.where(model.reference.variants["is_called"], np.arange(len(found.index)), -1)
    design = np.zeros((len(scores.score), len(model.coding.used)))
    return model.scorer.score(found.genotypes.take_variants(rows), design, threads).score


def _flag_text(flags: dict[str, Flags], more: pl.Series | None) -> pl.Series:
    raised: list[pl.Expr] = [
        pl.when(pl.Series(m)).then(pl.lit(text)) for text, m in flags.items() if m.any()
    ]
    if more is not None and (more != "").any():
        raised.append(pl.lit(more).replace("", None))
    if not raised:
        return pl.Series("flags", [""]).new_from_index(0, len(flags["low coverage"]))
    return pl.select(flags=pl.concat_str(raised, separator="; ", ignore_nulls=True)).to_series()
