from genoprofile.cli import measuring
from genoprofile.cli.measuring import By, Folder, Prevalence
from genoprofile.cli.methods import Choice
from genoprofile.cli.options import Files, Overwrite, Reading, Seed, Threads
from genoprofile.cli.outputs import Prepare
from genoprofile.cli.workers import Scheduler, workers


def validate(
    files: Files,
    /,
    *,
    choice: Choice,
    out: Folder,
    reading: Reading = Reading(),  # noqa: B008
    folds: int = 5,
    repeats: int = 1,
    by: By = None,
    prevalence: Prevalence = None,
    prepare: Prepare = True,
    scheduler: Scheduler = None,
    seed: Seed = 0,
    threads: Threads = None,
    overwrite: Overwrite = False,
) -> None:
    """Cross-validate one method, and write a report.

    Parameters
    ----------
    folds
        The number of folds.
    repeats
        How often to split the people anew.
    """
    import genoprofile as gp
    from genoprofile.prepare import prepared

    method = choice.made(seed)
    cohort = measuring.with_inputs(reading.read(files, threads), choice.summary_statistics)
    with measuring.results_folder(out, cohort, overwrite), workers(scheduler) as executor:
        cohort = prepared(cohort, prepare=prepare, threads=threads)
        result = gp.cross_validate(
            method,
            cohort,
            folds=folds,
            repeats=repeats,
            by=measuring.grouping(by, cohort, reading),
            prevalence=prevalence,
            prepare=prepare,
            seed=seed,
            threads=threads,
            executor=executor,
        )
        measuring.finish(gp.Comparison({method.name: result}), cohort, out)
