"""What was done, as a paragraph for the methods section of a paper."""

from genoprofile import _core
from genoprofile.data import Cohort
from genoprofile.evaluation.performance import Performance
from genoprofile.evaluation.subgroups import component_names
from genoprofile.runtime.display import counted
from genoprofile.study.findings import Findings
from genoprofile.study.report.words import listed, trait

METRIC_NAMES = {
    "auc": "the area under the ROC curve (AUC)",
    "r2": "the squared correlation of the score with the trait (R²)",
    "c_index": "Harrell's C-index",
}
REGRESSIONS = {"binary": "logistic", "quantitative": "linear", "survival": "Cox"}


def of_study(study: Findings) -> str:
    cohort, folds = study.cohort, study.options["folds"]
    removed = [f"{counted(count, kind)} ({reason})" for kind, reason, count in study.removed.rows()]
    sentences = [
        f"We used genoprofile {_core.VERSION} to predict {trait(cohort)} from "
        f"{counted(cohort.shape[1], 'variant')} in {study.outcome.describe()}.",
        f"Filters left out {listed(removed)}." if removed else "",
        _adjustment(cohort),
        "Relatives and duplicates were kept in one fold." if cohort.groups is not None else "",
        f"We fitted {listed(list(study.models))}, and combined them by non-negative "
        f"{REGRESSIONS[study.outcome.kind]} regression on their out-of-fold scores (stacking).",
        f"The whole procedure, with all selection and tuning, was assessed by {folds}-fold nested "
        "cross-validation.",
        _measures(study.performance),
    ]
    return " ".join(filter(None, sentences))


def of_evaluation(result: Performance, cohort: Cohort) -> str:
    once = result.held_out.repeats[0]
    how = "in people whose outcomes had no part in fitting it"
    if result.folds is not None:
        folds = result.folds["fold"].n_unique()
        how = f"by {folds}-fold cross-validation, repeating all selection in each fold"
    sentences = [
        f"We used genoprofile {_core.VERSION} to assess the prediction of {trait(cohort)} in "
        f"{once.outcome.describe()}, {how}.",
        _adjustment(cohort),
        _measures(result),
    ]
    return " ".join(filter(None, sentences))


def _adjustment(cohort: Cohort) -> str:
    components = component_names(cohort)
    names = [name for name in cohort.covariates if name not in components]
    names += [counted(len(components), "principal component")] if components else []
    return f"We adjusted for {listed(names)}." if names else ""


def _measures(result: Performance) -> str:
    incremental = ", its rise over the covariates alone" if result.gain is not None else ""
    effect, liability = result.held_out.outcome.effect_label, ""
    if result.liability_r2 is not None:
        liability = f" Liability R² assumes a prevalence of {result.held_out.prevalence:g}."
    return (
        f"We report {METRIC_NAMES[result.metric]}{incremental}, and the "
        f"{effect} per standard deviation of the genetic score from a "
        f"{REGRESSIONS[result.outcome_kind]} regression, each with a 95% interval.{liability}"
    )
