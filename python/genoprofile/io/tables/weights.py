"""The one reader of weights and summary statistics."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl

from genoprofile.data.columns import allele_names
from genoprofile.errors import InputError, examples
from genoprofile.io.tables import cells, weights_layouts as layouts
from genoprofile.io.tables.reader import is_path
from genoprofile.runtime.display import counted

# An ID such as chr6:100:G:A gives the chromosome, the position, and perhaps REF and ALT.
PLACE = r"(?i)^(?:chr)?(\d+|XY?|Y|MT?)[:_\-](\d+)(?:[:_\-]([ACGT]+)[:_/\-]([ACGT]+))?(?:$|[:_~;,])"
LIST_MARKS = "[/,;]"
_ABSENT = ["NA", "N/A", "#NA", "#N/A", "NaN", "nan", "NR", "None", "."]
_FREQUENCY_OF = {"afallele2": "allele2", "aaf": "alt", "af": "alt"}
_FLAGS = {
    **dict.fromkeys(["true", "t", "yes", "y", "1"], True),
    **dict.fromkeys(["false", "f", "no", "n", "0"], False),
}


@dataclass(frozen=True, eq=False)
class WeightTable:
    """A table with a row for each variant, whose columns are asked for by their meaning."""

    table: pl.DataFrame
    lines: pl.Series  # of the rows, for messages
    origin: str
    names: Mapping[str, list[str]]
    metadata: Mapping[str, str] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    is_allele_named: bool = False  # by the user

    @classmethod
    def read(cls, source: Any, columns: Mapping[str, str] | None = None) -> Self:
        """From a path or a frame. `columns` names the column for some of the meanings."""
        if is_path(source):
            origin, (table, lines, metadata) = str(source), layouts.read_file(Path(source))
        else:
            origin, table, metadata = "The table", cells.as_frame(source), {}
            lines = pl.int_range(1, len(table) + 1, eager=True)
        if table.is_empty():
            raise InputError(f"{origin} has no variants.")
        if len(lines) != len(table):
            lines = lines.tail(len(table))
        names = layouts.chosen_columns(table, origin, columns)
        is_named = "effect_allele" in (columns or {})
        return cls(table, lines, origin, names, metadata, (), is_named)._variant_rows()

    def filter(self, kept: pl.Series) -> Self:
        return replace(self, table=self.table.filter(kept), lines=self.lines.filter(kept))

    def _variant_rows(self) -> Self:
        """PLINK and RVTESTS write a row for each covariate too."""
        test = self.named_text("test")
        if not test.count():
            return self
        for pattern in ("(?i)^add$", "(?i)^(dom|rec)$", r"^\w+:\d+"):
            if (kept := test.str.contains(pattern).fill_null(False)).any():
                others = test.filter(~kept).unique(maintain_order=True)
                note = (
                    f"Left out {counted(int((~kept).sum()), 'row')} of covariates or other tests: "
                    f"{examples(others, 3)}."
                )
                return replace(self.filter(kept), notes=(note,)) if len(others) else self
        return self

    def has(self, *names: str) -> bool:
        return any(cells.name_key(name) in self._columns for name in names)

    @cached_property
    def _columns(self) -> dict[str, str]:
        return {cells.name_key(column): column for column in reversed(self.table.columns)}

    def named(self, *names: str) -> pl.Series:
        """The first column of these names that holds anything; all null if there is none."""
        for found in filter(None, (self._columns.get(cells.name_key(name)) for name in names)):
            column = self.table[cells.named_column(self.table, found, self.origin)]
            if _text(column.head(20)).count() or _text(column).count():
                return column
        empty = pl.Series(names[0] if names else "", dtype=pl.String)
        return empty.extend_constant(None, len(self.table))

    def named_text(self, *names: str) -> pl.Series:
        return _text(self.named(*names))

    def column(self, meaning: str) -> pl.Series:
        return self.named(*self.names[meaning])

    def text(self, meaning: str) -> pl.Series:
        return _text(self.column(meaning))

    def numbers(self, column: pl.Series, low: float = -np.inf, high: float = np.inf) -> pl.Series:
        """Refuses a cell that is neither missing nor a number in this range."""
        if not column.count():
            return column.cast(pl.Float64)
        if column.dtype == pl.Float64 and (low, high) == (-np.inf, np.inf):
            return column.fill_nan(None) if column.is_nan().any() else column
        values = cells.numbers(column)
        is_odd = ~values.is_between(low, high).fill_null(True)
        if values.null_count() > column.null_count():
            is_odd |= values.is_null() & cells.labels(_text(column)).is_not_null()
        if is_odd.any():
            kind = "plain numbers" if low < 0 else f"numbers from {low:g} to {high:g}"
            self.refuse(is_odd, column, f"is wrong: column {column.name!r} must hold {kind}")
        return values

    def optional(self, meaning: str, low: float = 0, high: float = np.inf) -> pl.Series:
        """Null wherever there is no such number. RVTESTS writes `all:cases:controls`."""
        column = self.column(meaning)
        if not column.count():
            return column.cast(pl.Float64)
        if column.dtype == pl.String and ":" in column.drop_nulls()[0]:
            column = column.str.replace(":.*", "")
        values = cells.numbers(_ungrouped(column) if meaning.startswith("n") else column)
        return values.set(~values.is_between(low, high).fill_null(False), None)

    def frequencies(self) -> pl.Series:
        """Of the effect allele, also where the column is that of Allele2 or of ALT."""
        values = self.optional("frequency", 0, 1)
        whose = _FREQUENCY_OF.get(cells.name_key(values.name))
        if not (whose and values.count()):
            return values
        is_other = allele_names(self.named_text(whose)) != allele_names(self.text("effect_allele"))
        return (1 - values).zip_with(is_other.fill_null(False), values)

    def flags(self, name: str) -> pl.Series:
        words = self.named_text(name)
        if not words.count():
            return words.is_not_null()
        words = words.str.to_lowercase()
        self.refuse(~words.is_in(list(_FLAGS)), words, "is neither True nor False")
        return words.replace_strict(_FLAGS, default=False, return_dtype=pl.Boolean)

    def refuse(self, is_odd: pl.Series, column: pl.Series, fault: str) -> None:
        if len(odd := is_odd.arg_true()):
            cell = cells.text(column.gather(odd[0])).item() or ""
            line = self.lines[min(odd[0], len(self.lines) - 1)]
            raise InputError(f"{self.origin}, line {line}: {column.name} {cell!r} {fault}.")

    def lacks(self, what: str, *meanings: str) -> InputError:
        names = [name for meaning in meanings for name in layouts.NAMES[meaning][:3]]
        return InputError(
            f"{self.origin} has no {what}: no filled column such as {examples(names, 9)}. Its "
            f"columns are {examples(self.table.columns, 20)}. Rename one, or name it with "
            f"columns={{{meanings[0]!r}: ...}} (--columns {meanings[0]}=...)."
        )

    def variants(self) -> pl.DataFrame:
        """The variant columns as they are written, and `ref_allele` where the file shows it."""
        ids = self.text("variant_id")
        if self.has("hm_rsID"):
            ids = self.named_text("hm_rsID").fill_null(ids)
        # Harmonised positions stand alone, since the authors' own may be on another build.
        is_harmonised = self.has("hm_chr") and self.has("hm_pos")
        chrom = self.named_text("hm_chr") if is_harmonised else self.text("chrom")
        chrom = chrom.replace("-9", None)  # as GEMMA writes an unknown one
        pos = self._positions(self.named("hm_pos") if is_harmonised else self.column("pos"))
        if not (
            self.has(*self.names["variant_id"]) or is_harmonised or (chrom.count() and pos.count())
        ):
            raise self.lacks("variant IDs or positions", "variant_id", "chrom", "pos")
        effect, other, ref = self._alleles()
        if ids.count() and ids.str.contains(r"\d[:_\-]\d|^(?i:chr)?[XYM]").any():
            place = ids.str.extract_groups(PLACE).struct.unnest()
            ref = ref.fill_null(place["3"].str.to_uppercase())
            if not (is_harmonised or (chrom.count() and pos.count())):
                chrom, pos = place["1"], place["2"].cast(pl.Int64, strict=False)
        ref = ref.set(~((ref == effect) | (ref == other) | other.is_null()).fill_null(False), None)
        names = ["variant_id", "chrom", "pos", "effect_allele", "other_allele", "ref_allele"]
        return pl.DataFrame(dict(zip(names, [ids, chrom, pos, effect, other, ref], strict=True)))

    def _positions(self, column: pl.Series) -> pl.Series:
        positions = self.numbers(_ungrouped(column), -(2**53), 2**53)
        self.refuse(positions % 1 != 0, column, "is not a position")
        return positions.cast(pl.Int64)

    def _alleles(self) -> tuple[pl.Series, pl.Series, pl.Series]:
        meanings = "effect_allele", "other_allele", "ref", "alt"
        effect, other, ref, alt = (allele_names(self.text(meaning)) for meaning in meanings)
        if (is_repeated := (other == effect).fill_null(False)).any():
            # A column effect_allele may name either of the two alleles that stand beside it.
            first = allele_names(self.named_text("a1", "allele1"))
            other = first.set((first == effect).fill_null(False), None).zip_with(is_repeated, other)
        if other.has_nulls():
            other = other.fill_null(allele_names(self.named_text("hm_inferOtherAllele")))
        if other.has_nulls() and ref.count():
            other = other.fill_null(alt.zip_with((effect == ref).fill_null(False), ref))
        # Of several other alleles, none is sure to be in the cohort.
        return effect, other.set(other.str.contains(LIST_MARKS).fill_null(False), None), ref

    def effects(self) -> Effect | None:
        """On the scale on which they add up. None if the table has no column of effects."""
        column, is_ratio = self.column("beta"), False
        if not column.count():
            column, is_ratio = self.column("odds_ratio"), True
        elif self.has("lci_effect") and cells.name_key(column.name) == "effect":
            # REGENIE's --htp gives odds ratios, and counts controls, for a binary trait alone.
            models = self.named_text("model").str.contains("FIRTH|SPA|LOG|COX")
            is_ratio = bool(models.any() or (self.optional("n_controls") > 0).any())
        if not column.count():
            return None
        values = self.numbers(column, 0) if is_ratio else self.numbers(column)
        return Effect(values.log() if is_ratio else values, column.name, is_ratio)

    def other_numbers(self) -> list[Effect]:
        """The numeric columns of no known meaning, as in a table with a column for each score."""
        if any(self.column(meaning).count() for meaning in ("p_value", "neg_log10_p", "se", "z")):
            return []
        named = {cells.name_key(name) for names in self.names.values() for name in names}
        columns = [c for c in self.table if cells.name_key(c.name) not in named]
        columns = [c for c in columns if not layouts.is_annotation(c.name)]
        is_numeric = (c.dtype.is_numeric() or cells.numbers(c.head(20)).count() for c in columns)
        return [Effect(self.numbers(c), c.name) for c in compress(columns, is_numeric)]

    def account_of(self, effect: Effect) -> str:
        """Says which columns were taken. Refuses a table that does not show whose the effect is."""
        source = f"{'the logarithms of' if effect.is_ratio else 'from'} column {effect.column!r}"
        return f"Effects are {source}{self._whose}."

    @cached_property
    def _whose(self) -> str:
        allele = self.column("effect_allele")
        if not self.is_allele_named and layouts.is_effect_allele_unclear(self.table, allele.name):
            raise InputError(
                f"{self.origin} has Allele1 and Allele2, and does not show whose the effect is: "
                "SAIGE's is of Allele2, and METAL's of Allele1. Rename that column effect_allele, "
                "or name it with columns={'effect_allele': ...} (--columns effect_allele=...)."
            )
        return f", for the allele in {allele.name!r}" if allele.count() else ""


@dataclass(frozen=True, eq=False)
class Effect:
    values: pl.Series
    column: str
    is_ratio: bool = False  # the column holds odds or hazard ratios, and `values` their logarithms


def _ungrouped(column: pl.Series) -> pl.Series:
    """In a position or a number of people, a comma before three digits can only mark thousands."""
    is_text = column.dtype == pl.String
    return column.str.replace_all(r"[,'\s](\d{3})\b", "$1") if is_text else column


def _text(column: pl.Series) -> pl.Series:
    if not column.count():
        return column.cast(pl.String)
    is_plain = column.dtype == pl.String and not column.str.contains("^$|[^!-~]").any()
    words = column if is_plain else cells.text(column)
    is_absent = words.is_in(_ABSENT).fill_null(False)
    return words.set(is_absent, None) if is_absent.any() else words
