"""Power: what a method finds in a simulated disease, at several sample sizes."""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import polars as pl

from genoprofile.data import Cohort
from genoprofile.errors import InputError
from genoprofile.methods.base import Method
from genoprofile.outcomes import roc as metrics
from genoprofile.runtime import checks, map_in_order, thread_count, track
from genoprofile.runtime.display import Summarized, counted
from genoprofile.simulate import Disease
from genoprofile.simulate.common import derived_seed, each, is_several

if TYPE_CHECKING:
    from matplotlib.figure import Figure

SIZES = ["cases", "controls"]
FIGURES = ["recovery", "complete", "exact", "false_selections", "auc", "best_auc"]
TEST_PEOPLE = 1000


@dataclass(frozen=True, eq=False, repr=False)
class Power(Summarized):
    """`table` has each figure's mean and its Monte Carlo error, and `replicates` every run."""

    method: str
    table: pl.DataFrame
    replicates: pl.DataFrame

    def plot(self) -> Figure:
        from genoprofile.plots.power import power_curves

        return power_curves(self.table)

    def _summary(self) -> list[str]:
        runs = counted(self.replicates["replicate"].n_unique(), "replicate")
        return [f"Power of {self.method}: means of {runs}, with their Monte Carlo errors"]

    def _preview(self) -> pl.DataFrame:
        shown = ["recovery", "exact", "false_selections", "auc"]
        rounded = self.table.with_columns(pl.col(pl.Float64).round(3).cast(pl.String))
        with_error = (
            pl.concat_str(name, f"{name}_se", separator=" ± ", ignore_nulls=True) for name in shown
        )
        return rounded.select(*SIZES, *with_error, "best_auc")


def means_with_errors(
    runs: pl.DataFrame, by: Sequence[str], figures: Sequence[str]
) -> pl.DataFrame:
    """Each figure's mean over independent runs, and the standard error of that mean in `_se`."""
    columns = []
    for name in figures:
        value = pl.col(name).cast(pl.Float64)
        columns += [value.mean(), (value.std() / value.count().sqrt()).alias(f"{name}_se")]
    return runs.group_by(by, maintain_order=True).agg(columns)


def power(
    disease: Disease | Callable[[int], Disease],
    method: Method,
    *,
    cases: int | Sequence[int],
    controls: int | Sequence[int] | None = None,
    replicates: int = 100,
    test: tuple[int, int] | None = None,
    top: int | None = None,
    seed: int = 0,
    threads: int | None = None,
    executor: Executor | None = None,
) -> Power:
    """Fits the method to new cases and controls, again and again, and tests it on other people.

    `controls` are as many as `cases` unless given. `test` is the numbers of test cases and controls
    (1,000 each, or what a real cohort has left). With `top`, only a model's first variants count as
    selected. Given a function from a seed to a disease, each replicate has a disease of its own.
    """
    if not isinstance(disease, Disease) and not callable(disease):
        raise InputError("power takes a simulated disease, such as simulate.liability(cohort).")
    if not isinstance(method, Method):
        raise InputError("power takes a method, such as AUCRF(), and fits it in each replicate.")
    sizes = _sizes(cases, cases if controls is None else controls)
    checks.whole("replicates", replicates, 1, 1_000_000)
    for count in each("test", test, 2, "class") if test is not None else []:
        checks.whole("test", count, 1, checks.MAX_SAMPLES)
    if top is not None:
        checks.whole("top", top, 1)
    checks.seed(seed)
    thread_count(threads)

    run = partial(_replicate, disease, method, sizes, test, top, seed, threads)
    work = map_in_order(run, range(1, replicates + 1), executor)
    rows = [row for rows in track(work, replicates, "Measuring power") for row in rows]
    runs = pl.DataFrame(rows).sort(*SIZES, "replicate")
    return Power(method.name, means_with_errors(runs, SIZES, FIGURES), runs)


def _sizes(cases: Any, controls: Any) -> list[tuple[int, int]]:
    count = max(len(given) if is_several(given) else 1 for given in (cases, controls))
    checks.whole("The number of sample sizes", count, 1, 1000)
    columns = each("cases", cases, count, "size"), each("controls", controls, count, "size")
    for name, column in zip(SIZES, columns, strict=True):
        for size in column:
            checks.whole(name, size, 1, checks.MAX_SAMPLES)
    # The largest comes first, so that a size past a real cohort is refused at once.
    return sorted({(int(a), int(b)) for a, b in zip(*columns, strict=True)}, reverse=True)


def _replicate(
    source: Disease | Callable[[int], Disease],
    method: Method,
    sizes: list[tuple[int, int]],
    test: tuple[int, int] | None,
    top: int | None,
    seed: int,
    threads: int | None,
    replicate: int,
) -> list[dict[str, float]]:
    own_seed = derived_seed(seed, "replicate", replicate) >> 33
    disease = source if isinstance(source, Disease) else source(own_seed)
    if not isinstance(disease, Disease):
        raise InputError(f"The function must return a disease, not a {type(disease).__name__}.")
    method = replace(method, seed=derived_seed(method.seed, own_seed) >> 33)
    causal, rows = set(disease.causal["variant_id"]), []
    for cases, controls in sizes:
        stock = disease.restocked()
        training = stock.sample(cases=cases, controls=controls, seed=own_seed, threads=threads)
        tested = _test_people(stock, test, own_seed + 1, threads)
        model = method.fit(training, threads=threads, inference=False)
        selected = set(model.variants["variant_id"][:top])
        is_case = tested.samples["outcome"].to_numpy()
        scores = model.predict(tested, threads=threads)["score"].to_numpy()
        rows.append(
            {
                "cases": cases,
                "controls": controls,
                "replicate": replicate,
                "recovery": len(selected & causal) / len(causal),
                "complete": selected >= causal,
                "exact": selected == causal,
                "false_selections": len(selected - causal),
                "auc": metrics.auc(scores, is_case),
                "best_auc": metrics.auc(tested.samples["risk"].to_numpy(), is_case),
            }
        )
    return rows


def _test_people(
    disease: Disease, test: tuple[int, int] | None, seed: int, threads: int | None
) -> Cohort:
    left = disease.left or (TEST_PEOPLE, TEST_PEOPLE)
    wanted = [max(1, min(count, TEST_PEOPLE)) for count in left] if test is None else test
    cases, controls = each("test", wanted, 2, "class")
    return disease.sample(cases=cases, controls=controls, seed=seed, threads=threads)
