"""Joins a table to a cohort's samples by ID, never by position."""

from dataclasses import dataclass
from typing import Self

import polars as pl

from genoprofile.errors import InputError, examples
from genoprofile.io.tables.cells import find_column, labels, name_key, named_column, text
from genoprofile.runtime.display import counted

ROW_LABELS = ["index", "unnamed", "unnamed:0"]  # R's row names and pandas' index
SAMPLE_NAMES = [
    "sample_id", "iid", "id_2", "id", "sample", "eid", "subject_id", "subject", "individual_id",
    "individual", "participant_id", "patient_id", "person_id", "sample_name", *ROW_LABELS,
]  # fmt: skip
FAMILY_NAMES = ["family_id", "id_1", "famid", "pid", "fid"]
LEADING_COLUMNS = 20


@dataclass(frozen=True, eq=False)
class People:
    """A table about people: its ID columns, and its other columns."""

    ids: pl.DataFrame  # sample_id and family_id, as text
    columns: pl.DataFrame
    origin: str
    guessed: str | None = None  # the ID column's name, unless the user or that name vouches for it
    is_typed: bool = True  # false for a text file, in which numbers are text too

    @classmethod
    def of(
        cls,
        frame: pl.DataFrame,
        origin: str,
        id_column: str | None = None,
        *,
        is_typed: bool = True,
    ) -> Self:
        sample = sample_column(frame, origin, id_column)
        if sample is None:
            raise InputError(
                f"{origin} has no column of sample IDs; its header has {examples(frame.columns)}. "
                "Name that column IID or sample_id, or pass id_column= (--id-column)."
            )
        family = _family_column(frame, sample)
        ids = pl.DataFrame({"sample_id": text(frame[sample])}).with_columns(
            family_id=pl.lit(None, pl.String) if family is None else text(frame[family])
        )
        rest = frame.clone()
        for name in filter(None, (sample, family)):
            rest.drop_in_place(name)
        is_certain = id_column is not None or name_key(sample) in ("sampleid", "iid")
        return cls(ids, rest, origin, None if is_certain else sample, is_typed)

    def rows_for(self, samples: pl.DataFrame) -> tuple[pl.Series, list[str]]:
        """For each sample its row here, or null; and notes on whom either side lacks."""
        rows = self.matching_rows(samples)
        return rows, self._unmatched(samples["sample_id"], rows)

    def matching_rows(self, samples: pl.DataFrame) -> pl.Series:
        if self.ids.is_empty():
            raise InputError(f"{self.origin} has a header and no rows.")
        refuse_duplicates(self.ids, self.origin)
        if self.guessed is None and self._lists_in_order(samples):
            return pl.int_range(len(samples), eager=True, dtype=pl.UInt32)
        ours, theirs = _spellings(samples), _spellings(self.ids)
        best, clash = pl.Series([None] * len(samples), dtype=pl.UInt32), None
        for left, right in _WAYS:
            keys, wanted = theirs[right], ours[left]
            is_shared = wanted.is_in(keys.drop_nulls().implode()).fill_null(False)
            if is_shared.sum() <= best.count():
                continue
            shared = wanted.filter(is_shared)
            repeated = pl.concat([shared, keys.filter(keys.is_in(shared.implode()))]).rename("id")
            repeated = repeated.value_counts().filter(pl.col("count") > 2)["id"]
            if len(repeated):
                clash = repeated.sort()
                continue
            found = keys.to_frame("key").with_row_index("row")
            best = wanted.to_frame("key").join(found, "key", "left", maintain_order="left")["row"]
            if left == "pair":
                break
        if clash is not None and not best.count():
            raise InputError(
                f"The IDs {examples(clash)} stand for several people, in different families. "
                f"The cohort and {self.origin} both need family IDs (FID) that agree."
            )
        self._refuse_rival(samples["sample_id"], best.count())
        return best

    def _lists_in_order(self, samples: pl.DataFrame) -> bool:
        """As a pipeline's own tables do."""
        families = self.ids["family_id"]
        is_alike = not families.count() or families.equals(samples["family_id"])
        return is_alike and self.ids["sample_id"].equals(samples["sample_id"])

    def _refuse_rival(self, wanted: pl.Series, found: int) -> None:
        """Where people are numbered, a column of other numbers joins just as well, and wrongly."""
        if self.guessed is None:
            return
        is_weak = not found or name_key(self.guessed) in ROW_LABELS
        for column in self.columns[:, :LEADING_COLUMNS]:
            is_named = name_key(column.name) in map(name_key, SAMPLE_NAMES)
            is_plain = column.dtype == pl.String or column.dtype.is_numeric()
            if not (is_plain and (is_weak or is_named)) or name_key(column.name) in ROW_LABELS:
                continue
            ids = text(column)
            is_other = ids.n_unique() == len(ids) and not ids.equals(self.ids["sample_id"])
            if is_other and wanted.is_in(ids.implode()).sum() >= max(found, 1):
                raise InputError(
                    f"{self.origin}: column {self.guessed!r} looks like the sample IDs, but "
                    f"{column.name!r} holds IDs of the cohort. Say which to join by with "
                    "id_column= (--id-column)."
                )

    def _unmatched(self, ids: pl.Series, rows: pl.Series) -> list[str]:
        if rows.count() == len(ids) == len(self.ids):
            return []
        is_used = pl.int_range(len(self.ids), eager=True, dtype=pl.UInt32).is_in(rows.implode())
        lacking, extra = ids.filter(rows.is_null()), self.ids["sample_id"].filter(~is_used)
        hint = ""
        if _loosely(lacking).is_in(_loosely(extra).implode()).any():
            hint = " Some differ only in letter case or leading zeros, and IDs are exact text."
        if not rows.count():
            raise InputError(
                f"No ID in {self.origin} ({examples(extra)}) is an ID of the cohort "
                f"({examples(lacking)}).{hint}"
            )
        notes = []
        if len(lacking):
            people = counted(len(lacking), "sample")
            notes.append(f"{people} not in {self.origin}: {examples(lacking)}.{hint}")
        if len(extra):
            people = counted(len(extra), "row")
            notes.append(f"{people} of {self.origin} not in the cohort: {examples(extra)}.")
        return notes


