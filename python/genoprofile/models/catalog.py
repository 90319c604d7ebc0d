"""Scoring files in the format of the PGS Catalog."""

import gzip
import re
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from genoprofile import _core
from genoprofile.data import Cohort
from genoprofile.data.columns import tidy_variants
from genoprofile.data.genotypes import allele_frequencies
from genoprofile.errors import InputError, examples, warn
from genoprofile.io.tables import cells
from genoprofile.io.tables.reader import is_path, parse_table, read_lines
from genoprofile.matching import match
from genoprofile.matching.strand import FEWEST_CALLS
from genoprofile.models.linear import LinearScorer, additive
from genoprofile.models.model import Model
from genoprofile.runtime.display import counted
from genoprofile.runtime.files import PathLike, replacing
from genoprofile.runtime.forks import refuse_fork

DOSAGE_WEIGHTS = [f"dosage_{copies}_weight" for copies in range(3)]
_HEADER = r"(?i)^[^#]*(effect[_ .]?allele|\bA1\b)"
_FLAGS = {
    **dict.fromkeys(["true", "t", "yes", "y", "1"], True),
    **dict.fromkeys(["false", "f", "no", "n", "0"], False),
}


class _ScoringFile:
    """The `#key=value` lines and the table."""

    def __init__(self, path: Path) -> None:
        lines = read_lines(path)
        headers = lines["line"].head(200).str.contains(_HEADER).arg_true()
        if headers.is_empty():
            raise InputError(f"{path} is not a scoring file: no header names an effect_allele.")
        above, lines = lines["line"][: headers[0]], lines[headers[0] :]
        found = (re.match(r'"?#(\w+)=(.*?)[\s,;"]*$', line) for line in above)
        self.about = {pair[1]: pair[2] for pair in found if pair}
        lines = lines.filter(~pl.col("line").str.starts_with("#"))
        self.path, self.table = path, parse_table(lines, path, pad=True)
        self._lines = lines["number"][1:]
        if self.table.is_empty():
            raise InputError(f"{path} has no variants.")

    def has(self, name: str) -> bool:
        return cells.find_column(self.table, [name]) is not None

    def text(self, *names: str) -> pl.Series:
        """The first of these columns that the file has; null where it says nothing."""
        if (name := cells.find_column(self.table, names)) is None:
            return pl.Series(names[0], dtype=pl.String).extend_constant(None, len(self.table))
        column = cells.text(self.table[cells.named_column(self.table, name, str(self.path))])
        return column.set(column.is_in(["NA", "N/A", "NaN", "nan", "NR", "None", "."]), None)

    def numbers(self, *names: str) -> pl.Series:
        written = self.text(*names)
        if not written.count():
            return written.cast(pl.Float64)
        values = cells.numbers(written)
        is_odd = written.is_not_null() & ~(values.abs() < 1e100).fill_null(False)
        self.refuse(is_odd, written, "is not a plain number, such as -0.25")
        return values

    def flags(self, name: str) -> NDArray[np.bool]:
        if not self.has(name):
            return np.zeros(len(self.table), dtype=bool)
        words = self.text(name).str.to_lowercase()
        self.refuse(~words.is_in(list(_FLAGS)), words, "is neither True nor False")
        return words.replace_strict(_FLAGS, default=False, return_dtype=pl.Boolean).to_numpy()

    def refuse(self, is_odd: pl.Series | NDArray[np.bool], column: pl.Series, fault: str) -> None:
        if len(odd := pl.Series(is_odd).arg_true()):
            line = self._lines[min(odd[0], len(self._lines) - 1)]
            raise InputError(
                f"{self.path}, line {line}: {column.name} {column[odd[0]] or ''!r} {fault}."
            )


