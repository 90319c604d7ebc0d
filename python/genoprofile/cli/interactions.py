"""`genoprofile interactions`."""

from pathlib import Path
from typing import Literal

from genoprofile.cli.options import Files, Overwrite, Reading, Threads
from genoprofile.cli.outputs import Outputs, Prepare, Table
from genoprofile.cli.workers import Scheduler, workers


def interactions(
    files: Files,
    *,
    out: Table = Path("interactions.tsv"),
    order: int = 2,
    test: Literal["joint", "interaction"] = "joint",
    top: int = 1000,
    max_sets: int | None = None,
    prepare: Prepare = True,
    scheduler: Scheduler = None,
    reading: Reading = Reading(),  # noqa: B008
    threads: Threads = None,
    overwrite: Overwrite = False,
) -> None:
    """Test every pair or triple of variants, and keep the best.

    Parameters
    ----------
    order
        2 for pairs, 3 for triples.
    test
        Test a set against no effect, or a pair against its main effects.
    top
        How many of the best sets to keep.
    max_sets
        A larger scan is refused; by default, 10^15 / people.
    """
    import math

    from genoprofile.association import interactions as scans
    from genoprofile.runtime.display import counted

    outputs = Outputs([out], [], overwrite)
    cohort = outputs.read(reading, files, threads)
    with workers(scheduler) as executor:
        hits = scans.interactions(
            cohort,
            order=order,
            test=test,
            top=top,
            max_sets=max_sets,
            prepare=prepare,
            threads=threads,
            executor=executor,
        )
    outputs.table(hits, out)
    sets = math.comb(cohort.shape[1], order)
    passes = hits["p_value"] <= 0.05 / sets
    print(
        f"Tested {counted(sets, scans.NOUNS[order])}. Of the best {len(hits):,}, {passes.sum():,} "
        f"pass the Bonferroni threshold of {0.05 / sets:.2g}."
    )
    if local := int((passes & hits["local"]).sum()):
        print(
            f"Of those, {local:,} lie so close together that one untyped variant may explain them."
        )
    for ids, height, is_local in hits["variant_ids", "neg_log10_p", "local"].head(5).iter_rows():
        print(f"  {' x '.join(ids)}: -log10 p = {height:.1f}{', local' * is_local}")
