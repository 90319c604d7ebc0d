"""The model of the covariates alone, which every adjusted test starts from."""

from dataclasses import dataclass, replace
from functools import cached_property
from hashlib import sha256
from typing import Self

import numpy as np
import polars as pl

from genoprofile.data import Cohort
from genoprofile.data.covariates import CovariateCoding
from genoprofile.errors import InputError, examples, warn
from genoprofile.io.tables.phenotypes import LARGEST_FAMILY
from genoprofile.outcomes import Binary, Outcome
from genoprofile.runtime.display import counted
from genoprofile.stats.arrays import Flags, Floats, Rows, floats
from genoprofile.stats.regression import sigmoid

FAINT_RIDGE = 1e-7


@dataclass(frozen=True, eq=False)
class NullModel:
    people: Rows  # those whose outcome the covariates do not give away
    outcome: Outcome  # of those people
    columns: Floats  # terms x people, ones first; orthogonal under the model's weights
    coefficients: Floats

    @classmethod
    def fit(cls, design: Floats, outcome: Outcome | Flags) -> Self:
        """People whom the covariates separate add nothing to any test, and are left out."""
        everyone = outcome if isinstance(outcome, Outcome) else Binary(outcome)
        people = np.arange(len(everyone))
        while not (outcome := everyone.take(people)).fault():
            terms = orthogonal(design[people] - design[people].mean(axis=0))
            if outcome.kind == "quantitative":
                return cls.of_trait(np.vstack([np.ones(len(people)), terms.T]), outcome)
            predictor = outcome.fit(terms, ridge=FAINT_RIDGE).predictor(terms)
            is_separated = _separated(terms, outcome, predictor)
            if not is_separated.any():
                weights = outcome.gradient_and_weights(predictor)[1]
                columns = np.column_stack([np.ones(len(people)), terms])
                shares = weights[:, None] / weights.sum()
                # A term may vary only among people who are never at risk, and so have no weight.
                products = columns.T @ (shares * columns) + 1e-12 * np.eye(columns.shape[1])
                basis = floats(np.linalg.solve(np.linalg.cholesky(products), columns.T))
                return cls(people, outcome, basis, basis @ (shares[:, 0] * predictor))
            people = people[~is_separated]
        told = "every case from every control" if everyone.kind == "binary" else "who has the event"
        raise _nothing_left(f"tell {told}")

    @classmethod
    def of_trait(cls, columns: Floats, outcome: Outcome) -> Self:
        """Of a quantitative trait, on columns that are orthogonal already."""
        columns, people = floats(columns), len(outcome)
        null = cls(np.arange(people), outcome, columns, columns @ outcome.values / people)
        if null.residuals.var() <= 1e-12 * outcome.values.var():
            raise _nothing_left("give the trait exactly")
        return null

    @property
    def is_adjusted(self) -> bool:
        return len(self.columns) > 1

    @property
    def design(self) -> Floats:
        """People x terms, without the intercept."""
        return self.columns[1:].T

    @property
    def predictor(self) -> Floats:
        """The log odds, the trait's fitted value or the log hazard ratio."""
        return self.coefficients @ self.columns

    @cached_property
    def residuals(self) -> Floats:
        """Observed less expected; martingale residuals for a survival outcome."""
        return self.outcome.gradient_and_weights(self.predictor)[0]

    @cached_property
    def weights(self) -> Floats:
        """Each residual's variance, over `dispersion`."""
        return self.outcome.gradient_and_weights(self.predictor)[1]

    @property
    def dispersion(self) -> float:
        """The residual variance of a quantitative trait, and otherwise 1."""
        if self.outcome.kind != "quantitative":
            return 1.0
        return float(self.residuals @ self.residuals) / (len(self.people) - len(self.columns))

    @property
    def is_case(self) -> Flags:
        return self.outcome.values == 1

    @property
    def risks(self) -> Floats:
        return sigmoid(self.predictor)


def _separated(terms: Floats, outcome: Outcome, predictor: Floats) -> Flags:
    """Only a risk on its way to 0 or 1 feels the difference between two faint ridges."""
    if not terms.shape[1]:
        return np.zeros(len(outcome), dtype=bool)
    change = predictor - outcome.fit(terms, ridge=100 * FAINT_RIDGE).predictor(terms)
    is_affected = outcome.values == 1
    if outcome.has_intercept:
        return np.where(is_affected, change, -change) > 1
    return ~is_affected & (change < change[is_affected].min() - 1)


def _nothing_left(reason: str) -> InputError:
    return InputError(
        f"The covariates {reason}, so nothing is left for a variant to explain. "
        "Is one of them the outcome under another name, or a result of it?"
    )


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
    known, outcome = cohort.observed()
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
        known, outcome = replace(known.filter_samples(is_complete), notes=(lacking,)).observed()
        warn(lacking)
    known, outcome = _one_of_each_family(known).observed()
    if not known.covariates:
        return known, NullModel.fit(np.empty((len(outcome), 0)), outcome)
    coding = CovariateCoding.fit(known, outcome)
    null = NullModel.fit(coding.design(known.samples), outcome)
    for name in known.covariates:
        if name not in coding.used["covariate"]:
            warn(f"Covariate {name!r} is constant or follows from others; not used.")
    if separated := len(outcome) - len(null.people):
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
