"""`genoprofile simulate`."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Parameter

from genoprofile.cli.options import Overwrite, Seed, Threads
from genoprofile.errors import InputError

if TYPE_CHECKING:
    from genoprofile.data import Cohort
    from genoprofile.simulate import Disease, Trait

Several = Annotated[list[float] | None, Parameter(consume_multiple=True)]
Kind = Literal[
    "liability", "risk", "interaction", "haplotype", "quantitative", "time-to-event", "none"
]
TRAITS = ("quantitative", "time-to-event")
# The truth goes apart from the phenotypes, so that nobody adjusts for it by accident.
SAMPLE_TABLES = {
    "phenotypes": "^(sample_id|family_id|outcome|population|trait|time|event)$",
    "risk": r"^(sample_id|family_id|risk|carrier|group\d+)$",
    "genetic": "^(sample_id|family_id|genetic_value)$",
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


@Parameter(name="*", group="Relatives")
@dataclass(frozen=True, kw_only=True)
class FamilyOptions:
    """The options of `simulate.sibships` and `simulate.pedigree`.

    Parameters
    ----------
    siblings
        Breed sibships of this size, from the generated or given people.
    generations
        Breed a pedigree of so many generations.
    families
        The couples in each generation of that pedigree (50).
    """

    siblings: int | None = None
    generations: int | None = None
    families: int | None = None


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
        liability, quantitative, time-to-event: the heritability (0.5).
    shared
        quantitative, time-to-event: the share of the variance that is a family's environment (0).
    effects
        liability, quantitative, time-to-event: gaussian or laplace.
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
    shared: float | None = None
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
    test_samples: Annotated[
        int | None, Parameter(help="The same for a quantitative or time-to-event outcome.")
    ] = None,
    info: Annotated[
        Several, Parameter(help="Write imputed dosages of this quality, or range, as a .pgen.")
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
    relatives: FamilyOptions = FamilyOptions(),
    causes: DiseaseOptions = DiseaseOptions(),
    seed: Seed = 0,
    threads: Threads = None,
    overwrite: Overwrite = False,
) -> None:
    """Simulate a cohort as a PLINK fileset, with tables of its truth."""
    from genoprofile.io.formats.export import targets
    from genoprofile.io.tables.writer import write_table
    from genoprofile.runtime.files import check_target
    from genoprofile.simulate import Disease, continuous, imputed, survival

    survives, options = (
        _given({"hazard_ratio": hazard_ratio, "censoring": censoring}),
        asdict(causes),
    )
    if disease == "time-to-event":
        options["censoring"] = survives.pop("censoring", None)
    binary = {"cases": cases, "controls": controls, "test": test, "shift": shift} | survives
    others = {"test_samples": test_samples}
    unused = binary if disease in TRAITS else others
    _refuse(
        _given(options | binary | others if disease == "none" else unused),
        f"with --disease {disease}",
    )
    if cases is None:
        _refuse(_given({"controls": controls}), "without --cases")
    if limited := "--genotypes" if genotypes else "relatives" if _given(asdict(relatives)) else "":
        _refuse(_given(others), f"with {limited}")
        if cases is None:
            _refuse(_given({"test": test}), f"with {limited}, unless --cases leaves people over")
    elif cases is not None:
        _refuse(_given({"samples": genome.samples}), "with --cases")

    suffix = ".bed" if info is None else ".pgen"
    prefix = str(out).removesuffix(suffix)
    prefixes = [prefix, f"{prefix}-test"] if test or test_samples is not None else [prefix]
    names = [] if disease == "none" else ["causal"]
    names += ["cells"] if disease in ("risk", "interaction", "haplotype") else []
    tables = {name: Path(f"{prefix}.{name}.tsv") for name in names}
    sides = ["phenotypes", "genetic" if disease in TRAITS else "risk"] if names else ["phenotypes"]
    paths = [path for one in prefixes for path in targets(Path(one + suffix))]
    paths += [*(Path(f"{one}.{side}.tsv") for one in prefixes for side in sides), *tables.values()]
    for path in paths:
        check_target(path, overwrite=overwrite, inputs=genotypes or [])

    source = _source(genotypes, _given(asdict(genome)), relatives, seed, threads)
    for path in paths:
        check_target(path, overwrite=overwrite, inputs=source.inputs)
    truth, cohorts = None, [source]
    if disease != "none":
        truth = _disease(disease, source, _given(options), seed, threads)
        cohorts = [truth.cohort]
    if isinstance(truth, Disease):
        if cases is not None:
            matched = cases if controls is None else controls
            cohorts = [truth.sample(cases=cases, controls=matched, seed=1, threads=threads)]
        if test:
            cohorts.append(truth.sample(cases=test[0], controls=test[1], seed=2, threads=threads))
    elif truth and test_samples is not None:
        cohorts.append(truth.sample(samples=test_samples, seed=2, threads=threads))
    seeds = [seed, seed ^ 1]
    if shift is not None:
        cohorts = [continuous(c, shift=shift, seed=s) for c, s in zip(cohorts, seeds, strict=False)]
    if survives:
        cohorts = [survival(c, **survives, seed=s) for c, s in zip(cohorts, seeds, strict=False)]
    if quality := _given({"info": info}):
        each = zip(cohorts, seeds, strict=False)
        cohorts = [imputed(c, **quality, seed=s, threads=threads) for c, s in each]

    for one, cohort in zip(prefixes, cohorts, strict=True):
        cohort.write(one + suffix, overwrite=overwrite, threads=threads)
        people = cohort.samples.with_columns(cohort.samples["family_id"].fill_null("0"))
        for side in sides:
            table = people.select(SAMPLE_TABLES[side])
            # The target was checked above; `write` may since have put survival times there.
            write_table(table, f"{one}.{side}.tsv", overwrite=True)
        print(f"{one}{suffix}: {cohort}")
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
    files: list[Path] | None,
    options: dict[str, Any],
    relatives: FamilyOptions,
    seed: int,
    threads: int | None,
) -> Cohort:
    """With sibships, `samples` counts the children; with a pedigree, the founders."""
    from genoprofile.runtime import checks
    from genoprofile.simulate import genotypes, pedigree, sibships

    size, people = relatives.siblings, options.get("samples", 2000)
    if relatives.generations is None:
        _refuse(_given({"families": relatives.families}), "without --generations")
    if files:
        from genoprofile.io.read import read

        _refuse(options, "with --genotypes")
        cohort = read(files, threads=threads)
    else:
        if size is not None and relatives.generations is None:
            checks.whole("siblings", size, 1)
            checks.whole("samples", people, 1)
            # Each population may leave one parent without a partner.
            options |= {"samples": 2 * -(-people // size) + options.get("populations", 0)}
        options = {"samples": people, "variants": 1000} | options
        cohort = genotypes(**options, seed=seed, threads=threads)
    if relatives.generations is not None:
        shape = {"generations": relatives.generations, "families": relatives.families, "size": size}
        return pedigree(cohort, **_given(shape), seed=seed, threads=threads)
    if size is None:
        return cohort
    children = sibships(cohort, size=size, seed=seed, threads=threads)
    return (
        children
        if files
        else children.filter_samples(children.samples.with_row_index()["index"] < people)
    )


def _disease(
    kind: str, cohort: Cohort, options: dict[str, Any], seed: int, threads: int | None
) -> Disease | Trait:
    from inspect import signature

    from genoprofile import simulate as simulators

    simulator = getattr(simulators, kind.replace("-", "_"))
    known = signature(simulator).parameters
    _refuse({name: 0 for name in options if name not in known}, f"with --disease {kind}")
    if causal := options.get("causal"):
        options["causal"] = int(causal) if causal.isdecimal() else causal.split(",")
    disease: Disease | Trait = simulator(cohort, **options, seed=seed, threads=threads)
    return disease
