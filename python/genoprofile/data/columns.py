"""The columns that every cohort's two tables have."""

import polars as pl

type Label = str | int | float | bool | None  # the value that marks a class in a column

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
# With fewer variants, kinship, components and the rates of single samples are mostly noise.
GENOME_WIDE = 3000
ID_COLUMNS = ["sample_id", "family_id"]
TIME_COLUMNS = ["time", "entry"]  # of a survival outcome
_CHROMOSOME_SYNONYMS = {
    "23": "X", "24": "Y", "25": "XY", "PAR1": "XY", "PAR2": "XY", "26": "MT", "M": "MT",
    "0": None, ".": None,
}  # fmt: skip


def numbered(prefix: str, count: int) -> pl.Series:
    return prefix + pl.int_range(1, count + 1, eager=True).cast(pl.String)


def completed(table: pl.DataFrame, schema: pl.Schema) -> pl.DataFrame:
    """The schema's columns first, null where the table lacks them, and then its others."""
    lacking = [pl.lit(None, kind).alias(name) for name, kind in schema.items() if name not in table]
    return table.with_columns(lacking).select(
        *schema, *(n for n in table.columns if n not in schema)
    )


def chromosome_names(names: pl.Series) -> pl.Series:
    """1 to 22, X, Y, XY and MT however they are written; null for 0; scaffolds as they are."""
    written = names.cast(pl.String)
    distinct = written.unique().drop_nulls()
    plain = distinct.str.to_uppercase().str.replace(r"^(CHR_?)?0*(\w)", "$2")
    is_standard = plain.str.contains(r"^(\d+|X|Y|XY|MT?|PAR[12]|\.)$")
    standard = plain.replace(_CHROMOSOME_SYNONYMS).zip_with(is_standard, distinct)
    if standard.equals(distinct):
        return written
    return written.replace_strict(distinct, standard, return_dtype=pl.String)


def allele_names(alleles: pl.Series) -> pl.Series:
    """In capitals, and null where a file marks one as unknown."""
    written = alleles.cast(pl.String)
    if written.unique().str.contains("^[A-Z]+$").all():
        return written
    return written.str.to_uppercase().set(written.is_in(["0", ".", ""]).fill_null(False), None)


def tidy_variants(table: pl.DataFrame) -> pl.DataFrame:
    """The variant columns in one spelling, with null for what is unknown, and distinct IDs."""
    table = completed(table, VARIANT_SCHEMA)
    table = table.with_columns(
        pl.col("variant_id").cast(pl.String),
        chromosome_names(table["chrom"]),
        pl.when(pl.col("pos") > 0).then(pl.col("pos").cast(pl.Int64)),
        *map(allele_names, table[["effect_allele", "other_allele"]]),
    )
    name = pl.col("variant_id")
    is_unnamed = name.is_null() | (name == ".") | (name == "")
    if table.select(is_unnamed.any()).item():
        pair = pl.col("other_allele", "effect_allele").fill_null(".")
        place = pl.concat_str("chrom", "pos", pair, separator=":")
        stand_in = place.fill_null(pl.lit(numbered("variant", len(table))))
        table = table.with_columns(variant_id=pl.when(is_unnamed).then(stand_in).otherwise(name))
    # The allele comes first, so that a split site has the same IDs in any order of its rows.
    suffix = pl.col("effect_allele").fill_null(pl.int_range(1, pl.len() + 1).over(name))
    is_renamed = name.is_duplicated()
    while table["variant_id"].n_unique() < len(table):
        table = table.with_columns(pl.when(is_renamed).then(name + "~" + suffix).otherwise(name))
        suffix = pl.int_range(1, pl.len() + 1).over(name).cast(pl.String)
        is_renamed = ~name.is_first_distinct()
    return table
