"""`genoprofile simulate`."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Parameter

from genoprofile.cli.options import Overwrite, Seed, Threads
from genoprofile.errors import InputError

if TYPE_CHECKING:
    from genoprofile.data import Cohort
    from genoprofile.simulate import Disease

Several = Annotated[list[float] | None, Parameter(consume_multiple=True)]
Kind = Literal["liability", "risk", "interaction", "haplotype", "none"]
# The truth goes apart from the phenotypes, so that nobody adjusts for it by accident.
SAMPLE_TABLES = {
    "phenotypes": "^(sample_id|family_id|outcome|population|trait|time|event)$",
    "risk": r"^(sample_id|family_id|risk|carrier|group\d+)$",
}


@Parameter(name="*", group="Genotypes")
@dataclass(frozen=True, kw_only=True)
class GenomeOptions:
    """The options of `simulate.genotypes`.

    Parameters
    ----------
    samples
        The number of people (2000).
    variants
        The number of variants (1000).
    maf
        The allele frequency, or its range (0.05 0.5).
    missing
        The share of missing calls, or its range (0).
    ld
        The correlation of neighbouring variants (0).
    block
        The variants in each block of LD (20).
    populations
        The number of populations (1).
    fst
        How far the populations have drifted apart (0.05).
    """

    samples: int | None = None
    variants: int | None = None
    maf: Several = None
    missing: Several = None
    ld: float | None = None
    block: int | None = None
    populations: int | None = None
    fst: float | None = None


@Parameter(name="*", group="Disease")
@dataclass(frozen=True, kw_only=True)
class DiseaseOptions:
    """The options of the diseases. One that the chosen disease lacks is refused.

    Parameters
    ----------
    causal
        The number of causal variants, or their IDs: `rs1,rs2`.
    prevalence
        The share of the population that is ill (0.3; risk and interaction 0.1).
    model
        liability: simple or fancy. risk, interaction: odds or multiplicative.
    ancestry
        What each population adds to the liability, log odds or log risk.
    h2
        liability: the heritability (0.5).
    effects
        liability: gaussian or laplace.
    relative_risk
        risk, interaction: one for all loci or blocks, or one for each (1.3; 2.5).
    inheritance
        risk, interaction: additive, dominant or recessive single loci.
    baseline
        risk, interaction: the risk with no effect allele, in place of the prevalence.
    order
        interaction: the variants in a block (2).
    blocks
        interaction: the number of blocks (1).
    assignment
        interaction: risk groups at random, or by allele count.
    p
        interaction: sets the shares of the risk groups (0.4).
    single
        interaction: the number of further loci that act alone (0).
    single_relative_risk
        interaction: the relative risk of those loci (1.3).
    haplotype
        haplotype: its alleles, such as ACG; by default one that about half the people carry.
    risk_ratio
        haplotype: the risk of carriers over that of the others (3).
    """

    causal: str | None = None
    prevalence: float | None = None
    model: str | None = None
    ancestry: Several = None
    h2: Annotated[float | None, Parameter(name="--h2")] = None
    effects: str | None = None
    relative_risk: Several = None
    inheritance: str | None = None
    baseline: float | None = None
    order: int | None = None
    blocks: int | None = None
    assignment: Literal["random", "count"] | None = None
    p: float | None = None
    single: int | None = None
    single_relative_risk: Several = None
    haplotype: str | None = None
    risk_ratio: float | None = None


def simulate(
    *,
    out: Annotated[Path, Parameter(help="The prefix of the files to write.")] = Path("simulated"),
    genotypes: Annotated[
        list[Path] | None,
        Parameter(help="Real genotypes, in place of generated ones.", consume_multiple=True),
    ] = None,
    disease: Annotated[Kind, Parameter(help="The model of the disease.")] = "liability",
    cases: Annotated[int | None, Parameter(help="Sample exactly so many cases.")] = None,
    controls: Annotated[int | None, Parameter(help="And controls; by default as many.")] = None,
    test: Annotated[
        tuple[int, int] | None,
        Parameter(help="Also write so many other cases and controls, to PREFIX-test."),
    ] = None,
    shift: Annotated[
        float | None, Parameter(help="Add a normal trait that is this much higher in cases.")
    ] = None,
    hazard_ratio: Annotated[
        float | None, Parameter(help="Add survival times, with this hazard ratio for cases.")
    ] = None,
    censoring: Annotated[
        float | None, Parameter(help="The share of survival times that are censored (0.3).")
    ] = None,
    genome: GenomeOptions = GenomeOptions(),
    causes: DiseaseOptions = DiseaseOptions(),
    seed: Seed = 0,
    threads: Threads = None,
    overwrite: Overwrite = False,
) -> None:
    """Simulate a cohort as a PLINK fileset, with tables of its truth."""
    from genoprofile.io.formats.bed import bed_paths
    from genoprofile.io.tables.writer import write_table
    from genoprofile.runtime.files import check_target
    from genoprofile.simulate import continuous, survival

    survives = _given({"hazard_ratio": hazard_ratio, "censoring": censoring})
    if disease == "none":
        sampling = {"cases": cases, "controls": controls, "test": test, "shift": shift}
        _refuse(_given(asdict(causes) | sampling) | survives, "with --disease none")
    if cases is None:
        _refuse(_given({"controls": controls}), "without --cases")
    if cases is None and genotypes:
        _refuse(_given({"test": test}), "with --genotypes, unless --cases leaves people over")
    if cases is not None and not genotypes:
        _refuse(_given({"samples": genome.samples}), "with --cases")

    prefix = str(out).removesuffix(".bed")
    prefixes = [prefix, f"{prefix}-test"] if test else [prefix]
    names = {"none": [], "liability": ["causal"]}.get(disease, ["causal", "cells"])
    tables = {name: Path(f"{prefix}.{name}.tsv") for name in names}
    sides = ["phenotypes", "risk"] if names else ["phenotypes"]
    paths = [path for one in prefixes for path in bed_paths(one)]
    paths += [*(Path(f"{one}.{side}.tsv") for one in prefixes for side in sides), *tables.values()]
    for path in paths:
        check_target(path, overwrite=overwrite, inputs=genotypes or [])

    source = _source(genotypes, _given(asdict(genome)), seed, threads)
    for path in paths:
        check_target(path, overwrite=overwrite, inputs=source.inputs)
    truth, cohorts = None, [source]
    if disease != "none":
        truth = _disease(disease, source, _given(asdict(causes)), seed, threads)
        cohorts = [truth.cohort]
        if cases is not None:
            others = cases if controls is None else controls
            cohorts = [truth.sample(cases=cases, controls=others, seed=1, threads=threads)]
        if test:
            cohorts.append(truth.sample(cases=test[0], controls=test[1], seed=2, threads=threads))
    seeds = [seed, seed ^ 1]
    if shift is not None:
        cohorts = [continuous(c, shift=shift, seed=s) for c, s in zip(cohorts, seeds, strict=False)]
    if survives:
        cohorts = [survival(c, **survives, seed=s) for c, s in zip(cohorts, seeds, strict=False)]

    for one, cohort in zip(prefixes, cohorts, strict=True):
        cohort.write_bed(one, overwrite=overwrite, threads=threads)
        people = cohort.samples.with_columns(cohort.samples["family_id"].fill_null("0"))
        for side in sides:
            table = people.select(SAMPLE_TABLES[side])
            write_table(table, f"{one}.{side}.tsv", overwrite=overwrite)
        print(f"{one}.bed: {cohort}")
    for name, path in tables.items():
        write_table(getattr(truth, name), path, overwrite=overwrite)
    if truth:
        print(truth.description)
    print("Wrote", ", ".join(map(str, paths)))


def _given(options: dict[str, Any]) -> dict[str, Any]:
    """The options that were given, with a list of one as its only value."""
    return {
        name: (value[0] if len(value) == 1 else tuple(value)) if isinstance(value, list) else value
        for name, value in options.items()
        if value is not None
    }


def _refuse(options: dict[str, Any], circumstance: str) -> None:
    if options:
        names = ", ".join(f"--{name.replace('_', '-')}" for name in options)
        raise InputError(f"{names} cannot be used {circumstance}.")


def _source(
    files: list[Path] | None, options: dict[str, Any], seed: int, threads: int | None
) -> Cohort:
    from genoprofile.simulate import genotypes

    if files:
        from genoprofile.io.read import read

        _refuse(options, "with --genotypes")
        return read(files, threads=threads)
    return genotypes(**{"samples": 2000, "variants": 1000} | options, seed=seed, threads=threads)


def _disease(
    kind: str, cohort: Cohort, options: dict[str, Any], seed: int, threads: int | None
) -> Disease:
    from inspect import signature

    from genoprofile import simulate as simulators

    simulator = getattr(simulators, kind)
    known = signature(simulator).parameters
    _refuse({name: 0 for name in options if name not in known}, f"with --disease {kind}")
    if causal := options.get("causal"):
        options["causal"] = int(causal) if causal.isdecimal() else causal.split(",")
    disease: Disease = simulator(cohort, **options, seed=seed, threads=threads)
    return disease
