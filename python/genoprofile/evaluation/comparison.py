"""Several scores, measured on the same people."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import TYPE_CHECKING, Any

import polars as pl

from genoprofile.evaluation.metrics import paired_difference
from genoprofile.evaluation.performance import Performance, metrics_table, rounded
from genoprofile.runtime.display import Summarized

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Summarized):
    """What `gp.evaluate` returns for several scores. `comparison[name]` is one score's result.

    Example:
        >>> people = gp.simulate.genotypes(samples=300, variants=30)
        >>> disease = gp.simulate.liability(people, causal=3)
        >>> lasso, forest = (m.fit(disease.cohort) for m in (gp.GeneRaVE(), gp.AUCRF(trees=20)))
        >>> new = disease.sample(cases=100, controls=100, seed=1)
        >>> gp.evaluate([lasso, forest], new).differences.select("model", "other").rows()
        [('GeneRaVE', 'AUCRF')]
    """

    performances: Mapping[str, Performance]

    def __getitem__(self, name: str) -> Performance:
        return self.performances[name]

    @property
    def metric(self) -> str:
        return next(iter(self.performances.values())).metric

    @cached_property
    def table(self) -> pl.DataFrame:
        """A row for each score."""
        return metrics_table([{"model": n} | one.row() for n, one in self.performances.items()])

    @cached_property
    def differences(self) -> pl.DataFrame:
        """For each pair, the metric of `model` less that of `other`, with a paired interval.

        Beside covariates, it is that of the two joint models, so ancestry earns neither a lead.
        """
        rows = []
        for (name, ours), (other, theirs) in combinations(self.performances.items(), 2):
            found = paired_difference(ours.held_out, theirs.held_out)
            rows.append((name, other, found.value, *found.interval))
        return pl.DataFrame(rows, ["model", "other", "difference", "low", "high"], orient="row")

    def summary(self) -> dict[str, Any]:
        """What `summary.json` holds."""
        return {
            "metric": self.metric,
            "performances": {name: one.summary() for name, one in self.performances.items()},
            "differences": self.differences.to_dicts(),
        }

    def plot(self) -> Figure:
        """Each score's metric, with its interval."""
        from genoprofile.plots.performance import intervals

        outcome = next(iter(self.performances.values())).held_out.outcome
        return intervals(
            self.table, "model", "value", f"held-out {outcome.metric_label}", outcome.chance
        )

    def _summary(self) -> list[str]:
        notes = (note for one in self.performances.values() for note in one.notes)
        label = next(iter(self.performances.values())).held_out.outcome.metric_label
        return [f"Held-out {label} of {len(self.performances)} scores", *dict.fromkeys(notes)]

    def _preview(self) -> pl.DataFrame:
        return rounded(self.table)
