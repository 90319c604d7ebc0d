"""The cells of a set of variants, one for each multi-locus genotype, and their ROC curve."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import polars as pl
from numpy.typing import NDArray

from genoprofile import _core
from genoprofile.data import Cohort
from genoprofile.data.cohort import require_cohort
from genoprofile.data.covariates import CovariateCoding, risk_strata
from genoprofile.errors import InputError, examples
from genoprofile.outcomes import Binary, Outcome, roc as metrics
from genoprofile.prepare import families, prepared
from genoprofile.runtime import Task, serial_blas
from genoprofile.runtime.display import Summarized, counted
from genoprofile.stats.arrays import Floats, Rows, ratio

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MAX_ORDER = _core.epistasis.MAX_ORDER
NAME_SCHEMA = pl.Schema({"variant_ids": pl.List(pl.String), "effect_alleles": pl.List(pl.String)})
# For each kind of outcome. The cells are sorted by the last.
CELL_COLUMNS = {
    "binary": {"cases": pl.Int64, "controls": pl.Int64, "likelihood_ratio": pl.Float64},
    "quantitative": {"n": pl.Int64, "mean": pl.Float64},
    "survival": {
        "n": pl.Int64,
        "events": pl.Int64,
        "expected": pl.Float64,
        "event_ratio": pl.Float64,
    },
}


def set_names(variants: pl.DataFrame, sets: Sequence[Sequence[int]]) -> pl.DataFrame:
    """For each set of rows, the variants' IDs and the alleles that genotypes count."""
    chosen = variants["variant_id", "effect_allele"][[row for rows in sets for row in rows]]
    members = pl.DataFrame(
        {
            "set": np.repeat(np.arange(len(sets)), [len(rows) for rows in sets]),
            "variant_ids": chosen["variant_id"],
            "effect_alleles": chosen["effect_allele"],
        }
    )
    return members.group_by("set", maintain_order=True).agg(pl.all()).drop("set").cast(NAME_SCHEMA)


def group_numbers(groups: NDArray[np.integer] | None, people: int) -> NDArray[np.uint32]:
    """Numbered from 0. Without groups, everyone is in their own."""
    numbers = np.arange(people) if groups is None else np.unique(groups, return_inverse=True)[1]
    return numbers.astype(np.uint32)


def grouping_notes(cohort: Cohort, consequence: str) -> list[str]:
    """A note if some people share a group, as relatives do, and so may not be independent."""
    sizes = np.bincount(group_numbers(families(cohort), cohort.shape[0]))
    grouped = int(sizes[sizes > 1].sum())
    return [f"{grouped:,} samples share a group with others. {consequence}"] if grouped else []


def cell_index(counts: NDArray[np.int8]) -> NDArray[np.intp]:
    """Each person's place in a table with an axis of 0, 1, 2 and missing for each column."""
    index = np.zeros(len(counts), dtype=np.intp)
    for column in counts.T:
        index = 4 * index + (column & 3)
    return index


def cell_sums(index: Rows, order: int, values: Floats | None = None) -> Floats:
    """That table, holding the number of its people or the sum of their values."""
    return np.bincount(index, values, 4**order).astype(float).reshape((4,) * order)


def cell_tables(
    names: pl.DataFrame, counts: Iterable[NDArray[np.int8]], outcome: Outcome, min_cell: int = 1
) -> pl.DataFrame:
    """For each row of `names` and its genotypes, the cells of the people with every call.

    `set` is that row, and each set's highest cell comes first.
    """
    hazards = outcome.values
    if outcome.kind == "survival":
        hazards = hazards - outcome.gradient_and_weights(np.zeros(len(outcome)))[0]
    schema = pl.Schema({"set": pl.Int64, **CELL_COLUMNS[outcome.kind]})
    # Sets differ in size, so their genotypes are padded to one width.
    numbers, genotypes = [np.empty((0, len(schema)))], [np.empty((0, MAX_ORDER), np.intp)]
    for place, own in enumerate(counts):
        index, order = cell_index(own), own.shape[1]
        people, observed, expected = (
            cell_sums(index, order, values)[(slice(3),) * order]
            for values in (None, outcome.values, hazards)
        )
        if outcome.kind == "binary":
            rest = people - observed
            columns = [observed, rest, ratio(observed * rest.sum(), rest * observed.sum())]
        elif outcome.kind == "quantitative":
            columns = [people, ratio(observed, people)]
        else:
            columns = [people, observed, expected, ratio(observed, expected)]
        is_shown = people >= min_cell
        numbers.append(np.stack([np.full_like(people, place), *columns], axis=-1)[is_shown])
        genotypes.append(np.argwhere(is_shown) @ np.eye(order, MAX_ORDER, dtype=np.intp))
    cells = pl.DataFrame(np.vstack(numbers), list(schema), orient="row").fill_nan(1.0).cast(schema)
    named = names[cells["set"]].with_columns(
        genotypes=pl.lit(pl.Series(np.vstack(genotypes).astype(np.int8)))
        .arr.to_list()
        .list.head(pl.col("variant_ids").list.len())
    )
    table = pl.DataFrame([cells["set"], *named, *cells.drop("set")])
    return table.sort("set", -pl.last(), maintain_order=True)


