from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from genoprofile.cli.options import Files, Overwrite, Reading, Seed, Threads
from genoprofile.errors import ResourceError

if TYPE_CHECKING:
    from genoprofile.study.results import Study


def profile(
    files: Files,
    /,
    *,
    out: Path,
    reading: Reading = Reading(),  # noqa: B008
    methods: list[str] | None = None,
    folds: int = 5,
    prevalence: float | None = None,
    skip_qc: bool = False,
    skip_permutations: bool = False,
    scheduler: str | None = None,
    seed: Seed = 0,
    threads: Threads = None,
    overwrite: Overwrite = False,
) -> None:
    """Compare every method on a cohort, keep the best, and write a report.

    Parameters
    ----------
    out
        The folder for report.html, best.model, summary.json and the tables. A run that was killed
        resumes from the fits kept there.
    methods
        Any of aucrf, optimal-auc, penalized, triple, generave and clump-threshold (the default is
        these six), lasso, hyperlasso and forest, with commas between.
    folds
        The number of folds.
    prevalence
        The share of the population with the disease. Probabilities become absolute risks.
    skip_qc
        Use every person and variant, with no ancestry components and no search for relatives.
    skip_permutations
        Leave out the p- and q-values that need permutations.
    scheduler
        The address of a Dask scheduler whose workers do the fits.
    """
    import genoprofile as gp

    cohort = reading.read(files, threads)
    with _executor(scheduler) as executor:
        study = gp.profile(
            cohort,
            methods=methods,
            folds=folds,
            prevalence=prevalence,
            qc=not skip_qc,
            inference=not skip_permutations,
            out=out,
            overwrite=overwrite,
            seed=seed,
            threads=threads,
            executor=executor,
        )
    announce(study, out)


def announce(study: Study, out: Path) -> None:
    if study.resumed:
        print(f"Resumed, with {study.resumed:,} fits from an earlier run")
    print(f"\n{study}\nThe report is {out / 'report.html'}, and the model {out / 'best.model'}")


@contextmanager
def _executor(scheduler: str | None) -> Iterator[Executor | None]:
    if scheduler is None:
        yield None
        return
    try:
        from distributed import Client
    except ImportError:
        raise ResourceError("--scheduler needs Dask: install genoprofile[dask].") from None
    try:
        client = Client(scheduler, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ResourceError(f"No Dask scheduler answers at {scheduler!r}: {error}") from error
    with client:
        yield client.get_executor(pure=False)
