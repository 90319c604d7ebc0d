"""Tables with a row for each variant: HapMap, .traw, array reports and consumer exports."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import polars as pl

from genoprofile.data.columns import SAMPLE_SCHEMA, completed
from genoprofile.errors import InputError, examples
from genoprofile.io.tables import cells
from genoprofile.io.tables.call_matrix import CallMatrix
from genoprofile.io.tables.contents import Contents
from genoprofile.io.tables.joins import SAMPLE_NAMES, checked_ids

_VARIANT_NAMES = [
    "rs", "rsid", "snp", "snp_name", "snp_id", "marker", "marker_name", "marker_id", "probeset_id",
    "variant", "variant_id", "locus",
]  # fmt: skip
_ROLES = {
    "chrom": ["chrom", "chr", "chromosome"],
    "pos": ["pos", "position", "bp", "map_info"],
    "centimorgans": ["(c)m", "cm"],
    "alleles": ["alleles"],
    "effect_allele": ["counted", "effect_allele", "alt", "a1"],
    "other_allele": ["ref", "other_allele", "alt", "a2"],
}
_ANNOTATIONS = {
    "strand", "assembly", "center", "protlsid", "assaylsid", "panellsid", "panel", "qccode",
    "index", "address", "gene", "maf", "af", "freq", "qual", "filter", "info", "callrate",
    "gentrainscore", "allele1", "allele2", "allelea", "alleleb", "major", "minor",
}  # fmt: skip
_VARIANT_ID = r"(?i)^(rs\d+|ax-\d{6,}|(chr)?(\d\d?|[xy]|mt?):\d+([:_].*)?)$"
_ONE_CALL = ["genotype", "result", "gtype", "call"]
# Of an Illumina report's strands, the one that a score can best be matched to comes first.
_STRANDS = ["", "plus", "forward", "top", "design", "ab"]
_CALL_SUFFIX = re.compile(r"(?i)(.+)\.(gtype|top alleles|plus/minus alleles|cel(?:_call_code)?)")


@dataclass(frozen=True, eq=False)
class VariantRows:
    frame: pl.DataFrame
    name: str  # the column of variant IDs
    roles: dict[str, str]  # for each fact about the variants, its column

    @classmethod
    def find(cls, frame: pl.DataFrame) -> Self | None:
        """None for a table with a row for each person."""
        if frame.is_empty():
            return None
        head, roles = frame[:, :30], dict[str, str]()
        for role, names in _ROLES.items():
            if (found := cells.find_column(head, names)) and found not in roles.values():
                roles[role] = found
        if cells.find_column(head, ["a3"]):  # the people are named after the wells of a plate
            roles = {role: name for role, name in roles.items() if name.lower() not in ("a1", "a2")}
        first, name = frame.to_series(0), cells.find_column(head, _VARIANT_NAMES)
        if {"chrom", "pos"} <= roles.keys():
            name = name or cells.find_column(head, ["name", "id", "unnamed"])
        elif name and (
            _holds_calls(head[name]) or (name != first.name and _one_call(head) is None)
        ):
            name = None
        if name is None and first.dtype == pl.String and first.name not in roles.values():
            is_named = 2 * first.str.contains(_VARIANT_ID).sum() > len(first)
            name = first.name if is_named else None
        return None if name is None else cls(frame, name, roles)

    def contents(self, origin: str, threshold: float | None) -> Contents:
        call = _one_call(self.frame)
        facts = {role: self.frame[name] for role, name in self.roles.items()}
        variants = pl.DataFrame({"variant_id": cells.text(self.frame[self.name]), **facts})
        sample = cells.find_column(
            self.frame, (name for name in SAMPLE_NAMES if "_" in name or name in ("iid", "sample"))
        )
        if call is None:
            matrix = CallMatrix.of(self._sample_columns(), origin)
        elif sample is None:
            person = Path(origin).name.partition(".")[0] or "person"
            matrix = CallMatrix.of([call.alias(person)], origin)
        else:
            variants, columns = _widened(variants, cells.text(self.frame[sample]), call, origin)
            matrix = CallMatrix.of(columns, origin)
        source, variants, notes = matrix.read(_parsed(variants, origin), threshold)
        ids = pl.DataFrame({"sample_id": [cells.as_written(name) for name in matrix.names]})
        if "counted" in map(cells.name_key, self.roles.values()):
            ids = _with_families(ids)
        samples = checked_ids(completed(ids, SAMPLE_SCHEMA), origin)
        return Contents(source, samples, variants, pl.DataFrame(), notes)

    def _sample_columns(self) -> list[pl.Series]:
        """GenomeStudio writes `S1.GType` beside `S1.Score`, and Affymetrix writes `S1.CEL`."""
        taken = {self.name, *self.roles.values()}
        columns = [c for c in self.frame if c.name not in taken]
        columns = [c for c in columns if cells.name_key(c.name) not in _ANNOTATIONS]
        marked = [(c, found) for c in columns if (found := _CALL_SUFFIX.fullmatch(c.name))]
        if not marked:
            return columns
        best = min(
            (found[2].lower() for _, found in marked), key=lambda kind: (kind == "gtype", kind)
        )
        return [column.alias(found[1]) for column, found in marked if found[2].lower() == best]


def _holds_calls(column: pl.Series) -> bool:
    """A table of people may have one variant that is named `snp`."""
    words = cells.labels(column.head(100)).drop_nulls()
    return bool(words.str.contains(r"^([0-2](\.\d+)?|[acgt0-1][ /|]?[acgt0-1]|-[1-]?)$").all())


def _one_call(frame: pl.DataFrame) -> pl.Series | None:
    """The calls of a table that has one in each row, in one column or in two."""
    for strand in _STRANDS:
        first, second = (cells.find_column(frame, [f"allele{n}{strand}"]) for n in (1, 2))
        # Beside columns of people, `allele1` and `allele2` describe the variant.
        if first and second and (strand or frame.columns[-1] == second):
            return frame[first].cast(pl.String) + "/" + frame[second].cast(pl.String)
    return None if (name := cells.find_column(frame, _ONE_CALL)) is None else frame[name]


def _widened(
    variants: pl.DataFrame, samples: pl.Series, calls: pl.Series, origin: str
) -> tuple[pl.DataFrame, list[pl.Series]]:
    """From a row for each call to a column for each person."""
    long = pl.DataFrame({"variant": variants["variant_id"], "sample": samples, "call": calls})
    if long["variant"].has_nulls() or samples.has_nulls():
        raise InputError(f"{origin} has rows that name no sample or no variant.")
    if len(twice := long.filter(long.select("variant", "sample").is_duplicated())):
        raise InputError(
            f"{origin} has several calls of {twice['variant'][0]!r} for sample "
            f"{twice['sample'][0]!r}. Give each assay of a sample an ID of its own."
        )
    variants = variants.unique("variant_id", keep="first", maintain_order=True)
    order = variants.select(variant="variant_id")
    return variants, [
        order.join(own, "variant", "left", maintain_order="left")["call"].alias(name)
        for (name,), own in long.group_by("sample", maintain_order=True)
    ]


def _parsed(variants: pl.DataFrame, origin: str) -> pl.DataFrame:
    if "pos" in variants:
        written, positions = variants["pos"], cells.numbers(variants["pos"])
        is_odd = (positions % 1 != 0) | (positions.abs() > 2**53)
        if len(odd := written.filter(is_odd.fill_null(cells.labels(written).is_not_null()))):
            raise InputError(f"{origin}: the position {examples(odd)} is not a whole number.")
        variants = variants.with_columns(positions.cast(pl.Int64))
    if "centimorgans" in variants:
        variants = cells.with_centimorgans(variants)
    names = [
        name for name in ("chrom", "alleles", "effect_allele", "other_allele") if name in variants
    ]
    return variants.with_columns(cells.text(variants[name]) for name in names)


def _with_families(ids: pl.DataFrame) -> pl.DataFrame:
    """A .traw names each person FID_IID. Where either has an underscore, the name stays whole."""
    parts = ids["sample_id"].str.split("_")
    if (parts.list.len() != 2).any():
        return ids
    return pl.DataFrame({"sample_id": parts.list.last(), "family_id": parts.list.first()})
