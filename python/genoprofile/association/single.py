"""Tests of one variant at a time."""

from dataclasses import replace
from statistics import NormalDist
from typing import Literal, NamedTuple, get_args

import numpy as np
import polars as pl

from genoprofile import _core
from genoprofile.association.null_model import NullModel, complete_cases
from genoprofile.data import Cohort, Genotypes
from genoprofile.data.cohort import require_cohort
from genoprofile.data.columns import VARIANT_COLUMNS
from genoprofile.data.ploidy import allele_counts, of_sex, on
from genoprofile.errors import InputError, examples, warn
from genoprofile.outcomes.roc import Z_95
from genoprofile.runtime import Task, checks, thread_count
from genoprofile.stats.arrays import Counts, Floats, nullable, ratio
from genoprofile.stats.tails import chi_square_tail, p_values, q_values

type Test = Literal["logistic", "score", "genotypic", "trend", "allelic", "exact"]
type Inheritance = Literal["additive", "dominant", "recessive", "codominant"]


class Estimates(NamedTuple):
    """One value for each variant; NaN where there is no test."""

    statistic: Floats
    df: Floats
    neg_log10_p: Floats
    beta: Floats
    se: Floats
    beta_two: Floats
    se_two: Floats
    firth: Floats


def associate(
    cohort: Cohort,
    test: Test = "logistic",
    *,
    inheritance: Inheritance = "additive",
    ignore_covariates: bool = False,
    threads: int | None = None,
) -> pl.DataFrame:
    """Tests each variant against the outcome, among the people called at it.

    "logistic" and "score" adjust for the cohort's covariates. The other tests cannot, and refuse a
    cohort that has some unless `ignore_covariates` is set. Effects are those of `effect_allele`.
    """
    require_cohort(cohort)
    threads = thread_count(threads)
    _check(cohort, test, inheritance, ignore_covariates)
    people, null = complete_cases(replace(cohort, covariates=()) if ignore_covariates else cohort)
    _warn_of_sex(people, null)
    classes = np.array([~null.is_case, null.is_case])
    counts = people.genotypes.counts_within(classes, threads)
    effect, total = allele_counts(people, counts, classes, threads)
    if test == "genotypic" and inheritance == "additive":
        inheritance = "codominant"
    if test == "allelic":
        found = _allelic(effect, total - effect)
    else:
        name = "score" if test in ("trend", "genotypic") else test
        found = scan(people.genotypes, counts, null, name, inheritance, threads)
    p_value, frequency = p_values(found.neg_log10_p), ratio(effect, total)
    beta, margin = pl.col("beta"), Z_95 * pl.col("se")
    table = cohort.variants.select(VARIANT_COLUMNS).with_columns(
        pl.Series("n", len(null.is_case) - counts[:, 0, 3] - counts[:, 1, 3], pl.Int64),
        *nullable(statistic=found.statistic),
        pl.Series("df", found.df).cast(pl.Int64).replace(0, None),
        *nullable(p_value=p_value, neg_log10_p=found.neg_log10_p, beta=found.beta, se=found.se),
    )
    table = table.with_columns(
        beta.exp().alias("odds_ratio"),
        (beta - margin).exp().alias("ci_low"),
        (beta + margin).exp().alias("ci_high"),
        *nullable(
            frequency_cases=frequency[:, 1],
            frequency_controls=frequency[:, 0],
            bonferroni=np.minimum(p_value * np.count_nonzero(~np.isnan(p_value)), 1),
            q_value=q_values(p_value),
        ),
    )
    if inheritance == "codominant" and test != "exact":
        table = table.with_columns(nullable(beta_two=found.beta_two, se_two=found.se_two))
    return table.with_columns(firth=found.firth > 0) if test == "logistic" else table


def _check(cohort: Cohort, test: str, inheritance: str, ignore_covariates: bool) -> None:
    checks.one_of("test", test, get_args(Test.__value__))
    checks.one_of("inheritance", inheritance, get_args(Inheritance.__value__))
    if test in ("allelic", "trend") and inheritance != "additive":
        raise InputError(f"The {test} test is additive. For {inheritance} use test='genotypic'.")
    if cohort.covariates and test not in ("logistic", "score") and not ignore_covariates:
        raise InputError(
            f"The {test} test cannot adjust for the covariates {examples(cohort.covariates)}. Use "
            "test='logistic' or 'score', or pass ignore_covariates=True (--ignore-covariates)."
        )


def _warn_of_sex(people: Cohort, null: NullModel) -> None:
    """Males have no heterozygotes on X, so a sex that goes with the outcome misleads there."""
    if not on(people, "X").any():
        return
    is_male, risks = of_sex(people, "male"), null.risks
    variance = (is_male - is_male.mean()) ** 2 @ (risks * (1 - risks))
    if (is_male @ (null.is_case - risks)) ** 2 > 16 * variance > 0:
        warn("Cases and controls differ in sex. For the tests on X, add sex as a covariate.")


def scan(
    genotypes: Genotypes,
    counts: Counts,
    null: NullModel,
    test: str,
    inheritance: str,
    threads: int | None,
) -> Estimates:
    """Of the null model's people; `counts` are those of their controls and of their cases."""
    task = Task("Testing variants", threads)
    if not null.is_adjusted:
        return Estimates(*_core.association.test_tables(task, counts, inheritance, test))
    model = null.columns, null.coefficients, np.ascontiguousarray(null.is_case)
    fields = _core.association.regress(task, genotypes.view, counts, model, inheritance, test)
    return Estimates(*fields)


def _allelic(effect: Floats, other: Floats) -> Estimates:
    """Pearson's test of the 2 x 2 table of alleles, and Woolf's standard error."""
    cells = a, b, c, d = effect[:, 1], other[:, 1], effect[:, 0], other[:, 0]
    statistic = ratio((a + b + c + d) * (a * d - b * c) ** 2, (a + b) * (c + d) * (a + c) * (b + d))
    half = np.where(np.isnan(statistic), np.nan, 0.5 * (a * b * c * d == 0))
    a, b, c, d = (cell + half for cell in cells)
    df, none = np.isfinite(statistic).astype(np.float64), np.full(len(a), np.nan)
    beta, se = np.log(a * d / (b * c)), np.sqrt(1 / a + 1 / b + 1 / c + 1 / d)
    return Estimates(statistic, df, chi_square_tail(statistic, 1), beta, se, none, none, none)


def inflation(results: pl.DataFrame) -> float:
    """The genomic inflation factor of a table with `p_value`: about 1 without confounding."""
    if not isinstance(results, pl.DataFrame) or "p_value" not in results:
        raise InputError("inflation needs a table with a p_value column, as associate gives.")
    median = results["p_value"].cast(pl.Float64, strict=False).fill_nan(None).median()
    if not isinstance(median, float) or not 0 <= median <= 1:
        return np.nan
    quantile = NormalDist().inv_cdf
    return (quantile(median / 2) / quantile(0.25)) ** 2 if median > 1e-300 else np.inf
