"""What a cohort's samples and genotypes hold, as an outcome and in words."""

import numpy as np
import polars as pl

from genoprofile.data.genotypes import Genotypes
from genoprofile.outcomes import Binary, Outcome, Quantitative, Survival
from genoprofile.runtime.display import counted

# Printing a cohort should not pull a whole large file off the disk.
SURVEYED_BYTES, SURVEYED_STREAMED_BYTES = 128 << 20, 1 << 20


def outcome_of(known: pl.DataFrame, is_timed: bool) -> Outcome:
    """From samples whose outcomes are all known."""
    values = known["outcome"].to_numpy()
    if is_timed:
        entry = known["entry"].to_numpy() if "entry" in known else None
        return Survival(values, known["time"].to_numpy(), entry)
    return Quantitative(values) if known["outcome"].dtype.is_float() else Binary(values)


def outcome_summary(samples: pl.DataFrame, is_timed: bool) -> str:
    outcome = samples["outcome"]
    unknown = outcome.null_count()
    if outcome.count() and (is_timed or outcome.dtype.is_float()):
        known = outcome_of(samples.filter(outcome.is_not_null()), is_timed)
        return f"{known.describe()}, {unknown:,} unknown"
    cases = int(outcome.sum())
    controls = counted(len(outcome) - cases - unknown, "control")
    return f"{counted(cases, 'case')}, {controls}, {unknown:,} unknown"


def genotype_summary(genotypes: Genotypes) -> str:
    samples, variants = genotypes.shape
    most = SURVEYED_STREAMED_BYTES if genotypes.is_streamed else SURVEYED_BYTES
    step = max(1, -(-genotypes.packed_bytes // most))
    counts = genotypes.take_variants(np.arange(0, variants, step)).counts()
    missing = int(counts[:, 3].sum()) / max(1, samples * len(counts))
    return (
        f"{counted(variants, 'variant')}{' with dosages' * genotypes.has_dosages}, "
        f"{missing:.2%} of calls missing"
        + (f" (in one variant of every {step})" if step > 1 else "")
    )
