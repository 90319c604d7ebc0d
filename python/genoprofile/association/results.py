"""The table of a GWAS: its columns, its genomic inflation, and its form for the GWAS Catalog."""

from statistics import NormalDist

import numpy as np
import polars as pl

from genoprofile.association.null_model import NullModel
from genoprofile.association.scan import Estimates, Inheritance, class_masks
from genoprofile.data import Cohort
from genoprofile.data.columns import VARIANT_COLUMNS
from genoprofile.data.ploidy import ONE_COPY_IN, allele_dosages, on
from genoprofile.errors import InputError
from genoprofile.outcomes import Outcome
from genoprofile.stats.arrays import Floats, nullable, ratio
from genoprofile.stats.intervals import Z_95
from genoprofile.stats.tails import p_values, q_values

SSF_CHROMOSOMES = {"X": "23", "XY": "23", "Y": "24", "MT": "25"}
# Past this, a p-value is too small for a double.
DEEPEST = 300


def effect_columns(outcome: Outcome, beta: Floats, se: Floats) -> list[pl.Series]:
    """The coefficient, the odds or hazard ratio if there is one, and the latter's 95% interval."""
    natural = {} if outcome.kind == "quantitative" else {outcome.effect_name: outcome.effect(beta)}
    low, high = outcome.effect(beta - Z_95 * se), outcome.effect(beta + Z_95 * se)
    return nullable(beta=beta, se=se, **natural, ci_low=low, ci_high=high)


def results_table(
    cohort: Cohort, null: NullModel, found: Estimates, inheritance: Inheritance, threads: int
) -> pl.DataFrame:
    """Of one outcome; the null model's `people` are rows of the cohort."""
    outcome, p_value = null.outcome, p_values(found.neg_log10_p)
    everyone, controls, cases = _frequencies(cohort, null, found, inheritance, threads)
    columns = [
        pl.Series("n", found.n),
        *nullable(statistic=found.statistic),
        pl.Series("df", found.df).scatter(np.flatnonzero(found.df == 0), None),
        *nullable(p_value=p_value, neg_log10_p=found.neg_log10_p),
        *effect_columns(outcome, found.beta, found.se),
    ]
    if outcome.kind == "binary":
        columns += nullable(frequency_cases=cases, frequency_controls=controls)
    bonferroni = np.minimum(p_value * np.count_nonzero(~np.isnan(p_value)), 1)
    columns += nullable(bonferroni=bonferroni, q_value=q_values(p_value))
    if inheritance == "codominant":
        columns += nullable(beta_two=found.beta_two, se_two=found.se_two)
    if outcome.kind != "quantitative":
        columns += [pl.Series("firth", found.firth), pl.Series("saddlepoint", found.saddlepoint)]
    return cohort.variants[VARIANT_COLUMNS].hstack(columns + nullable(frequency=everyone))


def _frequencies(
    cohort: Cohort, null: NullModel, found: Estimates, inheritance: Inheritance, threads: int
) -> Floats:
    """Of everyone, controls and cases. The test's means serve where they count alleles."""
    frequencies = np.array([found.mean, found.mean_controls, found.mean_cases]) / 2
    rows = np.flatnonzero(on(cohort, *ONE_COPY_IN) | (inheritance != "additive"))
    if len(rows):
        some, masks = cohort.take_variants(rows), class_masks(null, cohort.shape[0])
        effect, total = allele_dosages(some, masks, threads)
        frequencies[0, rows] = ratio(effect.sum(axis=1), total.sum(axis=1))
        frequencies[1:, rows] = ratio(effect, total).T
    return frequencies


def inflation(results: pl.DataFrame) -> float:
    """The genomic inflation factor: about 1 without confounding or polygenic signal.

    Args:
        results: A table with `p_value`, as `associate` gives.

    Returns:
        The median p-value as a chi-square of 1 df, over its expectation. NaN without p-values.

    Example:
        >>> round(gp.inflation(pl.DataFrame({"p_value": [0.1, 0.5, 0.9]})), 3)
        1.0
    """
    if not isinstance(results, pl.DataFrame) or "p_value" not in results:
        raise InputError("inflation needs a table with a p_value column, as associate gives.")
    median = results["p_value"].cast(pl.Float64, strict=False).fill_nan(None).median()
    if not isinstance(median, float) or not 0 <= median <= 1:
        return np.nan
    quantile = NormalDist().inv_cdf
    return (quantile(median / 2) / quantile(0.25)) ** 2 if median > 1e-300 else np.inf


def require_places(variants: pl.DataFrame) -> None:
    """GWAS-SSF knows a variant by its chromosome, position and alleles."""
    place = pl.col("chrom", "pos", "effect_allele", "other_allele")
    if not variants.select(pl.all_horizontal(place.is_not_null()).any()).item():
        raise InputError("GWAS-SSF needs the variants' chromosomes, positions and alleles.")


def gwas_ssf(results: pl.DataFrame) -> pl.DataFrame:
    """One outcome's results in the GWAS Catalog's format, less the rows that lack a field of it."""
    is_deep = (results["neg_log10_p"] > DEEPEST).any()
    table = results.select(
        chromosome=pl.col("chrom").replace(SSF_CHROMOSOMES).cast(pl.Int64, strict=False),
        base_pair_location="pos",
        effect_allele="effect_allele",
        other_allele="other_allele",
        beta="beta",
        standard_error="se",
        effect_allele_frequency="frequency",
        **({"neg_log_10_p_value": "neg_log10_p"} if is_deep else {"p_value": "p_value"}),
        rsid=pl.col("variant_id").str.extract(r"^(rs\d+)$").fill_null("#NA"),
        n="n",
    )
    return table.drop_nulls().sort("chromosome", "base_pair_location", maintain_order=True)
