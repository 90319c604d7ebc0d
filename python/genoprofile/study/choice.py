"""Which methods a study compares, and in what form."""

import re
from collections.abc import Sequence
from dataclasses import replace

from genoprofile.data import Cohort
from genoprofile.errors import InputError
from genoprofile.methods.base import Method
from genoprofile.methods.epistasis.optimal_auc import OptimalAUC
from genoprofile.methods.forest.aucrf import AUCRF
from genoprofile.methods.forest.random_forest import RandomForest
from genoprofile.methods.penalized.elastic_net import PenalizedRegression
from genoprofile.methods.penalized.sparse import GeneRaVE, HyperLasso
from genoprofile.methods.polygenic.clump_threshold import ClumpThreshold
from genoprofile.runtime import checks
from genoprofile.study.stack import MAX_MEMBERS, distinct_names

NAMED: dict[str, Method] = {
    "aucrf": AUCRF(),
    "optimal-auc": OptimalAUC(),
    "penalized": PenalizedRegression(alpha="auto"),
    "triple": PenalizedRegression(coding="triple"),
    "generave": GeneRaVE(),
    "clump-threshold": ClumpThreshold(),
    "lasso": PenalizedRegression(),
    "hyperlasso": HyperLasso(),
    "forest": RandomForest(),
}
DEFAULT = list(NAMED)[:6]


def _letters(name: str) -> str:
    return re.sub("[^a-z]", "", name.lower())


# A class's name stands for its first entry.
_BY_LETTERS = (
    {_letters(method.name): method for method in reversed(NAMED.values())}
    | {_letters(name): method for name, method in NAMED.items()}
    | {"ct": NAMED["clump-threshold"], "penalised": NAMED["penalized"]}
)


def chosen_methods(
    methods: str | Method | Sequence[str | Method] | None, seed: int
) -> list[Method]:
    """A method given by name gets the study's seed; one given as an object keeps its own."""
    given = (
        DEFAULT if methods is None else methods if isinstance(methods, list | tuple) else [methods]
    )
    chosen = []
    for entry in given:
        if isinstance(entry, Method):
            chosen.append(entry)
            continue
        for name in str(entry).split(","):
            if _letters(name) not in _BY_LETTERS:
                raise InputError(f"There is no method {name!r}. Choose among {', '.join(NAMED)}.")
            chosen.append(replace(_BY_LETTERS[_letters(name)], seed=seed))
    checks.whole("The number of methods", len(chosen), 1, MAX_MEMBERS)
    return chosen


def affordable(methods: Sequence[Method], cohort: Cohort) -> tuple[dict[str, Method], list[str]]:
    """Each method by name, in a form that can be fitted many times, and what that changed."""
    kept, notes = {}, []
    for name, method in zip(distinct_names(methods), methods, strict=True):
        form, reason = method.for_study(cohort)
        if reason:
            notes.append(f"{name}{'' if form else ' was skipped'}: {reason}")
        if form:
            kept[name] = form
    if not kept:
        raise InputError(" ".join(["No method can be fitted to this cohort.", *notes]))
    return kept, notes
