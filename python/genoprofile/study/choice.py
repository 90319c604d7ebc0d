"""Which methods a study compares."""

import re
from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from genoprofile.data import Cohort
from genoprofile.errors import InputError
from genoprofile.matching import MIN_COVERAGE
from genoprofile.methods.base import Method
from genoprofile.methods.epistasis.optimal_auc import OptimalAUC
from genoprofile.methods.forest.aucrf import AUCRF
from genoprofile.methods.forest.random_forest import RandomForest
from genoprofile.methods.penalized.elastic_net import PenalizedRegression
from genoprofile.methods.penalized.sparse import GeneRaVE, HyperLasso
from genoprofile.methods.polygenic.bayesian import BayesianRegression
from genoprofile.methods.polygenic.clump_threshold import ClumpThreshold
from genoprofile.models.opening import named_models
from genoprofile.runtime import checks
from genoprofile.study.published import OutsideGwas, PublishedScore
from genoprofile.study.stack import MAX_MEMBERS

NAMED: dict[str, Method] = {
    "aucrf": AUCRF(),
    "optimal-auc": OptimalAUC(),
    "penalized": PenalizedRegression(alpha="auto"),
    "triple": PenalizedRegression(coding="triple"),
    "generave": GeneRaVE(),
    "clump-threshold": ClumpThreshold(),
    "bayesian": BayesianRegression(),
    "lasso": PenalizedRegression(),
    "hyperlasso": HyperLasso(),
    "forest": RandomForest(),
}
DEFAULT = list(NAMED)[:7]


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


def outside_methods(
    cohort: Cohort, scores: Any, summary_statistics: Any, seed: int, threads: int
) -> tuple[list[Method], list[Path]]:
    """A member for each published score and each GWAS, and the files that they come from."""
    methods: list[Method] = []
    inputs: list[Path] = []
    has_scores = not (scores is None or (isinstance(scores, list | tuple) and not scores))
    for name, model in named_models(scores).items() if has_scores else ():
        model.match(cohort, threads=threads).require(MIN_COVERAGE)
        model.check_overlap(cohort, threads=threads)
        methods.append(PublishedScore(model, name))
        inputs += model.inputs
    is_several = isinstance(summary_statistics, list | tuple)
    sources = summary_statistics if is_several else [summary_statistics]
    for number, source in enumerate((one for one in sources if one is not None), start=1):
        is_path = isinstance(source, str | PathLike)
        label = f"GWAS {Path(source).name if is_path else number}"
        methods.append(OutsideGwas(summary_statistics=source, label=label, seed=seed))
        inputs += [Path(source)] if is_path else []
    return methods, inputs
