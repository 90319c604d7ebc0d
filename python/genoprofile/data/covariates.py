"""Covariates as numbers: one coding, learnt in training and applied to anyone."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from genoprofile.data import Cohort
from genoprofile.data.columns import SEX_NAMES, SEXES
from genoprofile.errors import InputError, examples, warn
from genoprofile.outcomes import Outcome
from genoprofile.stats.regression import Regression, weighted_sum

MAX_LEVELS = 200
BEND_CHI_SQUARE = 15.0  # p = 0.0001
# If this many people all lack a value, the column is taken to be absent.
FEWEST_TO_JUDGE = 10
FEWEST_STRATA, MOST_STRATA, STRATUM_SIZE = 5, 20, 100
FAR = 1.5  # times the distance from the mean to the most extreme value in training
# For files of format 1, which do not record the range.
_TERM_DEFAULTS = {"lowest": -8.0, "highest": 8.0, "optional": False}
TERM_SCHEMA = pl.Schema(
    {
        "covariate": pl.String(),
        "level": pl.String(),
        "centre": pl.Float64(),  # set for a squared term
        "mean": pl.Float64(),
        "scale": pl.Float64(),
        "used": pl.Boolean(),
        "weight_alone": pl.Float64(),  # log odds per standard deviation, without any variants
        # Past these, in standard deviations, a value is far outside training. They are whole
        # numbers, so that they give away nobody's own value.
        "lowest": pl.Float64(),
        "highest": pl.Float64(),
        "optional": pl.Boolean(),  # the recipe added it, so new people need not have it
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

    def __post_init__(self) -> None:
        if lacking := {name: v for name, v in _TERM_DEFAULTS.items() if name not in self.terms}:
            object.__setattr__(self, "terms", self.terms.with_columns(**lacking))

    @classmethod
    def none(cls) -> Self:
        return cls(TERM_SCHEMA.to_frame())

    @classmethod
    def fit(cls, cohort: Cohort, outcome: Outcome, *, curves: bool = False) -> Self:
        """With `curves`, a numeric covariate whose effect clearly bends also gets a squared term.

        Without one, a forest would learn the bend, and its variants would get the credit.
        """
        rows, notes = [], []
        added = cohort.preparation.added_covariates if cohort.preparation else ()
        basis = np.empty((0, len(cohort.samples)))

        def add(name: str, level: str | None, centre: float | None) -> bool:
            nonlocal basis
            values = _values(cohort.samples[name], level, centre)
            known = values[~np.isnan(values)]
            varies = len(known) > 0 and known.min() < known.max()
            mean, scale = (known.mean(), known.std()) if varies else (0.0, 1.0)
            rest = np.nan_to_num((values - mean) / scale) * varies
            limits = np.floor(FAR * rest.min(initial=0)), np.ceil(FAR * rest.max(initial=0))
            rest -= basis.T @ (basis @ rest)
            is_new = bool(rest @ rest > 1e-8 * len(rest))
            if is_new:
                basis = np.vstack([basis, rest / np.linalg.norm(rest)])
            is_optional = name == "sex" and name in added
            rows.append((name, level, centre, mean, scale, is_new, 0.0, *limits, is_optional))
            is_level = is_new and level is not None and outcome.kind != "quantitative"
            if is_level and outcome.take(values == 1).fault():
                notes.append(f"Level {level!r} of covariate {name!r} holds one class alone.")
            return is_new

        for name in cohort.covariates:
            if not sum(add(name, level, None) for level in _levels(cohort.samples[name])):
                notes.append(f"Covariate {name!r} is constant or follows from others; not used.")
            elif missing := _missing(cohort.samples[name]):
                notes.append(f"Covariate {name!r} is missing for {missing:,}; they get its mean.")
        coding = cls(pl.DataFrame(rows, TERM_SCHEMA, orient="row"))
        if not len(basis):
            return cls(coding.terms, tuple(notes))
        design = coding.design(cohort.samples)
        risk = outcome.covariate_model(design)
        if curves and (bent := _bent(coding.used, design, risk, outcome)):
            for name, mean in bent:
                if add(name, None, mean):
                    notes.append(f"Covariate {name!r} has a curved effect, so its square is used.")
            coding = cls(pl.DataFrame(rows, TERM_SCHEMA, orient="row"))
            risk = outcome.covariate_model(coding.design(cohort.samples))
        weights = np.zeros(len(rows))
        weights[coding.terms["used"].to_numpy()] = risk.weights
        return cls(coding.terms.with_columns(weight_alone=weights), tuple(notes))

    @property
    def used(self) -> pl.DataFrame:
        """The terms that are columns of the design, in order."""
        return self.terms.filter(self.terms["used"])

    @property
    def names(self) -> list[str]:
        def named(name: str, level: str | None, centre: float | None) -> str:
            if centre is not None:
                return f"({name} - {centre:.6g})^2"
            return name if level is None else f"{name}={level}"

        return [named(*term) for term in self.used.select("covariate", "level", "centre").rows()]

    def require(self, samples: pl.DataFrame, *, lenient: bool = False) -> None:
        """Refuses new people who lack a covariate, and warns of those who get its mean."""
        needed = list(dict.fromkeys(self.terms.filter("used", ~pl.col("optional"))["covariate"]))
        missing = {name: _missing(samples[name]) for name in needed if name in samples}
        is_judged = len(samples) >= FEWEST_TO_JUDGE and not lenient
        absent = [
            n for n in needed if n not in missing or (is_judged and missing[n] == len(samples))
        ]
        if absent:
            raise InputError(
                f"The model needs the covariates {examples(absent, 20)}, which this cohort lacks. "
                "Add them, or pass genetic_only=True (--genetic-only) to hold covariates at their "
                "training means."
            )
        if gaps := [f"{name!r} for {count:,}" for name, count in missing.items() if count]:
            warn(f"Missing covariates get their training means: {', '.join(gaps)}.")

    def design(self, samples: pl.DataFrame) -> NDArray[np.float64]:
        """Samples x used terms."""
        used = self.used
        design = np.zeros((len(samples), len(used)), order="F")
        columns = {}
        for name in dict.fromkeys(used["covariate"]):
            columns[name], is_unseen = self._as_trained(samples[name])
            if is_unseen.any():
                warn(
                    f"Covariate {name!r} has levels that training did not: "
                    f"{examples(samples[name].filter(is_unseen).unique(maintain_order=True))}. "
                    f"They get the training mean. Its levels are {examples(self._levels(name))}."
                )
        for place, (name, level, centre, mean, scale, *_) in enumerate(used.iter_rows()):
            standard = (_values(columns[name], level, centre) - mean) / scale
            design[:, place] = np.where(np.isnan(standard), 0, standard)
        return design

    def score(self, design: NDArray[np.float64]) -> NDArray[np.float64]:
        """The log odds that the covariates alone add, as they were fitted in training."""
        return weighted_sum(design, self.used["weight_alone"].to_numpy())

    def flags(self, samples: pl.DataFrame) -> pl.Series:
        """For each person, what of their covariates training cannot speak for; else empty."""
        found = [pl.repeat(None, len(samples), dtype=pl.String, eager=True)]
        for term in self.used.unique("covariate", keep="first", maintain_order=True).iter_rows(
            named=True
        ):
            column, is_odd = self._as_trained(samples[term["covariate"]])
            fault = "has an unseen level"
            if term["level"] is None:
                standard = (_values(column, None, None) - term["mean"]) / term["scale"]
                is_odd = pl.Series((standard < term["lowest"]) | (standard > term["highest"]))
                fault = "far outside training"
            found.append(found[0].set(is_odd, f"{column.name} {fault}"))
        parts = [pl.lit(part) for part in found]
        return pl.select(flags=pl.concat_str(parts, separator="; ", ignore_nulls=True)).to_series()

    def _levels(self, name: str) -> pl.Series:
        return self.terms["level"].filter(self.terms["covariate"] == name).drop_nulls()

    def _as_trained(self, column: pl.Series) -> tuple[pl.Series, pl.Series]:
        """The column in training's spelling, with an unseen level as missing; and who has one."""
        levels, is_sex = self._levels(column.name), column.name.lower() in SEX_NAMES
        if levels.is_empty():
            if is_sex and column.dtype == pl.String:  # format 1 kept `gender` as it was numbered
                mean = self.terms["mean"].filter(self.terms["covariate"] == column.name)[0]
                column = column.replace({"male": "1", "female": "2" if mean > 1 else "0"})
            return column, pl.Series(np.zeros(len(column), bool))
        keys = _level_keys(column)
        if is_sex:
            keys = keys.replace({SEXES[level]: level for level in levels if level in SEXES})
        # Of the levels 01, 02 and A3, a table that has only the first two is read as numbers.
        by_number = dict(zip(levels.cast(pl.Float64, strict=False), levels, strict=True))
        by_number.pop(None, None)
        is_known = keys.is_in(levels.to_list()).fill_null(True)
        if by_number and not is_known.all():
            same = keys.cast(pl.Float64, strict=False).replace_strict(by_number, default=None)
            keys = keys.zip_with(is_known | same.is_null(), same.cast(pl.String))
            is_known = keys.is_in(levels.to_list()).fill_null(True)
        return keys.set(~is_known, None), ~is_known


