"""Brings the records of older model files up to date."""

import re
from dataclasses import replace

from genoprofile.models.scorer import Record

_PEOPLE = re.compile(r"Fitted to ([\d,]+) cases? and ([\d,]+) controls?")


def from_format_1(model: Record) -> Record:
    """Format 1 knew only cases and controls, and gave their numbers in its first note."""
    parts = {**model.parts, "scorer": _scorer(model.parts["scorer"])}
    values = {**model.values, "added_covariates": []}
    if people := next(filter(None, map(_PEOPLE.match, model.values["notes"])), None):
        cases, controls = (int(count.replace(",", "")) for count in people.groups())
        share = model.values["options"].get("prevalence") or cases / (cases + controls)
        about = {"kind": "binary", "name": None, "people": cases + controls, "case_share": share}
        parts["outcome"] = Record("outcome", about)
    return replace(model, values=values, parts=parts)


def _scorer(record: Record) -> Record:
    values = dict(record.values)
    if record.kind == "linear":
        values["is_plain_sum"] = not values.pop("is_log_odds")
    parts = {name: _scorer(part) for name, part in record.parts.items()}
    return replace(record, values=values, parts=parts)
