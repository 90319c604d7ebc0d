"""The one key of a variant: its place and its trimmed alleles, and the names that it goes by."""

import polars as pl

from genoprofile.data.columns import allele_names, chromosome_names
from genoprofile.io.tables.weights import PLACE

ALLELES = ["effect_allele", "other_allele"]
SITE = ["chrom", "pos"]
EFFECT, OTHER = map(pl.col, ALLELES)
_PARTNERS = {"A": "T", "C": "G", "G": "C", "T": "A"}


def complement(allele: pl.Expr) -> pl.Expr:
    """As read on the other strand; an allele that is not made of bases gets one that fits none."""
    reverse = allele.str.reverse().str.replace_many(_PARTNERS)
    return pl.when(allele.str.contains("[^ACGT]")).then("!" + allele).otherwise(reverse)


def is_palindromic(effect: pl.Expr, other: pl.Expr) -> pl.Expr:
    """A/T and C/G read the same on both strands."""
    pairs = [(effect == base) & (other == partner) for base, partner in _PARTNERS.items()]
    return pl.any_horizontal(pairs).fill_null(False)


def is_indel(effect: pl.Expr, other: pl.Expr) -> pl.Expr:
    return (effect.str.len_bytes() != other.str.len_bytes()).fill_null(False)


def keys(variants: pl.DataFrame, autosomes: int) -> pl.DataFrame:
    """`row`, `variant_id`, the place and the alleles, each in one spelling."""
    ids, chrom, pos = variants["variant_id"], variants["chrom"], variants["pos"].cast(pl.Int64)
    is_unplaced = ~(pos > 0).fill_null(False)
    if is_unplaced.any() and not ids.str.contains(r"[:_\-]\d").any():
        pos = pos.set(is_unplaced, None)
    elif is_unplaced.any():
        place = ids.set(~is_unplaced, None).str.extract_groups(PLACE).struct.unnest()
        pos = place["2"].cast(pl.Int64, strict=False).zip_with(is_unplaced, pos)
        chrom = place["1"].fill_null(chrom.cast(pl.String))
    # Files differ on whether the pseudo-autosomal regions belong to X.
    chrom = chromosome_names(chrom, autosomes).replace("XY", "X").str.strip_prefix("chr")
    columns = [ids, chrom.alias("chrom"), pos.alias("pos"), *map(allele_names, variants[ALLELES])]
    return _trimmed(pl.DataFrame(columns).with_row_index("row"))


def may_be_padded(table: pl.DataFrame) -> bool:
    """Whether any variant has two alleles of more than one base."""
    first, second = (table[name].str.len_bytes().to_numpy() > 1 for name in ALLELES)
    return bool((first & second).any())


def _trimmed(table: pl.DataFrame) -> pl.DataFrame:
    """Without the bases that both alleles share, first at the end and then at the start."""
    if not may_be_padded(table):
        return table
    is_long = (EFFECT.str.len_bytes() > 1) & (OTHER.str.len_bytes() > 1)
    long = table.filter(is_long, ~(EFFECT + OTHER).str.contains("[^ACGTN]"))
    trimmed = []
    for row, pos, effect, other in long.select("row", "pos", *ALLELES).iter_rows():
        most = min(len(effect), len(other)) - 1
        end = min(most, _shared(effect[::-1], other[::-1]))
        start = min(most - end, _shared(effect, other))
        alleles = (allele[start : len(allele) - end] for allele in (effect, other))
        trimmed.append((row, pos and pos + start, *alleles))
    schema = long.select("row", "pos", *ALLELES).schema
    return table.update(pl.DataFrame(trimmed, schema, orient="row"), on="row")


def _shared(first: str, second: str) -> int:
    """How many bases they start with alike."""
    differences = (at for at, (a, b) in enumerate(zip(first, second, strict=False)) if a != b)
    return next(differences, min(len(first), len(second)))


def is_effect_ref(variants: pl.DataFrame) -> pl.Series:
    """Whether the effect allele is REF, by `ref_allele` or else by an ID such as 1:9:A:AT."""
    if "ref_allele" in variants:
        ref = variants["ref_allele"]
    else:
        ref = variants["variant_id"].str.extract(PLACE, 3).str.to_uppercase()
    is_known = (ref == variants["effect_allele"]) | (ref == variants["other_allele"])
    is_known |= variants["other_allele"].is_null()
    return (ref == variants["effect_allele"]).set(~is_known.fill_null(False), None)


def names(variants: pl.DataFrame) -> pl.DataFrame:
    """A `row` for each `name`. One cell may list several."""
    ids = variants["variant_id"].str.to_lowercase()
    if "ref_allele" in variants:
        # An ID that was made up from the alleles would pass the other allele off as REF.
        is_made_up = variants["ref_allele"].is_null() & ids.str.contains(r"^\w+:\d+:[^:]+:")
        ids = ids.set(is_made_up.fill_null(False), None)
    table = ids.to_frame("name").with_row_index("row")
    if ids.str.contains("[~;,/]").any():
        listed = pl.col("name").str.replace("~.*", "").str.replace_all(r"/(rs\d)", ";$1")
        table = table.with_columns(listed.str.extract_all("[^;, ]+")).explode("name")
    return table.filter(pl.col("name") != ".")


def has_bases(table: pl.DataFrame) -> pl.Expr:
    """False for alleles such as 1/2, I/D and Illumina's A/B, whose A is no adenine."""
    seen = {*table[ALLELES[0]].unique(), *table[ALLELES[1]].unique()}
    if "B" in seen and not seen & {"C", "G", "T"}:
        return pl.lit(False)
    return ~(EFFECT.str.contains("[^ACGTN*]") | OTHER.str.contains("[^ACGTN*]")).fill_null(False)
