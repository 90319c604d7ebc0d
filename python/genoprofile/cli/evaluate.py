from dataclasses import replace
from pathlib import Path

from genoprofile.cli import measuring
from genoprofile.cli.measuring import By, Folder, Prevalence
from genoprofile.cli.options import Files, Overwrite, Reading, Threads
from genoprofile.cli.outputs import Prepare


def evaluate(
    model: Path,
    files: Files,
    /,
    *,
    out: Folder,
    reading: Reading = Reading(),  # noqa: B008
    compare: list[Path] | None = None,
    by: By = None,
    prevalence: Prevalence = None,
    horizon: float | None = None,
    min_coverage: float = 0.75,
    genetic_only: bool = False,
    skip_overlap_check: bool = False,
    prepare: Prepare = True,
    threads: Threads = None,
    overwrite: Overwrite = False,
) -> None:
    """Measure a model or a published score on new people, and write a report.

    Parameters
    ----------
    model
        A saved model, or a scoring file.
    compare
        Another model or scoring file to measure on the same people. Repeat it for more.
    horizon
        For survival, the time at which the model's own risks are checked.
    min_coverage
        The least share of a model, by weight or importance, that a cohort or a person must have.
    genetic_only
        Hold the model's covariates at their training means.
    skip_overlap_check
        Do not look for the model's training people in the cohort.
    """
    import genoprofile as gp
    from genoprofile.models.opening import named_models
    from genoprofile.prepare import prepared

    paths = [model, *(compare or [])]
    models = named_models(paths)
    needed = [name for one in models.values() for name in one.covariates if not genetic_only]
    if reading.covariates or not reading.covariate_table:
        reading = replace(
            reading, covariates=list(dict.fromkeys([*(reading.covariates or []), *needed]))
        )
    cohort = measuring.with_inputs(reading.read(files, threads), *paths)
    with measuring.results_folder(out, cohort, overwrite):
        comparison = gp.evaluate(
            models,
            cohort,
            by=measuring.grouping(by, cohort, reading),
            prevalence=prevalence,
            horizon=horizon,
            min_coverage=min_coverage,
            genetic_only=genetic_only,
            check_overlap=not skip_overlap_check,
            prepare=prepare,
            threads=threads,
        )
        measuring.finish(comparison, prepared(cohort, prepare=prepare, threads=threads), out)
