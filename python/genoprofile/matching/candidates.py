"""Pairs wanted variants with a cohort's rows, by position or ID, and compares their alleles."""

import polars as pl

from genoprofile.data.columns import VARIANT_COLUMNS, allele_names, chromosome_names

_BASES = {"A": "T", "C": "G", "G": "C", "T": "A"}


def _complement(allele: pl.Expr) -> pl.Expr:
    """As read on the other strand; an allele that is not made of bases gets one that fits none."""
    reverse = allele.str.reverse().str.replace_many(_BASES)
    return pl.when(allele.str.contains("[^ACGT]")).then("!" + allele).otherwise(reverse)


def is_palindromic(effect: pl.Expr, other: pl.Expr) -> pl.Expr:
    """A/T and C/G read the same on both strands."""
    pairs = [(effect == base) & (other == partner) for base, partner in _BASES.items()]
    return pl.any_horizontal(pairs).fill_null(False)


def _keyed(variants: pl.DataFrame) -> pl.DataFrame:
    name = pl.col("variant_id")
    keyed = variants.select(VARIANT_COLUMNS).with_row_index("row")
    return keyed.with_columns(
        # Files differ on whether the pseudo-autosomal regions belong to X.
        chromosome_names(variants["chrom"]).replace("XY", "X").str.strip_prefix("chr"),
        pl.when(pl.col("pos") > 0).then(pl.col("pos").cast(pl.Int64)),
        *map(allele_names, variants[["effect_allele", "other_allele"]]),
        name=pl.when(name != ".").then(name.str.replace("[~;].*", "").str.to_lowercase()),
    )


def candidates(wanted: pl.DataFrame, present: pl.DataFrame) -> tuple[pl.DataFrame, bool]:
    """The best pairing for each wanted `row` that has one, and whether the builds differ.

    `fit` says how the alleles compare:
    direct or flipped, where they show the strand; either, where both strands would fit;
    unnamed, where one side has no alleles; assumed, where neither has; and none.
    """
    left, right = _keyed(wanted), _keyed(present)
    # A name that many variants share, such as NA, names none of them.
    names = left["name"].filter(left["name"].is_duplicated()).value_counts()
    common = names.filter(pl.col("count") > 100)["name"]
    left = left.with_columns(pl.when(~pl.col("name").is_in(common.implode())).then("name"))
    by_name = left.join(right, on="name", suffix="_found", coalesce=False)
    by_place = left.join(right, on=["chrom", "pos"], suffix="_found", coalesce=False)
    has_name = (pl.col("name") == pl.col("name_found")).fill_null(False)
    pairs = pl.concat([by_name, by_place.filter(~has_name)]).with_columns(
        has_name=has_name,
        has_place=(pl.col("pos") == pl.col("pos_found"))
        & (pl.col("chrom") == pl.col("chrom_found")),
    )
    pairs = _compared(pairs)
    fitting = pairs.filter(pl.col("fit") != "none")
    named = fitting.filter("has_name")
    moved, stayed = int((~named["has_place"]).sum()), int(named["has_place"].sum())
    placed = fitting.filter(~pl.col("row").is_in(named["row"].implode()))["row"].n_unique()
    is_other_build = moved > stayed and 2 * moved > placed
    if is_other_build:
        pairs = pairs.filter("has_name")
    return _best(pairs), is_other_build


def _compared(pairs: pl.DataFrame) -> pl.DataFrame:
    effect, other = pl.col("effect_allele"), pl.col("other_allele")
    first, second = pl.col("effect_allele_found"), pl.col("other_allele_found")

    def fits(one: pl.Expr, two: pl.Expr) -> pl.Expr:
        """No allele differs, and one at least is known on both sides."""
        same_one, same_two = one == first, two == second
        return (same_one.fill_null(same_two) & same_two.fill_null(same_one)).fill_null(False)

    pairs = pairs.with_columns(effect_turned=_complement(effect), other_turned=_complement(other))
    turned = pl.col("effect_turned"), pl.col("other_turned")
    pairs = pairs.with_columns(
        same=fits(effect, other),
        swap=fits(other, effect),
        turned_same=fits(*turned),
        turned_swap=fits(*reversed(turned)),
        ours=effect.is_not_null().cast(pl.Int8) + other.is_not_null(),
        theirs=first.is_not_null().cast(pl.Int8) + second.is_not_null(),
    )
    same, swap, ours, theirs = map(pl.col, ("same", "swap", "ours", "theirs"))
    is_direct, is_turned = same | swap, pl.col("turned_same") | pl.col("turned_swap")
    # With one allele known on each side, two that differ are the two alleles of the variant.
    is_single = (ours == 1) & (theirs == 1)
    is_one_role = effect.is_null() == first.is_null()
    is_equal = effect.fill_null(other) == first.fill_null(second)
    is_opposite = turned[0].fill_null(turned[1]) == first.fill_null(second)
    fit = (
        pl.when(ours + theirs == 0).then(pl.lit("assumed"))
        .when(ours * theirs == 0).then(pl.lit("unnamed"))
        .when(is_single & is_opposite).then(pl.lit("either"))
        .when(is_single & (pl.col("has_name") | is_equal)).then(pl.lit("direct"))
        .when(is_direct & is_turned).then(pl.lit("either"))
        .when(is_direct).then(pl.lit("direct"))
        .when(is_turned).then(pl.lit("flipped"))
        .otherwise(pl.lit("none"))
    )  # fmt: skip
    # For `either`, this is the answer if the strands agree.
    swapped = (
        pl.when(is_single).then(is_equal != is_one_role)
        .when(is_direct).then(~same)
        .otherwise(pl.col("turned_swap") & ~pl.col("turned_same"))
    )  # fmt: skip
    return pairs.with_columns(fit=fit, swapped=swapped, is_complete=ours + theirs == 4)


def _best(pairs: pl.DataFrame) -> pl.DataFrame:
    """Of rows that fit equally well, the first is taken if they are copies, and otherwise none."""
    rank = (
        64 * (pl.col("fit") != "none").cast(pl.Int16)
        + 32 * (pl.col("has_name") & pl.col("has_place").fill_null(True)).cast(pl.Int16)
        + 16 * pl.col("has_place").fill_null(False).cast(pl.Int16)
        + 8 * (pl.col("fit") != "flipped").cast(pl.Int16)
        + 4 * (pl.col("variant_id") == pl.col("variant_id_found")).fill_null(False).cast(pl.Int16)
        + 2 * (pl.col("theirs") == 2).cast(pl.Int16)
        + (~pl.col("swapped")).cast(pl.Int16)
    )
    if pairs["row"].is_duplicated().any():
        pairs = pairs.filter(rank == rank.max().over("row")).sort("row", "row_found")
        identity = pl.struct(
            "chrom_found", "pos_found", "effect_allele_found", "other_allele_found"
        )
        is_tied = (identity.n_unique().over("row") > 1) & (pl.col("fit") != "none")
        pairs = pairs.with_columns(fit=pl.when(is_tied).then(pl.lit("several")).otherwise("fit"))
        pairs = pairs.filter(pl.col("row").is_first_distinct())
    return pairs.select(
        "row", "row_found", "fit", "swapped", "is_complete", "has_name", "has_place"
    )
