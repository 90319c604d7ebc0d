"""What a study found."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import polars as pl

from genoprofile import _core
from genoprofile.data import Cohort
from genoprofile.evaluation.metrics import metric
from genoprofile.evaluation.performance import METRICS, Performance, metrics_table
from genoprofile.methods.base import Fitted, Method, Training
from genoprofile.models.model import Model
from genoprofile.outcomes import Outcome
from genoprofile.quality.qc import QualityControl

LEVEL, STRONG_EVIDENCE = 0.05, 10
STACK, BASELINE = "Stack", "Covariates alone"
REMOVED_SCHEMA = pl.Schema({"kind": pl.String(), "reason": pl.String(), "count": pl.Int64()})
# Attributes of `performance` that are a study's too.
SHARED = frozenset(
    [*METRICS, "r2", "c_index", "effect_p_value", "predictions", "calibration", "tails"]
)


@dataclass(frozen=True, eq=False, repr=False)
class Findings:
    model: Model  # the best method or stacked model, fitted to everyone
    performance: Performance
    models: Mapping[str, Model]  # each method, fitted to everyone
    performances: Mapping[str, Performance]
    fold_fits: tuple[tuple[Training, Method, Fitted], ...]
    variant_agreement: float  # of the final model with the fold models, from 0 to 1
    given: Cohort
    cohort: Cohort  # the people and variants used, with principal components as covariates
    qc: QualityControl | None
    screened: Mapping[str, int]  # the variants that the final fits left out, by reason
    association: pl.DataFrame  # single-variant tests
    pairs: pl.DataFrame | None  # tests of interaction among the models' leading variants
    options: Mapping[str, Any]
    command: tuple[str, ...]  # its words, if a command ran the study
    economies: tuple[str, ...]  # where size made a method cheaper, or skipped it
    cautions: tuple[str, ...]
    resumed: int  # the fits that an earlier run had finished

    def __getattr__(self, name: str) -> Any:
        if name not in SHARED:
            raise AttributeError(f"A study has no {name!r}.")
        return getattr(self.performance, name)

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *SHARED]

    @property
    def outcome(self) -> Outcome:
        return self.performance.held_out.outcome

    @cached_property
    def fold_models(self) -> tuple[Model, ...]:
        """What the procedure gave without each fold."""
        return tuple(training.model(stack, fitted) for training, stack, fitted in self.fold_fits)

    @property
    def selection(self) -> pl.DataFrame:
        assert self.performance.selection is not None
        return self.performance.selection

    @property
    def deciles(self) -> pl.DataFrame:
        return self.performance.calibration

    @property
    def signal(self) -> bool:
        """Whether the held-out genetic score goes with the outcome, beyond any covariates."""
        return not self.model.variants.is_empty() and self.performance.signal

    @property
    def members(self) -> pl.DataFrame:
        """The methods in the final model, and their weights."""
        members: pl.DataFrame = self.model.details["members"]
        return members

    @property
    def method(self) -> str:
        if self.members.is_empty():
            return BASELINE if self.cohort.covariates else "none"
        return self.model.method

    @cached_property
    def comparison(self) -> pl.DataFrame:
        """The procedure's row, then each method's, best first. The best row flatters its method."""
        weights = dict(self.members.select("method", "weight").iter_rows())
        ranked = sorted(self.performances.items(), key=lambda entry: -entry[1].value)
        rows = [
            _row(name, found) | {"variants": len(model.variants), "weight": weight}
            for name, found, model, weight in [
                (STACK, self.performance, self.model, None),
                *((n, found, self.models[n], weights.get(n, 0.0)) for n, found in ranked),
            ]
        ]
        if self.cohort.covariates:
            held_out, name = self.performance.held_out, self.performance.metric
            alone = metric(held_out, held_out.column("covariate_score"))
            values = zip(
                [name, f"{name}_low", f"{name}_high"], [alone.value, *alone.interval], strict=True
            )
            rows.append({"method": BASELINE, **dict(values), "variants": 0})
        return metrics_table(rows)

    @cached_property
    def variants(self) -> pl.DataFrame:
        """The model's variants, with the share of folds that chose each, and its test alone.

        A lasso keeps many null variants in every fold, so `significant` marks those that pass
        Bonferroni's correction alone, or are in a set that passes the search's own test.
        """
        chosen = self.selection.rename({"frequency": "selection_frequency"})
        effect = self.outcome.effect_name
        alone = self.association.select(
            "variant_id",
            pl.col(effect if effect in self.association else "beta").alias(effect),
            "p_value",
            "neg_log10_p",
        )
        table = self.model.variants
        for more in chosen, alone:
            table = table.join(more, "variant_id", "left", maintain_order="left")
        passed = self.associated
        if self.searcher:
            # Without a p-value, the log Bayes factor must be large.
            is_clear = (pl.col("p_value") <= LEVEL).fill_null(pl.col("evidence") >= STRONG_EVIDENCE)
            sets = self.searcher.details["sets"].filter(is_clear, pl.col("used"))
            passed += [name for names in sets["variant_ids"] for name in names]
        return table.with_columns(
            pl.col("selection_frequency").fill_null(0),
            significant=pl.col("variant_id").is_in(pl.Series(passed, dtype=pl.String).implode()),
        )

    @cached_property
    def removed(self) -> pl.DataFrame:
        """The samples and variants that the final model could not use, by reason."""
        before = self.cohort.preparation.removed if self.cohort.preparation else {}
        counts = Counter(before) + Counter(self.screened)
        checked = self.qc.cohort if self.qc else self.given
        counts["samples: no known outcome"] = checked.shape[0] - self.cohort.shape[0]
        parts = [(*reason.split("s: ", 1), count) for reason, count in counts.items() if count]
        return pl.DataFrame(parts, REMOVED_SCHEMA, orient="row")

    @property
    def searcher(self) -> Model | None:
        """The method's model that holds sets of interacting variants, if one was fitted."""
        return next((model for model in self.models.values() if "sets" in model.details), None)

    @property
    def associated(self) -> list[str]:
        """The variants that pass Bonferroni's correction alone, best first."""
        passed = self.association.filter(pl.col("bonferroni") <= LEVEL)
        return passed.sort("neg_log10_p", descending=True, maintain_order=True)[
            "variant_id"
        ].to_list()

    @property
    def interacting(self) -> list[dict[str, Any]]:
        """The significant rows of `pairs`. Two neighbours may only tag one untyped variant."""
        if self.pairs is None:
            return []
        return self.pairs.filter(pl.col("bonferroni") <= LEVEL, ~pl.col("local")).to_dicts()

    def tables(self) -> dict[str, pl.DataFrame]:
        names = [
            "comparison",
            "variants",
            "selection",
            "predictions",
            "deciles",
            "tails",
            "association",
        ]
        tables = {name: getattr(self, name) for name in names}
        if self.searcher:
            tables["sets"] = self.searcher.details["sets"]
        if self.pairs is not None:
            tables["interactions"] = self.pairs
        if self.qc:
            tables |= {"qc_variants": self.qc.variants, "qc_samples": self.qc.samples}
        return tables

    def summary(self) -> dict[str, Any]:
        """What `summary.json` holds."""
        names = ["signal", *METRICS, "effect_p_value", "method", "variant_agreement"]
        events, kind = int(self.outcome.values.sum()), self.outcome.kind
        return {name: getattr(self, name) for name in names} | {
            "outcome": self.cohort.outcome_name,
            "members": self.members.to_dicts(),
            "cases": events if kind == "binary" else None,
            "controls": len(self.outcome) - events if kind == "binary" else None,
            "events": events if kind == "survival" else None,
            "covariates": self.cohort.covariates,
            "removed": self.removed.to_dicts(),
            "notes": [*self.economies, *self.cautions],
            "options": dict(self.options),
            "methods": {name: dict(model.options) for name, model in self.models.items()},
            "version": _core.VERSION,
            "variants": self.model.variants["variant_id"].to_list(),
        }


def _row(method: str, found: Performance) -> dict[str, Any]:
    name, (low, high) = found.metric, found.interval
    row = {"method": method, name: found.value, f"{name}_low": low, f"{name}_high": high}
    if found.partial_auc is not None:
        row["partial_auc"] = found.partial_auc
    if found.gain_interval:
        row |= dict(
            zip(["gain", "gain_low", "gain_high"], [found.gain, *found.gain_interval], strict=True)
        )
    return row
