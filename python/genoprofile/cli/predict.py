from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from genoprofile.cli.options import Files, Overwrite, Reading, Threads
from genoprofile.cli.outputs import Outputs, Table
from genoprofile.cli.scores import Opening

if TYPE_CHECKING:
    from genoprofile.models.prediction import Prediction

GENOTYPE_FORMATS = {".bed", ".bim", ".fam", ".pgen", ".pvar", ".psam", ".bgen", ".vcf", ".bcf"}
MOST_DESCRIBED = 5


def predict(
    model: Path,
    files: Files,
    /,
    *,
    out: Table,
    scores: Annotated[list[Path] | None, Parameter(consume_multiple=True)] = None,
    opening: Opening = Opening(),  # noqa: B008
    reading: Reading = Reading(),  # noqa: B008
    min_coverage: float = 0.75,
    genetic_only: bool = False,
    prevalence: float | None = None,
    horizon: float | None = None,
    genome: Path | None = None,
    coverage: Path | None = None,
    threads: Threads = None,
    overwrite: Overwrite = False,
) -> None:
    """Score people with saved models, PGS Catalog scoring files or other weights.

    Parameters
    ----------
    model
        A saved model or a file of weights. More may follow, before a .bed, .pgen, BGEN or VCF.
    scores
        Further models and files of weights. Several give a long table, with a column `model`.
    min_coverage
        Refuse a cohort that has less than this share of a model, and flag each person who has.
    genetic_only
        Hold the model's covariates at their training means.
    prevalence
        The share of cases that probabilities should assume; by default, that of training.
    horizon
        For a survival model, the time by which the probability is that of the event.
    genome
        An indexed FASTA file, which gives REF at sites that a gVCF or a VCF leaves out.
    coverage
        Also write a table of how each of the model's variants was matched.
    """
    from genoprofile.models.batch import long_table
    from genoprofile.models.prediction import Options, predicted

    more, files = _parted(files)
    sources = [model, *more, *(scores or [])]
    models = opening.opened(sources)
    if not (reading.covariates or genetic_only):
        needed = dict.fromkeys(name for each in models.values() for name in each.covariates)
        reading = replace(reading, covariates=list(needed))
    if not (reading.outcome or (reading.phenotypes and reading.covariate_table)):
        # Scoring needs no outcome, so none is sought in the table.
        table = reading.phenotypes or reading.covariate_table
        if table and not reading.covariates:
            reading = replace(reading, covariates=_sex_column(table))
        table = table if reading.covariates else None
        reading = replace(reading, phenotypes=None, covariate_table=table, case=None, control=None)
    outputs = Outputs([out, coverage], [], overwrite)
    panel = opening.panel(reading, threads)
    spared = [*sources, genome, opening.chain, *(panel.inputs if panel else ())]
    cohort = outputs.read(reading, files, threads, *spared)
    if panel:
        models = {
            name: each.with_reference(panel, min_coverage=min_coverage, threads=threads)
            for name, each in models.items()
        }
    options = Options(
        min_coverage=min_coverage,
        genetic_only=genetic_only,
        prevalence=prevalence,
        horizon=horizon,
        genome=genome,
        threads=threads,
    )
    names = list(models) if len(models) > 1 else []
    found = predicted(list(models.values()), cohort, options, names)
    results = [(coverage, [each.match.table for each in found])] if coverage else []
    for path, tables in [*results, (out, [each.table for each in found])]:
        outputs.table(long_table(names, tables) if names else tables[0], path)
    for (name, each), prediction in zip(models.items(), found, strict=True):
        if len(models) <= MOST_DESCRIBED:
            notes = [*each.notes, *([each.reference.describe()] if each.reference else [])]
            print(f"Model {name}", *notes, prediction.match, *_remarks(prediction), sep="\n")
        else:
            print(
                f"{name}: {prediction.match.coverage:.1%} covered.",
                *each.notes,
                *_remarks(prediction),
            )


def _parted(files: list[Path]) -> tuple[list[Path], list[Path]]:
    """Further models, and the genotypes. Beside a genotype format, a table can only be weights."""
    is_genotypes = [
        bool(GENOTYPE_FORMATS & {s.lower() for s in file.suffixes[-2:]}) for file in files
    ]
    if not any(is_genotypes):
        is_genotypes = [file.suffix != ".model" for file in files]
    first = is_genotypes.index(True) if any(is_genotypes) else 0
    return files[:first], files[first:]


def _sex_column(table: Path) -> list[str]:
    """Sex is used where it is given, though no model requires it."""
    from genoprofile.io.tables.cells import find_column
    from genoprofile.io.tables.reader import read_table

    return ["sex"] if find_column(read_table(table), ["sex"]) else []


def _remarks(prediction: Prediction) -> list[str]:
    table, remarks = prediction.table, []
    if "assumed_prevalence" in table:
        share = 100 * table["assumed_prevalence"][0]
        remarks.append(
            f"Probabilities assume that {share:.3g}% of people are cases (--prevalence)."
        )
    if len(flags := table["flags"].filter(table["flags"] != "")):
        tally = flags.str.split("; ").explode().value_counts().sort("flags")
        remarks.append("Flagged: " + ", ".join(f"{text} ({n:,})" for text, n in tally.rows()) + ".")
    return remarks
