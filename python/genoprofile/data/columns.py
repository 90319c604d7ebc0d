"""The columns that every cohort's two tables have."""

import polars as pl

from genoprofile.errors import InputError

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
# So few people with one ID may be a household or a matched set, and need not be related.
HOUSEHOLD = 20
# Where larger families are named, a column of the samples that numbers all of them, large or small.
FAMILY_GROUP = "family_group"
SEX_NAMES = ["sex", "gender"]
SEXES = {
    **dict.fromkeys(["1", "m", "male", "males", "man", "men", "true"], "male"),
    **dict.fromkeys(["2", "f", "female", "females", "woman", "women", "false"], "female"),
}
HUMAN_AUTOSOMES = 22
AFTER_AUTOSOMES = ["X", "Y", "XY", "MT"]  # as PLINK numbers them
_CHROMOSOME_SYNONYMS = {"PAR1": "XY", "PAR2": "XY", "M": "MT", "0": None, ".": None}
_TIDY = {*map(str, range(1, HUMAN_AUTOSOMES + 1)), *AFTER_AUTOSOMES}
LONGEST_ALLELE = 10_000_000


def numbered(prefix: str, count: int) -> pl.Series:
    return prefix + pl.int_range(1, count + 1, eager=True).cast(pl.String)


def completed(table: pl.DataFrame, schema: pl.Schema) -> pl.DataFrame:
    """The schema's columns first, null where the table lacks them, and then its others."""
    lacking = [pl.lit(None, kind).alias(name) for name, kind in schema.items() if name not in table]
    whole = table.with_columns(lacking) if lacking else table
    names = [*schema, *(name for name in table.columns if name not in schema)]
    return pl.DataFrame([whole.get_column(name) for name in names])


def _plain(distinct: pl.Series) -> pl.Series:
    return distinct.str.to_uppercase().str.replace(r"^(?:CHR_?)?0*(\w+)(?:\.0)?$", "$1")


def autosome_count(names: pl.Series) -> int:
    """22, unless a number past 26, or an X beside a 23, shows that these are no human codes."""
    distinct = names.unique().drop_nulls().cast(pl.String)
    if _TIDY.issuperset(distinct):
        return HUMAN_AUTOSOMES
    plain = set(_plain(distinct))
    numbers = {int(name) for name in plain if name.isdecimal() and len(name) < 3}
    # Plant breeders' software puts unplaced markers on a chromosome 99.
    highest = max(numbers - {99}, default=0)
    # Human files that were merged may have `23` beside `chrX`, but not both in one style.
    has_both = any({f"{prefix}X", f"{prefix}23"} <= {*distinct} for prefix in ("", "chr", "Chr"))
    is_other = has_both or highest > HUMAN_AUTOSOMES + len(AFTER_AUTOSOMES)
    return highest if is_other else HUMAN_AUTOSOMES


def chromosome_names(names: pl.Series, autosomes: int | None = None) -> pl.Series:
    """Numbers, X, Y, XY and MT however they are written; null for 0; scaffolds as they are."""
    written = names.cast(pl.String)
    distinct = written.unique().drop_nulls()
    if (autosomes or HUMAN_AUTOSOMES) >= HUMAN_AUTOSOMES and _TIDY.issuperset(distinct):
        return written
    plain, first = _plain(distinct), 1 + (autosomes or autosome_count(distinct))
    codes = {str(number): name for number, name in enumerate(AFTER_AUTOSOMES, first)}
    is_standard = plain.str.contains(r"^(\d+|X|Y|XY|MT?|PAR[12]|\.)$")
    standard = plain.replace(_CHROMOSOME_SYNONYMS | codes).zip_with(is_standard, distinct)
    return written.replace_strict(distinct, standard, return_dtype=pl.String)


def allele_names(alleles: pl.Series) -> pl.Series:
    """In capitals, and null where a file marks one as unknown."""
    written = alleles.cast(pl.String)
    distinct = written.unique()
    if {*"ACGT"}.issuperset(distinct.head(5)):
        return written
    if len(overlong := (written.str.len_bytes() > LONGEST_ALLELE).arg_true()):
        raise InputError(
            f"Variant {overlong[0] + 1:,} has an allele past the limit of {LONGEST_ALLELE:,} bases."
        )
    if distinct.str.contains("^[A-Z]+$").all():
        return written
    return written.str.to_uppercase().set(written.is_in(["0", ".", ""]).fill_null(False), None)


def tidy_variants(table: pl.DataFrame, autosomes: int | None = None) -> pl.DataFrame:
    """The variant columns in one spelling, with null for what is unknown, and distinct IDs."""
    table = completed(table, VARIANT_SCHEMA)
    table = table.with_columns(
        pl.col("variant_id").cast(pl.String),
        chromosome_names(table["chrom"], autosomes),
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
