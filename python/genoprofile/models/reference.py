"""Places a score among those of a reference panel's people of like ancestry (Khan et al. 2022)."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from genoprofile import _core
from genoprofile.data import Cohort
from genoprofile.data.ploidy import autosomal
from genoprofile.errors import InputError
from genoprofile.matching import Match, matched
from genoprofile.models.panel import Panel, evenly, slopes_on
from genoprofile.models.scorer import Record, expect
from genoprofile.models.sums import Sum, missing_shares
from genoprofile.runtime import Task
from genoprofile.runtime.display import counted
from genoprofile.stats.arrays import Flags, Floats, Rows
from genoprofile.stats.regression import weighted_sum
from genoprofile.structure.projection import Projection

FEWEST_PEOPLE = 30
# For the components. Spread over the genome, so many are in little LD.
MOST_VARIANTS, ENOUGH_VARIANTS = 20_000, 3000
# With fewer calls than this, or than half the variants, a person's ancestry is not known.
FEWEST_CALLS = 500
FAR = 1.5  # times the farthest that anyone in the reference lies along a component


@dataclass(frozen=True, eq=False)
class Placement:
    z_scores: Floats  # NaN where ancestry is not known
    is_far: Flags

    @property
    def percentiles(self) -> Floats:
        return np.array([50 * math.erfc(-z / math.sqrt(2)) for z in self.z_scores.tolist()])


@dataclass(frozen=True, eq=False)
class Reference:
    people: int
    projection: Projection | None  # to standardised components; None if the panel shows none
    terms: pl.DataFrame  # for the intercept and each component: `mean`, `log_variance`, `limit`
    # For each of the model's variants: `is_called` in the reference and, for a linear model, its
    # `variance_share` and what each component adds to its mean contribution (`pc1`, ...).
    variants: pl.DataFrame
    panel: Panel

    @classmethod
    def of(
        cls, cohort: Cohort, found: Match, scores: Floats, weights: Floats | None, threads: int
    ) -> Self:
        """From the reference's genetic scores. `weights` are a linear model's, per copy."""
        if len(scores) < FEWEST_PEOPLE or not np.ptp(scores):
            raise InputError(
                f"A reference needs {FEWEST_PEOPLE} or more people whose scores vary; this one has "
                f"{len(scores):,}, with {len(np.unique(scores)):,} distinct scores."
            )
        informative = cohort.take_variants(_ancestry_variants(cohort, found, threads))
        projection, components = _components(informative, threads)
        design = np.column_stack([np.ones(len(scores)), components])
        mean = np.linalg.lstsq(design, scores)[0]
        squares = (scores - design @ mean) ** 2 * len(scores) / (len(scores) - len(mean))
        limits = np.ceil(FAR * abs(design).max(axis=0))
        terms = {"mean": mean, "log_variance": _log_variance(design, squares), "limit": limits}
        moments = found.genotypes.moments(threads)
        variants: dict[str, Flags | Floats] = {"is_called": moments.called > 0}
        if weights is not None:
            variances = weights**2 * np.nan_to_num(moments.variances)
            variants["variance_share"] = variances / (variances.sum() or 1)
            if projection:
                slopes = np.nan_to_num(slopes_on(found.genotypes, components, threads))
                variants |= dict(zip(projection.names, weights * slopes.T, strict=True))
        panel = Panel.of(informative, threads, components if projection else None)
        return cls(len(scores), projection, pl.DataFrame(terms), pl.DataFrame(variants), panel)

    def describe(self) -> str:
        count = len(self.terms) - 1
        adjusted = f"adjusted for {counted(count, 'principal component')}"
        return (
            f"Percentiles are among {self.people:,} people of a reference, "
            f"{adjusted if count else 'which shows no population stratification'}."
        )

    def sums(self, found: Match, rows: Rows | None) -> list[Sum]:
        """What each person's missing calls, all among `rows`, take from the variance and means."""
        columns = self.variants.drop("is_called")
        return [Sum.of_missing(found.genotypes, column.to_numpy(), rows) for column in columns]

    def place(self, cohort: Cohort, scores: Floats, lost: list[Floats], threads: int) -> Placement:
        """`lost` has the results of `sums`."""
        components = self._project(cohort, threads)
        design = np.column_stack([np.ones(len(scores)), components])
        limits = self.terms["limit"].to_numpy()
        means = weighted_sum(design, self.terms["mean"].to_numpy())
        bounded = design.clip(-limits, limits)
        variances = np.exp(weighted_sum(bounded, self.terms["log_variance"].to_numpy()))
        if lost:
            # A missing call adds the mean of all ancestries, and nothing to the variance.
            variances *= (1 - lost[0]).clip(1e-12)
            for slope, component in zip(lost[1:], components.T, strict=True):
                means -= slope * component
        genotypes = matched(self.panel.variants, cohort, threads=threads)[0].genotypes
        is_far = self.panel.is_far(genotypes, components, threads)
        return Placement(
            (scores - means) / np.sqrt(variances), is_far | (abs(design) > limits).any(1)
        )

    def _project(self, cohort: Cohort, threads: int) -> Floats:
        """Each person by their own calls, since missing ones would draw them to the origin."""
        if self.projection is None:
            return np.zeros((cohort.shape[0], 0))
        table = self.projection.table
        genotypes = matched(table, cohort, threads=threads)[0].genotypes
        means, task = 2 * table["frequency"].to_numpy(), Task("Projecting", threads)
        scores = _core.structure.product(task, genotypes.view, means, self.projection.loadings)
        called = len(table) - missing_shares(genotypes, np.ones(len(table)), threads)
        called[called < min(FEWEST_CALLS, len(table) / 2)] = np.nan
        return np.asarray(scores * (len(table) / called)[:, None])

    def to_record(self) -> Record:
        tables = {"terms": self.terms, "variants": self.variants}
        if self.projection:
            tables["loadings"] = self.projection.table
        return Record(
            "reference", {"people": self.people}, tables, {"panel": self.panel.to_record()}
        )

    @classmethod
    def from_record(cls, record: Record, variants: int) -> Self:
        tables = record.tables
        projection = Projection(tables["loadings"]) if "loadings" in tables else None
        names = projection.names if projection else []
        for column in "mean", "log_variance", "limit":
            record.numbers("terms", column, 1 + len(names))
        columns = tables["variants"].columns
        is_known = columns in (["is_called"], ["is_called", "variance_share", *names])
        expect(
            is_known and tables["variants"].dtypes[0] == pl.Boolean,
            "the reference has other columns",
        )
        for column in columns:
            record.numbers("variants", column, variants)
        panel = Panel.from_record(record.parts["panel"], len(names))
        return cls(
            int(record.number("people")), projection, tables["terms"], tables["variants"], panel
        )


