"""Covariates as numbers: one coding, learnt in training and applied to anyone."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from genoprofile.cohort import Cohort
from genoprofile.errors import InputError, examples, warn
from genoprofile.logistic import LogisticFit, fit_logistic, weighted_sum

MAX_LEVELS = 200
# On standardised terms this is a wide prior: it only keeps a separating level's weight finite.
RIDGE = 0.01
FEWEST_STRATA, MOST_STRATA, STRATUM_SIZE = 5, 20, 100
TERM_SCHEMA = pl.Schema(
    {
        "covariate": pl.String(),
        "level": pl.String(),
        "mean": pl.Float64(),
        "scale": pl.Float64(),
        "used": pl.Boolean(),
        "weight_alone": pl.Float64(),  # log odds per standard deviation, without any variants
    }
)


@dataclass(frozen=True, eq=False)
class CovariateCoding:
    """One term for each numeric covariate, and one for each level of the others.

    Terms are standardised, so a zero stands for the training mean. That is what a missing value
    or an unseen level gets. Constant and collinear terms, such as a reference level, go unused.
    """

    terms: pl.DataFrame
    notes: tuple[str, ...] = ()

    @classmethod
    def none(cls) -> Self:
        return cls(TERM_SCHEMA.to_frame())

    @classmethod
    def fit(cls, cohort: Cohort, is_case: NDArray[np.bool]) -> Self:
        rows, notes = [], []
        basis = np.empty((0, len(cohort.samples)))
        for name in cohort.covariates:
            column = cohort.samples[name]
            levels, used = _levels(column), 0
            for level in levels:
                values = _values(column, level)
                known = values[~np.isnan(values)]
                varies = len(known) > 0 and known.min() < known.max()
                mean, scale = (known.mean(), known.std()) if varies else (0.0, 1.0)
                rest = np.nan_to_num((values - mean) / scale) * varies
                rest -= basis.T @ (basis @ rest)
                is_new = bool(rest @ rest > 1e-8 * len(rest))
                if is_new:
                    basis = np.vstack([basis, rest / np.linalg.norm(rest)])
                used += is_new
                rows.append((name, level, mean, scale, is_new, 0.0))
                if is_new and level is not None and len(set(is_case[values == 1])) == 1:
                    notes.append(f"Level {level!r} of covariate {name!r} holds one class alone.")
            if not used:
                notes.append(f"Covariate {name!r} is constant or follows from others; not used.")
            elif missing := int(np.isnan(values).sum()):
                notes.append(f"Covariate {name!r} is missing for {missing:,}; they get its mean.")
        terms = pl.DataFrame(rows, TERM_SCHEMA, orient="row")
        if len(basis):
            weights = np.zeros(len(terms))
            risk = covariate_risk(cls(terms).design(cohort.samples), is_case)
            weights[terms["used"].to_numpy()] = risk.weights
            terms = terms.with_columns(weight_alone=weights)
        return cls(terms, tuple(notes))

    @property
    def used(self) -> pl.DataFrame:
        """The terms that are columns of the design, in order."""
        return self.terms.filter(self.terms["used"])

    @property
    def names(self) -> list[str]:
        terms = self.used.select("covariate", "level").iter_rows()
        return [name if level is None else f"{name}={level}" for name, level in terms]

    def design(self, samples: pl.DataFrame) -> NDArray[np.float64]:
        """Samples x used terms."""
        used = self.used
        needed = list(dict.fromkeys(used["covariate"]))
        absent = [
            n for n in needed if n not in samples or samples[n].null_count() == len(samples) > 1
        ]
        if absent:
            raise InputError(
                f"The model needs the covariates {examples(absent, 20)}, which this cohort lacks. "
                "Add them, or pass genetic_only=True (--genetic-only) to hold covariates at their "
                "training means."
            )
        design = np.zeros((len(samples), len(used)), order="F")
        unseen = {name: self._unseen(samples[name]) for name in needed}
        for place, (name, level, mean, scale, *_) in enumerate(used.iter_rows()):
            standard = (_values(samples[name], level) - mean) / scale
            design[:, place] = np.where(unseen[name] | np.isnan(standard), 0, standard)
        return design

    def score(self, design: NDArray[np.float64]) -> NDArray[np.float64]:
        """The log odds that the covariates alone add, as they were fitted in training."""
        return weighted_sum(design, self.used["weight_alone"].to_numpy())

    def _unseen(self, column: pl.Series) -> NDArray[np.bool]:
        levels = self.terms.filter(pl.col("covariate") == column.name)["level"].drop_nulls()
        if levels.is_empty():
            return np.zeros(len(column), dtype=bool)
        is_unseen = ~_level_keys(column).is_in(levels.to_list()).fill_null(True)
        if is_unseen.any():
            warn(
                f"Covariate {column.name!r} has levels that training did not: "
                f"{examples(column.filter(is_unseen).unique(maintain_order=True))}. "
                f"They get the training mean. The known levels are {examples(levels)}."
            )
        return is_unseen.to_numpy()


def _level_keys(column: pl.Series) -> pl.Series:
    """Levels are compared without regard to letter case or surrounding spaces."""
    return column.cast(pl.String).str.strip_chars().str.to_lowercase()


def _levels(column: pl.Series) -> list[str | None]:
    if column.dtype.is_numeric() or column.dtype in (pl.Boolean, pl.Null):
        return [None]
    tally = _level_keys(column).drop_nulls().rename("level").value_counts()
    if len(tally) > MAX_LEVELS:
        raise InputError(
            f"Covariate {column.name!r} is text with {len(tally):,} levels, such as "
            f"{examples(tally['level'].sort())}; the limit is {MAX_LEVELS}. "
            "If it is meant as a number, mend the values that are not numbers."
        )
    # The commonest comes last, where it follows from the others and so becomes the reference.
    return tally.sort("count", "level")["level"].to_list() or [None]


def _values(column: pl.Series, level: str | None) -> NDArray[np.float64]:
    if level is not None:
        return (_level_keys(column) == level).cast(pl.Float64).to_numpy()
    numbers = column.cast(pl.Float64, strict=False)
    is_bad = (numbers.is_null() & column.is_not_null()) | numbers.is_infinite().fill_null(False)
    if is_bad.any():
        raise InputError(
            f"Covariate {column.name!r} must hold finite numbers, "
            f"but has {examples(column.filter(is_bad).unique(maintain_order=True))}."
        )
    return numbers.to_numpy()


def covariate_risk(design: NDArray[np.float64], is_case: NDArray[np.bool]) -> LogisticFit:
    """The model of the covariates alone."""
    return fit_logistic(design, is_case, ridge=RIDGE)


def risk_strata(design: NDArray[np.float64], is_case: NDArray[np.bool]) -> NDArray[np.uint32]:
    """Groups of like covariate risk, from 0: the covariates' own levels if they are few."""
    if not design.shape[1]:
        return np.zeros(len(design), dtype=np.uint32)
    risk = covariate_risk(design, is_case).log_odds(design)
    count = min(max(len(risk) // STRATUM_SIZE, FEWEST_STRATA), MOST_STRATA)
    patterns = np.unique(design, axis=0, return_inverse=True)[1]
    if patterns.max() < max(count, min(MOST_STRATA, len(risk) // 10)):
        return patterns.astype(np.uint32)
    edges = np.append(np.quantile(risk, np.arange(1, count) / count), widest_gap(risk))
    bins = np.searchsorted(np.sort(edges), risk)
    return np.unique(bins, return_inverse=True)[1].astype(np.uint32)


def widest_gap(values: NDArray[np.float64]) -> float:
    """The cut that best parts the values in two. Quantiles alone would straddle two ancestries."""
    ordered = np.sort(values - values.mean())
    below = np.arange(1, len(values))
    place = int(np.argmax(ordered.cumsum()[:-1] ** 2 / (below * below[::-1])))
    return float(ordered[place : place + 2].mean() + values.mean())
