"""A reference genome in an indexed FASTA file, which shows the REF allele at any place."""

import mmap
from pathlib import Path

import polars as pl

from genoprofile.data.columns import chromosome_names
from genoprofile.errors import InputError
from genoprofile.io.tables.reader import decoding, existing


def reference_bases(path: Path, places: pl.DataFrame, autosomes: int) -> pl.Series:
    """The `length` bases from each `chrom` and `pos`; null where the genome has no such place."""
    index = Path(f"{existing(path)}.fai")
    if path.suffix.lower() in (".gz", ".bgz") or not index.is_file():
        raise InputError(
            f"{path} must be an uncompressed FASTA file with an index beside it. "
            "`samtools faidx` writes the index."
        )
    with decoding(index, "a FASTA index"):
        contigs = pl.read_csv(index, separator="\t", has_header=False, infer_schema=False)
        names = chromosome_names(contigs[:, 0], autosomes).str.strip_prefix("chr")
        layouts = dict(zip(names, contigs[:, 1:5].cast(pl.Int64).iter_rows(), strict=True))
    with (
        decoding(path, "FASTA"),
        path.open("rb") as file,
        mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as text,
    ):

        def bases(chrom: str, pos: int, length: int) -> str | None:
            size, start, per_line, line_bytes = layouts.get(chrom, (0, 0, 1, 1))
            if not 0 < pos <= size - length + 1:
                return None
            spots = (divmod(at, per_line) for at in range(pos - 1, pos - 1 + length))
            return (
                bytes(text[start + line * line_bytes + at] for line, at in spots).decode().upper()
            )

        rows = places.select("chrom", "pos", "length").iter_rows()
        return pl.Series([bases(*row) for row in rows], dtype=pl.String)
