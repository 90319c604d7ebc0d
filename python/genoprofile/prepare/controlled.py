"""Quality control and then the recipe, as a whole study needs them."""

from dataclasses import replace

import numpy as np

from genoprofile.data import Cohort
from genoprofile.errors import InputError
from genoprofile.prepare.recipe import prepared
from genoprofile.quality.qc import QualityControl, qc
from genoprofile.runtime import checks


def controlled(
    cohort: Cohort,
    control: bool | QualityControl,
    *,
    prepare: bool = True,
    seed: int = 0,
    threads: int | None = None,
) -> tuple[Cohort, QualityControl | None]:
    """The prepared cohort, and the quality control behind it, which `control` may supply."""
    if isinstance(control, QualityControl):
        _require_same(cohort, control)
        quality: QualityControl | None = control
    else:
        checks.one_of("qc", control, [True, False])
        quality = None
        if control and prepare:
            quality = qc(cohort, seed=seed, threads=threads)
        elif control:
            quality = qc(cohort, kinship=None, seed=seed, threads=threads)
    if quality:
        cohort = _with_suspects(cohort, quality) if prepare else quality.cohort
    return prepared(cohort, prepare=prepare, seed=seed, threads=threads), quality


def _with_suspects(cohort: Cohort, quality: QualityControl) -> Cohort:
    """Everyone's outcomes chose which variants `qc` spared, so each fit must choose from all."""
    if not quality.out_of_equilibrium.any():
        return quality.cohort
    people = cohort.filter_samples(quality.samples["kept"])
    wide = people.filter_variants(quality.variants["kept"] | quality.out_of_equilibrium)
    return replace(quality.cohort, genotypes=wide.genotypes, variants=wide.variants)


def _require_same(cohort: Cohort, quality: QualityControl) -> None:
    """The study goes on with the cohort in `quality`, which must lack nothing of `cohort`."""
    is_same = (len(quality.samples), len(quality.variants)) == cohort.shape
    if is_same:
        own = cohort.filter_samples(quality.samples["kept"])
        own, kept = own.filter_variants(quality.variants["kept"]), quality.cohort
        found = [name for c in (own, kept) if c.preparation for name in c.preparation.components]
        ours, theirs = (c.samples.drop(found, strict=False) for c in (own, kept))
        is_same = ours.equals(theirs) and own.variants.equals(kept.variants)
        is_same &= own.covariates == kept.covariates
        if own.groups is not None:
            groups = np.arange(len(own.groups)) if kept.groups is None else kept.groups
            pairs = np.unique([own.groups, groups], axis=1)
            is_same &= pairs.shape[1] == len(np.unique(own.groups))
    if not is_same:
        raise InputError(
            "qc must be the result of genoprofile.qc on this very cohort, with its outcomes, "
            "covariates and groups."
        )
