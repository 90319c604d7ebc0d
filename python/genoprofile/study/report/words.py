"""A result's answer, in plain words."""

import polars as pl

from genoprofile.data import Cohort
from genoprofile.evaluation.performance import Performance, with_interval
from genoprofile.evaluation.subgroups import component_names
from genoprofile.runtime.display import counted
from genoprofile.study.findings import Findings

MOST_NAMED = 12
# Columns of these names say nothing of what the trait is.
GENERIC_NAMES = {
    "outcome",
    "status",
    "phenotype",
    "pheno",
    "pheno1",
    "case",
    "class",
    "affected",
    "y",
}
GENERIC_TRAITS = {
    "binary": "the disease",
    "quantitative": "the trait",
    "survival": "the time to the event",
}


def trait(cohort: Cohort) -> str:
    name, kind = cohort.outcome_name, cohort.outcome_kind or "binary"
    if name is None or name.lower() in GENERIC_NAMES:
        return GENERIC_TRAITS[kind] + (f" ({name})" if name and name != "outcome" else "")
    return f"the time to {name}" if kind == "survival" else name


def answer(study: Findings) -> list[str]:
    """The verdict, then how well and how sure, then which variants and by what method."""
    adjusted, predicted = listed(covariates(study.cohort)), trait(study.cohort)
    if study.signal:
        beyond = f" beyond what {adjusted} can" if adjusted else ""
        return [
            f"The variants predict {predicted}{beyond}.",
            metrics(study.performance),
            *effect(study.performance),
            *_findings(study),
            *_pairs(study),
            *_removals(study),
        ]
    beyond = f" beyond {adjusted}" if adjusted else ""
    lines = [
        f"The variants were not shown to predict {predicted}{beyond}.",
        metrics(study.performance),
    ]
    if study.gain_interval and study.gain_interval[0] > 0 and len(study.model.variants):
        lines.append(
            "That rise is not shown to come from the variants: a forest can also gain from "
            "covariates that act together, and the genetic score alone adds nothing clear."
        )
    if count := len(study.model.variants):
        lines.append(f"The model holds {counted(count, 'variant')}, which may be there by chance.")
    else:
        lines.append("No method helped on held-out people, so the model holds no variants.")
    if names := study.associated:
        lines.append(
            "Tested one at a time, and corrected for the number of tests, there is still an "
            f"association with {_some(names)}. An association need not predict well."
        )
    return [
        *lines,
        *_removals(study),
        "Effects too small for a cohort of this size are not ruled out.",
    ]


def covariates(cohort: Cohort) -> list[str]:
    components = component_names(cohort)
    own = [name for name in cohort.covariates if name not in components]
    return (own if len(own) <= 5 else [counted(len(own), "covariate")]) + ["ancestry"] * bool(
        components
    )


def listed(names: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def _some(names: list[str], most: int = MOST_NAMED) -> str:
    return listed(names[:most] + [f"{len(names) - most:,} more"] * (len(names) > most))


def metrics(result: Performance) -> str:
    outcome = result.held_out.outcome
    label, value = outcome.metric_label, with_interval(result.value, result.interval)
    if result.gain is None:
        chance = f"chance gives {outcome.chance:g}"
        return f"On people whom it had not seen, the model's {label} is {value}; {chance}."
    gain = with_interval(result.gain, result.gain_interval, "+z.3f")
    whole = f"the model {value}"
    if result.held_out.needs_refit:
        whole = f"with the score {result.joint_value:z.3f}. The score by itself gives {value}"
    return (
        f"On people whom it had not seen, the incremental {label} is {gain}: the covariates alone "
        f"give {result.covariate_value:z.3f}, and {whole}."
    )


def effect(result: Performance) -> list[str]:
    if result.effect_per_sd is None:
        return []
    label = result.held_out.outcome.effect_label
    size = with_interval(result.effect_per_sd, result.effect_interval, "#.3g")
    return [f"The {label} per standard deviation of the genetic score is {size}."]


def _pairs(study: Findings) -> list[str]:
    pairs = [" with ".join(pair["variant_ids"]) for pair in study.interacting]
    return [f"There is interaction of {_some(pairs, 3)}."] if pairs else []


def _removals(study: Findings) -> list[str]:
    parts = [f"{counted(count, kind)} ({reason})" for kind, reason, count in study.removed.rows()]
    return [f"Left out: {listed(parts)}."] if parts else []


def _findings(study: Findings) -> list[str]:
    members = study.members["method"].to_list()
    source = members[0] if len(members) == 1 else f"a stack of {listed(members)}"
    line = f"The model is {source}, with {counted(len(study.variants), 'variant')}."
    clear = study.variants.filter(pl.col("significant"))["variant_id"]
    if clear.is_empty():
        leaders = listed(study.variants["variant_id"].head(5).to_list())
        return [line, f"It leans most on {leaders}, but no variant is significant."]
    return [line, f"Significant among them, alone or in a set: {_some(clear.to_list())}."]
