"""Principal components of the standardised genotypes."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from genoprofile import _core
from genoprofile.data import Cohort
from genoprofile.data.cohort import require_cohort
from genoprofile.data.columns import VARIANT_COLUMNS
from genoprofile.data.genotypes import allele_frequencies
from genoprofile.data.ploidy import autosomal
from genoprofile.errors import InputError
from genoprofile.matching import MIN_COVERAGE
from genoprofile.runtime import Task, checks, require_memory, thread_count
from genoprofile.runtime.display import Summarized, counted
from genoprofile.stats.arrays import Floats, nullable
from genoprofile.stats.lanczos import BLOCK, Spectrum, refine
from genoprofile.structure.projection import Projection, component_names, score_table

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_COMPONENTS = 200
# A component stands out if its eigenvalue is over twice the 20th; at most 10 are counted.
REFERENCE, FACTOR, MOST_STANDING_OUT = 20, 2, 10
TOLERANCE, ROUGH = 2e-4, 0.1
# Eigenvalues in the bulk lie so close that they settle slowly, and are not worth a long wait.
STEPS, SMALL_COHORT_CALLS = 24, 10**8


@dataclass(frozen=True, eq=False, repr=False)
class Components(Summarized):
    scores: pl.DataFrame  # sample_id, family_id, pc1, ...
    eigenvalues: Floats  # of the genetic relationship matrix
    standing_out: int  # how many components rise above the bulk of the spectrum
    shrinkage: Floats  # what new people's scores would be multiplied by, were it not corrected
    residuals: Floats  # a bound on each eigenvalue's relative error
    projection: Projection

    def project(
        self, cohort: Cohort, *, min_coverage: float = MIN_COVERAGE, threads: int | None = None
    ) -> pl.DataFrame:
        """The scores of new people, on the scale of `scores`."""
        return self.projection.project(cohort, min_coverage=min_coverage, threads=threads)

    def plot(self, x: str = "pc1", y: str = "pc2", *, by: ArrayLike | None = None) -> Figure:
        """Two components; `by` has a label for each person, such as their population."""
        from genoprofile.plots.structure import components

        if by is None:
            return components(self.scores, x, y)
        labels = by if isinstance(by, pl.Series) else pl.Series(np.asarray(by).tolist())
        if len(labels) != len(self.scores):
            raise InputError(f"by has {len(labels):,} labels for {len(self.scores):,} people.")
        name = labels.name if labels.name not in ("", x, y) else "group"
        return components(self.scores.with_columns(labels.alias(name)), x, y, by=name)

    def _summary(self) -> list[str]:
        rough = int((self.residuals > TOLERANCE).sum())
        return [
            f"{counted(len(self.eigenvalues), 'principal component')} of "
            f"{counted(len(self.scores), 'sample')} and "
            f"{counted(len(self.projection.table), 'variant')}; standing out: {self.standing_out}",
            *([f"{rough} lie so close to others that they are approximate."] if rough else []),
        ]

    def _preview(self) -> pl.DataFrame:
        columns = nullable(eigenvalue=self.eigenvalues, shrinkage=self.shrinkage)
        return pl.DataFrame([pl.Series("component", self.projection.names), *columns])


def pca(
    cohort: Cohort,
    components: int | Literal["auto"] = 10,
    *,
    seed: int = 0,
    threads: int | None = None,
) -> Components:
    """The leading components of the autosomal variants that vary. Outcomes have no part in them.

    "auto" gives those that stand out, and a rough first two if fewer do.
    """
    require_cohort(cohort)
    checks.seed(seed)
    threads = thread_count(threads)
    is_auto = isinstance(components, str) and components == "auto"
    if not is_auto:
        checks.whole("components", components, 1, MOST_COMPONENTS)
    wanted = 0 if is_auto else int(components)
    counts = cohort.genotypes.counts(threads)
    rows = np.flatnonzero(autosomal(cohort) & (np.count_nonzero(counts[:, :3], axis=1) > 1))
    people, view = cohort.shape[0], cohort.genotypes.take_variants(rows).view
    if (wanted or 2) > min(people - 1, len(rows)):
        raise InputError(
            f"{counted(people, 'sample')} and {counted(len(rows), 'autosomal variant')} that vary "
            f"have at most {min(people - 1, len(rows))} components. Ask for no more than that."
        )
    frequencies = allele_frequencies(counts[rows])
    precisions = 1 / (2 * frequencies * (1 - frequencies) * len(rows))[:, None]
    steps = (2 * STEPS if people * len(rows) < SMALL_COHORT_CALLS else STEPS) + wanted // 2
    require_memory(4.0 * people * BLOCK * steps + 32.0 * len(rows) * max(wanted, BLOCK), "PCA")
    task = Task("Finding components", threads)

    def loadings_of(vectors: Floats, digits: int) -> Floats:
        loadings = _core.structure.cross_product(task, view, np.ascontiguousarray(vectors), digits)
        loadings *= precisions
        return loadings

    def relate(vectors: Floats) -> Floats:
        return _core.structure.product(task, view, 2 * frequencies, loadings_of(vectors, 2)).T

    for spectrum in refine(relate, people, steps, seed):
        if _is_settled(spectrum, wanted):
            break
    standing_out = _standing_out(spectrum.values)
    count = wanted or max(standing_out, 2)
    vectors = spectrum.vectors(count)
    vectors *= np.sign(vectors[np.arange(count), np.abs(vectors).argmax(axis=1)])[:, None]
    loadings = loadings_of(vectors, 3)
    eigenvalues = (loadings**2 / precisions).sum(axis=0)
    roots = np.sqrt(np.where(eigenvalues > 1e-7 * eigenvalues[0], eigenvalues, np.inf))
    shrinkage = np.array([_shrinkage(spectrum, place, standing_out) for place in range(count)])
    table = cohort.variants.select(VARIANT_COLUMNS)[rows].with_columns(
        pl.Series("frequency", frequencies),
        *map(pl.Series, component_names(count), (loadings / (roots * shrinkage)).T, strict=False),
    )
    return Components(
        scores=score_table(cohort, vectors.T * (eigenvalues / roots)),
        eigenvalues=eigenvalues,
        standing_out=standing_out,
        shrinkage=shrinkage,
        residuals=spectrum.residuals[:count] / roots**2,
        projection=Projection(table),
    )


def _standing_out(values: Floats) -> int:
    if len(values) < REFERENCE or values[REFERENCE - 1] < 1e-4 * values[0]:
        return 0
    return int((values[:MOST_STANDING_OUT] > FACTOR * values[REFERENCE - 1]).sum())


def _is_settled(spectrum: Spectrum, wanted: int) -> bool:
    values, residuals = spectrum.values, spectrum.residuals
    if len(values) < max(wanted + BLOCK, 4 * BLOCK):
        return False
    standing_out = _standing_out(values)
    needed = max(wanted, standing_out)
    # The count is sure once neither the reference nor the next component can rise across the line.
    is_sure = standing_out in (_standing_out(values + residuals), MOST_STANDING_OUT)
    is_sure &= bool(residuals[REFERENCE - 1] <= ROUGH * values[REFERENCE - 1])
    floor = 1e-6 * values[0]
    return is_sure and bool((residuals[:needed] <= TOLERANCE * values[:needed] + floor).all())


def _shrinkage(spectrum: Spectrum, place: int, standing_out: int) -> float:
    """A person pulls a component toward themselves, so a new person's score is smaller, by
    1 / (1 + mean of d / (eigenvalue - d)) over the bulk's eigenvalues d."""
    first = max(place + 1, standing_out)
    bulk, shares = spectrum.values[first:].clip(0), spectrum.shares[first:]
    if not bulk.any():
        return 1.0
    spread = np.sqrt(np.average((bulk - np.average(bulk, 0, shares)) ** 2, 0, shares))
    gaps = np.maximum(spectrum.values[place] - bulk, spread / 4 + 1e-6 * spectrum.values[0])
    return float(1 / (1 + shares @ (bulk / gaps)))
