from pathlib import Path
from typing import TYPE_CHECKING

from genoprofile.cli.options import Files, Overwrite, Reading, Seed, Threads
from genoprofile.cli.outputs import Prepare
from genoprofile.cli.workers import Scheduler, workers

if TYPE_CHECKING:
    from genoprofile.study.results import Study


def profile(
    files: Files,
    /,
    *,
    out: Path,
    reading: Reading = Reading(),  # noqa: B008
    methods: list[str] | None = None,
    scores: list[Path] | None = None,
    summary_statistics: list[Path] | None = None,
    folds: int = 5,
    prevalence: float | None = None,
    skip_qc: bool = False,
    skip_permutations: bool = False,
    prepare: Prepare = True,
    scheduler: Scheduler = None,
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
        Any of aucrf, optimal-auc, penalized, triple, generave, clump-threshold and bayesian (the
        default is these seven), lasso, hyperlasso and forest, with commas between.
    scores
        A published scoring file to compare and stack with the methods. Repeat it for more.
    summary_statistics
        Other people's GWAS results, to make a score of and stack. Repeat it for more.
    folds
        The number of folds.
    prevalence
        The share of the population with the disease. Probabilities become absolute risks.
    skip_qc
        Apply no filter of call rate, frequency or Hardy-Weinberg equilibrium.
    skip_permutations
        Leave out the p- and q-values that need permutations.
    """
    import genoprofile as gp

    cohort = reading.read(files, threads)
    with workers(scheduler) as executor:
        study = gp.profile(
            cohort,
            methods=methods,
            scores=scores or (),
            summary_statistics=summary_statistics or (),
            folds=folds,
            prepare=prepare,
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
