"""Power: what a method finds in a simulated disease, at several sample sizes."""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import polars as pl

from genoprofile.errors import InputError
from genoprofile.methods.base import Method
from genoprofile.runtime import checks, map_in_order, thread_count, track
from genoprofile.runtime.display import Summarized, counted
from genoprofile.simulate import Disease, Trait
from genoprofile.simulate.common import derived_seed, each, is_several

if TYPE_CHECKING:
    from matplotlib.figure import Figure

type Truth = Disease | Trait
type Size = dict[str, int]  # the options of `sample`: cases and controls, or samples

SIZES = ["cases", "controls", "samples"]
FIGURES = ["recovery", "complete", "exact", "false_selections"]
TEST_PEOPLE = 1000


@dataclass(frozen=True, eq=False, repr=False)
class Power(Summarized):
    """`table` has means and their Monte Carlo errors, and `replicates` has every run.

    Example:
        >>> disease = gp.simulate.risk(gp.simulate.genotypes(samples=1, variants=20))
        >>> result = gp.power(disease, gp.GeneRaVE(), cases=[30, 60], replicates=2)
        >>> len(result.table), len(result.replicates)
        (2, 4)
    """

    method: str
    table: pl.DataFrame
    replicates: pl.DataFrame
    metric: str = "auc"

    def plot(self) -> Figure:
        from genoprofile.plots.power import power_curves

        return power_curves(self.table, self.metric)

    def _summary(self) -> list[str]:
        runs = counted(self.replicates["replicate"].n_unique(), "replicate")
        return [f"Power of {self.method}: means of {runs}, with their Monte Carlo errors"]

    def _preview(self) -> pl.DataFrame:
        shown = ["recovery", "exact", "false_selections", self.metric]
        rounded = self.table.with_columns(pl.col(pl.Float64).round(3).cast(pl.String))
        with_error = (
            pl.concat_str(name, f"{name}_se", separator=" ± ", ignore_nulls=True) for name in shown
        )
        sizes = (name for name in SIZES if name in rounded)
        return rounded.select(*sizes, *with_error, f"best_{self.metric}")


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
    disease: Truth | Callable[[int], Truth],
    method: Method,
    *,
    cases: int | Sequence[int] | None = None,
    controls: int | Sequence[int] | None = None,
    samples: int | Sequence[int] | None = None,
    replicates: int = 100,
    test: tuple[int, int] | int | None = None,
    top: int | None = None,
    prepare: bool = True,
    seed: int = 0,
    threads: int | None = None,
    executor: Executor | None = None,
) -> Power:
    """Fits the method to new people, again and again, and tests it on other people.

    Args:
        disease: A simulated disease or trait, or a function from a seed to one, which gives each
            replicate a truth of its own.
        method: Any method.
        cases: For a disease: one number, or one for each sample size.
        controls: As many as `cases`, unless given.
        samples: For a quantitative or survival outcome, in place of those two.
        replicates: The runs at each size.
        test: The test cases and controls (1,000 each), or samples (2,000); a real cohort gives
            what it has left, if that is fewer.
        top: Only so many of a model's first variants count as selected.
        prepare: False leaves out the guards against relatives, ancestry and batch effects.
        seed: With one seed, every method meets the same people.
        threads: Threads to use; by default, all available cores.
        executor: Runs the replicates.

    Returns:
        How often the causal variants are found, and the held-out metric beside the truth's.

    Example:
        >>> genome = gp.simulate.genotypes(samples=1, variants=20)
        >>> trait = gp.simulate.quantitative(genome, causal=1)
        >>> result = gp.power(trait, gp.GeneRaVE(), samples=200, replicates=2)
        >>> result.metric, result.table["recovery"].item()
        ('r2', 1.0)
    """
    if not isinstance(disease, Disease | Trait) and not callable(disease):
        raise InputError("power takes a simulated disease, such as simulate.liability(cohort).")
    if not isinstance(method, Method):
        raise InputError("power takes a method, such as AUCRF(), and fits it in each replicate.")
    if (cases is None) == (samples is None) or (cases is None and controls is not None):
        raise InputError("Give cases, and perhaps controls, for a disease; or samples for a trait.")
    asked = {"cases": cases, "controls": cases if controls is None else controls}
    sizes = _sizes(asked if samples is None else {"samples": samples})
    checks.whole("replicates", replicates, 1, 1_000_000)
    tested = None
    if test is not None:
        tested = dict(zip(sizes[0], each("test", test, len(sizes[0]), "class"), strict=True))
        for count in tested.values():
            checks.whole("test", count, 1, checks.MAX_SAMPLES)
    if top is not None:
        checks.whole("top", top, 1)
    checks.seed(seed)
    thread_count(threads)

    run = _Design(disease, method, sizes, tested, top, prepare, seed, threads)
    work = map_in_order(run.replicate, range(1, replicates + 1), executor)
    rows = [row for rows in track(work, replicates, "Measuring power") for row in rows]
    runs = pl.DataFrame(rows).sort(*sizes[0], "replicate")
    metric, best = runs.columns[-2:]
    table = means_with_errors(runs, list(sizes[0]), [*FIGURES, metric, best])
    return Power(method.name, table, runs, metric)


