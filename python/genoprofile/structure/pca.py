"""Principal components of the standardised genotypes."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from genoprofile.data import Cohort
from genoprofile.data.cohort import require_cohort
from genoprofile.data.columns import VARIANT_COLUMNS
from genoprofile.data.ploidy import autosomal
from genoprofile.errors import InputError
from genoprofile.matching import MIN_COVERAGE
from genoprofile.runtime import Task, checks, require_memory, serial_blas, thread_count
from genoprofile.runtime.display import Summarized, counted
from genoprofile.stats.arrays import Floats, nullable
from genoprofile.stats.lanczos import BLOCK, Spectrum
from genoprofile.structure.ld import regions_of
from genoprofile.structure.projection import Projection, component_names, score_table
from genoprofile.structure.spectrum import MOST_SIGNIFICANT, Relationship, above_the_bulk

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_COMPONENTS = 200
TOLERANCE, FEWEST_STEPS = 2e-4, 6
# Eigenvalues in the bulk lie so close that they settle slowly, and are not worth a long wait.
STEPS, SMALL_COHORT_CALLS = 24, 10**8


@dataclass(frozen=True, eq=False, repr=False)
class Components(Summarized):
    """Principal components (PCs), from `pca` or `qc`."""

    scores: pl.DataFrame  # sample_id, family_id, pc1, ...
    eigenvalues: Floats  # of the genetic relationship matrix
    standing_out: int  # how many of the leading components are significant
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
            f"{counted(len(self.projection.table), 'variant')}; significant: {self.standing_out}",
            *([f"{rough} lie so close to others that they are approximate."] if rough else []),
        ]

    def _preview(self) -> pl.DataFrame:
        columns = nullable(eigenvalue=self.eigenvalues, shrinkage=self.shrinkage)
        return pl.DataFrame([pl.Series("component", self.projection.names), *columns])


@serial_blas()
def pca(
    cohort: Cohort,
    components: int | Literal["auto"] = 10,
    *,
    seed: int = 0,
    threads: int | None = None,
) -> Components:
    """The leading components of the autosomal variants that vary. Outcomes have no part in them.

    "auto" gives the significant ones, and a rough first two if fewer are.

    Args:
        cohort: The people. Its variants are taken as they are; `ld_prune` thins them.
        components: How many, up to 200, or "auto".
        seed: For the random start.
        threads: How many to use; by default, all.

    Returns:
        The scores, eigenvalues and loadings, and how many components are significant.

    Example:
        >>> cohort = gp.simulate.genotypes(samples=200, variants=1000, populations=3)
        >>> gp.pca(cohort).standing_out
        2
    """
    require_cohort(cohort)
    checks.seed(seed)
    threads = thread_count(threads)
    is_auto = isinstance(components, str) and components == "auto"
    if not is_auto:
        checks.whole("components", components, 1, MOST_COMPONENTS)
    wanted = 0 if is_auto else int(components)
    moments = cohort.genotypes.moments(threads)
    rows = np.flatnonzero(autosomal(cohort) & (moments.variances > 1e-12))
    people = cohort.shape[0]
    if (wanted or 2) > min(people - 1, len(rows)):
        raise InputError(
            f"{counted(people, 'sample')} and {counted(len(rows), 'autosomal variant')} that vary "
            f"have at most {min(people - 1, len(rows))} components. Ask for no more than that."
        )
    require_memory(32.0 * len(rows) * wanted, "PCA")
    genotypes, variants = cohort.genotypes.take_variants(rows).cached(), cohort.variants[rows]
    matrix = Relationship(genotypes, moments.means[rows] / 2, Task("Finding components", threads))
    steps = (2 * STEPS if people * len(rows) < SMALL_COHORT_CALLS else STEPS) + wanted // 2
    for spectrum in matrix.spectra(steps, max(FEWEST_STEPS, wanted // BLOCK + 2), seed):
        needed = wanted or min(above_the_bulk(spectrum, *genotypes.shape), MOST_SIGNIFICANT)
        allowed = TOLERANCE * spectrum.values[:needed] + 1e-6 * spectrum.values[0]
        if (spectrum.residuals[:needed] <= allowed).all():
            break
    significant = matrix.significant(spectrum, regions_of(variants, has_ld=False))
    standing_out = min(max(significant, default=-1) + 1, MOST_SIGNIFICANT)
    places = list(range(wanted or max(standing_out, 2)))
    return components_at(matrix, spectrum, places, standing_out, cohort, variants)


def components_at(
    matrix: Relationship,
    spectrum: Spectrum,
    places: list[int],
    standing_out: int,
    cohort: Cohort,
    variants: pl.DataFrame,
) -> Components:
    """The components at these places in the spectrum of a cohort's people at these variants."""
    vectors = spectrum.vectors(max(places) + 1)[places]
    vectors *= np.sign(vectors[np.arange(len(places)), np.abs(vectors).argmax(axis=1)])[:, None]
    loadings = matrix.loadings(vectors)
    eigenvalues = (loadings**2 / matrix.precisions).sum(axis=0)
    roots = np.sqrt(np.where(eigenvalues > 1e-7 * eigenvalues.max(), eigenvalues, np.inf))
    leading = above_the_bulk(spectrum, *matrix.genotypes.shape)
    shrinkage = np.array([_shrinkage(spectrum, place, leading) for place in places])
    names = component_names(len(places))
    table = variants.select(VARIANT_COLUMNS).with_columns(
        pl.Series("frequency", matrix.frequencies),
        *map(pl.Series, names, (loadings / (roots * shrinkage)).T, strict=True),
    )
    return Components(
        scores=score_table(cohort, vectors.T * (eigenvalues / roots)),
        eigenvalues=eigenvalues,
        standing_out=standing_out,
        shrinkage=shrinkage,
        residuals=spectrum.residuals[places] / roots**2,
        projection=Projection(table),
    )


def _shrinkage(spectrum: Spectrum, place: int, leading: int) -> float:
    """A person pulls a component toward themselves, so a new person's score is smaller, by
    1 / (1 + mean of d / (eigenvalue - d)) over the bulk's eigenvalues d."""
    first = max(place + 1, leading)
    bulk, shares = spectrum.values[first:].clip(0), spectrum.shares[first:]
    if not bulk.any():
        return 1.0
    spread = np.sqrt(np.average((bulk - np.average(bulk, 0, shares)) ** 2, 0, shares))
    gaps = np.maximum(spectrum.values[place] - bulk, spread / 4 + 1e-6 * spectrum.values[0])
    return float(1 / (1 + shares @ (bulk / gaps)))
