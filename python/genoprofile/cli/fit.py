from pathlib import Path

from genoprofile.cli.methods import Choice
from genoprofile.cli.options import Files, Overwrite, Reading, Seed, Threads
from genoprofile.cli.outputs import Outputs, Plot, Prepare


def fit(
    files: Files,
    /,
    *,
    choice: Choice,
    out: Path,
    reading: Reading = Reading(),  # noqa: B008
    prevalence: float | None = None,
    variants: Path | None = None,
    plot: Plot = None,
    skip_permutations: bool = False,
    prepare: Prepare = True,
    seed: Seed = 0,
    threads: Threads = None,
    overwrite: Overwrite = False,
) -> None:
    """Fit one method, and save its model.

    Parameters
    ----------
    out
        The model file to write.
    prevalence
        The share of cases in the population, for absolute risks or a heritability of liability.
    variants
        Also write the table of the model's variants.
    skip_permutations
        Leave out the p- and q-values that need permutations.
    """
    method, outputs = choice.made(seed, prevalence), Outputs([out, variants], [plot], overwrite)
    cohort = outputs.read(reading, files, threads, choice.summary_statistics)
    model = method.fit(cohort, prepare=prepare, inference=not skip_permutations, threads=threads)
    saved = model.save(out, overwrite=overwrite)
    print(f"\n{model}\n{saved}")
    if variants:
        outputs.table(model.variants, variants)
    if plot:
        outputs.picture(model.plot(), plot)
