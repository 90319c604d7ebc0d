"""The held-out metrics of one score."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from genoprofile.errors import InputError
from genoprofile.evaluation import calibration, effects, metrics
from genoprofile.evaluation.held_out import HeldOut
from genoprofile.outcomes import Binary, OutcomeKind, Survival, roc
from genoprofile.runtime import serial_blas
from genoprofile.runtime.display import Summarized
from genoprofile.stats.intervals import Interval

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# What `summary()` holds, under the attributes' own names.
METRICS = [
    "outcome_kind", "people", "metric", "value", "interval", "auc", "auc_interval", "partial_auc",
    "covariate_auc", "covariate_value", "joint_value", "gain", "gain_interval", "effect_per_sd",
    "effect_interval", "calibration_slope", "calibration_slope_interval", "rmse", "liability_r2",
    "liability_r2_interval",
]  # fmt: skip
GROUP_COLUMNS = {
    "value": "interval",
    "gain": "gain_interval",
    "effect_per_sd": "effect_interval",
    "calibration_slope": "calibration_slope_interval",
    "liability_r2": "liability_r2_interval",
}


@dataclass(frozen=True, eq=False, repr=False)
class Performance(Summarized):
    """Metrics on held-out people, each with a 95% interval. One that does not apply is None.

    `gp.cross_validate` and `gp.evaluate` return it.

    Example:
        >>> people = gp.simulate.genotypes(samples=400, variants=30)
        >>> cohort = gp.simulate.liability(people, causal=3, h2=0.8).cohort
        >>> result = gp.cross_validate(gp.PenalizedRegression(), cohort)
        >>> result.metric, result.interval[0] > 0.5, result.gain
        ('auc', True, None)
    """

    held_out: HeldOut
    selection: pl.DataFrame | None = None  # the share of folds that chose each variant
    groups: Mapping[str, Performance] = field(default_factory=dict)  # for each level of `by=`
    notes: tuple[str, ...] = ()

    @property
    def predictions(self) -> pl.DataFrame:
        """Each person's held-out score, beside the outcome."""
        return self.held_out.table

    @property
    def people(self) -> int:
        return len(self.held_out.repeats[0].table)

    @property
    def outcome_kind(self) -> OutcomeKind:
        return self.held_out.outcome.kind

    @property
    def metric(self) -> str:
        """What `value` is: "auc", "r2" or "c_index"."""
        return self.held_out.outcome.metric

    @cached_property
    def _estimate(self) -> metrics.Estimate:
        return metrics.metric(self.held_out, self.held_out.column("score"))

    @property
    def value(self) -> float:
        return self._estimate.value

    @property
    def interval(self) -> Interval:
        return self._estimate.interval

    @property
    def auc(self) -> float | None:
        return self.value if self.metric == "auc" else None

    @property
    def auc_interval(self) -> Interval | None:
        return self.interval if self.metric == "auc" else None

    @property
    def r2(self) -> float | None:
        """The squared correlation of the score with the trait, with the correlation's sign."""
        return self.value if self.metric == "r2" else None

    @property
    def c_index(self) -> float | None:
        return self.value if self.metric == "c_index" else None

    @cached_property
    def _partial_aucs(self) -> list[float]:
        outcome, score = self.held_out.outcome, self.held_out.column("score")
        if not isinstance(outcome, Binary):
            return []
        return [roc.partial_auc(score[r], outcome.is_case[r]) for r in self.held_out.test_sets]

    @property
    def partial_auc(self) -> float | None:
        """The raw area at false-positive rates up to 0.1; chance gives 0.005."""
        return float(np.mean(self._partial_aucs)) if self._partial_aucs else None

    @property
    def rmse(self) -> float | None:
        if not (self.metric == "r2" and self.held_out.is_predictor):
            return None
        errors = self.held_out.column("score") - self.held_out.outcome.values
        return float(np.sqrt((errors**2).mean()))

    @cached_property
    def _increment(self) -> metrics.Increment | None:
        return metrics.increment(self.held_out)

    @property
    def covariate_value(self) -> float | None:
        """The metric of the covariates alone."""
        return self._increment.alone.value if self._increment else None

    @property
    def covariate_auc(self) -> float | None:
        return self.covariate_value if self.metric == "auc" else None

    @property
    def joint_value(self) -> float | None:
        """The metric of score and covariates together; `value`, if the model holds them all."""
        return self._increment.joint.value if self._increment else None

    @property
    def gain(self) -> float | None:
        """The incremental metric: `joint_value` less `covariate_value`."""
        return self._increment.gain.value if self._increment else None

    @property
    def gain_interval(self) -> Interval | None:
        return self._increment.gain.interval if self._increment else None

    @cached_property
    @serial_blas()
    def _effect(self) -> effects.Slope | None:
        return effects.effect_per_sd(self.held_out)

    @property
    def effect_per_sd(self) -> float | None:
        """The odds ratio, slope or hazard ratio for one standard deviation of the genetic score."""
        effect = self.held_out.outcome.effect
        return float(effect(np.array([self._effect.value]))[0]) if self._effect else None

    @property
    def effect_interval(self) -> Interval | None:
        if not self._effect:
            return None
        low, high = self.held_out.outcome.effect(np.array(self._effect.interval)).tolist()
        return low, high

    @property
    def effect_p_value(self) -> float | None:
        return self._effect.p_value if self._effect else None

    @property
    def signal(self) -> bool:
        """Whether the genetic score goes with the outcome, beyond the covariates and chance."""
        return bool(self._effect and self._effect.interval[0] > 0)

    @cached_property
    @serial_blas()
    def _slope(self) -> effects.Slope | None:
        return effects.calibration_slope(self.held_out)

    @property
    def calibration_slope(self) -> float | None:
        return self._slope.value if self._slope else None

    @property
    def calibration_slope_interval(self) -> Interval | None:
        return self._slope.interval if self._slope else None

    @cached_property
    def _liability(self) -> tuple[float, Interval] | None:
        return effects.liability_r2(self.held_out)

    @property
    def liability_r2(self) -> float | None:
        """The share of the variance in liability that the score adds. It needs `prevalence=`."""
        return self._liability[0] if self._liability else None

    @property
    def liability_r2_interval(self) -> Interval | None:
        return self._liability[1] if self._liability else None

    @cached_property
    def calibration(self) -> pl.DataFrame:
        """Observed and predicted risk, or trait, by tenth of the score."""
        return calibration.deciles(self.held_out)

    @cached_property
    @serial_blas()
    def tails(self) -> pl.DataFrame:
        """The top 1, 5, 10 and 20% of the genetic score against its middle fifth."""
        return effects.tails(self.held_out)

    @cached_property
    def by_group(self) -> pl.DataFrame | None:
        """A row for each level of `by=`. `groups` has each level's whole result."""
        rows = [{"group": name} | one.row() for name, one in self.groups.items()]
        return metrics_table(rows) if rows else None

    @cached_property
    def folds(self) -> pl.DataFrame | None:
        """Each fold's metrics."""
        if not (keys := self.held_out.keys):
            return None
        columns: dict[str, Any] = {self.metric: self._estimate.by_test_set}
        if self._partial_aucs:
            columns["partial_auc"] = pl.Series(self._partial_aucs)
        if self._increment:
            columns[f"covariate_{self.metric}"] = self._increment.alone.by_test_set
            columns["gain"] = self._increment.gain.by_test_set
        firsts = [rows[0] for rows in self.held_out.test_sets]
        return self.predictions.select(keys)[firsts].with_columns(**columns)

    def roc(self, score: str = "score") -> pl.DataFrame:
        """The ROC curve. Scores are ranked within each fold, whose models differ in scale."""
        if not isinstance(outcome := self.held_out.outcome, Binary):
            raise InputError(
                f"A ROC curve needs cases and controls; this outcome is {outcome.kind}."
            )
        return roc.roc_curve(self.held_out.ranks(self.held_out.column(score)), outcome.is_case)

    def survival_curves(self) -> pl.DataFrame:
        """Kaplan-Meier curves for the lowest fifth of the genetic score, the middle and the top."""
        once = self.held_out.repeats[0]
        if not isinstance(once.outcome, Survival):
            raise InputError(f"Survival curves need times; this outcome is {once.outcome.kind}.")
        return calibration.survival_curves(once, once.outcome)

    def row(self) -> dict[str, Any]:
        """The main metrics, with each interval as `_low` and `_high`."""
        row: dict[str, Any] = {"people": self.people}
        for name, interval in GROUP_COLUMNS.items():
            low, high = getattr(self, interval) or (None, None)
            row |= {name: getattr(self, name), f"{name}_low": low, f"{name}_high": high}
        return row

    def summary(self) -> dict[str, Any]:
        """What `summary.json` holds: the attributes, under their own names."""
        frames = {"calibration": self.calibration, "tails": self.tails, "by_group": self.by_group}
        return (
            {name: getattr(self, name) for name in ["signal", *METRICS, "effect_p_value"]}
            | {name: None if table is None else table.to_dicts() for name, table in frames.items()}
            | {"notes": list(self.notes)}
        )

    def plot(self) -> Figure:
        """The ROC curve, predicted against observed, or Kaplan-Meier curves by score group."""
        from genoprofile.plots import performance as plots

        if self.outcome_kind == "survival":
            return plots.survival(self.survival_curves())
        if self.outcome_kind == "quantitative":
            return plots.scatter(self.predictions, is_calibrated=self.held_out.is_predictor)
        names = {"score": "model", "covariate_score": "covariates alone"}
        return plots.roc({names[c]: self.roc(c) for c in names if c in self.predictions})

    def _summary(self) -> list[str]:
        outcome = self.held_out.outcome
        kind, label = "Cross-validated" if self.held_out.keys else "Held-out", outcome.metric_label
        lines = [f"{kind} {label} {with_interval(self.value, self.interval)}"]
        if self.partial_auc is not None:
            lines[0] += f"; partial AUC {self.partial_auc:.4f} (chance 0.005)"
        if self.gain is not None:
            gain = with_interval(self.gain, self.gain_interval, "+z.3f")
            lines.append(
                f"Covariates alone {self.covariate_value:z.3f}; incremental {label} {gain}"
            )
        if self.effect_per_sd is not None:
            effect = with_interval(self.effect_per_sd, self.effect_interval, "#.3g")
            lines.append(f"{outcome.effect_label.capitalize()} per standard deviation {effect}")
        if self.liability_r2 is not None:
            lines.append(
                f"Liability R² {with_interval(self.liability_r2, self.liability_r2_interval)}"
            )
        return [*lines, *self.notes]

    def _preview(self) -> pl.DataFrame | None:
        return self.selection if self.by_group is None else rounded(self.by_group)


def metrics_table(rows: list[dict[str, Any]]) -> pl.DataFrame:
    return pl.DataFrame(rows, infer_schema_length=None).cast({pl.Null: pl.Float64})


def rounded(table: pl.DataFrame) -> pl.DataFrame:
    """For a terminal: the estimates that apply, without their intervals."""
    shown = [c for c in table if c.count() and not c.name.endswith(("_low", "_high"))]
    return pl.DataFrame(shown).with_columns(pl.selectors.float().round(3) + 0.0)


def with_interval(value: float, interval: Interval | None, form: str = "z.3f") -> str:
    low, high = interval or (value, value)
    return f"{value:{form}} (95% interval {low:{form}} to {high:{form}})"
