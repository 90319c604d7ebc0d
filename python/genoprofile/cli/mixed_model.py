from pathlib import Path

from genoprofile.cli.associate import Bayesian, Outcomes, Transform
from genoprofile.cli.options import Files, Overwrite, Reading, Seed, Threads
from genoprofile.cli.outputs import Outputs, Prepare
from genoprofile.errors import InputError


def mixed_model(
    files: Files,
    /,
    *,
    out: Path = Path("null.mixed"),
    outcomes: Outcomes = None,
    transform: Transform = None,
    bayesian: Bayesian = True,
    prepare: Prepare = True,
    reading: Reading = Reading(),  # noqa: B008
    seed: Seed = 0,
    threads: Threads = None,
    overwrite: Overwrite = False,
) -> None:
    """Fit the mixed model's null model once, for `associate --null-model` to reuse.

    Parameters
    ----------
    out
        The file to write. It holds each person's outcome, so only its owner may read it.
    """
    import genoprofile as gp

    if str(out) == "-":
        raise InputError("mixed-model does not write a table, so --out cannot be '-'.")
    model = gp.fit_mixed_model(
        Outputs([out], [], overwrite).read(reading, files, threads, outcomes),
        outcomes=outcomes,
        transform=transform,
        bayesian=bayesian,
        prepare=prepare,
        seed=seed,
        threads=threads,
    )
    model.save(out, overwrite=overwrite)
    print(model)
    print(f"Wrote {out}, for its owner alone: it holds each person's ID, outcome and covariates.")
