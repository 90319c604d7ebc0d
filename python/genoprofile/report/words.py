"""A study's answer, in plain words."""

from typing import TYPE_CHECKING

import polars as pl

from genoprofile.display import counted

if TYPE_CHECKING:
    from genoprofile.study.results import Study

MOST_NAMED = 12


def answer(study: "Study") -> list[str]:
    """The verdict, then how well and how sure, then which variants and by what method."""
    covariates = _listed(_covariates(study))
    if study.signal:
        beyond = f" beyond what {covariates} can" if covariates else ""
        verdict = f"The variants predict the disease{beyond}."
        return [
            f"The variants predict the disease{beyond}.",
            _figures(study),
            *_findings(study),
            *_pairs(study),
        ]
    claim = f"add to {covariates}" if covariates else "predict the disease"
    lines = [f"No evidence was found that the variants {claim}.", _figures(study)]
    if study.gain_interval and study.gain_interval[0] > 0 and len(study.model.variants):
        lines.append(
            "The gain is not shown to come from the variants: the models do about as well when "
            "people of like covariate risk swap genotypes."
        )
    if count := len(study.model.variants):
        lines.append(f"The model holds {counted(count, 'variant')}, which may be there by chance.")
    else:
        lines.append("No method helped on held-out people, so the model holds no variants.")
    return [*lines, "Effects too small for a cohort of this size are not ruled out."]


def _covariates(study: "Study") -> list[str]:
    own = [name for name in study.cohort.covariates if name in study.given.covariates]
    names = own if len(own) <= 5 else [counted(len(own), "covariate")]
    return names + ["ancestry"] * (study.model.projection is not None)


def _listed(names: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def _figures(study: "Study") -> str:
    low, high = study.auc_interval
    auc = f"{study.auc:.3f} (95% interval {low:.3f} to {high:.3f})"
    if study.gain_interval is None:
        return f"On people whom it had not seen, the model's AUC is {auc}; chance gives 0.5."
    low, high = study.gain_interval
    return (
        f"On people whom it had not seen, the model gains {study.gain:+z.3f} in AUC (95% interval "
        f"{low:+z.3f} to {high:+z.3f}): the covariates alone give {study.covariate_auc:.3f}, and the "
        f"model {auc}."
    )


def _pairs(study: "Study") -> list[str]:
    pairs = [" with ".join(pair["variant_ids"]) for pair in study.interacting]
    more = [f"{len(pairs) - 3} more"] * (len(pairs) > 3)
    return [f"There is interaction of {_listed(pairs[:3] + more)}."] if pairs else []


def _findings(study: "Study") -> list[str]:
    members = study.model.details["members"]["method"].to_list()
    source = members[0] if len(members) == 1 else f"a blend of {_listed(members)}"
    lines = [f"The model is {source}, with {counted(len(study.variants), 'variant')}."]
    clear = study.variants.filter(pl.col("significant"))["variant_id"]
    if clear.is_empty():
        leaders = _listed(study.variants["variant_id"].head(5).to_list())
        return [*lines, f"It leans most on {leaders}, but none of its variants is significant."]
    names = _listed(clear.head(MOST_NAMED).to_list())
    rest = f", led by {names}" if len(clear) > MOST_NAMED else f": {names}"
    are = "is" if len(clear) == 1 else "are"
    return [*lines, f"Of these, {len(clear):,} {are} significant, alone or in a set{rest}."]
