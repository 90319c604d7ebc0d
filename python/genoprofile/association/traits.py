"""The outcomes that a GWAS tests, each on a cohort that has been through the recipe."""

from dataclasses import dataclass, replace
from typing import Any, Literal, Self

import numpy as np
import polars as pl

from genoprofile.association.null_model import NullModel, null_models
from genoprofile.data import Cohort
from genoprofile.data.ploidy import ONE_COPY_IN, of_sex, on, sex_linked
from genoprofile.errors import InputError, caught_warnings, warn
from genoprofile.io.tables.traits import with_each_outcome
from genoprofile.outcomes import Outcome, Quantitative, Survival
from genoprofile.prepare import adjusted, prepared, screened
from genoprofile.runtime import checks
from genoprofile.runtime.display import counted
from genoprofile.stats.arrays import Flags, Floats

type Transform = Literal["rank-normal"]


def prepared_aloud(cohort: Cohort, prepare: bool, seed: int, threads: int) -> Cohort:
    """Runs the recipe. A table cannot hold notes, so the covariates that it adds are a warning."""
    ready = prepared(cohort, prepare=prepare, seed=seed, threads=threads)
    if ready.preparation and set(ready.covariates) - set(cohort.covariates):
        done = ready.preparation
        notes = [note for note in done.notes if note not in done.cautions]
        warn(" ".join([*notes, "prepare=False (--no-prepare) tests the cohort as it is."]))
    return ready


def with_known_sex(ready: Cohort) -> Cohort:
    """A mixed model may serve files that the recipe has not seen, and one of them may be X."""
    record = ready.preparation
    is_given = any(name.lower() in ("sex", "gender") for name in ready.covariates)
    if not record or record.is_bare or is_given or ready.samples["sex"].drop_nulls().n_unique() < 2:
        return ready
    record = replace(record, added_covariates=(*record.added_covariates, "sex"))
    return replace(ready, covariates=(*ready.covariates, "sex"), preparation=record)


@dataclass(frozen=True, eq=False)
class Traits:
    """One cohort under each of its outcomes. A cohort's own outcome has the name ""."""

    cohorts: dict[str, Cohort]
    transform: Transform | None
    is_adjusted: bool = True  # false if the test takes no covariates, not even the recipe's

    @classmethod
    def of(cls, cohort: Cohort, outcomes: Any, transform: Transform | None) -> Self:
        checks.one_of("transform", transform, [None, "rank-normal"])
        if outcomes is None and cohort.outcome_kind is None:
            cohort.observed()
        cohorts = {"": cohort} if outcomes is None else with_each_outcome(cohort, outcomes)
        if transform and all(each.outcome_kind != "quantitative" for each in cohorts.values()):
            raise InputError(f"transform={transform!r} is for a quantitative trait.")
        return cls(cohorts, transform)

    def on(self, ready: Cohort) -> Self:
        """The same outcomes on the prepared cohort, each with the covariates that it gets."""
        if "" in self.cohorts:
            return replace(self, cohorts={"": ready})
        cohorts = {}
        for name, cohort in self.cohorts.items():
            own = cohort.samples.select(
                pl.col("^(outcome|time|entry)$" if cohort.is_timed else "outcome")
            )
            cohorts[name] = replace(
                ready,
                samples=ready.samples.with_columns(own),
                is_timed=cohort.is_timed,
                inputs=cohort.inputs,
            )
            if self.is_adjusted:
                cohorts[name] = adjusted(cohorts[name])
        return replace(self, cohorts=cohorts)

    def reasons(self, reason: str | None) -> dict[str, str]:
        """Why each outcome gets its test (by default, for its kind), and what the recipe added."""
        reasons = {}
        for name, cohort in self.cohorts.items():
            added = cohort.preparation.added_covariates if cohort.preparation else ()
            used = [covariate for covariate in added if covariate in cohort.covariates]
            words = ["sex"] if "sex" in used else []
            if components := len(used) - len(words):
                words.append(counted(components, "PC"))
            adjustment = f"; adjusted for {' and '.join(words)}" if words else ""
            reasons[name] = (reason or f"{cohort.outcome_kind} outcome") + adjustment
        return reasons

    def null_models(self, *, with_relatives: bool) -> dict[str, NullModel]:
        """Their `people` are rows of the cohort. Each warning is given once."""
        nulls: dict[str, NullModel] = {}
        with caught_warnings() as cautions:
            fitted = null_models(self.cohorts.values(), with_relatives=with_relatives)
            for name, cohort in self.cohorts.items():
                try:
                    nulls[name] = self._transformed(next(fitted))
                except InputError as error:
                    raise InputError(f"Outcome {name!r}: {error}" if name else str(error)) from None
                _warn_of_sex(cohort, nulls[name])
        for caution in dict.fromkeys(cautions):
            warn(caution)
        return nulls

    def _transformed(self, null: NullModel) -> NullModel:
        if not (self.transform and null.outcome.kind == "quantitative"):
            return null
        trait = Quantitative(rank_normal(null.outcome.values))
        return replace(NullModel.of_trait(null.columns, trait), people=null.people)


def rank_normal(values: Floats) -> Floats:
    """The normal quantiles of the ranks less a half, over their number. Ties share a rank."""
    from scipy.special import ndtri

    return np.asarray(ndtri((pl.Series(values).rank().to_numpy() - 0.5) / len(values)))


def artefacts(cohort: Cohort, null: NullModel, threads: int) -> tuple[Flags, tuple[str, ...]]:
    """The variants that the recipe's steps on the outcome reject, and what it says of them."""
    is_rejected = np.zeros(cohort.shape[1], dtype=bool)
    if cohort.preparation is None or cohort.preparation.is_bare:
        return is_rejected, ()
    people = cohort if len(null.people) == cohort.shape[0] else cohort.take_samples(null.people)
    screening = screened(_with_outcome(people, null.outcome), null.outcome, threads)
    is_rejected[screening.kept] = True
    is_sexless = any("sex unknown" in reason for reason in cohort.preparation.removed)
    return ~is_rejected | (sex_linked(cohort) & is_sexless), screening.notes


def _with_outcome(cohort: Cohort, outcome: Outcome) -> Cohort:
    columns = {"outcome": outcome.values if outcome.kind == "quantitative" else outcome.values > 0}
    if isinstance(outcome, Survival):
        columns["time"] = outcome.time
    samples = cohort.samples.drop("entry", strict=False).with_columns(**columns)
    return replace(cohort, samples=samples, is_timed=isinstance(outcome, Survival))


def _warn_of_sex(cohort: Cohort, null: NullModel) -> None:
    """Males have no heterozygotes on X, so a sex that goes with the outcome misleads there."""
    if not on(cohort, *ONE_COPY_IN).any():
        return
    is_male = of_sex(cohort, "male")[null.people]
    variance = null.dispersion * (is_male - is_male.mean()) ** 2 @ null.weights
    if (is_male @ null.residuals) ** 2 > 16 * variance > 0:
        warn("The outcome differs by sex. For the tests on X, add sex as a covariate.")
