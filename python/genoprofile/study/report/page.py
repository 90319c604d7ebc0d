"""Gathers what the report's template shows."""

import platform
from base64 import b64encode
from importlib.metadata import version
from io import BytesIO
from typing import TYPE_CHECKING

import polars as pl
from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.figure import Figure

from genoprofile import _core
from genoprofile.association.cells import optimal_roc
from genoprofile.association.single import inflation
from genoprofile.plots import association, basic, cells, performance
from genoprofile.study.report.words import answer

if TYPE_CHECKING:
    from genoprofile.study.results import Study

MOST_VARIANTS, MOST_SETS = 25, 10


def page(study: Study) -> str:
    environment = Environment(
        loader=PackageLoader("genoprofile.study.report", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"number": _number, "p_value": _p_value, "png": _png}
    sets = study.searcher.details["sets"] if study.searcher else None
    packages = {name: version(name) for name in ("numpy", "polars", "scipy")}
    return environment.get_template("report.html").render(
        study=study,
        summary=study.summary(),
        answer=answer(study),
        comparison=study.comparison.to_dicts(),
        variants=study.variants.head(MOST_VARIANTS).to_dicts(),
        sets=None if sets is None else sets.filter(pl.col("order") > 1).head(MOST_SETS).to_dicts(),
        inflation=inflation(study.association),
        figures=_figures(study),
        versions={"genoprofile": _core.VERSION, "Python": platform.python_version()} | packages,
    )


def _figures(study: Study) -> dict[str, Figure]:
    bonferroni = 0.05 / max(study.association["p_value"].count(), 1)
    figures = {
        "comparison": study.plot(),
        "roc": _roc(study),
        "calibration": performance.calibration(study.deciles),
        "deciles": performance.risk_by_decile(study.deciles),
        "manhattan": association.manhattan(study.association, threshold=bonferroni),
        "qq": association.qq(study.association),
    }
    if len(study.selection):
        figures["selection"] = basic.bars(
            study.selection.head(MOST_VARIANTS), "variant_id", "frequency"
        )
    if study.interacting:
        figures["pair"] = cells.grid(
            optimal_roc(study.cohort, study.interacting[0]["variant_ids"]).table
        )
    if study.qc and study.qc.components and study.qc.components.standing_out:
        classes = study.qc.cohort.samples["outcome"].replace_strict(
            {True: "case", False: "control"}
        )
        figures["components"] = study.qc.components.plot(by=classes.fill_null("unknown"))
    return figures


def _roc(study: Study) -> Figure:
    curves = {"final": study.performance.roc()}
    if study.cohort.covariates:
        curves["covariates alone"] = study.performance.roc("covariate_score")
    table = pl.concat(curve.with_columns(model=pl.lit(name)) for name, curve in curves.items())
    return basic.lines(
        table, "false_positive_rate", "true_positive_rate", by="model", diagonal=True
    )


def _png(figure: Figure) -> str:
    image = BytesIO()
    figure.savefig(image, format="png", dpi=130, metadata={"Software": None})
    return "data:image/png;base64," + b64encode(image.getvalue()).decode()


def _number(value: float | None, form: str = ".3f") -> str:
    return "" if value is None else format(value, form)


def _p_value(neg_log10_p: float | None) -> str:
    """From its logarithm, since a p-value may be too small for a float."""
    if neg_log10_p is None:
        return ""
    return f"{10**-neg_log10_p:.2g}" if neg_log10_p < 300 else f"1e-{neg_log10_p:.0f}"
