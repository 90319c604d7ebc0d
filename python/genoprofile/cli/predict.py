from dataclasses import replace
from pathlib import Path

from genoprofile.cli.options import Files, Overwrite, Reading, Threads
from genoprofile.cli.outputs import Outputs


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
        A saved model, or a scoring file (.txt, .tsv, .csv or .gz).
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

    is_table = model.suffix.lower() in (".txt", ".tsv", ".csv", ".gz")
    scorer = gp.read_score(model) if is_table else gp.load(model)
    if not (reading.covariates or genetic_only):
        reading = replace(reading, covariates=scorer.covariates)
    if not (reading.outcome or (reading.phenotypes and reading.covariate_table)):
        # Scoring needs no outcome, so none is sought in the table.
        table = (reading.phenotypes or reading.covariate_table) if reading.covariates else None
        reading = replace(reading, phenotypes=None, covariate_table=table, case=None, control=None)
    outputs = Outputs([out, coverage], [], overwrite)
    cohort = outputs.read(reading, files, threads, model)
    prediction = scorer.prediction(
        cohort, min_coverage=min_coverage, genetic_only=genetic_only, threads=threads
    )
    if coverage:
        outputs.table(prediction.match.table, coverage)
    outputs.table(prediction.table, out)
    print(prediction.match)
