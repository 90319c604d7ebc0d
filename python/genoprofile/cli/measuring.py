"""What `evaluate` and `validate` share: the groups to measure within, and the results folder."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from genoprofile.cli.options import Reading

if TYPE_CHECKING:
    from genoprofile.data import Cohort
    from genoprofile.evaluation.comparison import Comparison
    from genoprofile.evaluation.subgroups import Grouping

Folder = Annotated[Path, Parameter(help="The folder for report.html, summary.json and the tables.")]
By = Annotated[
    str | None,
    Parameter(help="Also measure within each level of this column, or of inferred `ancestry`."),
]
Prevalence = Annotated[
    float | None,
    Parameter(help="The share of cases in the population, for liability R² and risks."),
]


def grouping(by: str | None, cohort: Cohort, reading: Reading) -> Grouping | None:
    """A column of a phenotype table groups people without becoming a covariate."""
    from genoprofile.io.tables.traits import labels_for

    if by is None or by in cohort.samples:
        return by
    for table in filter(None, [reading.phenotypes, reading.covariate_table]):
        if (labels := labels_for(cohort, table, by, id_column=reading.id_column)) is not None:
            return labels
    return by


@contextmanager
def results_folder(out: Path, cohort: Cohort, overwrite: bool) -> Iterator[None]:
    from genoprofile.study import folder

    with folder.reserved(out, folder.EVALUATION, overwrite, cohort.inputs):
        yield


def with_inputs(cohort: Cohort, *paths: Path | None) -> Cohort:
    return replace(cohort, inputs=(*cohort.inputs, *filter(None, paths)))


def finish(comparison: Comparison, cohort: Cohort, out: Path) -> None:
    from genoprofile.study.evaluation_folder import write

    write(comparison, cohort, out)
    first, *others = comparison.performances.values()
    print(f"\n{comparison if others else first}\nThe report is {out / 'report.html'}")
