"""The record that a cohort keeps of the recipe, so that its views are not prepared again."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import polars as pl

RELATIVES, ANCESTRY, SEX = "relatives", "ancestry", "sex"  # the steps that use no outcome


@dataclass(frozen=True, eq=False)
class Preparation:
    """What the recipe found and did. Nothing in it refers to rows, so it holds for any view."""

    is_bare: bool = False  # the user asked for no step at all, with `prepare=False`
    done: frozenset[str] = frozenset()  # the steps that need not run again
    findings: tuple[str, ...] = ()
    cautions: tuple[str, ...] = ()  # those of the findings that are also warnings
    removed: Mapping[str, int] = field(default_factory=dict)  # people and variants, by reason
    added_covariates: tuple[str, ...] = ()  # sex and the principal components

    is_genome_wide: bool = False
    pairs: pl.DataFrame | None = None  # duplicates and relatives; None if none could be sought
    is_kinship_known: bool = False  # `pairs` reaches first-degree relatives at least
    has_relatives: bool = False  # found or given, duplicates apart
    groups_are_families: bool = True  # false if they only chain people who share haplotypes

    loadings: pl.DataFrame | None = None  # as `Projection.table`, for new people
    own_loadings: pl.DataFrame | None = None  # these give the cohort's own scores exactly
    # For each component, the R² with the outcome above which the sampling of cases explains it.
    components: Mapping[str, float] = field(default_factory=dict)
    has_sampling_component: bool = False  # one was so explained, and is no covariate
    people: int = 0  # with a known outcome, when the components were found

    suspects: tuple[str, ...] = ()  # variants out of equilibrium, which each fit judges anew
    inbreeding: float = 0.0  # the shortfall of heterozygotes that those judgements allow

    @property
    def has_structure(self) -> bool:
        """Whether principal components are among the covariates."""
        return any(name in self.components for name in self.added_covariates)

    @property
    def notes(self) -> tuple[str, ...]:
        """What was found and done, in sentences."""
        count = sum(name in self.components for name in self.added_covariates)
        stratification = (
            f"Adjusted for population stratification, with {count} significant principal "
            f"component{'' if count == 1 else 's'}."
        )
        sex = "Adjusted for sex, which variants on X or Y would stand in for."
        sampling = (
            "A weak principal component that follows the outcome was not adjusted for. "
            "Oversampling cases gives one, but so would cases and controls of different ancestries."
        )
        return (
            *self.findings,
            *([sampling] if self.has_sampling_component else []),
            *([stratification] if count else []),
            *([sex] if SEX in self.added_covariates else []),
        )

    def made(self, loadings: pl.DataFrame) -> bool:
        """Whether these are the loadings of the components that the cohort already has."""
        tables = (table for table in (self.own_loadings, self.loadings) if table is not None)
        return any(table is loadings or table.equals(loadings) for table in tables)

    def regrouped(self) -> Self:
        """The record for a cohort with other groups, whose relatives must be merged with them."""
        return replace(self, done=self.done - {RELATIVES}, groups_are_families=True)

    def after(
        self, step: str, notes: tuple[str, ...] = (), cautions: tuple[str, ...] = (), **found: Any
    ) -> Self:
        """The record with one more step in it."""
        return replace(
            self,
            done=self.done | {step},
            findings=tuple(dict.fromkeys([*self.findings, *notes, *cautions])),
            cautions=(*self.cautions, *cautions),
            **found,
        )