def read_score(
    path: PathLike, *, reference: Cohort | None = None, threads: int | None = None
) -> Model:
    """Opens a PGS Catalog scoring file, or any table with its columns, as a model.

    Allele frequencies fill missing calls. Those that the file lacks are taken from `reference`.
    """
    refuse_fork()
    if not is_path(path):
        raise InputError(f"read_score needs the path of a file, not a {type(path).__name__}.")
    file = _ScoringFile(Path(path))
    if len(scores := file.text("accession").drop_nulls().unique(maintain_order=True)) > 1:
        raise InputError(f"{path} holds several scores ({examples(scores)}). Split it first.")
    weights, amounts = _weights(file)
    frequency = cells.numbers(file.text("allelefrequency_effect"))
    frequency = frequency.set(~frequency.is_between(0, 1).fill_null(False), None)
    variants = _variants(file).with_columns(weight=weights, frequency=frequency)
    if reference is not None:
        frequency = frequency.fill_null(_frequencies(variants, reference, threads))
        variants = variants.with_columns(frequency=frequency)
    influence = np.abs(weights)
    if file.has(DOSAGE_WEIGHTS[0]):
        influence = np.ptp(amounts, axis=1) / 2
        variants = variants.with_columns(importance=influence)
    share = frequency.fill_null(0).to_numpy()[:, None]
    fill = (amounts * np.hstack([(1 - share) ** 2, 2 * share * (1 - share), share**2])).sum(axis=1)
    order = np.argsort(-influence, kind="stable")
    scorer = LinearScorer(
        np.column_stack([amounts, fill])[order],
        np.zeros(0),
        unfilled=np.flatnonzero(frequency.is_null().to_numpy()[order]),
        is_plain_sum=True,
    )
    return Model(
        file.about.get("pgs_id") or "Polygenic score",
        variants[order],
        scorer,
        details={"metadata": file.about},
        notes=tuple(_notes(file, variants)),
        inputs=(Path(path).resolve(),),
    )


def _frequencies(variants: pl.DataFrame, reference: Cohort, threads: int | None) -> pl.Series:
    """Of the effect alleles; null where too few people are called."""
    counts = match(variants, reference, threads=threads).genotypes.counts(threads)
    is_known = counts[:, :3].sum(axis=1) >= FEWEST_CALLS
    if not is_known.any():
        raise InputError(
            f"The reference gives no frequency: none of the score's variants is called in "
            f"{FEWEST_CALLS} of its people."
        )
    return pl.Series(np.where(is_known, allele_frequencies(counts), np.nan), nan_to_null=True)


def _weights(file: _ScoringFile) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Each row's weight, and what 0, 1 and 2 copies add."""
    names = ["effect_weight", "weight", "beta"]
    if not any(map(file.has, [*names, *DOSAGE_WEIGHTS])):
        raise InputError(
            f"{file.path} has no column effect_weight; it has {examples(file.table.columns, 12)}."
        )
    weights, kind = file.numbers(*names).to_numpy(), file.text("effect_type").fill_null("")
    dominant, recessive = (
        file.flags(f"is_{name}") | kind.str.ends_with(name).to_numpy()
        for name in ("dominant", "recessive")
    )
    file.refuse(dominant & recessive, file.text("is_dominant"), "contradicts is_recessive")
    amounts = additive(weights)
    amounts[dominant | recessive, 2] /= 2
    amounts[recessive, 1] = 0
    each = np.column_stack([file.numbers(name).to_numpy() for name in DOSAGE_WEIGHTS])
    has_each = ~np.isnan(each).any(axis=1)
    file.refuse(np.isnan(weights) & ~has_each, file.text(*names), "gives the row no weight")
    amounts[has_each] = each[has_each]
    return np.where(has_each, (each[:, 2] - each[:, 0]) / 2, weights), amounts


def _variants(file: _ScoringFile) -> pl.DataFrame:
    """Harmonised positions stand alone, since the authors' own may be on another build."""
    chrom = file.text("hm_chr", "chr_name", "chrom", "chr", "chromosome")
    places = ["hm_pos", "chr_position", "pos", "position", "bp"]
    position = file.numbers(*places)
    is_odd = (position % 1 != 0) | (position.abs() > 2**53)
    file.refuse(is_odd, file.text(*places), "is not a position")
    inferred = file.text("hm_inferOtherAllele")
    table = pl.DataFrame(
        {
            "variant_id": file.text("hm_rsID").fill_null(
                file.text("rsID", "variant_id", "snp", "id")
            ),
            "chrom": chrom,
            "pos": position,
            "effect_allele": file.text("effect_allele", "A1"),
            "other_allele": file.text("other_allele", "reference_allele", "A2").fill_null(
                inferred.set(inferred.str.contains("/").fill_null(False), None)
            ),
        }
    )
    is_complex = [file.flags(f"is_{name}") for name in ("haplotype", "diplotype", "interaction")]
    is_found = pl.col("variant_id").is_not_null() | (pl.col("pos") > 0) & chrom.is_not_null()
    is_allele = pl.col("effect_allele").str.contains(r"^\w+$") & (pl.col("effect_allele") != "0")
    is_plain = file.text("inclusion_criteria").is_null() & pl.Series(~np.any(is_complex, axis=0))
    usable = (is_found & is_allele & is_plain).fill_null(False)
    return tidy_variants(table.with_columns(usable=usable))


