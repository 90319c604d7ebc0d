"""Brings the records of older model files up to date."""

import re
from dataclasses import replace

import numpy as np
import polars as pl

from genoprofile.models.scorer import Record

_PEOPLE = re.compile(r"Fitted to ([\d,]+) cases? and ([\d,]+) controls?")


def from_format_1(model: Record) -> Record:
    """Format 1 knew only cases and controls, and gave their numbers in its first note."""
    parts = {**model.parts, "scorer": _scorer(model.parts["scorer"])}
    variants = model.tables["variants"]
    if "usable" in variants:  # a published score, whose IDs may have been made up
        variants = variants.with_columns(ref_allele=pl.lit(None, pl.String))
    # It counted each variant in its one row of the cohort, and a haploid call as two copies.
    as_fitted = pl.DataFrame({"as_fitted": np.ones(len(variants), dtype=bool)})
    tables = {**model.tables, "variants": variants, "coding": as_fitted}
    values = {**model.values, "is_haploid_once": False}
    if roster := parts.get("roster"):  # whose variants also showed the strand
        about = {"usual": 0, "spread": 0, "explained": []}
        parts["panel"] = Record("panel", about, {"variants": roster.tables["panel"]})
    if people := next(filter(None, map(_PEOPLE.match, model.values["notes"])), None):
        cases, controls = (int(count.replace(",", "")) for count in people.groups())
        share = model.values["options"].get("prevalence") or cases / (cases + controls)
        outcome = {"kind": "binary", "name": None, "people": cases + controls, "case_share": share}
        parts["outcome"] = Record("outcome", outcome)
    return replace(model, values=values, tables=tables, parts=parts)


def _scorer(record: Record) -> Record:
    values = dict(record.values)
    if record.kind == "linear":
        values["is_plain_sum"] = not values.pop("is_log_odds")
    parts = {name: _scorer(part) for name, part in record.parts.items()}
    return replace(record, values=values, parts=parts)
