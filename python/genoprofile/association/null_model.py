"""The model of the covariates alone, which every adjusted test starts from."""

from dataclasses import dataclass, replace
from hashlib import sha256
from typing import Self

import numpy as np
import polars as pl

from genoprofile.data import Cohort
from genoprofile.data.covariates import CovariateCoding
from genoprofile.errors import InputError, examples, warn
from genoprofile.io.tables.phenotypes import LARGEST_FAMILY
from genoprofile.outcomes import Binary
from genoprofile.runtime.display import counted
from genoprofile.stats.arrays import Flags, Floats, Rows
from genoprofile.stats.regression import sigmoid

FAINT_RIDGE = 1e-7


@dataclass(frozen=True, eq=False)
class NullModel:
    people: Rows  # those whose outcome the covariates do not give away
    is_case: Flags
    columns: Floats  # terms x people, the intercept first; orthogonal under the model's weights
    coefficients: Floats

    @classmethod
    def fit(cls, design: Floats, is_case: Flags) -> Self:
        """People whom the covariates separate add nothing to any test, and are left out."""
        people = np.arange(len(is_case))
        if not design.shape[1] and 0 < (cases := is_case.sum()) < len(people):
            log_odds = np.log([cases / (len(people) - cases)])
            return cls(people, is_case, np.ones((1, len(people))), log_odds)
        while 0 < is_case[people].sum() < len(people):
            outcome = is_case[people]
            terms = orthogonal(design[people] - design[people].mean(axis=0))
            log_odds, firmer = (
                Binary(outcome).fit(terms, ridge=ridge).predictor(terms)
                for ridge in (FAINT_RIDGE, 100 * FAINT_RIDGE)
            )
            # Only odds on their way to infinity feel the difference between two faint ridges.
            is_separated = np.where(outcome, log_odds - firmer, firmer - log_odds) > 1
            if not is_separated.any():
                weights = sigmoid(log_odds) * sigmoid(-log_odds)
                columns = np.column_stack([np.ones(len(people)), terms])
                shares = weights[:, None] / weights.sum()
                factor = np.linalg.cholesky(columns.T @ (shares * columns))
                basis = np.ascontiguousarray(np.linalg.solve(factor, columns.T))
                return cls(people, outcome, basis, basis @ (shares[:, 0] * log_odds))
            people = people[~is_separated]
        raise InputError(
            "The covariates tell every case from every control, so nothing is left for a variant "
            "to explain. Is one of them the outcome under another name, or a result of it?"
        )

    @property
    def is_adjusted(self) -> bool:
        return len(self.columns) > 1

    @property
    def risks(self) -> Floats:
        return sigmoid(self.coefficients @ self.columns)

    @property
    def design(self) -> Floats:
        """People x terms, without the intercept."""
        return self.columns[1:].T


def orthogonal(centred: Floats, smallest: float = 1e-10) -> Floats:
    """Columns of mean square 1 with the same span, less directions of the `smallest` variance."""
    sizes, directions = np.linalg.eigh(centred.T @ centred / len(centred))
    is_real = sizes > smallest
    return np.asarray(centred @ (directions[:, is_real] / np.sqrt(sizes[is_real])))


def _one_of_each_family(cohort: Cohort) -> Cohort:
    """Relatives and duplicates repeat each other's evidence, which makes p-values too small."""
    if cohort.groups is None:
        return cohort
    _, groups, sizes = np.unique(cohort.groups, return_inverse=True, return_counts=True)
    if large := int((sizes > LARGEST_FAMILY).sum()):
        warn(
            f"The tests take the people of {counted(large, 'group')} of over {LARGEST_FAMILY} to "
            "be unrelated. If such groups are centres or batches, add them as a covariate."
        )
    rows = np.flatnonzero(((sizes > 1) & (sizes <= LARGEST_FAMILY))[groups])
    if not len(rows):
        return cohort
    # Drawn by ID, so that neither the outcome nor the order of the rows has a say.
    names = cohort.samples[rows].select("sample_id", "family_id").rows()
    rows = rows[np.argsort([sha256(repr(name).encode()).hexdigest() for name in names])]
    surplus = np.delete(rows, np.unique(groups[rows], return_index=True)[1])
    note = (
        "Tests of association need unrelated people, so they use one of each group of relatives "
        f"or duplicates, and leave out {counted(len(surplus), 'sample')}. Models are fitted to "
        "everyone all the same."
    )
    warn(note)
    return replace(cohort.take_samples(np.delete(np.arange(len(groups)), surplus)), notes=(note,))


def complete_cases(cohort: Cohort) -> tuple[Cohort, NullModel]:
    """The people who can take part in a test, and their null model. Warns of anyone left out."""
    known, is_case = cohort.labelled()
    values = known.samples.select(known.covariates).with_columns(
        pl.selectors.float().fill_nan(None)
    )
    gaps = [column for column in values if 0 < column.null_count() < len(column)]
    if gaps:
        is_complete = np.all([column.is_not_null().to_numpy() for column in gaps], axis=0)
        lacking = (
            f"{counted(int((~is_complete).sum()), 'sample')} lack a value of "
            f"{examples(column.name for column in gaps)}, and were left out of the tests."
        )
        known, is_case = replace(known.filter_samples(is_complete), notes=(lacking,)).labelled()
        warn(lacking)
    known, is_case = _one_of_each_family(known).labelled()
    if not known.covariates:
        return known, NullModel.fit(np.empty((len(is_case), 0)), is_case)
    coding = CovariateCoding.fit(known, Binary(is_case))
    null = NullModel.fit(coding.design(known.samples), is_case)
    for name in known.covariates:
        if name not in coding.used["covariate"]:
            warn(f"Covariate {name!r} is constant or follows from others; not used.")
    if separated := len(is_case) - len(null.people):
        tested = known.take_samples(null.people)
        levels = [
            f"{name}={level}"
            for name in known.covariates
            if known.samples[name].n_unique() <= 2 or not known.samples[name].dtype.is_numeric()
            for level in sorted(set(known.samples[name]) - set(tested.samples[name]))
        ]
        warn(
            f"The covariates give away the outcome of {counted(separated, 'sample')}"
            + (f" ({examples(levels)}: one class alone)" if levels else "")
            + ". They say nothing about any variant, and were left out of the tests."
        )
        return tested, null
    return known, null
