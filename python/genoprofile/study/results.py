"""A finished study, as users get it."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from genoprofile.runtime.display import Summarized
from genoprofile.runtime.files import PathLike
from genoprofile.study import folder
from genoprofile.study.findings import Findings
from genoprofile.study.report.words import answer

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class Study(Findings, Summarized):
    """What `gp.profile` returns. Its metrics are held out for the whole procedure, the choice of
    method included; `performance` has them all.

    Example:
        >>> people = gp.simulate.genotypes(samples=500, variants=30)
        >>> study = gp.profile(gp.simulate.liability(people, causal=3).cohort, methods="lasso")
        >>> study.comparison["method"].to_list()
        ['Stack', 'PenalizedRegression']
    """

    def write(self, out: PathLike, *, overwrite: bool = False) -> None:
        """Writes report.html, best.model, summary.json and the tables.

        Args:
            out: The folder.
            overwrite: Replaces earlier results there.
        """
        from genoprofile.study.report.study_page import page

        with folder.reserved(Path(out), folder.STUDY, overwrite, self.given.inputs):
            folder.write(
                Path(out), folder.STUDY, self.summary(), self.tables(), page(self), self.model
            )

    def plot(self) -> Figure:
        """The comparison of methods."""
        from genoprofile.plots.performance import comparison

        return comparison(self.comparison, self.outcome)

    def _summary(self) -> list[str]:
        return [*answer(self), *self.economies]

    def _preview(self) -> pl.DataFrame:
        shown = self.comparison.drop("partial_auc", "gain_low", "gain_high", strict=False)
        return shown.with_columns(pl.selectors.float().round(3) + 0.0)
