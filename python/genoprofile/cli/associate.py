import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import Parameter

from genoprofile.cli.options import Files, Overwrite, Reading, Seed, Threads
from genoprofile.cli.outputs import Outputs, Prepare, Table
from genoprofile.cli.workers import Scheduler, workers
from genoprofile.errors import InputError

if TYPE_CHECKING:
    import polars as pl

Outcomes = Annotated[
    Path | None, Parameter(help="A table of IDs and many traits, all tested in one pass.")
]
Transform = Annotated[
    Literal["rank-normal"] | None,
    Parameter(help="Replace quantitative traits by their normal scores."),
]
Bayesian = Annotated[
    bool,
    Parameter(
        negative="--no-bayesian",
        help="Give the mixed model a Bayesian regression as an offset, for more power.",
    ),
]
MOST_NAMED = 5


def associate(
    files: Files,
    /,
    *,
    out: Table = Path("association.tsv"),
    test: Literal[
        "auto", "logistic", "linear", "cox", "mixed", "score", "genotypic", "trend", "allelic",
        "exact",
    ] = "auto",
    outcomes: Outcomes = None,
    inheritance: Literal["additive", "dominant", "recessive", "codominant"] = "additive",
    transform: Transform = None,
    ignore_covariates: bool = False,
    random_effect: list[Path] | None = None,
    null_model: Path | None = None,
    bayesian: Bayesian = True,
    gwas_ssf: bool = False,
    manhattan: Path | None = None,
    qq: Path | None = None,
    prepare: Prepare = True,
    reading: Reading = Reading(),  # noqa: B008
    seed: Seed = 0,
    threads: Threads = None,
    scheduler: Scheduler = None,
    overwrite: Overwrite = False,
) -> None:  # fmt: skip
    """Run a GWAS: test each variant against the outcome.

    Parameters
    ----------
    test
        auto is the mixed model where there are relatives or population structure, and otherwise
        logistic, linear or Cox regression. The last four cannot adjust for covariates.
    inheritance
        How the copies of the effect allele are coded.
    ignore_covariates
        Leave the covariates out of the tests.
    random_effect
        The same people's array genotypes, to carry the mixed model's random effect.
    null_model
        A file from `genoprofile mixed-model`, which brings its own outcomes and covariates.
    gwas_ssf
        Write the GWAS Catalog's format. With many traits, each gets a file: OUT.TRAIT.tsv.
    manhattan
        Also draw a Manhattan plot: .png, .pdf or .svg. With many traits, one for each.
    qq
        Also draw a QQ plot.
    """
    import genoprofile as gp
    from genoprofile.association import results as tables

    outputs, others = Outputs([out], [manhattan, qq], overwrite), [outcomes, null_model]
    array = gp.read(random_effect, threads=threads) if random_effect else None
    others += array.inputs if array else ()
    cohort = outputs.read(reading, files, threads, *others)
    if gwas_ssf:
        tables.require_places(cohort.variants)
        if inheritance != "additive" or test in ("exact", "genotypic"):
            raise InputError("GWAS-SSF holds additive effects, which this test does not give.")
        if outcomes and str(out) == "-":
            raise InputError("GWAS-SSF holds one trait in a file, so --out cannot be '-'.")
    with workers(scheduler) as executor:
        results = gp.associate(
            cohort,
            test,
            outcomes=outcomes,
            inheritance=inheritance,
            transform=transform,
            ignore_covariates=ignore_covariates,
            random_effect=array,
            null_model=null_model,
            bayesian=bayesian,
            prepare=prepare,
            seed=seed,
            threads=threads,
            executor=executor,
        )
    traits = _by_trait(results)
    named = {path: _named(path, list(traits)) for path in (out, manhattan, qq) if path}
    if "" not in traits:
        pictures = [each for path in (manhattan, qq) if path for each in named[path]]
        Outputs([*named[out]] if gwas_ssf else [], [*pictures], overwrite).check(
            [*cohort.inputs, *filter(None, others)]
        )
    if not gwas_ssf:
        outputs.table(results, out)
    for place, (name, table) in enumerate(traits.items()):
        inflation = tables.inflation(table)
        if gwas_ssf:
            outputs.table(tables.gwas_ssf(table), named[out][place])
        if manhattan or qq:
            from genoprofile.plots import association as plots

            if manhattan:
                outputs.picture(plots.manhattan(table), named[manhattan][place])
            if qq:
                outputs.picture(plots.qq(table, inflation=inflation), named[qq][place])
        _describe(name, table, inflation)


def _by_trait(results: pl.DataFrame) -> dict[str, pl.DataFrame]:
    if "outcome" not in results:
        return {"": results}
    return {table["outcome"][0]: table for table in results.partition_by("outcome")}


def _named(path: Path, traits: list[str]) -> list[Path]:
    """For each trait, the path with its name before the suffix; numbered if two would be alike."""
    if traits == [""]:
        return [path]
    words = [re.sub(r"[^\w-]+", "_", name)[:80] for name in traits]
    if len({word.casefold() for word in words}) < len(words):
        words = [f"{place}_{word}" for place, word in enumerate(words, start=1)]
    suffix = "".join(path.suffixes[-2:]) if path.suffix == ".gz" else path.suffix
    return [path.with_name(f"{path.name.removesuffix(suffix)}.{word}{suffix}") for word in words]


def _describe(name: str, table: pl.DataFrame, inflation: float) -> None:
    print(
        f"{name}{': ' if name else ''}Tested {table['p_value'].count():,} of {len(table):,} "
        f"variants by the {table['test'][0]} test ({table['reason'][0]}); "
        f"{(table['bonferroni'] < 0.05).sum():,} pass Bonferroni's correction. "
        f"The inflation is {inflation:.3f}."
    )
    heights = table["neg_log10_p"]
    for row in heights.arg_sort(descending=True, nulls_last=True)[
        : min(MOST_NAMED, heights.count())
    ]:
        print(f"  {table['variant_id'][row]}: -log10 p = {heights[row]:.1f}")