# How each side may write a person; "joined" is the FID_IID that PLINK puts in a VCF.
_WAYS = [
    ("pair", "pair"), ("own", "own"), ("own", "joined"), ("joined", "own"), ("own", "doubled"),
    ("doubled", "own"), ("own", "orphan"),
]  # fmt: skip


def _spellings(ids: pl.DataFrame) -> pl.DataFrame:
    own, family = pl.col("sample_id"), pl.col("family_id")
    return ids.select(
        pair=family.replace("0", None) + "\t" + own,
        own=own,
        joined=family + "_" + own,
        doubled=own + "_" + own,
        orphan="0_" + own,
    )


def _family_column(frame: pl.DataFrame, sample: str) -> str | None:
    """`PID` is the pedigree or the paternal ID, and `FID` the family or the father."""
    names = (find_column(frame, [name]) for name in FAMILY_NAMES)
    found = [name for name in names if name is not None and name != sample]
    if not found or name_key(found[0]) not in ("pid", "fid"):
        return next(iter(found), None)
    if len(found) > 1 or find_column(frame, ["mid"]):
        found = [name for name in found if not _holds_parents(frame[name], frame[sample])]
    return min(found, key=frame.get_column_index, default=None)


def _holds_parents(column: pl.Series, samples: pl.Series) -> bool:
    """Founders have none, and nobody is their own."""
    values, ids = text(column), text(samples)
    named = values.filter(labels(column) != "0")
    is_someone = 2 * named.is_in(ids.implode()).sum() >= len(named)
    return len(named) < len(values) and is_someone and not (values == ids).any()


def _loosely(ids: pl.Series) -> pl.Series:
    return ids.drop_nulls().str.to_lowercase().str.strip_chars_start("0")


def sample_column(frame: pl.DataFrame, origin: str, id_column: str | None) -> str | None:
    if id_column is not None:
        return named_column(frame, id_column, origin)
    name = find_column(frame, SAMPLE_NAMES)
    if name is not None and name_key(name) in ROW_LABELS:
        # To join by the numbers of the rows would be to join by position.
        labels = text(frame[name]).to_list()
        if any(labels == [str(row + first) for row in range(len(frame))] for first in (0, 1)):
            return None
    return name


def likely_id_column(frame: pl.DataFrame, id_column: str | None) -> str | None:
    """Among several tables, one that lacks `id_column` may have a usual name for its IDs."""
    if id_column is None or find_column(frame, [str(id_column)]):
        return id_column
    return sample_column(frame, "", None) or id_column


def refuse_duplicates(ids: pl.DataFrame, origin: str) -> None:
    if ids["sample_id"].n_unique() == len(ids):
        return
    named = ids.select("sample_id", "family_id").drop_nulls("sample_id")
    if len(repeated := named.filter(named.is_duplicated())["sample_id"]):
        raise InputError(
            f"{origin} has duplicate sample IDs: {examples(repeated.unique(maintain_order=True))}. "
            "Each person may stand there once."
        )


def checked_ids(ids: pl.DataFrame, origin: str) -> pl.DataFrame:
    """The IDs of a cohort's own samples: none is lacking, and none is repeated."""
    if ids.is_empty():
        raise InputError(f"{origin} has no samples, and so no genotypes.")
    if ids["sample_id"].has_nulls():
        place = ids["sample_id"].is_null().arg_true()[0] + 1
        raise InputError(f"{origin}: sample {place:,} has no ID. Give it one, or remove it.")
    refuse_duplicates(ids, origin)
    return ids