def _notes(file: _ScoringFile, variants: pl.DataFrame) -> list[str]:
    notes, announced = [], file.about.get("variants_number", "")
    if announced.isdecimal() and announced != str(len(variants)):
        notes.append(
            f"{file.path} announces {announced} variants and holds {len(variants)}. Coverage is "
            "measured against those that it holds."
        )
        warn(notes[-1])
    if len(lost := variants.filter(~pl.col("usable"))["variant_id"]):
        notes.append(
            f"{counted(len(lost), 'row')} cannot be scored (haplotypes, interactions, conditional "
            f"rows, or no ID, position or allele) and count as lost weight: {examples(lost, 3)}."
        )
    if file.about.get("weight_type", "").upper() in ("OR", "HR", "ODDS RATIO"):
        notes.append("The weights are given as ratios, and are summed as they stand.")
    if lacking := variants["frequency"].null_count():
        notes.append(
            f"For {counted(lacking, 'variant')} with no allele frequency, a missing call counts as "
            "no copy of the effect allele."
        )
    return notes


def write_score(model: Model, path: PathLike, overwrite: bool = False) -> None:
    """Writes a linear model's genetic part, in a form that `plink2 --score` can apply too."""
    refuse_fork()
    if not isinstance(model.scorer, LinearScorer) or model.variants.is_empty():
        raise InputError(
            f"This {model.method} model is not a sum of weights over variants, so no scoring file "
            "can hold it. Use model.save."
        )
    variants, amounts = model.variants, model.scorer.contributions[:, :3]
    if "usable" in variants and not variants["usable"].all():
        raise InputError("This score has rows that cannot be scored. Share its own file instead.")
    if len(unnamed := variants.filter(pl.col("effect_allele").is_null())["variant_id"]):
        raise InputError(
            f"A scoring file must name each effect allele, and the training cohort named none for "
            f"{examples(unnamed)}. Use model.save."
        )
    for column in variants[["variant_id", "chrom", "effect_allele", "other_allele"]]:
        if len(odd := column.filter(column.str.contains(r'[\s"]|^[=+\-@#].'))):
            raise InputError(
                f"A scoring file cannot hold a {column.name} that has spaces or quotes, or begins "
                f"like a formula or a comment: {examples(odd)}."
            )
    steps = np.diff(amounts, axis=1)
    is_additive = np.allclose(steps[:, 0], steps[:, 1], rtol=1e-9, atol=1e-14)
    weights = (
        {"effect_weight": steps.mean(axis=1)}
        if is_additive
        else dict(zip(DOSAGE_WEIGHTS, amounts.T, strict=True))
    )
    # PLINK takes the first three columns by default, and an empty cell would shift those after it.
    table = variants.select(
        rsID="variant_id",
        effect_allele="effect_allele",
        **weights,
        other_allele="other_allele",
        chr_name="chrom",
        chr_position="pos",
        allelefrequency_effect="frequency",
    )
    header = [
        f"###PGS CATALOG SCORING FILE - written by genoprofile {_core.VERSION}",
        "#format_version=2.0",
        "#weight_type=beta",
        "#genome_build=NR",
        f"#variants_number={len(table)}",
        pl.DataFrame([column for column in table if column.count()]).write_csv(separator="\t"),
    ]
    text = "\n".join(header).encode()
    with replacing(path, overwrite=overwrite) as partial:
        partial.write_bytes(gzip.compress(text, 6, mtime=0) if Path(path).suffix == ".gz" else text)
