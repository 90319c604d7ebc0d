"""Gathers what the report of an evaluation or a cross-validation shows."""

from collections.abc import Sequence

from genoprofile.data import Cohort
from genoprofile.evaluation.comparison import Comparison
from genoprofile.study.report import methods_paragraph, words
from genoprofile.study.report.rendering import performance_figures, rendered


def page(comparison: Comparison, cohort: Cohort, command: Sequence[str]) -> str:
    results = comparison.performances
    name, first = next(iter(results.items()))
    trait, is_several = words.trait(cohort), len(results) > 1
    if is_several:
        found = sum(result.signal for result in results.values())
        answer = [f"{found} of {len(results)} scores were shown to predict {trait}."]
        answer += [f"{each}: {words.metrics(result)}" for each, result in results.items()]
    else:
        claim = "predicts" if first.signal else "was not shown to predict"
        beyond = " beyond the covariates" if first.gain is not None else ""
        answer = [f"{name} {claim} {trait}{beyond}.", words.metrics(first), *words.effect(first)]
    return rendered(
        "evaluation.html",
        command,
        cohort.inputs,
        comparison=comparison,
        outcome=first.held_out.outcome,
        people=first.held_out.repeats[0].outcome.describe(),
        trait=trait,
        answer=answer,
        has_signal=any(result.signal for result in results.values()),
        cautions=list(dict.fromkeys(note for result in results.values() for note in result.notes)),
        paragraph=methods_paragraph.of_evaluation(first, cohort),
        overview={"comparison": comparison.plot()} if is_several else {},
        sections=[(each, result, performance_figures(result)) for each, result in results.items()],
        notes=cohort.notes,
    )
