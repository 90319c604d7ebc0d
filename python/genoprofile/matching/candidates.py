"""Pairs wanted variants with a cohort's rows, by position or ID, and compares their alleles."""

import polars as pl

from genoprofile.matching import keys
from genoprofile.matching.keys import ALLELES, EFFECT, OTHER, SITE
from genoprofile.matching.strand import AGREEMENT, ENOUGH_WITNESSES

FIRST, SECOND = (pl.col(f"{allele}_found") for allele in ALLELES)
FIT, SWAPPED, HAS_NAME, HAS_PLACE = map(pl.col, ("fit", "swapped", "has_name", "has_place"))
# A name that more variants share, such as NA, names none of them.
MOST_NAMESAKES = 100


def candidates(
    wanted: pl.DataFrame, present: pl.DataFrame, autosomes: int
) -> tuple[pl.DataFrame, bool]:
    """The best pairing for each wanted `row` that has one, and whether the builds differ.

    `fit` says how the alleles compare:
    direct or flipped, where they show the strand; either, where both strands would fit;
    unnamed, where one side has no alleles; assumed, where neither has; several; and none.
    """
    pairs = _compared(_paired(wanted, present, autosomes))
    fitting = pairs.filter(FIT != "none")
    named = fitting.filter("has_name")
    moved, stayed = int((~named["has_place"]).sum()), int(named["has_place"].sum())
    is_other_build = moved > stayed and (
        2 * moved > fitting.filter(~pl.col("row").is_in(named["row"].implode()))["row"].n_unique()
    )
    if is_other_build:
        pairs = pairs.filter("has_name")
    pairs = _without_mirrors(pairs, wanted, present)
    return _best(pairs, "ref_allele" in wanted), is_other_build


def _paired(wanted: pl.DataFrame, present: pl.DataFrame, autosomes: int) -> pl.DataFrame:
    left, right = (keys.keys(table, autosomes) for table in (wanted, present))
    sought = keys.names(wanted).filter(pl.len().over("name") <= MOST_NAMESAKES)
    by_name = sought.join(keys.names(present.select("variant_id")), on="name", suffix="_found")
    by_place = left.select("row", *SITE).join(right.select("row", *SITE), on=SITE, suffix="_found")
    rows = ["row", "row_found"]
    pairs = pl.concat(
        [by_name.select(*rows, has_name=True), by_place.select(*rows, has_name=False)]
    ).unique(rows, keep="first", maintain_order=True)
    if "end" in present:  # a gVCF's reference blocks are no variants
        pairs = pairs.filter(present["end"].is_null().gather(pairs["row_found"]))
    ours = left[pairs["row"]].with_columns(has_bases=keys.has_bases(left))
    theirs = right[pairs["row_found"]].with_columns(has_bases=keys.has_bases(right))
    both = ours.hstack(theirs.rename(lambda name: f"{name}_found"))
    return both.with_columns(
        pairs["has_name"],
        has_place=(pl.col("pos") == pl.col("pos_found"))
        & (pl.col("chrom") == pl.col("chrom_found")),
    )


