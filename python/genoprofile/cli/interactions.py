"""`genoprofile interactions`."""

from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from genoprofile.cli.options import Files, Overwrite, Reading, Threads


def interactions(
    files: Files,
    *,
    out: Annotated[Path, Parameter(help="The table to write: .tsv, .csv or .parquet.")] = Path(
        "interactions.tsv"
    ),
    order: Annotated[int, Parameter(help="2 for pairs, 3 for triples.")] = 2,
    test: Annotated[
        Literal["joint", "interaction"],
        Parameter(help="Test a set against no effect, or a pair against its main effects."),
    ] = "joint",
    top: Annotated[int, Parameter(help="How many of the best sets to keep.")] = 1000,
    max_sets: Annotated[
        int | None, Parameter(help="A larger scan is refused; by default, 10^15 / people.")
    ] = None,
    reading: Reading | None = None,
    threads: Threads = None,
    overwrite: Overwrite = False,
) -> None:
    """Test every pair or triple of variants, and keep the best."""
    import math

    from genoprofile.association import interactions as scans
    from genoprofile.io.tables.writer import write_table
    from genoprofile.runtime.display import counted
    from genoprofile.runtime.files import check_target

    check_target(out, overwrite=overwrite, inputs=files)
    cohort = (reading or Reading()).read(files, threads)
    check_target(out, overwrite=overwrite, inputs=cohort.inputs)
    hits = scans.interactions(
        cohort, order=order, test=test, top=top, max_sets=max_sets, threads=threads
    )
    write_table(hits, out, overwrite=overwrite, inputs=cohort.inputs)
    sets = math.comb(cohort.shape[1], order)
    passing = (hits["p_value"] <= 0.05 / sets).sum()
    print(
        f"Tested {counted(sets, scans.NOUNS[order])}, and wrote the best {len(hits):,} to {out}. "
        f"Of these, {passing:,} pass the Bonferroni threshold of {0.05 / sets:.2g}."
    )
    for ids, p_value in hits.head(5).select("variant_ids", "neg_log10_p").iter_rows():
        print(f"  {' x '.join(ids)}: -log10 p = {p_value:.1f}")
