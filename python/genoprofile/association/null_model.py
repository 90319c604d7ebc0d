"""The model of the covariates alone, which every adjusted test starts from."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from hashlib import sha256
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from genoprofile.data import Cohort
from genoprofile.data.covariates import CovariateCoding
from genoprofile.errors import InputError, examples, warn
from genoprofile.outcomes import Outcome, Quantitative
from genoprofile.prepare import duplicates, families
from genoprofile.runtime.display import counted
from genoprofile.stats.arrays import Flags, Floats, Rows, floats
from genoprofile.structure.groups import unrelated
from genoprofile.structure.relatives import pair_rows

FAINT_RIDGE = 1e-7
# A larger group is taken for a centre or a batch, and not for a family.
LARGEST_THINNED = 20
IDENTICAL = 0.47  # a kinship of a half, less errors in the calls


@dataclass(frozen=True, eq=False)
class NullModel:
    people: Rows  # those whose outcome the covariates do not give away
    outcome: Outcome  # of those people
    columns: Floats  # terms x people, ones first; orthogonal under the model's weights
    coefficients: Floats

    @classmethod
    def fit(cls, design: Floats, everyone: Outcome) -> Self:
        """People whom the covariates separate add nothing to any test, and are left out."""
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


def _separated(terms: Floats, outcome: Outcome, predictor: Floats) -> Flags:
    """Only a risk on its way to 0 or 1 feels the difference between two faint ridges."""
    if not terms.shape[1]:
        return np.zeros(len(outcome), dtype=bool)
    change = predictor - outcome.fit(terms, ridge=100 * FAINT_RIDGE).predictor(terms)
    is_affected = outcome.values == 1
    if outcome.has_intercept:
        return np.where(is_affected, change, -change) > 1
    return np.asarray(~is_affected & (change < change[is_affected].min() - 1))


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


def _unrelated(cohort: Cohort, groups: NDArray[np.int64]) -> Rows:
    """Relatives and duplicates repeat each other's evidence, which makes p-values too small."""
    record = cohort.preparation
    is_measured = record is not None and record.is_kinship_known and record.groups_are_families
    if is_measured and np.bincount(groups).max() > LARGEST_THINNED:
        return np.flatnonzero(unrelated(len(groups), pair_rows(cohort)))
    return _one_of_each_family(cohort, groups)


def _one_of_each_family(cohort: Cohort, groups: NDArray[np.int64]) -> Rows:
    _, groups, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    if large := int((sizes > LARGEST_THINNED).sum()):
        warn(
            f"The tests take the people of {counted(large, 'group')} of over {LARGEST_THINNED} to "
            "be unrelated. If such groups are centres or batches, add them as a covariate. If "
            "they are pedigrees, use associate's test='mixed'."
        )
    rows = np.flatnonzero(((sizes > 1) & (sizes <= LARGEST_THINNED))[groups])
    if not len(rows):
        return np.arange(len(groups))
    # Drawn by ID, so that neither the outcome nor the order of the rows has a say.
    names = cohort.samples[rows].select("sample_id", "family_id").rows()
    rows = rows[np.argsort([sha256(repr(name).encode()).hexdigest() for name in names])]
    surplus = np.delete(rows, np.unique(groups[rows], return_index=True)[1])
    return np.delete(np.arange(len(groups)), surplus)


def _identical(cohort: Cohort) -> NDArray[np.int64] | None:
    """Numbers the genomes. Inbred siblings can pass for duplicates, but are not so close."""
    if cohort.preparation is None or (pairs := cohort.preparation.pairs) is None:
        return None
    closest = replace(cohort.preparation, pairs=pairs.filter(pl.col("kinship") > IDENTICAL))
    return duplicates(replace(cohort, preparation=closest))


def _without_repeats(cohort: Cohort, rows: Rows) -> Rows:
    """Identical twins differ in their outcomes. A repeated record does not, and would make a
    random effect explain everything. Twins often share a diagnosis, but not all of them do."""
    if (genomes := _identical(cohort)) is None:
        return rows
    columns = ["outcome", *(["time"] if cohort.is_timed else [])]
    records = cohort.samples.select(*columns, genome=genomes)
    is_first = records.select(pl.struct(pl.all()).is_first_distinct()).to_series().to_numpy()
    has_twins = is_first.sum() > len(np.unique(genomes))
    if is_first.all() or (has_twins and cohort.outcome_kind == "binary"):
        return rows
    repeats = counted(int((~is_first).sum()), "sample")
    warn(f"The tests leave out {repeats} with the same genotypes and outcome as another.")
    return rows[np.flatnonzero(is_first)]


