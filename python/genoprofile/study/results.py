"""What a study found."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from genoprofile import _core
from genoprofile.data import Cohort
from genoprofile.evaluation.validation import Performance
from genoprofile.models.model import Model
from genoprofile.quality.qc import QualityControl
from genoprofile.runtime.display import Summarized
from genoprofile.runtime.files import PathLike
from genoprofile.stats.regression import sigmoid
from genoprofile.study import folder
from genoprofile.study.report.words import answer

if TYPE_CHECKING:
    from matplotlib.figure import Figure

LEVEL, STRONG_EVIDENCE = 0.05, 10
BLEND, BASELINE = "Stack", "Covariates alone"


@dataclass(frozen=True, eq=False, repr=False)
class Study(Summarized):
    """Its figures are held out for the whole procedure, the choice of method included."""

    model: Model  # the best method or blend, fitted to everyone
    performance: Performance
    swap: Performance | None  # its `gain` is over the same models with like people's genotypes
    models: Mapping[str, Model]  # each method, fitted to everyone
    performances: Mapping[str, Performance]
    fold_models: tuple[Model, ...]  # what the procedure gave without each fold
    given: Cohort
    cohort: Cohort  # the people and variants used, with ancestry components as covariates
    qc: QualityControl | None
    association: pl.DataFrame  # single-variant score tests
    pairs: pl.DataFrame | None  # tests of interaction among the models' leading variants
    options: Mapping[str, Any]
    economies: tuple[str, ...]  # where size made a method cheaper, or skipped it
    cautions: tuple[str, ...]
    resumed: int  # the fits that an earlier run had finished

    @property
    def auc(self) -> float:
        return self.performance.auc

    @property
    def auc_interval(self) -> tuple[float, float]:
        return self.performance.auc_interval

    @property
    def partial_auc(self) -> float:
        return self.performance.partial_auc

    @property
    def covariate_auc(self) -> float | None:
        return self.performance.covariate_auc

    @property
    def gain(self) -> float | None:
        return self.performance.gain

    @property
    def gain_interval(self) -> tuple[float, float] | None:
        return self.performance.gain_interval

    @property
    def predictions(self) -> pl.DataFrame:
        return self.performance.predictions

    @property
    def selection(self) -> pl.DataFrame:
        assert self.performance.selection is not None
        return self.performance.selection

    @property
    def signal(self) -> bool:
        """Whether the variants predict better than chance, and add to any covariates."""
        if self.model.variants.is_empty():
            return False
        if self.gain_interval and self.swap and self.swap.gain_interval:
            return self.gain_interval[0] > 0 and self.swap.gain_interval[0] > 0
        return self.auc_interval[0] > 0.5

    @property
    def method(self) -> str:
        if self.model.details["members"].is_empty():
            return BASELINE if self.cohort.covariates else "none"
        return self.model.method

    @cached_property
    def comparison(self) -> pl.DataFrame:
        """The procedure's row, then each method's, best first. The best row flatters its method."""
        weights = dict(self.model.details["members"].select("method", "weight").iter_rows())
        ranked = sorted(self.performances.items(), key=lambda entry: -entry[1].auc)
        rows = [
            _row(name, found) | {"variants": len(model.variants), "weight": weight}
            for name, found, model, weight in [
                (BLEND, self.performance, self.model, None),
                *((n, found, self.models[n], weights.get(n, 0.0)) for n, found in ranked),
            ]
        ]
        if self.cohort.covariates:
            alone = self.predictions.select("outcome", "fold", score="covariate_score")
            rows.append(_row(BASELINE, Performance.of(alone, self.cohort.groups)) | {"variants": 0})
        return pl.DataFrame(rows)

    @cached_property
    def variants(self) -> pl.DataFrame:
        """The model's variants, with the share of folds that chose each, and its test alone.

        A lasso keeps many null variants in every fold, so `significant` marks those that pass
        Bonferroni's correction alone, or are in a set that passes the search's permutation test.
        """
        chosen = self.selection.rename({"frequency": "selection_frequency"})
        alone = self.association.select("variant_id", "odds_ratio", "p_value", "neg_log10_p")
        table = self.model.variants
        for more in chosen, alone:
            table = table.join(more, "variant_id", "left", maintain_order="left")
        passed = self.associated
        if self.searcher:
            # Without permutations there are no p-values, so the evidence must be strong.
            is_clear = (pl.col("p_value") <= LEVEL).fill_null(pl.col("evidence") >= STRONG_EVIDENCE)
            sets = self.searcher.details["sets"].filter(is_clear, pl.col("used"))
            passed += [name for names in sets["variant_ids"] for name in names]
        return table.with_columns(
            pl.col("selection_frequency").fill_null(0),
            significant=pl.col("variant_id").is_in(pl.Series(passed, dtype=pl.String).implode()),
        )

    @cached_property
    def deciles(self) -> pl.DataFrame:
        """Observed and predicted risk by tenth of the held-out score; people who tie share a row.

        With a prevalence, people are weighted to stand for the population.
        """
        is_case, score = (self.predictions[name].to_numpy() for name in ("outcome", "score"))
        share = float(is_case.mean())
        prevalence = self.options["prevalence"] or share
        factors = prevalence / share, (1 - prevalence) / (1 - share)
        weight = np.where(is_case, *factors)
        _, level = np.unique(score, return_inverse=True)
        mass = np.bincount(level, weight) / weight.sum()
        decile = (10 * (mass.cumsum() - mass / 2)).astype(np.int64)[level] + 1
        risk = sigmoid(score + np.log(factors[0] / factors[1]))
        people = pl.DataFrame({"decile": decile, "case": is_case, "risk": risk, "weight": weight})

        def mean(name: str) -> pl.Expr:
            return (pl.col(name) * pl.col("weight")).sum() / pl.sum("weight")

        by_decile = people.sort("decile", maintain_order=True).partition_by("decile")
        return pl.concat(
            part.select(
                pl.first("decile"),
                people=pl.len(),
                cases=pl.sum("case"),
                observed=mean("case"),
                predicted=mean("risk"),
            )
            for part in by_decile
        )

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
        """The rows of `pairs` that are significant."""
        return (
            []
            if self.pairs is None
            else self.pairs.filter(pl.col("bonferroni") <= LEVEL).to_dicts()
        )

    def tables(self) -> dict[str, pl.DataFrame]:
        names = ["comparison", "variants", "selection", "predictions", "deciles", "association"]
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
        figures = ["auc", "auc_interval", "partial_auc", "covariate_auc", "gain", "gain_interval"]
        cases = int(self.predictions["outcome"].sum())
        return {name: getattr(self, name) for name in ["signal", *figures, "method"]} | {
            "members": self.model.details["members"].to_dicts(),
            "cases": cases,
            "controls": len(self.predictions) - cases,
            "covariates": self.cohort.covariates,
            "notes": [*self.economies, *self.cautions],
            "options": dict(self.options),
            "methods": {name: dict(model.options) for name, model in self.models.items()},
            "version": _core.VERSION,
            "variants": self.model.variants["variant_id"].to_list(),
        }

    def write(self, out: PathLike, *, overwrite: bool = False) -> None:
        """Writes report.html, best.model, summary.json and the tables into a folder."""
        folder.write(self, Path(out), overwrite=overwrite)

    def plot(self) -> Figure:
        """The comparison of methods."""
        from genoprofile.plots import performance

        return performance.comparison(self.comparison)

    def _summary(self) -> list[str]:
        return [*answer(self), *self.economies]

    def _preview(self) -> pl.DataFrame:
        shown = self.comparison.drop("partial_auc", "gain_low", "gain_high", strict=False)
        return shown.with_columns(pl.selectors.float().round(3) + 0.0)


def _row(name: str, found: Performance) -> dict[str, Any]:
    low, high = found.auc_interval
    row = {"method": name, "auc": found.auc, "auc_low": low, "auc_high": high}
    row["partial_auc"] = found.partial_auc
    if found.gain_interval:
        row |= {
            "gain": found.gain,
            "gain_low": found.gain_interval[0],
            "gain_high": found.gain_interval[1],
        }
    return row
