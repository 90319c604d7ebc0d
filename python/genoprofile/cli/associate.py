from pathlib import Path
from typing import Literal

from genoprofile.cli.options import Files, Overwrite, Reading, Threads
from genoprofile.cli.outputs import Outputs, Table


def associate(
    files: Files,
    /,
    *,
    out: Table = Path("association.tsv"),
    test: Literal["logistic", "score", "genotypic", "trend", "allelic", "exact"] = "logistic",
    inheritance: Literal["additive", "dominant", "recessive", "codominant"] = "additive",
    ignore_covariates: bool = False,
    manhattan: Path | None = None,
    qq: Path | None = None,
    reading: Reading = Reading(),  # noqa: B008
    threads: Threads = None,
    overwrite: Overwrite = False,
) -> None:
    """Test each variant against the outcome.

    Parameters
    ----------
    test
        Only logistic and score adjust for covariates.
    inheritance
        How the copies of the effect allele are coded.
    ignore_covariates
        Leave the covariates out of the tests.
    manhattan
        Also draw a Manhattan plot: .png, .pdf or .svg.
    qq
        Also draw a QQ plot.
    """
    import genoprofile as gp

    outputs = Outputs([out], [manhattan, qq], overwrite)
    results = gp.associate(
        outputs.read(reading, files, threads),
        test,
        inheritance=inheritance,
        ignore_covariates=ignore_covariates,
        threads=threads,
    )
    tested, inflation = results["p_value"].count(), gp.inflation(results)
    print(
        f"Tested {tested:,} of {len(results):,} variants; {(results['bonferroni'] < 0.05).sum():,} "
        f"pass Bonferroni's correction. The inflation is {inflation:.3f}."
    )
    best = results["variant_id", "neg_log10_p"].drop_nulls().top_k(5, by="neg_log10_p")
    for name, height in best.sort("neg_log10_p", descending=True).iter_rows():
        print(f"  {name}: -log10 p = {height:.1f}")
    outputs.table(results, out)
    if manhattan or qq:
        from genoprofile.plots import association as plots

        if manhattan:
            outputs.picture(plots.manhattan(results), manhattan)
        if qq:
            outputs.picture(plots.qq(results, inflation=inflation), qq)
