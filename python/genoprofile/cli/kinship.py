from pathlib import Path

from genoprofile.cli.options import Files, Overwrite, Reading, Seed, Threads
from genoprofile.cli.outputs import Outputs, Table


def kinship(
    files: Files,
    /,
    *,
    out: Table = Path("kinship.tsv"),
    threshold: float = 0.0884,
    all_pairs: bool = False,
    reading: Reading = Reading(),  # noqa: B008
    seed: Seed = 0,
    threads: Threads = None,
    overwrite: Overwrite = False,
) -> None:
    """List duplicates and relatives, by KING-robust kinship.

    Parameters
    ----------
    threshold
        The least kinship to list; the default takes in the second degree.
    all_pairs
        List every pair.
    """
    import genoprofile as gp

    outputs = Outputs([out], [], overwrite)
    cohort = outputs.read(reading, files, threads)
    least = None if all_pairs else threshold
    pairs = gp.kinship(cohort, threshold=least, seed=seed, threads=threads)
    for relation, count in pairs.group_by("relation", maintain_order=True).len().iter_rows():
        print(f"  {relation}: {count:,}")
    outputs.table(pairs, out)