def own_covariates(cohort: Cohort) -> list[str]:
    """Those that the user gave. Nobody is left out for lacking one that the recipe added."""
    added = cohort.preparation.added_covariates if cohort.preparation else ()
    return [name for name in cohort.covariates if name not in added]


def testable(cohort: Cohort, *, with_relatives: bool = False) -> Rows:
    """The people with an outcome and every covariate. Warns of anyone else who is left out."""
    known, _ = cohort.observed()
    rows = np.flatnonzero(cohort.samples["outcome"].is_not_null().to_numpy())
    values = known.samples.select(own_covariates(known)).with_columns(
        pl.selectors.float().fill_nan(None)
    )
    if gaps := [column for column in values if 0 < column.null_count() < len(column)]:
        is_complete = np.all([column.is_not_null().to_numpy() for column in gaps], axis=0)
        lacking = (
            f"{counted(int((~is_complete).sum()), 'sample')} lack a value of "
            f"{examples(column.name for column in gaps)}, and were left out of the tests."
        )
        rows, known = rows[is_complete], known.filter_samples(is_complete)
        replace(known, notes=(lacking,)).observed()
        warn(lacking)
    if with_relatives:
        return _without_repeats(known, rows)
    if (groups := families(known)) is None:
        return rows
    kept = _unrelated(known, groups)
    if left_out := len(rows) - len(kept):
        warn(
            "These tests need unrelated people, so they use one of each group of relatives or "
            f"duplicates, and leave out {counted(left_out, 'sample')}. Models are fitted to "
            "everyone all the same."
        )
    return rows[kept]


def null_model_of(cohort: Cohort) -> NullModel:
    """Of a cohort in which everyone is testable."""
    _, outcome = cohort.observed()
    if not cohort.covariates:
        return NullModel.fit(np.empty((len(outcome), 0)), outcome)
    coding = CovariateCoding.fit(cohort, outcome)
    null = NullModel.fit(coding.design(cohort.samples), outcome)
    for name in own_covariates(cohort):
        if name not in coding.used["covariate"]:
            warn(f"Covariate {name!r} is constant or follows from others; not used.")
    if separated := len(outcome) - len(null.people):
        everyone, tested = cohort.samples, cohort.samples[null.people]
        levels = [
            f"{name}={level}"
            for name in own_covariates(cohort)
            if everyone[name].n_unique() <= 2 or not everyone[name].dtype.is_numeric()
            for level in sorted(set(everyone[name]) - set(tested[name]))
        ]
        warn(
            f"The covariates give away the outcome of {counted(separated, 'sample')}"
            + (f" ({examples(levels)}: one class alone)" if levels else "")
            + ". They say nothing about any variant, and were left out of the tests."
        )
    return null


def null_models(cohorts: Iterable[Cohort], *, with_relatives: bool = False) -> Iterator[NullModel]:
    """Of one cohort under each of its outcomes, with `people` as rows of that cohort.

    Quantitative traits of the same people share their `people` and `columns`, and so their work.
    """
    shared: dict[bytes, NullModel] = {}
    for cohort in cohorts:
        values = cohort.samples["outcome"]
        is_linear = cohort.outcome_kind == "quantitative"
        key = values.is_null().to_numpy().tobytes() + repr(cohort.covariates).encode()
        if is_linear and (first := shared.get(key)):
            trait = Quantitative(values.to_numpy()[first.people])
            if trait.fault():
                cohort.take_samples(first.people).observed()
            yield replace(NullModel.of_trait(first.columns, trait), people=first.people)
            continue
        rows = testable(cohort, with_relatives=with_relatives)
        null = null_model_of(cohort if len(rows) == len(values) else cohort.take_samples(rows))
        null = replace(null, people=rows[null.people])
        if is_linear and not (with_relatives and _identical(cohort) is not None):
            shared[key] = null
        yield null


def complete_cases(cohort: Cohort) -> tuple[Cohort, NullModel]:
    """The unrelated people who can take part in a test, and their null model."""
    [null] = null_models([cohort])
    return cohort.take_samples(null.people), null
