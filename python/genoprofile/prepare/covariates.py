"""The covariates that genotypes would otherwise stand in for: sex and ancestry."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from genoprofile.data import Cohort
from genoprofile.data.ploidy import sex_linked
from genoprofile.data.preparation import SEX, Preparation
from genoprofile.errors import InputError
from genoprofile.runtime.display import counted
from genoprofile.stats.arrays import Floats
from genoprofile.structure.projection import Projection

# With more than this share of unknown sex, X and Y would still tell the model who is male.
MOST_UNKNOWN_SEX = 0.02
# A component that the user's own covariates explain so well is one of theirs.
REDUNDANT = 0.95
BARE = "Or pass prepare=False (--no-prepare)."


def with_sex(cohort: Cohort) -> Cohort:
    """X and Y give away sex, so they would predict any trait that differs between the sexes."""
    record, is_linked = (cohort.preparation or Preparation()).after(SEX), sex_linked(cohort)
    if not is_linked.any():
        return replace(cohort, preparation=record)
    given = [name for name in cohort.covariates if name.lower() in ("sex", "gender")]
    sex, outcome = cohort.samples[given[0] if given else SEX], cohort.samples["outcome"]
    sex = sex.filter(outcome.is_not_null()) if outcome.count() else sex
    if sex.null_count() <= MOST_UNKNOWN_SEX * len(sex):
        is_needed = not given and sex.drop_nulls().n_unique() > 1
        return _with_added(cohort, record, [*record.added_covariates, *[SEX] * is_needed])
    advice = "they would stand in for sex, which is not known. Give sex as a covariate."
    if is_linked.all():
        raise InputError(f"All the variants are on X or Y, and {advice} {BARE}")
    count = int(is_linked.sum())
    record = record.after(
        SEX,
        cautions=(f"{counted(count, 'variant')} on X or Y went unused: {advice}",),
        removed={**record.removed, "variants: on X or Y, with sex unknown": count},
    )
    return replace(cohort.filter_variants(~is_linked), preparation=record)


def with_components(cohort: Cohort) -> Cohort:
    """Makes covariates of the significant components, but for those that the user has already,
    and those that the choice of people by their outcome explains."""
    record = cohort.preparation
    if record is None or not record.components:
        return cohort
    names, samples = list(record.components), cohort.samples
    own = [n for n in cohort.covariates if n not in names and samples[n].dtype.is_numeric()]
    known = samples.filter(pl.col("outcome").is_not_null())
    is_new = _explained(samples, names, own) < REDUNDANT
    is_ancestry = _explained(known, names, ["outcome"]) <= list(record.components.values())
    added = [name for name in record.added_covariates if name not in names]
    added += [name for name, keep in zip(names, is_new & is_ancestry, strict=True) if keep]
    is_sampled = bool((is_new & ~is_ancestry).any())
    if (tuple(added), is_sampled) == (record.added_covariates, record.has_sampling_component):
        return cohort
    return _with_added(cohort, replace(record, has_sampling_component=is_sampled), added)


def without_added(cohort: Cohort) -> Cohort:
    """With the user's own covariates alone, and marked so that no step runs."""
    stripped = _with_added(cohort, cohort.preparation or Preparation(), [])
    return replace(stripped, preparation=Preparation(is_bare=True))


def projection_for(training: Cohort) -> Projection | None:
    """How a model of these people works out the components among its covariates.

    A fit to part of a cohort is there to score the rest, who helped to make the components. New
    people did not, so their scores need the correction for shrinkage.
    """
    record = training.preparation
    if record is None or not record.has_structure:
        return None
    table = record.own_loadings if training.shape[0] < record.people else record.loadings
    return None if table is None else Projection(table)


def _with_added(cohort: Cohort, record: Preparation, added: Sequence[str]) -> Cohort:
    own = [name for name in cohort.covariates if name not in record.added_covariates]
    record = replace(record, added_covariates=tuple(added))
    return replace(cohort, covariates=tuple(dict.fromkeys([*own, *added])), preparation=record)


def _explained(samples: pl.DataFrame, targets: list[str], predictors: list[str]) -> Floats:
    """The R² of each target. A value that is not finite counts as the mean."""
    if not predictors or len(samples) <= 2 * len(predictors):
        return np.zeros(len(targets))
    values = np.ma.masked_invalid(samples.select(*targets, *predictors).cast(pl.Float64).to_numpy())
    y, x = np.hsplit((values - values.mean(axis=0)).filled(0), [len(targets)])
    x = x / np.abs(x).max(axis=0).clip(1e-300)
    fitted = x @ np.linalg.lstsq(x, y)[0]
    return np.asarray((fitted**2).sum(axis=0) / (y**2).sum(axis=0).clip(1e-300))
