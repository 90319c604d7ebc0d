"""Moves variants to another genome build, by a chain file of the user's."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import polars as pl

from genoprofile.data.columns import chromosome_names
from genoprofile.errors import InputError
from genoprofile.io.tables.reader import decoding, existing, optional
from genoprofile.io.tables.weights import PLACE
from genoprofile.matching import keys

_LANDING = pl.Schema({"chrom": pl.String(), "pos": pl.Int64(), "is_reversed": pl.Boolean()})
# So many that no chromosome's number is taken for X, Y or MT.
ANY_SPECIES = 999


@dataclass(frozen=True, eq=False)
class Chain:
    file: Any  # the package's ChainFile, which, unlike its get_lifter, never downloads
    contigs: dict[str, str]  # the file's name for each chromosome

    @classmethod
    def read(cls, path: Path) -> Self:
        liftover = optional("liftover", existing(path))
        with decoding(path, "a chain file"):
            file = liftover.ChainFile(str(path), one_based=True)
        if not (written := list(file.keys())):
            raise InputError(f"{path} holds no chain.")
        names = chromosome_names(pl.Series(written), ANY_SPECIES).str.strip_prefix("chr")
        contigs = dict(zip(names, written, strict=True))
        numbered = {"23": "X", "24": "Y", "26": "MT"}
        return cls(file, {n: contigs[c] for n, c in numbered.items() if c in contigs} | contigs)

    def lifted(self, variants: pl.DataFrame) -> pl.DataFrame:
        """A variant that lands nowhere, or in several places, keeps only its name."""
        old = keys.keys(variants, ANY_SPECIES)
        shift = (old["pos"] - variants["pos"]).fill_null(0)  # of trimming, to be put back
        rows = old.select(*keys.SITE, keys.is_indel(keys.EFFECT, keys.OTHER)).iter_rows()
        new = pl.DataFrame([self._landing(*row) for row in rows], _LANDING, orient="row")
        is_reversed = new["is_reversed"]
        alleles = [name for name in (*keys.ALLELES, "ref_allele") if name in variants]
        table = variants.with_columns(
            chromosome_names(new["chrom"], ANY_SPECIES),
            (new["pos"] - shift).alias("pos"),
            *(
                pl.when(is_reversed).then(keys.complement(pl.col(name))).otherwise(name).alias(name)
                for name in alleles
            ),
        )
        # An ID that holds the old place would name another variant of the new build. Its alleles
        # go too, since the new build may have the other one as REF.
        name = pl.col("variant_id")
        renamed = pl.format("{}:{}", "chrom", "pos").fill_null("unlifted_" + name)
        if "ref_allele" in table:
            is_indel = keys.is_indel(keys.EFFECT, keys.OTHER)
            table = table.with_columns(pl.when(is_indel).then("ref_allele"))
        return table.with_columns(
            variant_id=pl.when(name.str.contains(PLACE)).then(renamed).otherwise(name)
        )

    def _landing(self, chrom: str | None, pos: int | None, is_indel: bool) -> tuple[Any, ...]:
        places = self.file.query(self.contigs[chrom], pos) if pos and chrom in self.contigs else []
        if len(places) != 1:
            return None, None, False
        contig, position, strand = places[0]
        # On the other strand an indel is anchored by another base, which only the genome shows.
        return (
            (None, None, False) if is_indel and strand == "-" else (contig, position, strand == "-")
        )
