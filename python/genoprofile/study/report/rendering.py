"""What every page shares: the template's filters, its figures, and the record of the run."""

import os
import platform
import re
import shlex
import warnings
from base64 import b64encode
from collections.abc import Iterable, Mapping, Sequence
from datetime import date
from io import BytesIO
from pathlib import Path, PurePath
from typing import Any

import matplotlib as mpl
import numpy as np
import polars as pl
from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.figure import Figure

from genoprofile import _core
from genoprofile.evaluation.performance import Performance
from genoprofile.plots import performance as plots


def rendered(template: str, command: Sequence[str], inputs: Iterable[Path], **values: Any) -> str:
    """Files are named without their folders, which are no business of a report's readers."""
    inputs = list(inputs)
    folders = {f"{form.parent}{os.sep}" for path in inputs for form in (path, path.resolve())}
    longest_first = sorted((name for name in folders if len(name) > 2), reverse=True)
    known = rf"(?<!\S)({'|'.join(map(re.escape, longest_first))})"

    def without_folders(value: Any) -> Any:
        return re.sub(known, "", value) if type(value) is str and " " in value else value

    environment = Environment(
        finalize=without_folders,
        loader=PackageLoader("genoprofile.study.report", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "number": _number,
        "p_value": _p_value,
        "svg": _svg,
        "setting": _setting,
    }
    versions = {
        "Python": platform.python_version(),
        "NumPy": np.__version__,
        "Polars": pl.__version__,
    }
    return environment.get_template(template).render(
        date=date.today().isoformat(),
        command=shlex.join(["genoprofile", *map(_without_folder, command)]) if command else None,
        inputs=list(dict.fromkeys(path.name for path in inputs)),
        version=_core.VERSION,
        versions=versions,
        **values,
    )


def performance_figures(result: Performance) -> dict[str, Figure]:
    is_risk, outcome = result.outcome_kind != "quantitative", result.held_out.outcome
    figures = {
        "discrimination": result.plot(),
        "deciles": plots.by_decile(result.calibration, is_risk=is_risk),
    }
    if result.calibration["predicted"].count():
        figures["calibration"] = plots.calibration(result.calibration, is_risk=is_risk)
    if result.by_group is not None:
        label = f"held-out {outcome.metric_label}"
        figures["groups"] = plots.intervals(
            result.by_group, "group", "value", label, outcome.chance
        )
    return figures


def _without_folder(word: str) -> str:
    option, equals, value = word.rpartition("=")
    return option + equals + (PurePath(value).name if PurePath(value).is_absolute() else value)


def _svg(figure: Figure) -> str:
    """The browser draws the text, in any script, so matplotlib's own fonts need not have it."""
    image = BytesIO()
    with (
        mpl.rc_context({"svg.fonttype": "none", "svg.hashsalt": "genoprofile"}),
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure.savefig(image, format="svg", dpi=150, metadata={"Date": None, "Creator": None})
    return "data:image/svg+xml;base64," + b64encode(image.getvalue()).decode()


def _number(value: float | None, form: str = "z.3f") -> str:
    return "" if value is None else format(value, form).removesuffix(".")


def _p_value(neg_log10_p: float | None) -> str:
    """From its logarithm, since a p-value may be too small for a float."""
    if neg_log10_p is None:
        return ""
    return f"{10**-neg_log10_p:.2g}" if neg_log10_p < 300 else f"1e-{neg_log10_p:.0f}"


def _setting(value: Any) -> str:
    """An option's value in words."""
    if isinstance(value, Mapping):
        settings = [
            f"{name.replace('_', ' ')} {_setting(v)}" for name, v in value.items() if v is not None
        ]
        return ", ".join(settings)
    if isinstance(value, list | tuple):
        return " and ".join(
            f"({_setting(v)})" if isinstance(v, Mapping) else _setting(v) for v in value
        )
    if isinstance(value, bool):
        return "yes" if value else "no"
    return _without_folder(str(value))
