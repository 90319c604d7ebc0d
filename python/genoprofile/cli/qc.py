from pathlib import Path

from genoprofile.cli.options import Files, Overwrite, Reading, Seed, Threads
from genoprofile.cli.outputs import Outputs, Plot, beside


def qc(
    files: Files,
    /,
    *,
    out: Path = Path("qc"),
    min_call_rate: float = 0.9,
    min_maf: float | None = None,
    min_mac: float | None = None,
    min_info: float = 0.3,
    hwe_p: float = 1e-10,
    min_sample_call_rate: float = 0.9,
    strata: str | None = None,
    kinship: float = 0.0884,
    skip_kinship: bool = False,
    skip_components: bool = False,
    drop_outliers: bool = False,
    drop_duplicates: bool = False,
    drop_sex_mismatches: bool = False,
    force: bool = False,
    tables_only: bool = False,
    plot: Plot = None,
    reading: Reading = Reading(),  # noqa: B008
    seed: Seed = 0,
    threads: Threads = None,
    overwrite: Overwrite = False,
) -> None:
    """Remove poor samples and variants, with a reason for each, and find relatives.

    Parameters
    ----------
    out
        The prefix of the PLINK fileset that is kept, and of .variants.tsv, .samples.tsv and
        .relatives.tsv. End it in .pgen to keep dosages.
    min_call_rate
        The least share of people in whom a variant is called.
    min_maf
        The least minor allele frequency. With neither this nor --min-mac, a variant is removed if
        its frequency is under 0.01 and its count under 20.
    min_mac
        The least minor allele count.
    min_info
        The least imputation quality of dosages.
    hwe_p
        The least Hardy-Weinberg p-value.
    min_sample_call_rate
        The least share of variants at which a person is called.
    strata
        Test Hardy-Weinberg within the levels of this covariate, or of a table of IDs and levels.
    kinship
        The least kinship of people who are put in one group.
    skip_kinship
        Seek neither relatives nor duplicates.
    skip_components
        Compute no principal components.
    drop_outliers
        Remove, and not only flag, people of unusual ancestry or heterozygosity.
    drop_duplicates
        Keep only the best-called sample of each person.
    drop_sex_mismatches
        Remove, and not only flag, people whose X chromosome contradicts their sex.
    force
        Apply filters that most of the data fails, or that a small panel cannot support.
    tables_only
        Write no genotypes.
    """
    import polars as pl

    import genoprofile as gp
    from genoprofile.io.formats.export import targets, write_cohort

    has_format = out.suffix in (".bed", ".pgen")
    prefix = out.with_suffix("") if has_format else out
    kept, levels = out if has_format else beside(prefix, "bed"), Path(strata) if strata else None
    paths = [beside(prefix, f"{name}.tsv") for name in ("variants", "samples", "relatives")]
    outputs = Outputs([*paths, *([] if tables_only else targets(kept))], [plot], overwrite)
    result = gp.qc(
        outputs.read(reading, files, threads, levels),
        min_call_rate=min_call_rate,
        min_maf=min_maf,
        min_mac=min_mac,
        min_info=min_info,
        hwe_p=hwe_p,
        min_sample_call_rate=min_sample_call_rate,
        strata=levels if levels and levels.is_file() else strata,
        kinship=None if skip_kinship else kinship,
        components=not skip_components,
        drop_outliers=drop_outliers,
        drop_duplicates=drop_duplicates,
        drop_sex_mismatches=drop_sex_mismatches,
        force=force,
        seed=seed,
        threads=threads,
    )
    if not tables_only:
        written = write_cohort(result.cohort, kept, overwrite=overwrite, threads=threads)
        print("Wrote", ", ".join(map(str, written)))
    # Always written, so that none is left over from an earlier run.
    relatives = result.relatives
    if relatives is None:
        relatives = pl.DataFrame(schema=["sample_id_1", "sample_id_2"])
    for table, path in zip((result.variants, result.samples, relatives), paths, strict=True):
        outputs.table(table, path)
    if plot:
        outputs.picture(result.plot(), plot)
    print(result)
