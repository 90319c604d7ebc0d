"""The variants of a BGEN and their places: from its .bgi if that fits, or else from the file."""

from collections.abc import Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import polars as pl
from numpy.typing import NDArray

from genoprofile.data.columns import VARIANT_SCHEMA
from genoprofile.errors import InputError
from genoprofile.runtime import Task

if TYPE_CHECKING:
    from genoprofile._core.stores import BgenFile, SiteList

# The sites, spread over the file, at which an index is compared with it.
COMPARED_SITES = 64
BATCH_ROWS = 1 << 16
_INDEX_SCHEMA = pl.Schema(
    {**VARIANT_SCHEMA, "alleles": pl.Int64(), "start": pl.Int64(), "size": pl.Int64()}
)
_QUERY = """
    SELECT rsid, CAST(chromosome AS TEXT), position, allele2, allele1, number_of_alleles,
        file_start_position, size_in_bytes
    FROM Variant
"""


@dataclass(frozen=True, eq=False)
class Sites:
    """Each allele but a site's first is counted: the minor one would change between cohorts."""

    variants: pl.DataFrame
    starts: NDArray[np.uint64]
    alternates: NDArray[np.uint32]
    notes: Sequence[str] = ()


def listed_sites(path: Path, file: BgenFile, task: Task) -> Sites:
    """An index spares a seek to each variant, which is most of the time on a slow disk."""
    index = Path(f"{path}.bgi")
    if not index.is_file():
        return _parsed(file.list_all(task), path)
    import sqlite3

    with suppress(sqlite3.Error, pl.exceptions.PolarsError, InputError):
        if (sites := _indexed(_read_index(index), path, file, task)) is not None:
            return sites
    note = f"{index} is damaged or belongs to another file, and was not used. Index it again."
    return replace(_parsed(file.list_all(task), path), notes=[note])


def _parsed(listed: SiteList, path: Path) -> Sites:
    if not listed["table"]:
        raise InputError(f"{path} has no variant with two alleles.")
    variants = pl.read_csv(
        listed["table"], has_header=False, separator="\t", quote_char=None, schema=VARIANT_SCHEMA
    )
    return Sites(variants, listed["starts"], listed["alternates"])


def _read_index(index: Path) -> pl.DataFrame:
    import sqlite3

    # Immutable, so that it is read without locks, which shared and read-only disks may refuse.
    with closing(sqlite3.connect(f"{index.resolve().as_uri()}?immutable=1", uri=True)) as database:
        rows, parts = database.execute(_QUERY), [_INDEX_SCHEMA.to_frame()]
        while batch := rows.fetchmany(BATCH_ROWS):
            parts.append(pl.DataFrame(batch, _INDEX_SCHEMA, orient="row"))
    return pl.concat(parts).sort("start")


def _indexed(index: pl.DataFrame, path: Path, file: BgenFile, task: Task) -> Sites | None:
    """None unless the index covers the file exactly, and agrees with it where they are compared."""
    starts, sizes = (index[name].fill_null(-1).to_numpy() for name in ("start", "size"))
    edges = np.append(file.first_site, starts + sizes)
    if len(index) != file.sites or not np.array_equal(
        edges, np.append(starts, path.stat().st_size)
    ):
        return None
    starts = starts.astype(np.uint64)

    def from_file(sites: NDArray[np.int64]) -> Sites:
        return _parsed(file.list_some(task, sites, starts[sites]), path)

    # An index has no third allele, and no ID but the rsID.
    is_whole = (index["alleles"] == 2) & ~index["variant_id"].is_in(["", "."])
    whole, others = (
        np.flatnonzero(mask.to_numpy())
        for mask in (is_whole.fill_null(False), ~is_whole.fill_null(False))
    )
    table = index.select(*VARIANT_SCHEMA).with_columns(pl.col(pl.String).replace("", None))
    if len(whole):
        compared = whole[np.linspace(0, len(whole) - 1, COMPARED_SITES).astype(np.int64)]
        if not from_file(compared).variants.equals(table[compared]):
            return None
    alternates = np.ones(len(index), np.uint32)
    if len(others):
        rest = from_file(others)
        alternates[others] = rest.alternates
        order = np.argsort(np.append(whole, np.repeat(others, rest.alternates)), kind="stable")
        table = pl.concat([table[whole], rest.variants])[order]
    return Sites(table, starts, alternates)
