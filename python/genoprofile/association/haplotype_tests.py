"""Tests of each person's expected copies of some haplotypes, against any outcome."""

import numpy as np
import polars as pl

from genoprofile.association.null_model import FAINT_RIDGE, NullModel, orthogonal
from genoprofile.association.results import effect_columns
from genoprofile.association.scan import scan
from genoprofile.data import Genotypes, Source
from genoprofile.stats.arrays import Floats, nullable
from genoprofile.stats.tails import chi_square_tail, p_values


def effects_of(codes: Floats, null: NullModel) -> pl.DataFrame:
    """A column of `codes`, people x haplotypes, is tested as the dosage of a variant would be."""
    genotypes = Genotypes.of([Source.from_dosages(codes.clip(0, 2))])
    found = scan(genotypes, null, "wald" if null.outcome.kind == "binary" else "score", threads=1)
    found = found.blanked(codes.var(axis=0) < 1e-6)
    columns = [
        *nullable(statistic=found.statistic, p_value=p_values(found.neg_log10_p)),
        *nullable(neg_log10_p=found.neg_log10_p),
        *effect_columns(null.outcome, found.beta, found.se),
    ]
    if null.outcome.kind != "quantitative":
        columns += [pl.Series("firth", found.firth), pl.Series("saddlepoint", found.saddlepoint)]
    return pl.DataFrame(columns)


def overall_test(codes: Floats, null: NullModel) -> pl.DataFrame:
    """The likelihood-ratio test of all the haplotypes at once."""
    design = np.column_stack([null.design, codes])
    # What rare haplotypes leave of a sum that is otherwise constant is no degree of freedom.
    design = orthogonal(design - design.mean(axis=0), smallest=0.1 / len(design))
    full, alone = (null.outcome.fit(x, ridge=FAINT_RIDGE) for x in (design, null.design))
    statistic = np.array([max(2 * (full.log_likelihood - alone.log_likelihood), 0)])
    df = design.shape[1] - null.design.shape[1]
    if null.outcome.kind == "quantitative":
        # Bartlett's factor, which gives the tail of the F test even in small samples.
        statistic *= max(1 - (len(null.columns) + df / 2 + 1) / len(design), 0)
    neg_log10_p = chi_square_tail(statistic, df)
    return pl.DataFrame({"n": len(design), "statistic": statistic, "df": df}).with_columns(
        nullable(p_value=p_values(neg_log10_p), neg_log10_p=neg_log10_p)
    )