@dataclass(frozen=True, eq=False, repr=False)
class OptimalROC(Summarized):
    """The best ROC curve that some variants can give on the very people who define it."""

    table: pl.DataFrame  # one row for each occupied cell
    curve: pl.DataFrame  # false_positive_rate, true_positive_rate
    training_auc: float
    evidence: float  # the log Bayes factor
    n: int  # the people with an outcome and every call
    notes: tuple[str, ...] = ()

    def plot(self) -> Figure:
        """The curve."""
        from genoprofile.plots import basic

        return basic.lines(self.curve, "false_positive_rate", "true_positive_rate", diagonal=True)

    def plot_table(self) -> Figure:
        """The table of one variant or a pair, as a grid."""
        from genoprofile.plots.cells import grid

        return grid(self.table)

    def _summary(self) -> list[str]:
        return [
            f"{', '.join(self.table['variant_ids'][0])}: {counted(len(self.table), 'cell')} of "
            f"{counted(self.n, 'sample')}, log Bayes factor {self.evidence:.1f}",
            f"Training AUC {self.training_auc:.3f}; on new people it will be lower.",
            *self.notes,
        ]

    def _preview(self) -> pl.DataFrame:
        return self.table.drop("variant_ids")


@serial_blas()
def optimal_roc(
    cohort: Cohort,
    variants: str | Sequence[str] | pl.Series,
    *,
    prepare: bool = True,
    threads: int | None = None,
) -> OptimalROC:
    """The cells of some variants, and the ROC curve that ranking them by likelihood ratio gives.

    Args:
        cohort: Cases and controls.
        variants: The IDs of one to eight variants.
        prepare: False skips the guards against artefacts, such as adjusting for ancestry.
        threads: How many to use; by default, all cores.

    Returns:
        The `table`, the `curve`, its `training_auc`, and in `evidence` the log Bayes factor of a
        set chosen among all the cohort's variants.

    Example:
        >>> counts = np.array([[0], [0], [1], [1], [1], [2]])
        >>> cohort = gp.Cohort.from_numpy(counts, outcome=np.array([0, 0, 0, 1, 1, 1]) == 1)
        >>> gp.optimal_roc(cohort, "variant1").table["likelihood_ratio"].to_list()
        [inf, 2.0, 0.0]
    """
    require_cohort(cohort)
    known, outcome = prepared(cohort, prepare=prepare, threads=threads).observed()
    if not isinstance(outcome, Binary):
        raise InputError(
            f"A ROC curve needs cases and controls, but this outcome is {outcome.kind}. "
            "OptimalAUC().fit(cohort).cells has the tables for any outcome."
        )
    is_case, design = outcome.is_case, CovariateCoding.fit(known, outcome).design(known.samples)
    rows = _rows_of(known, variants)
    counts = known.genotypes.take_variants(np.array(rows)).to_numpy(threads)
    is_called = (counts >= 0).all(axis=1)
    if len(np.unique(is_case[is_called])) < 2:
        raise InputError(
            f"Only {counted(int(is_called.sum()), 'sample')} have a call at each of these "
            "variants, and they are not both cases and controls."
        )
    table = cell_tables(set_names(known.variants, [rows]), [counts], outcome).drop("set")
    sizes = table.select("cases", "controls").to_numpy().ravel()
    shares = (table["cases"] / (table["cases"] + table["controls"])).to_numpy()
    scores = np.repeat(shares.repeat(2), sizes)
    classes = np.repeat(np.tile([True, False], len(table)), sizes)
    task, strata = Task("Weighing cells", threads), risk_strata(design, outcome)
    response = _core.epistasis.Response.classes(is_case)
    assessed = _core.epistasis.assess(task, known.genotypes.view, response, strata, rows)
    note = "The log Bayes factor allows for the covariates; the table and the curve do not."
    return OptimalROC(
        table=table,
        curve=metrics.roc_curve(scores, classes),
        training_auc=metrics.auc(scores, classes),
        evidence=assessed.log_factor,
        n=len(scores),
        notes=(
            *(known.preparation.notes if known.preparation else ()),
            *([note] if design.shape[1] else []),
            *grouping_notes(known, "The log Bayes factor takes them as unrelated."),
        ),
    )


def _rows_of(cohort: Cohort, variants: object) -> list[int]:
    if not isinstance(variants, Sequence | pl.Series | np.ndarray):
        raise InputError(f"variants must be a list of variant IDs, not {variants!r}.")
    names = [variants] if isinstance(variants, str) else [str(name) for name in variants]
    if not 1 <= len(names) <= MAX_ORDER or len(set(names)) < len(names):
        raise InputError(
            f"variants must name 1 to {MAX_ORDER} different variants, not [{examples(names, 10)}]."
        )
    rows = [cohort.variants["variant_id"].index_of(name) for name in names]
    if absent := [name for name, row in zip(names, rows, strict=True) if row is None]:
        raise InputError(f"The cohort has no variant named {examples(absent)}.")
    return [row for row in rows if row is not None]
