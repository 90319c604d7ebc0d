"""Gathers what a study's report shows."""

import polars as pl
from matplotlib.figure import Figure

from genoprofile.association.cells import optimal_roc
from genoprofile.association.single import inflation
from genoprofile.errors import caught_warnings
from genoprofile.plots import association, cells, performance
from genoprofile.study.findings import LEVEL, Findings
from genoprofile.study.report import methods_paragraph, words
from genoprofile.study.report.rendering import performance_figures, rendered

MOST_VARIANTS, MOST_SETS = 25, 10


def page(study: Findings) -> str:
    sets = study.searcher.details["sets"] if study.searcher else None
    recipe = study.cohort.preparation
    return rendered(
        "study.html",
        study.command,
        study.given.inputs,
        study=study,
        result=study.performance,
        outcome=study.outcome,
        trait=words.trait(study.cohort),
        answer=words.answer(study),
        paragraph=methods_paragraph.of_study(study),
        comparison=study.comparison.to_dicts(),
        variants=study.variants.head(MOST_VARIANTS).to_dicts(),
        sets=None if sets is None else sets.filter(pl.col("order") > 1).head(MOST_SETS).to_dicts(),
        test=study.association.select("test", "reason").row(0),
        inflation=inflation(study.association),
        figures=_figures(study),
        notes=list(
            dict.fromkeys(
                [
                    *study.given.notes,
                    *(study.qc.notes if study.qc else ()),
                    *(recipe.notes if recipe else ()),
                ]
            )
        ),
    )


def _figures(study: Findings) -> dict[str, Figure]:
    outcome, bonferroni = study.outcome, LEVEL / max(study.association["p_value"].count(), 1)
    figures = performance_figures(study.performance) | {
        "comparison": performance.comparison(study.comparison, outcome),
        "manhattan": association.manhattan(study.association, threshold=bonferroni),
        "qq": association.qq(study.association),
    }
    if study.interacting and outcome.kind == "binary":
        with caught_warnings():
            table = optimal_roc(study.cohort, study.interacting[0]["variant_ids"]).table
        figures["pair"] = cells.grid(table)
    if study.qc:
        figures["quality"] = study.qc.plot()
    if study.qc and study.qc.components and study.model.projection:
        status = study.qc.cohort.samples["outcome"]
        by = None
        if outcome.kind == "binary":
            by = status.replace_strict({True: "case", False: "control"}).fill_null("unknown")
        figures["components"] = study.qc.components.plot(by=by)
    return figures