def _sizes(asked: dict[str, Any]) -> list[Size]:
    count = max(len(given) if is_several(given) else 1 for given in asked.values())
    checks.whole("The number of sample sizes", count, 1, 1000)
    columns = [each(name, given, count, "size") for name, given in asked.items()]
    for name, column in zip(asked, columns, strict=True):
        for size in column:
            checks.whole(name, size, 1, checks.MAX_SAMPLES)
    # The largest comes first, so that a size past a real cohort is refused at once.
    distinct = sorted(set(zip(*columns, strict=True)), reverse=True)
    return [dict(zip(asked, map(int, size), strict=True)) for size in distinct]


@dataclass(frozen=True, eq=False)
class _Design:
    source: Truth | Callable[[int], Truth]
    method: Method
    sizes: list[Size]
    test: Size | None
    top: int | None
    prepare: bool
    seed: int
    threads: int | None

    def replicate(self, replicate: int) -> list[dict[str, float]]:
        seed, threads = derived_seed(self.seed, "replicate", replicate) >> 33, self.threads
        truth = self._truth(seed)
        method = replace(self.method, seed=derived_seed(self.method.seed, seed) >> 33)
        causal, rows = set(truth.causal["variant_id"]), []
        for size in self.sizes:
            unused = truth.restocked()
            training = unused.sample(**size, seed=seed, threads=threads)
            test = self.test or _test_size(unused)
            tested, outcome = unused.sample(**test, seed=seed + 1, threads=threads).observed()
            model = method.fit(training, threads=threads, inference=False, prepare=self.prepare)
            selected = set(model.variants["variant_id"][: self.top])
            scores = model.predict(tested, min_coverage=0, threads=threads)["score"].to_numpy()
            best = tested.samples["risk" if isinstance(truth, Disease) else "genetic_value"]
            rows.append(
                {
                    **size,
                    "replicate": replicate,
                    "recovery": len(selected & causal) / len(causal),
                    "complete": selected >= causal,
                    "exact": selected == causal,
                    "false_selections": len(selected - causal),
                    outcome.metric: outcome.measure(scores).value,
                    f"best_{outcome.metric}": outcome.measure(best.to_numpy()).value,
                }
            )
        return rows

    def _truth(self, seed: int) -> Truth:
        truth = self.source if isinstance(self.source, Disease | Trait) else self.source(seed)
        if not isinstance(truth, Disease | Trait):
            raise InputError(f"The function must return a disease, not a {type(truth).__name__}.")
        if isinstance(truth, Trait) != ("samples" in self.sizes[0]):
            wanted = "samples" if isinstance(truth, Trait) else "cases"
            raise InputError(f"Give the sample size of this outcome as {wanted}=.")
        return truth


def _test_size(truth: Truth) -> Size:
    if isinstance(truth, Trait):
        left = 2 * TEST_PEOPLE if truth.left is None else truth.left
        return {"samples": max(1, min(left, 2 * TEST_PEOPLE))}
    counts = (max(1, min(left, TEST_PEOPLE)) for left in truth.left or (TEST_PEOPLE, TEST_PEOPLE))
    return dict(zip(["cases", "controls"], counts, strict=True))
