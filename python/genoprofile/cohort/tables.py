"""The columns that every cohort's two tables have."""

import polars as pl

SAMPLE_SCHEMA = pl.Schema(
    {
        "sample_id": pl.String(),
        "family_id": pl.String(),
        "sex": pl.String(),
        "outcome": pl.Boolean(),
    }
)
VARIANT_SCHEMA = pl.Schema(
    {
        "variant_id": pl.String(),
        "chrom": pl.String(),
        "pos": pl.Int64(),
        "effect_allele": pl.String(),
        "other_allele": pl.String(),
    }
)
VARIANT_COLUMNS = VARIANT_SCHEMA.names()
ID_COLUMNS = ["sample_id", "family_id"]


def numbered(prefix: str, count: int) -> pl.Series:
    return prefix + pl.int_range(1, count + 1, eager=True).cast(pl.String)


def completed(table: pl.DataFrame, schema: pl.Schema) -> pl.DataFrame:
    """The schema's columns first, null where the table lacks them, and then its others."""
    lacking = [pl.lit(None, kind).alias(name) for name, kind in schema.items() if name not in table]
    return table.with_columns(lacking).select(
        *schema, *(n for n in table.columns if n not in schema)
    )
