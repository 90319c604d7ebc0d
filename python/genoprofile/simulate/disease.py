"""A simulated disease: a cohort with outcomes, the truth behind them, and more people on demand."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Self

import numpy as np
import polars as pl

from genoprofile.data import Cohort
from genoprofile.data.columns import VARIANT_COLUMNS
from genoprofile.errors import InputError
from genoprofile.runtime import checks, thread_count
from genoprofile.runtime.display import Summarized, counted
from genoprofile.simulate.common import Floats, Rows, derived_seed, generator, with_columns
from genoprofile.simulate.population import GeneratedPopulation, Population
from genoprofile.simulate.truth import CausalGenotypes, RiskModel, ScoreDistribution, Term

if TYPE_CHECKING:
    from matplotlib.figure import Figure

LEAST_PREVALENCE = 1e-6
CELL_SCHEMA = pl.Schema(
    {
        "term": pl.Int64(),
        "genotypes": pl.List(pl.Int64()),
        "group": pl.Int64(),
        "share": pl.Float64(),
        "relative_risk": pl.Float64(),
    }
)


def check_prevalence(value: object) -> None:
    checks.number("prevalence", value, LEAST_PREVALENCE, 1 - LEAST_PREVALENCE)


@dataclass(frozen=True, eq=False)
class DiseaseModel:
    """What a kind of disease decides."""

    name: str
    rows: Rows  # the causal variants, in the order in which terms count them
    model: RiskModel
    causal: pl.DataFrame  # one row for each of them
    cells: pl.DataFrame = field(default_factory=CELL_SCHEMA.to_frame)
    groups: Mapping[str, Term] = field(default_factory=dict)  # become columns of `samples`

    def annotated(self, cohort: Cohort, people: CausalGenotypes) -> Cohort:
        columns = [pl.Series("risk", self.model.risks(people))]
        for name, term in self.groups.items():
            columns.append(pl.Series(name, people.sums([term]).astype(np.int8)))
        return with_columns(cohort, columns)


@dataclass(frozen=True, eq=False, repr=False)
class Disease(Summarized):
    """`prevalence`, `best_auc` and `observed_h2` describe the population, not one cohort.

    Example:
        >>> disease = gp.simulate.liability(gp.simulate.genotypes(samples=50, variants=40))
        >>> disease.prevalence, len(disease.causal), disease.cohort.shape
        (0.3, 30, (50, 40))
    """

    cohort: Cohort
    causal: pl.DataFrame
    cells: pl.DataFrame  # each multi-locus genotype's risk group, where the model has such
    prevalence: float
    best_auc: float  # of the true risk
    observed_h2: float  # the variance of the risk, over that of the outcome
    _population: Population
    _cause: DiseaseModel
    _handed_out: dict[tuple[int, int, int], Rows] = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        population: Population,
        cause: DiseaseModel,
        reference: CausalGenotypes,
        scores: Floats,
        prevalence: float | None,
    ) -> Self:
        """Draws outcomes, once the reference people's scores are moved to any given prevalence."""
        spread, link = ScoreDistribution.of(scores), cause.model.link
        shift = 0.0 if prevalence is None else spread.shift_for(link, prevalence)
        cause = replace(cause, model=cause.model.shifted(shift))
        risks = spread.risks(link, shift)
        cases, controls = risks * spread.shares, (1 - risks) * spread.shares
        mean = float(cases.sum())
        outranked = np.cumsum(controls) - controls / 2

        cohort = cause.annotated(population.cohort, population.members(cause.rows))
        uniform = generator(population.seed, "outcomes").random(cohort.shape[0])
        outcome = pl.Series("outcome", uniform < cohort.samples["risk"].to_numpy())
        return cls(
            cohort=with_columns(cohort, [outcome]),
            causal=reference.described(cohort.variants[cause.rows], cause.causal),
            cells=cause.cells,
            prevalence=mean if prevalence is None else float(prevalence),
            best_auc=float((cases * outranked).sum() / (mean * (1 - mean))),
            observed_h2=float(((risks - mean) ** 2 * spread.shares).sum() / (mean * (1 - mean))),
            _population=population,
            _cause=cause,
        )

    @property
    def risk(self) -> Floats:
        """Each person's true chance of the disease, in the order of `cohort`."""
        return self.cohort.samples["risk"].to_numpy()

    @property
    def left(self) -> tuple[int, int] | None:
        """The numbers of cases and controls that `sample` can still give; None for no limit."""
        if isinstance(self._population, GeneratedPopulation):
            return None
        cases, controls = self._pools()
        return len(cases), len(controls)

    def sample(
        self, *, cases: int, controls: int, seed: int = 0, threads: int | None = None
    ) -> Cohort:
        """Exactly so many cases and controls. The same request gives the same people again.

        A generated source gives new people. Any other gives people of `cohort`, under their own
        IDs, and never gives one person to two different requests.

        Args:
            cases: How many cases.
            controls: How many controls.
            seed: Change it for other people.
            threads: Threads to use; by default, all available cores.

        Returns:
            A cohort with outcomes, and each person's true `risk`.

        Example:
            >>> disease = gp.simulate.liability(gp.simulate.genotypes(samples=50, variants=40))
            >>> disease.sample(cases=20, controls=30).shape
            (50, 40)
        """
        checks.whole("cases", cases, 0, checks.MAX_SAMPLES)
        checks.whole("controls", controls, 0, checks.MAX_SAMPLES)
        checks.seed(seed)
        if cases + controls == 0:
            raise InputError("Ask for at least one case or control.")
        population, cause = replace(self._population, threads=thread_count(threads)), self._cause
        if not isinstance(population, GeneratedPopulation):
            return self.cohort.take_samples(self._hand_out(cases, controls, seed))
        truth = str((cause.rows.tolist(), cause.model.intercepts, population.source.people.seed))
        key = derived_seed(seed, "sample", cases, controls, population.seed, truth)
        drawn = population.draw(cause.model, cause.rows, self.prevalence, cases, controls, key)
        return cause.annotated(*drawn)

    def restocked(self) -> Self:
        """The same disease, as it was before `sample` had handed out anyone."""
        return replace(self, _handed_out={})

    def _pools(self) -> tuple[Rows, Rows]:
        is_case = self.cohort.samples["outcome"].to_numpy()
        is_left = np.ones(len(is_case), dtype=bool)
        for rows in self._handed_out.values():
            is_left[rows] = False
        return np.flatnonzero(is_left & is_case), np.flatnonzero(is_left & ~is_case)

    def _hand_out(self, cases: int, controls: int, seed: int) -> Rows:
        request = cases, controls, seed
        if request not in self._handed_out:
            pools = self._pools()
            if cases > len(pools[0]) or controls > len(pools[1]):
                left = f"{counted(len(pools[0]), 'case')} and {counted(len(pools[1]), 'control')}"
                raise self._population.run_out(left)
            rng = generator(seed, "sample")
            chosen = [rng.choice(p, n, replace=False) for p, n in zip(pools, request, strict=False)]
            self._handed_out[request] = np.sort(np.concatenate(chosen))
        return self._handed_out[request]

    def plot(self) -> Figure:
        """The ROC curve of the true risk in `cohort`, which no model can beat but by uniform."""
        from genoprofile.outcomes.roc import roc_curve
        from genoprofile.plots import basic

        curve = roc_curve(self.risk, self.cohort.samples["outcome"].to_numpy())
        return basic.lines(curve, "false_positive_rate", "true_positive_rate", diagonal=True)

    @property
    def description(self) -> str:
        causal = counted(len(self.causal), "causal variant")
        return (
            f"Simulated disease: {self._cause.name}, {causal}\n"
            f"Prevalence {self.prevalence:.3g}; best possible AUC {self.best_auc:.3f}"
        )

    def _summary(self) -> list[str]:
        cases = int(self.cohort.samples["outcome"].sum())
        return [
            *self.description.splitlines(),
            f"Cohort of {counted(cases, 'case')} and "
            f"{counted(self.cohort.shape[0] - cases, 'control')}",
        ]

    def _preview(self) -> pl.DataFrame:
        return self.causal.drop(VARIANT_COLUMNS[1:])
