"""A study's answer, in plain words."""

from typing import TYPE_CHECKING

import polars as pl

from genoprofile.models.ancestry import covariate_names
from genoprofile.runtime.display import counted

if TYPE_CHECKING:
    from genoprofile.study.results import Study

MOST_NAMED = 12


def answer(study: Study) -> list[str]:
    """The verdict, then how well and how sure, then which variants and by what method."""
    covariates = _listed(_covariates(study))
    if study.signal:
        beyond = f" beyond what {covariates} can" if covariates else ""
        verdict = f"The variants predict the disease{beyond}."
        return [
            verdict,
            _figures(study),
            *_findings(study),
            *_pairs(study),
        ]
    claim = f"predict the disease beyond {covariates}" if covariates else "predict the disease"
    lines = [f"The variants were not shown to {claim}.", _figures(study)]
    if study.gain_interval and study.gain_interval[0] > 0 and len(study.model.variants):
        lines.append(
            "The gain is not shown to come from the variants: the models do about as well when "
            "people of like covariate risk swap genotypes."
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
    return [*lines, "Effects too small for a cohort of this size are not ruled out."]


def _covariates(study: Study) -> list[str]:
    components = covariate_names(study.model.projection)
    own = [name for name in study.cohort.covariates if name not in components]
    names = own if len(own) <= 5 else [counted(len(own), "covariate")]
    return names + ["ancestry"] * (study.model.projection is not None)


def _listed(names: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def _some(names: list[str], most: int = MOST_NAMED) -> str:
    return _listed(names[:most] + [f"{len(names) - most:,} more"] * (len(names) > most))


def _figures(study: Study) -> str:
    low, high = study.auc_interval
    auc = f"{study.auc:.3f} (95% interval {low:.3f} to {high:.3f})"
    if study.gain_interval is None:
        return f"On people whom it had not seen, the model's AUC is {auc}; chance gives 0.5."
    low, high = study.gain_interval
    return (
        f"On people whom it had not seen, the model gains {study.gain:+z.3f} in AUC (95% interval "
        f"{low:+z.3f} to {high:+z.3f}): the covariates alone give {study.covariate_auc:.3f}, "
        f"and the model {auc}."
    )


def _pairs(study: Study) -> list[str]:
    pairs = [" with ".join(pair["variant_ids"]) for pair in study.interacting]
    return [f"There is interaction of {_some(pairs, 3)}."] if pairs else []


def _findings(study: Study) -> list[str]:
    members = study.model.details["members"]["method"].to_list()
    source = members[0] if len(members) == 1 else f"a blend of {_listed(members)}"
    lines = [f"The model is {source}, with {counted(len(study.variants), 'variant')}."]
    if study.swap and study.swap.gain and study.gain and study.swap.gain < study.gain / 2:
        lines.insert(
            0,
            f"Only {study.swap.gain:.3f} of the AUC is lost when people of like covariate risk "
            "swap genotypes, so most of the gain comes from the covariates acting together.",
        )
    clear = study.variants.filter(pl.col("significant"))["variant_id"]
    if clear.is_empty():
        leaders = _listed(study.variants["variant_id"].head(5).to_list())
        return [*lines, f"It leans most on {leaders}, but no variant is significant."]
    return [*lines, f"Significant among them, alone or in a set: {_some(clear.to_list())}."]
