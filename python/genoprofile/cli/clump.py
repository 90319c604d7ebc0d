from pathlib import Path
from typing import Literal

from genoprofile.cli.options import Files, Overwrite, Reading, Threads
from genoprofile.cli.outputs import Outputs, Prepare, Table


def clump(
    files: Files,
    /,
    *,
    out: Table = Path("clumps.tsv"),
    statistics: Path | None = None,
    p_value: float = 1.0,
    r2: float = 0.2,
    window_kb: float = 500.0,
    measure: Literal["genotypes", "haplotypes"] = "genotypes",
    prepare: Prepare = True,
    reading: Reading = Reading(),  # noqa: B008
    threads: Threads = None,
    overwrite: Overwrite = False,
) -> None:
    """Group variants in LD around the most significant ones.

    Parameters
    ----------
    statistics
        A table of p-values, ours or another program's; by default, the cohort's own GWAS.
    p_value
        Variants with a larger p-value take no part.
    r2
        A variant joins an index variant if their squared correlation is above this.
    window_kb
        How far apart the two may lie.
    measure
        Correlate allele counts, or alleles on estimated haplotypes as PLINK 1.9 does.
    """
    import genoprofile as gp

    outputs = Outputs([out], [], overwrite)
    cohort = outputs.read(reading, files, threads, statistics)
    clumps = gp.clump(
        cohort,
        statistics or gp.associate(cohort, prepare=prepare, threads=threads),
        p_value=p_value,
        r2=r2,
        window_kb=window_kb,
        measure=measure,
        threads=threads,
    )
    outputs.table(clumps, out)