def _ancestry_variants(cohort: Cohort, found: Match, threads: int) -> Rows:
    """Common autosomal ones: the model's own if it has enough, since whoever is scored has them."""
    is_autosomal = autosomal(cohort)
    own = np.unique(found.index[found.index >= 0])
    own = own[is_autosomal[own]]
    rows = own if len(own) >= 2 * ENOUGH_VARIANTS else np.flatnonzero(is_autosomal)
    rows = evenly(rows, 10 * MOST_VARIANTS)
    moments = cohort.genotypes.take_variants(rows).moments(threads)
    is_common = (abs(moments.frequencies - 0.5) <= 0.45) & (moments.called >= 0.9 * cohort.shape[0])
    return evenly(rows[is_common & (moments.variances > 0)], MOST_VARIANTS)


def _components(cohort: Cohort, threads: int) -> tuple[Projection | None, Floats]:
    """The significant ones, each with a standard deviation of 1."""
    from genoprofile.structure.pca import pca

    found = pca(cohort, "auto", threads=threads) if cohort.shape[1] >= 20 else None
    if found is None or not found.standing_out:
        return None, np.zeros((cohort.shape[0], 0))
    projection = found.projection.first(found.standing_out)
    scores = found.scores.select(projection.names).to_numpy()
    return projection.scaled(1 / scores.std(axis=0)), scores / scores.std(axis=0)


def _log_variance(design: Floats, squares: Floats) -> Floats:
    """Gamma regression with a log link, by Fisher scoring. A weak ridge serves small panels."""
    penalty = np.diag([0.0] + [4.0] * (design.shape[1] - 1))
    weights = np.append(np.log(squares.mean()), np.zeros(design.shape[1] - 1))
    for _ in range(50):
        gradient = design.T @ (squares / np.exp(design @ weights) - 1) - penalty @ weights
        step = np.linalg.solve(design.T @ design + penalty, gradient)
        weights += step / max(1, abs(design @ step).max())
        if abs(step).max() < 1e-9:
            break
    return weights