def _compared(pairs: pl.DataFrame) -> pl.DataFrame:
    def fits(one: pl.Expr, two: pl.Expr) -> pl.Expr:
        """No allele differs, and one at least is known on both sides."""
        same_one, same_two = one == FIRST, two == SECOND
        return (same_one.fill_null(same_two) & same_two.fill_null(same_one)).fill_null(False)

    pairs = pairs.with_columns(
        effect_turned=keys.complement(EFFECT), other_turned=keys.complement(OTHER)
    )
    turned = pl.col("effect_turned"), pl.col("other_turned")
    pairs = pairs.with_columns(
        same=fits(EFFECT, OTHER),
        swap=fits(OTHER, EFFECT),
        turned_same=fits(*turned),
        turned_swap=fits(*reversed(turned)),
        ours=EFFECT.is_not_null().cast(pl.Int8) + OTHER.is_not_null(),
        theirs=FIRST.is_not_null().cast(pl.Int8) + SECOND.is_not_null(),
        is_indel=keys.is_indel(EFFECT, OTHER) | keys.is_indel(FIRST, SECOND),
    )
    same, swap, ours, theirs = map(pl.col, ("same", "swap", "ours", "theirs"))
    is_direct, is_turned = same | swap, pl.col("turned_same") | pl.col("turned_swap")
    # With one allele known on each side, two that differ are the two alleles of the variant.
    is_single = (ours == 1) & (theirs == 1)
    is_one_role = EFFECT.is_null() == FIRST.is_null()
    our_allele, their_allele = EFFECT.fill_null(OTHER), FIRST.fill_null(SECOND)
    is_equal = our_allele == their_allele
    is_opposite = turned[0].fill_null(turned[1]) == their_allele
    # A lone base may be a SNP's, at the place where an indel is anchored.
    lone = pl.when(ours == 1).then(our_allele).when(theirs == 1).then(their_allele)
    is_anchor = pl.col("is_indel") & (lone.str.len_bytes() == 1) & ~HAS_NAME
    fit = (
        pl.when(ours + theirs == 0).then(pl.lit("assumed"))
        .when(ours * theirs == 0).then(pl.lit("unnamed"))
        .when((pl.col("has_bases") != pl.col("has_bases_found")) | is_anchor).then(pl.lit("none"))
        .when(is_single & is_opposite).then(pl.lit("either"))
        .when(is_single & (HAS_NAME | is_equal)).then(pl.lit("direct"))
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


def _without_mirrors(
    pairs: pl.DataFrame, wanted: pl.DataFrame, present: pl.DataFrame
) -> pl.DataFrame:
    """The insertion A>AT and the deletion AT>A have the same alleles. Only REF tells them apart."""
    if not pairs["is_indel"].any():
        return pairs
    ours = keys.is_effect_ref(wanted).gather(pairs["row"])
    theirs = keys.is_effect_ref(present[pairs["row_found"]])
    is_turned_over = ours ^ pairs["swapped"]  # the cohort counts REF, if it is the same variant
    is_witness = ~pairs["is_indel"] & (pairs["fit"] == "direct")
    # A VCF or a .pgen always counts ALT; a .bed may count either allele.
    if (is_turned_over.filter(is_witness).mean() or 0) <= 1 - AGREEMENT:  # type: ignore[operator]
        theirs = theirs.fill_null(False)
    is_mirror = pl.lit(is_turned_over != theirs)
    has_other_name = ~HAS_NAME & pl.all_horizontal(
        pl.col("variant_id", "variant_id_found").str.contains(r"^rs\d")
    )
    # A fitted model whose SNPs all lie as the cohort's do has its indels that way round too.
    swaps = pairs["swapped"].filter(is_witness)
    is_aligned = "ref_allele" not in wanted and len(swaps) >= ENOUGH_WITNESSES and not swaps.any()
    is_mirror = is_mirror.fill_null(SWAPPED & (has_other_name | (~HAS_NAME & is_aligned)))
    is_wrong = pl.col("is_indel") & pl.col("is_complete") & is_mirror
    return pairs.with_columns(fit=pl.when(is_wrong).then(pl.lit("none")).otherwise(FIT))


def _best(pairs: pl.DataFrame, is_published: bool) -> pl.DataFrame:
    """Of rows that fit equally well, the first is taken if they count one allele, else none."""
    if pairs["row"].is_duplicated().any():
        is_shared = pl.col("row").is_duplicated()
        chosen = _chosen(_with_two_alts(pairs.filter(is_shared)), is_published)
        pairs = pl.concat([pairs.filter(~is_shared), chosen])
    return pairs.select(
        "row", "row_found", "fit", "swapped", "is_complete", "is_indel", "has_name", "has_place"
    )


def _with_two_alts(pairs: pl.DataFrame) -> pl.DataFrame:
    """The effect allele and the other allele may both be ALTs, in two rows of a split site."""
    has_effect, has_other = (((a == FIRST) | (a == SECOND)) & HAS_PLACE for a in (EFFECT, OTHER))
    is_alt = (FIT == "none").all().over("row") & has_other.any().over("row") & has_effect
    is_alt &= ~has_other & ~pl.col("is_indel") & pl.col("has_bases") & pl.col("has_bases_found")
    return pairs.with_columns(
        fit=pl.when(is_alt).then(pl.lit("direct")).otherwise(FIT),
        swapped=pl.when(is_alt).then(EFFECT == SECOND).otherwise(SWAPPED),
    )


def _chosen(pairs: pl.DataFrame, is_published: bool) -> pl.DataFrame:
    merits = [
        FIT != "none",
        FIT != "unnamed",
        HAS_NAME & HAS_PLACE.fill_null(True),
        HAS_PLACE,
        FIT != "flipped",
        HAS_NAME & (pl.col("variant_id") == pl.col("variant_id_found")) & ~pl.lit(is_published),
        pl.col("theirs") == 2,
        # A fitted model counts what its cohort counted; a published weight may be on either allele.
        ~SWAPPED | (pl.col("is_indel") & is_published),
    ]
    rank = pl.sum_horizontal(
        merit.fill_null(False).cast(pl.Int16) * 2**place for place, merit in enumerate(merits[::-1])
    )
    pairs = pairs.filter(rank == rank.max().over("row")).sort("row", "row_found")
    counted = pl.when(SWAPPED).then(SECOND).otherwise(FIRST)
    identity = pl.struct("chrom_found", "pos_found", "swapped", counted.alias("counted"))
    is_tied = (identity.n_unique().over("row") > 1) & (FIT != "none")
    pairs = pairs.with_columns(fit=pl.when(is_tied).then(pl.lit("several")).otherwise(FIT))
    return pairs.filter(pl.col("row").is_first_distinct())
