from dataclasses import replace
from pathlib import Path

from genoprofile.cli.options import Files, Overwrite, Reading, Threads


def predict(
    model: Path,
    files: Files,
    /,
    *,
    out: Path,
    reading: Reading = Reading(),  # noqa: B008
    min_coverage: float = 0.75,
    genetic_only: bool = False,
    coverage: Path | None = None,
    threads: Threads = None,
    overwrite: Overwrite = False,
) -> None:
    """Score people with a saved model or a PGS Catalog scoring file.

    Parameters
    ----------
    model
        A saved model, or a scoring file (.txt, .tsv or .gz).
    out
        The table of scores to write: .tsv, .csv or .parquet.
    min_coverage
        Refuse a cohort that has less than this share of the model, by weight or importance.
    genetic_only
        Hold the model's covariates at their training means.
    coverage
        Also write a table of how each of the model's variants was matched.
    """
    import genoprofile as gp
    from genoprofile.files import check_target, write_table

    scorer = gp.read_score(model) if model.suffix in (".txt", ".tsv", ".gz") else gp.load(model)
    if not (reading.covariates or genetic_only):
        reading = replace(reading, covariates=scorer.covariates)
    cohort = reading.read(files, threads)
    inputs = [model, *cohort.inputs]
    for target in filter(None, [out, coverage]):
        check_target(target, overwrite=overwrite, inputs=inputs)
    found = scorer.match(cohort, threads=threads)
    print(found)
    if coverage:
        write_table(found.table, coverage, overwrite=overwrite, inputs=inputs)
    scores = scorer.predict(
        cohort, min_coverage=min_coverage, genetic_only=genetic_only, threads=threads
    )
    write_table(scores, out, overwrite=overwrite, inputs=inputs)
    print(f"Wrote {len(scores):,} scores to {out}")
