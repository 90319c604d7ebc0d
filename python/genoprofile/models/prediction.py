"""Scores a cohort's people with a model, and says how far each row can be trusted."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from genoprofile import _core
from genoprofile.data import Cohort
from genoprofile.data.columns import ID_COLUMNS
from genoprofile.errors import examples, warn
from genoprofile.matching import Match
from genoprofile.models import ancestry
from genoprofile.models.calibration import probabilities
from genoprofile.models.contents import ModelContents
from genoprofile.runtime import Task
from genoprofile.runtime.display import counted
from genoprofile.stats.arrays import Flags, Floats


@dataclass(frozen=True, eq=False)
class Prediction:
    table: pl.DataFrame  # as `Model.predict` gives it
    covariate_score: Floats  # of the covariates alone, as fitted in training, with no intercept
    design: Floats  # the coded covariates, principal components included
    match: Match


def coded_covariates(
    model: ModelContents, cohort: Cohort, min_coverage: float, threads: int | None
) -> Floats:
    if model.projection:
        cohort = ancestry.projected(cohort, model.projection, min_coverage, threads)
    coding = model.coding
    if coding.terms.is_empty():
        return np.zeros((len(cohort.samples), 0))
    required = coding.terms.filter(~pl.col("covariate").is_in(model.added_covariates))
    replace(coding, terms=required).require(cohort.samples, lenient=not min_coverage)
    return coding.design(cohort.samples)


def predicted(
    model: ModelContents,
    cohort: Cohort,
    found: Match,
    *,
    min_coverage: float,
    genetic_only: bool,
    prevalence: float | None,
    horizon: float | None,
    threads: int,
) -> Prediction:
    found.require(min_coverage)
    if genetic_only:
        design = np.zeros((len(cohort.samples), len(model.coding.used)))
    else:
        design = coded_covariates(model, cohort, min_coverage, threads)
    scores = model.scorer.score(found.genotypes, design, threads)
    predictor = scores.score if model.scorer.is_predictor else None
    risks = probabilities(model.calibration, predictor, prevalence, horizon)
    coverage = _coverage(found, threads)
    is_thin = coverage < min_coverage - 1e-9
    if is_thin.any():
        warn(
            f"Too many calls are missing for {counted(int(is_thin.sum()), 'sample')} "
            f"({examples(cohort.samples['sample_id'].filter(is_thin))}): their coverage is under "
            f"{min_coverage:g}. Their rows are flagged, and have no probability or percentile."
        )
    columns = {
        "score": scores.score,
        "probability": np.where(is_thin, np.nan, np.nan if risks is None else risks),
        "genetic_score": scores.genetic_score,
        "coverage": coverage,
    }
    table = cohort.samples.select(ID_COLUMNS).hstack(
        [pl.Series(name, c, nan_to_null=True) for name, c in columns.items() if c is not None]
    )
    table = table.with_columns(flags=_flag_text({"low coverage": is_thin}))
    if risks is not None and model.case_share:
        table = table.with_columns(assumed_prevalence=pl.lit(prevalence or model.case_share))
    return Prediction(table, model.coding.score(design), design, found)


def _coverage(found: Match, threads: int) -> Floats:
    """The share of the model at which each person has calls."""
    at_stake = np.zeros((len(found.index), 4))
    at_stake[:, 3] = found.table["share"].to_numpy()
    lost = _core.scoring.score(Task("Measuring coverage", threads), found.genotypes.view, at_stake)
    return np.round(1 - lost, 12).clip(0, 1)


def _flag_text(flags: Mapping[str, Flags]) -> pl.Expr:
    raised = [pl.when(pl.Series(m)).then(pl.lit(text)) for text, m in flags.items() if m.any()]
    return pl.concat_str(raised, separator="; ", ignore_nulls=True) if raised else pl.lit("")
