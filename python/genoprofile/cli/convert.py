from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from genoprofile.cli.options import Files, Overwrite, Reading, Threads


def convert(
    files: Files,
    /,
    *,
    out: Annotated[
        Path,
        Parameter(help="A .bed (or its prefix), .pgen or .vcf.gz, or a .csv, .tsv or .parquet."),
    ],
    reading: Reading = Reading(),  # noqa: B008
    overwrite: Overwrite = False,
    threads: Threads = None,
) -> None:
    """Write a cohort as a PLINK fileset, which later commands open at once, a VCF or a table."""
    from genoprofile.io.formats.export import targets, write_cohort
    from genoprofile.runtime.files import check_target

    for target in targets(out):
        check_target(target, overwrite=overwrite, inputs=files)
    written = write_cohort(reading.read(files, threads), out, overwrite=overwrite, threads=threads)
    print("Wrote", ", ".join(map(str, written)))
