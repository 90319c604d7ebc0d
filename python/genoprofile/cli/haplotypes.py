from pathlib import Path
from typing import Literal

from genoprofile.cli.options import Files, Overwrite, Reading, Seed, Threads
from genoprofile.cli.outputs import Outputs, Plot, Prepare, Table


def haplotypes(
    files: Files,
    /,
    *,
    out: Table = Path("haplotypes.tsv"),
    variants: list[str] | None = None,
    inheritance: Literal["dominant", "additive", "recessive"] = "dominant",
    min_frequency: float = 0.01,
    max_missing: int = 5,
    pairs: Path | None = None,
    plot: Plot = None,
    prepare: Prepare = True,
    reading: Reading = Reading(),  # noqa: B008
    seed: Seed = 0,
    threads: Threads = None,
    overwrite: Overwrite = False,
) -> None:
    """Estimate the haplotypes of a few variants, and test them against the outcome.

    Parameters
    ----------
    variants
        Up to 20 IDs: `rs1,rs2,rs3`, or the option repeated.
    inheritance
        How the copies of a haplotype are coded.
    min_frequency
        Rarer haplotypes are not tested.
    max_missing
        People who lack more calls are left out.
    pairs
        Also write each person's likeliest pair of haplotypes.
    """
    import genoprofile as gp

    outputs = Outputs([out, pairs], [plot], overwrite)
    found = gp.haplotypes(
        outputs.read(reading, files, threads),
        ",".join(variants) if variants else None,
        inheritance=inheritance,
        min_frequency=min_frequency,
        max_missing=max_missing,
        prepare=prepare,
        seed=seed,
        threads=threads,
    )
    table = found.frequencies
    if found.effects is not None:
        table = table.join(
            found.effects.drop("frequency"), "haplotype", "left", maintain_order="left"
        )
    outputs.table(table, out)
    if pairs:
        outputs.table(found.pairs, pairs)
    if plot:
        outputs.picture(found.plot(), plot)
    print(found)
