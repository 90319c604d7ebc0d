"""Makes a cohort fit to study: quality control, and the covariates that genotypes stand in for."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from genoprofile.data import Cohort
from genoprofile.data.ploidy import on
from genoprofile.errors import InputError, warn
from genoprofile.io.tables.phenotypes import LARGEST_FAMILY
from genoprofile.methods.base import Method, Training
from genoprofile.methods.filtered import Filtered
from genoprofile.models.ancestry import with_components
from genoprofile.quality.qc import QualityControl, qc
from genoprofile.runtime import checks
from genoprofile.runtime.display import counted
from genoprofile.structure.projection import Projection

# With more than this share of unknown sex, X and Y would still tell the model who is male.
MOST_UNKNOWN_SEX = 0.02
CONTROL_HWE_P = 1e-6


def prepared(
    cohort: Cohort, control: bool | QualityControl, seed: int, threads: int | None
) -> tuple[Cohort, QualityControl | None, Projection | None]:
    if isinstance(control, QualityControl):
        _require_same(cohort, control)
        quality: QualityControl | None = control
    else:
        checks.one_of("qc", control, [True, False])
        quality = qc(cohort, seed=seed, threads=threads) if control else None
    clean = _without_sex_signal(_with_suspects(cohort, quality) if quality else cohort)
    if not (quality and quality.components and quality.components.standing_out):
        return clean, quality, None
    projection = quality.components.projection.first(quality.components.standing_out)
    return with_components(clean, projection, quality.components.scores), quality, projection


def outcome_filter(
    training: Training, quality: QualityControl | None
) -> Callable[[Method], Filtered] | None:
    """What wraps each method in the filters that look at outcomes, if any could apply."""
    if quality and quality.out_of_equilibrium.any():
        suspects = quality.variants["variant_id"].filter(quality.out_of_equilibrium)
        warn(
            f"{counted(len(suspects), 'variant')} failed Hardy-Weinberg in cases and controls "
            "together, as a strong effect can. Each fit took back those that pass in its controls."
        )
        return partial(Filtered, control_hwe_p=CONTROL_HWE_P, suspects=tuple(suspects))
    return Filtered if training.counts[:, 3].any() else None


def for_tests(cohort: Cohort, given: Cohort, quality: QualityControl | None) -> Cohort:
    """Tests take one person of each group, which is a needless loss if the groups are no families.

    On one or two chromosomes, strangers who share a long haplotype look related, and form chains.
    """
    if quality is None or quality.relatives is None or cohort.groups is None:
        return cohort
    chromosomes = cohort.variants["chrom"]
    is_local = not chromosomes.has_nulls() and chromosomes.n_unique() <= 2
    is_chained = np.bincount(cohort.groups).max() > LARGEST_FAMILY
    has_copies = (quality.relatives["relation"] == "duplicate").any()
    if given.groups is not None or has_copies or not (is_local and is_chained):
        return cohort
    warn(
        "Kinship from so few chromosomes chains many people, as shared haplotypes do. They share "
        "folds, but the tests of association take them to be unrelated."
    )
    return replace(cohort, groups=None)


def _with_suspects(cohort: Cohort, quality: QualityControl) -> Cohort:
    """Only the controls can tell a strong effect from a faulty assay, so the fits must decide."""
    people = cohort.filter_samples(quality.samples["kept"])
    kept = people.filter_variants(quality.variants["kept"] | quality.out_of_equilibrium)
    return replace(kept, groups=quality.cohort.groups)


def _require_same(cohort: Cohort, quality: QualityControl) -> None:
    """The study goes on with the cohort in `quality`, which must lack nothing of `cohort`."""
    is_same = (len(quality.samples), len(quality.variants)) == cohort.shape
    if is_same:
        own = cohort.filter_samples(quality.samples["kept"])
        own, kept = own.filter_variants(quality.variants["kept"]), quality.cohort
        is_same = own.samples.equals(kept.samples) and own.variants.equals(kept.variants)
        is_same &= own.covariates == kept.covariates
        if own.groups is not None:
            theirs = np.arange(len(own.groups)) if kept.groups is None else kept.groups
            pairs = np.unique([own.groups, theirs], axis=1)
            is_same &= pairs.shape[1] == len(np.unique(own.groups))
    if not is_same:
        raise InputError(
            "qc must be the result of genoprofile.qc on this very cohort, with its outcomes, "
            "covariates and groups."
        )


def _without_sex_signal(cohort: Cohort) -> Cohort:
    """X and Y give away sex, so they would predict any disease that is commoner in one sex."""
    is_linked = on(cohort, "X", "Y")
    given = [name for name in cohort.covariates if name.lower() in ("sex", "gender")]
    sex = cohort.samples[given[0] if given else "sex"]
    if not is_linked.any():
        return cohort
    if (
        sex.filter(cohort.samples["outcome"].is_not_null()).is_null().to_numpy().mean()
        <= MOST_UNKNOWN_SEX
    ):
        return cohort if given else replace(cohort, covariates=(*cohort.covariates, "sex"))
    advice = "they would stand in for sex, which is not known. Give sex as a covariate."
    if is_linked.all():
        raise InputError(f"All the variants are on X or Y, and {advice}")
    warn(f"{counted(int(is_linked.sum()), 'variant')} on X or Y went unused: {advice}")
    return cohort.filter_variants(~is_linked)
