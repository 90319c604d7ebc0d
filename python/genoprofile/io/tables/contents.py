"""What every reader of genotypes gives."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from genoprofile.data import Source


@dataclass(frozen=True, eq=False)
class Contents:
    """What one file or frame holds."""

    source: Source
    samples: pl.DataFrame  # with the sample schema
    variants: pl.DataFrame  # as written, with some or all of the variant columns
    columns: pl.DataFrame  # whatever else it says of the samples
    notes: Sequence[str] = ()
    plink_outcome: pl.Series | None = None
    contigs: Sequence[str] = ()  # the chromosomes that it declares, with or without variants