def _missing(column: pl.Series) -> int:
    return (column.fill_nan(None) if column.dtype.is_float() else column).null_count()


def _bent(
    terms: pl.DataFrame, design: NDArray[np.float64], risk: Regression, outcome: Outcome
) -> list[tuple[str, float]]:
    """The numeric covariates, with their means, whose squares pass a score test."""
    is_numeric = terms["level"].is_null()
    residuals, weights = outcome.gradient_and_weights(risk.predictor(design))
    roots = np.sqrt(weights)[:, None]
    if outcome.kind == "quantitative":
        residuals = residuals / (residuals.std() or 1)
    columns, squares = np.column_stack([np.ones(len(design)), design]), design[:, is_numeric] ** 2
    squares -= columns @ np.linalg.lstsq(roots * columns, roots * squares)[0]
    variances = ((roots * squares) ** 2).sum(axis=0)
    is_bent = (residuals @ squares) ** 2 > BEND_CHI_SQUARE * (variances + 1e-6)
    return terms.filter(is_numeric).filter(is_bent).select("covariate", "mean").rows()


def _level_keys(column: pl.Series) -> pl.Series:
    """Levels are compared without regard to letter case or surrounding spaces."""
    return column.cast(pl.String).str.strip_chars().str.to_lowercase()


def _levels(column: pl.Series) -> list[str | None]:
    if column.dtype.is_numeric() or column.dtype in (pl.Boolean, pl.Null):
        return [None]
    tally = _level_keys(column).drop_nulls().rename("level").value_counts()
    if len(tally) > MAX_LEVELS:
        raise InputError(
            f"Covariate {column.name!r} has {len(tally):,} levels, such as "
            f"{examples(tally['level'].sort())}; the limit is {MAX_LEVELS}. "
            "If it is meant as a number, name it with numeric= (--numeric)."
        )
    # The commonest comes last, where it follows from the others and so becomes the reference.
    return tally.sort("count", "level")["level"].to_list() or [None]


def _values(column: pl.Series, level: str | None, centre: float | None) -> NDArray[np.float64]:
    if level is not None:
        return (_level_keys(column) == level).cast(pl.Float64).to_numpy()
    numbers = column.cast(pl.Float64, strict=False)
    values = numbers.to_numpy()
    if numbers.null_count() > column.null_count() or np.isinf(values).any():
        is_bad = (numbers.is_null() & column.is_not_null()) | numbers.is_infinite().fill_null(False)
        raise InputError(
            f"Covariate {column.name!r} must hold finite numbers, "
            f"but has {examples(column.filter(is_bad).unique(maintain_order=True))}."
        )
    return values if centre is None else (values - centre) ** 2


def risk_strata(design: NDArray[np.float64], outcome: Outcome) -> NDArray[np.uint32]:
    """Groups of like covariate risk, from 0: the covariates' own levels if they are few."""
    if not design.shape[1]:
        return np.zeros(len(design), dtype=np.uint32)
    risk = outcome.covariate_model(design).predictor(design)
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
